package natsbus

import (
	"unsafe"

	"github.com/klauspost/compress/s2"
)

// A batch is full at either of these.
const (
	batchLines = 1000
	batchBytes = 2 << 20
)

// A batch is consecutive lines on their way to the stream.
type batch struct {
	lines  []batchLine
	text   []byte
	packed bool // text is compressed
}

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

// emptied returns an empty batch that reuses b's memory, unless a huge line has swollen it.
func (b *batch) emptied() *batch {
	if b == nil || cap(b.text) > 2*batchBytes {
		return &batch{}
	}
	return &batch{lines: b.lines[:0], text: b.text[:0]}
}

// packedCopy compresses the text, with scratch as working space.
func (b *batch) packedCopy(scratch []byte) *batch {
	return &batch{lines: append([]batchLine(nil), b.lines...), text: append([]byte(nil), s2.Encode(scratch, b.text)...), packed: true}
}

func (b *batch) unpackedText() ([]byte, error) {
	if !b.packed {
		return b.text, nil
	}
	return s2.Decode(nil, b.text)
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
