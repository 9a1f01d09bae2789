package api

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/events"
)

const flushSize = 256 << 10

// writer lays JSON out as Spark does, so that scripts which read it as text keep working:
// objects indented by two, " : " after a key, and lists on one line.
type writer struct {
	response  http.ResponseWriter
	streaming bool // whether a piece may be sent after any object
	buffer    []byte
	depth     int
	empty     bool // the innermost object or list has nothing yet
	keyed     bool // a key waits for its value
	gone      bool // nothing more can be sent
}

var writers = sync.Pool{New: func() any { return new(writer) }}

func newWriter(response http.ResponseWriter) *writer {
	w := writers.Get().(*writer)
	*w = writer{response: response, buffer: w.buffer[:0], keyed: true}
	return w
}

func (w *writer) release() {
	w.response = nil
	if cap(w.buffer) <= 4*flushSize {
		writers.Put(w)
	}
}

func (w *writer) send() {
	if len(w.buffer) > 0 && !w.gone {
		w.response.Header().Set("Content-Type", "application/json")
		_, err := w.response.Write(w.buffer)
		w.buffer, w.gone = w.buffer[:0], err != nil
	}
}

// key writes one of our own keys, which need no escapes.
func (w *writer) key(name string) *writer {
	w.nextMember()
	w.buffer = append(append(append(w.buffer, '"'), name...), `" : `...)
	return w
}

// escapedKey writes a key that comes from a log.
func (w *writer) escapedKey(name string) *writer {
	w.nextMember()
	w.buffer, _ = jsontext.AppendQuote(w.buffer, name) // it replaces what is not UTF-8
	w.buffer = append(w.buffer, " : "...)
	return w
}

func (w *writer) nextMember() {
	if !w.empty {
		w.buffer = append(w.buffer, ',')
	}
	w.newline()
	w.keyed = true
}

func (w *writer) newline() {
	const indent = "\n                                " // deeper than any answer
	w.buffer = append(w.buffer, indent[:1+2*w.depth]...)
}

// next writes the separator before a value, and returns the buffer to append the value to.
func (w *writer) next() []byte {
	if !w.keyed {
		if !w.empty {
			w.buffer = append(w.buffer, ',')
		}
		w.buffer = append(w.buffer, ' ')
	}
	w.keyed, w.empty = false, false
	return w.buffer
}

func (w *writer) object(members func()) {
	if w.gone {
		return
	}
	w.buffer, w.empty = append(w.next(), '{'), true
	w.depth++
	members()
	w.depth--
	if w.empty {
		w.buffer = append(w.buffer, ' ')
	} else {
		w.newline()
	}
	w.buffer, w.empty = append(w.buffer, '}'), false
	if w.streaming && len(w.buffer) > flushSize {
		w.send()
	}
}

func (w *writer) list(items func()) {
	w.buffer, w.empty = append(w.next(), '['), true
	items()
	w.buffer, w.empty = append(w.buffer, " ]"...), false
}

func (w *writer) textValue(s string) { w.buffer, _ = jsontext.AppendQuote(w.next(), s) }
func (w *writer) longValue(n int64)  { w.buffer = strconv.AppendInt(w.next(), n, 10) }
func (w *writer) intValue(n int)     { w.longValue(int64(n)) }

func (w *writer) doubleValue(f float64) {
	text, _ := events.Float(f).MarshalJSON() // it cannot fail
	w.buffer = append(w.next(), text...)
}

func (w *writer) text(key, value string)   { w.key(key).textValue(value) }
func (w *writer) long(key string, n int64) { w.key(key).longValue(n) }
func (w *writer) int(key string, n int)    { w.key(key).intValue(n) }
func (w *writer) bool(key string, b bool)  { w.buffer = strconv.AppendBool(w.key(key).next(), b) }

func (w *writer) optionalText(key string, value events.Opt[string]) {
	if value.Valid {
		w.text(key, value.Value)
	}
}

func (w *writer) date(key string, millis int64) {
	w.buffer = time.UnixMilli(millis).UTC().AppendFormat(w.key(key).next(), `"2006-01-02T15:04:05.000GMT"`)
}

func (w *writer) optionalDate(key string, millis int64) {
	if millis > 0 {
		w.date(key, millis)
	}
}

func (w *writer) properties(key string, properties events.Properties) {
	w.key(key).object(func() {
		for _, p := range properties {
			w.escapedKey(p.Key).textValue(p.Value)
		}
	})
}

func (w *writer) counts(key string, counts map[string]int) {
	w.key(key).object(func() {
		if len(counts) > 0 { // sorting would allocate for every job and stage
			for _, name := range slices.Sorted(maps.Keys(counts)) {
				w.escapedKey(name).intValue(counts[name])
			}
		}
	})
}

// each writes a list with one value for each item.
func each[T any](w *writer, items []T, write func(T)) {
	w.list(func() {
		for _, item := range items {
			write(item)
		}
	})
}
