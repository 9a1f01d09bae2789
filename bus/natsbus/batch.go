package natsbus

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/golang/snappy"
)

// A batch is full at either of these, which keep it within a processor's cache.
const (
	batchLines = 1000
	batchBytes = 256 << 10
)

// A batch is consecutive lines on their way to the stream.
type batch struct {
	lines  []batchLine
	text   []byte
	packed bool // text is compressed
}

// Growing fresh batches took a tenth of a publisher's time.
var spareBatches = sync.Pool{New: func() any { return &batch{text: make([]byte, 0, batchBytes+batchBytes/4)} }}

func newBatch() *batch { return spareBatches.Get().(*batch) }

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

func (b *batch) memory() int64 {
	return int64(len(b.text) + len(b.lines)*int(unsafe.Sizeof(batchLine{})))
}

// recycle gives b's memory to a later batch, unless a huge line has swollen it.
func (b *batch) recycle() {
	if cap(b.text) <= 2*batchBytes {
		b.lines, b.text = b.lines[:0], b.text[:0]
		spareBatches.Put(b)
	}
}

// pack returns a compressed batch in place of b.
func (b *batch) pack() *batch {
	scratch := newBatch()
	defer scratch.recycle()
	defer b.recycle()
	return &batch{lines: slices.Clone(b.lines), text: slices.Clone(snappy.Encode(scratch.text[:cap(scratch.text)], b.text)), packed: true}
}

func (b *batch) unpack() (plain *batch, err error) {
	if !b.packed {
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
	log    LogID
	kinds  map[string]*eventKind
}

func (c *Client) newNumbering(log LogID) numbering {
	return numbering{c.prefix, log, map[string]*eventKind{}}
}

func (n numbering) next(number int64, event string) batchLine {
	event = clipEvent(event)
	kind := n.kinds[event]
	if kind == nil {
		kind = &eventKind{name: event, subject: n.log.subject(n.prefix, escape(event))}
		n.kinds[event] = kind
	}
	kind.count++
	return batchLine{number: number, eventNumber: kind.count, kind: kind}
}
