package events

import (
	"bytes"
	"strings"
	"sync"
	"unsafe"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/internal/text/jsonstr"
)

var decoders = sync.Pool{New: func() any { return NewDecoder() }}

// Decode reads one line of an event log. The event shares no memory with line.
func Decode(line []byte) (Event, error) {
	d := decoders.Get().(*Decoder)
	defer decoders.Put(d)
	return d.Decode(line)
}

// Name returns the name of the event on a line. For a line that begins as Spark
// writes it, Name reads no further, so the rest of the line may yet be damaged.
func Name(line []byte) (string, error) {
	if name, _, ok := cutName(view(line)); ok {
		return strings.Clone(name), nil
	}
	return checkedName(line)
}

// A Decoder decodes many lines, and gets faster as it learns what they repeat.
// It is for one goroutine at a time.
type Decoder struct {
	borrow    bool
	depth     int
	strings   stringCache
	templates [256]accumulableTemplate // by id
	metrics   metricTemplates
	scratch   []byte
	source    bytes.Buffer
	library   jsontext.Decoder
	scanState
}

// NewDecoder returns a Decoder whose events belong to the caller.
func NewDecoder() *Decoder { return &Decoder{} }

// NewBorrowingDecoder returns a Decoder that hardly allocates, because its
// events are borrowed. They, and the slices and [Text] in them, are valid only
// until [Decoder.Release] is called or their line's bytes change. Their strings
// may be kept. Escapes inside a Text are not checked.
func NewBorrowingDecoder() *Decoder { return &Decoder{borrow: true} }

// Release takes back every event that a borrowing Decoder has returned.
func (d *Decoder) Release() { d.release() }

// Decode reads one line of an event log, with or without its line ending.
func (d *Decoder) Decode(line []byte) (Event, error) {
	for len(line) > 0 && (line[len(line)-1] == '\n' || line[len(line)-1] == '\r') {
		line = line[:len(line)-1]
	}
	e, ok := d.scan(view(line))
	if !ok {
		var err error
		if e, err = unmarshal(line); err != nil {
			return nil, err
		}
	}
	if old, ok := e.(*JobStart); ok {
		old.upgrade()
	}
	return e, nil
}

// DecodeChecked is Decode, but even a borrowing Decoder checks the escapes inside a [Text].
func (d *Decoder) DecodeChecked(line []byte) (Event, error) {
	e, err := d.Decode(line)
	var plan Text
	switch e := e.(type) {
	case *SQLExecutionStart:
		plan = e.PlanText
	case *SQLAdaptiveExecutionUpdate:
		plan = e.PlanText
	}
	if plan.quoted && !jsonstr.Valid(bytesOf(plan.text)) {
		return Decode(line) // which mends it or says what is wrong
	}
	return e, err
}

// scan is the fast path. It gives up on anything but a built-in event in Spark's own spacing.
func (d *Decoder) scan(line string) (Event, bool) {
	name, rest, ok := cutName(line)
	if !ok {
		return nil, false
	}
	e, rest := d.scanBuiltin(name, rest)
	return e, rest == ""
}

func cutName(line string) (name, rest string, ok bool) {
	rest, ok = strings.CutPrefix(line, `{"Event":"`)
	n := jsonstr.PlainPrefix(rest)
	if !ok || n == 0 || n == len(rest) || rest[n] != '"' {
		return "", "", false
	}
	return rest[:n], rest[n+1:], true
}

// view lets the scanner compare a line with constants without copying it, which would make opening a log 37% slower.
// Whatever outlives the line is cloned.
func view(b []byte) string { return unsafe.String(unsafe.SliceData(b), len(b)) }

// bytesOf undoes view, for a library that only reads the result. A copy would be of the whole rest of the line, for each unknown key.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }
