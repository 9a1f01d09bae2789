package publish

import (
	"slices"
	"sync"

	"github.com/golang/snappy"

	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
)

// A batch is full at either of these limits, which keep it within a processor's cache.
const (
	batchLines = 1000
	batchBytes = 256 << 10
)

// A batch is consecutive lines on their way to the stream.
type batch struct {
	lines      []batchLine
	text       []byte
	compressed bool  // text is compressed
	fresh      int64 // its lines that the stream lacked, once a publisher has prepared it
}

// batchPool reuses batches. Growing fresh ones took a tenth of a publisher's time.
var batchPool = sync.Pool{New: func() any { return &batch{text: make([]byte, 0, batchBytes+batchBytes/4)} }}

func newBatch() *batch { return batchPool.Get().(*batch) }

const batchLineSize = 48 // bytes of a batchLine, for the backlog's accounting

type batchLine struct {
	number, eventNumber int64
	kind                *eventKind
	lost                string
	size                int
}

// eventKind is one type of event in one log.
type eventKind struct {
	name, subject string
	count         int64
}

func (b *batch) add(line batchLine, text []byte) {
	line.size = len(text)
	b.lines, b.text = append(b.lines, line), append(b.text, text...)
}

func (b *batch) full() bool { return len(b.lines) >= batchLines || len(b.text) >= batchBytes }

func (b *batch) memory() int64 { return int64(len(b.text) + len(b.lines)*batchLineSize) }

// recycle returns b to the pool, unless a huge line has made it too large to keep.
func (b *batch) recycle() {
	if cap(b.text) <= 2*batchBytes {
		b.lines, b.text = b.lines[:0], b.text[:0]
		batchPool.Put(b)
	}
}

// compress returns a compressed batch in place of b.
func (b *batch) compress() *batch {
	scratch := newBatch()
	defer scratch.recycle()
	defer b.recycle()
	text := snappy.Encode(scratch.text[:cap(scratch.text)], b.text)
	return &batch{lines: slices.Clone(b.lines), text: slices.Clone(text), compressed: true}
}

func (b *batch) decompress() (plain *batch, err error) {
	if !b.compressed {
		return b, nil
	}
	plain = newBatch()
	plain.lines = b.lines
	plain.text, err = snappy.Decode(plain.text[:cap(plain.text)], b.text)
	return plain, err
}

// numbering gives a log's lines their subjects and their numbers among their type.
type numbering struct {
	prefix string
	log    wire.LogID
	kinds  map[string]*eventKind
}

func (c *Client) newNumbering(log wire.LogID) numbering {
	return numbering{c.Prefix, log, map[string]*eventKind{}}
}

func (n numbering) next(number int64, event string) batchLine {
	event = wire.TruncateEvent(event)
	kind := n.kinds[event]
	if kind == nil {
		kind = &eventKind{name: event, subject: n.log.Subject(n.prefix, wire.Escape(event))}
		n.kinds[event] = kind
	}
	kind.count++
	return batchLine{number: number, eventNumber: kind.count, kind: kind}
}
