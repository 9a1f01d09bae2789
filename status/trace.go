package status

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"strings"

	"github.com/sparklog/sparklog/events"
)

// A Trace stands for the text of a failure, which [App.Text] returns. The zero Trace is the empty text.
type Trace int64

// Text puts together the text of a failure. Each call makes a new copy, so do not hold many at once.
func (a *App) Text(trace Trace) string {
	size := 0
	for s := range a.traces.spans(trace) {
		size += s.size
	}
	var text strings.Builder
	text.Grow(size)
	for s := range a.traces.spans(trace) {
		for s.size > 0 {
			piece := a.traces.from(s.at)
			n, _ := text.Write(piece[:min(len(piece), s.size)])
			s = span{s.at + n, s.size - n}
		}
	}
	return text.String()
}

const (
	tracePageSize = 64 << 10
	matchSize     = 256     // the bytes from a line's start by which a repeat is found: about three frames
	maxMatches    = 1 << 15 // beyond which the index starts afresh, so that it stays under 1 MiB
)

// traceTable stores the texts of failures. Each is a list of spans of one long text,
// to which only what is new is added, so traces share their frames whatever their messages.
type traceTable struct {
	pages [][]byte // the long text
	end   int
	lists []byte // for each trace, the size and place of each span as varints, then a zero

	matches map[uint64]int `snapshot:"-"` // where in the long text a line starts, by the hash of matchSize bytes
	counted counted        `snapshot:"-"`
}

type span struct{ at, size int }

var traceSeed = maphash.MakeSeed()

// OptText is [App.Text] for a failure that may be absent.
func (a *App) OptText(trace events.Opt[Trace]) events.Opt[string] {
	return events.Opt[string]{Value: a.Text(trace.Value), Valid: trace.Valid}
}

func (a *App) addOptTrace(text events.Opt[string]) events.Opt[Trace] {
	return events.Opt[Trace]{Value: a.addTrace(text.Value), Valid: text.Valid}
}

func (a *App) addTrace(text string) Trace {
	if text == "" {
		return 0
	}
	t := &a.traces
	trace, start := Trace(len(t.lists)+1), t.end
	var last span
	for text != "" {
		next := t.store(text, start)
		if last.at+last.size != next.at {
			t.list(last)
			last = span{at: next.at}
		}
		last.size += next.size
		text = text[next.size:]
	}
	t.list(last)
	t.lists = append(t.lists, 0)
	a.recount(&t.counted, int64(len(t.pages)-1)*tracePageSize+sliceSize(t.pages[len(t.pages)-1])+sliceSize(t.lists)+mapSize(t.matches))
	return trace
}

// store returns a span that holds the start of text: the longest that it finds before limit, or else its first line, added.
// The limit keeps a recursion's frames in one span, which later traces then match whole.
func (t *traceTable) store(text string, limit int) span {
	head := text[:min(len(text), matchSize)]
	hash := maphash.String(traceSeed, head)
	at, known := t.matches[hash]
	if known && at < limit {
		if n := t.common(at, text); n >= len(head) {
			return span{at, n}
		}
	}
	if !known || at < limit {
		if t.matches == nil || len(t.matches) == maxMatches {
			t.matches = map[uint64]int{}
		}
		t.matches[hash] = t.end
	}
	if n := strings.IndexByte(text, '\n'); n >= 0 {
		text = text[:n+1]
	}
	added := span{t.end, len(text)}
	for text != "" {
		if t.end%tracePageSize == 0 {
			t.pages = append(t.pages, make([]byte, 0, min(t.end, tracePageSize))) // the first page starts small
		}
		page, n := &t.pages[len(t.pages)-1], min(len(text), tracePageSize-t.end%tracePageSize)
		*page, text, t.end = append(*page, text[:n]...), text[n:], t.end+n
	}
	return added
}

// from returns the long text from a place to the end of its page.
func (t *traceTable) from(at int) []byte { return t.pages[at/tracePageSize][at%tracePageSize:] }

// common returns for how many bytes text agrees with the long text at a place.
func (t *traceTable) common(at int, text string) (n int) {
	for step := matchSize; step > 0 && n < len(text) && at+n < t.end; {
		piece := t.from(at + n)
		if size := min(step, len(piece), len(text)-n); string(piece[:size]) == text[n:n+size] {
			n += size
		} else {
			step /= 2
		}
	}
	return n
}

func (t *traceTable) list(s span) {
	if s.size > 0 {
		t.lists = binary.AppendUvarint(binary.AppendUvarint(t.lists, uint64(s.size)), uint64(s.at))
	}
}

func (t *traceTable) spans(trace Trace) iter.Seq[span] {
	return func(yield func(span) bool) {
		if trace == 0 {
			return
		}
		for list := t.lists[trace-1:]; list[0] != 0; {
			size, n := binary.Uvarint(list)
			at, m := binary.Uvarint(list[n:])
			if !yield(span{int(at), int(size)}) {
				return
			}
			list = list[n+m:]
		}
	}
}
