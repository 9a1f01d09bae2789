package natsbus

import (
	"slices"
	"sync"
	"unsafe"

	"github.com/klauspost/compress/s2"
)

// A batch is full at either of these.
const (
	batchLines = 4000
	batchBytes = 4 << 20
)

// A batch is consecutive lines on their way to the stream.
type batch struct {
	lines []batchLine
	text  []byte
}

// Growing fresh batches took a tenth of a publisher's time.
var spareBatches = sync.Pool{New: func() any { return &batch{} }}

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
	if size := len(b.text) + len(text); size > cap(b.text) && size > batchBytes/32 {
		b.text = slices.Grow(b.text, max(len(text), batchBytes+batchBytes/32-len(b.text)))
	}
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

// A parcel is a batch in a backlog.
type parcel struct {
	memory int64
	unpack func() (*batch, error) // does its work once
	packed bool
}

func plainParcel(b *batch) parcel {
	return parcel{memory: b.memory(), unpack: func() (*batch, error) { return b, nil }}
}

// packedParcel takes over b, and keeps its text compressed.
func packedParcel(b *batch) parcel {
	scratch := newBatch()
	scratch.text = s2.Encode(scratch.text, b.text)
	packed := batch{slices.Clone(b.lines), slices.Clone(scratch.text)}
	b.recycle()
	scratch.recycle()
	return parcel{memory: packed.memory(), packed: true, unpack: sync.OnceValues(func() (b *batch, err error) {
		b = newBatch()
		b.lines = packed.lines
		b.text, err = s2.Decode(b.text, packed.text)
		return b, err
	})}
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
