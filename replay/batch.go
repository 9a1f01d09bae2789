package replay

import (
	"bytes"
	"errors"
	"sync"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

// chunkSize is large enough that handing over between workers costs little,
// and that nearly every frame of Spark's is decompressed in place.
const chunkSize = 2 << 20

// A batch is a chunk of a log with its decoded lines, and the memory for both.
type batch struct {
	eventlog.Chunk
	lines   []decoded
	buffer  []byte
	decoder *events.Decoder
	home    *sync.Pool
	err     error // a panic in reading or decoding it
}

// decoded has neither field for a blank line.
type decoded struct {
	event events.Event
	err   error
}

// errOnlyCounted stands in for the errors that no Damage would describe, which can take far more memory than their lines.
var errOnlyCounted = errors.New("a damaged line")

var owningBatches, borrowingBatches sync.Pool

func takeBatch(borrow bool) *batch {
	home, newDecoder := &owningBatches, events.NewDecoder
	if borrow {
		home, newDecoder = &borrowingBatches, events.NewBorrowingDecoder
	}
	if b, ok := home.Get().(*batch); ok {
		return b
	}
	return &batch{buffer: make([]byte, chunkSize), decoder: newDecoder(), home: home}
}

func (b *batch) giveBack() {
	b.release()
	b.Chunk = eventlog.Chunk{}
	b.home.Put(b)
}

func (b *batch) release() {
	b.decoder.Release()
	clear(b.lines)
	b.lines = b.lines[:0]
}

func (b *batch) read(reader *eventlog.Reader) (err error) {
	b.Chunk, err = reader.Read(b.buffer)
	// Where one line outgrew the buffer, more like it tend to follow.
	if grown := cap(b.Data); cap(b.buffer) < grown && grown <= 4*chunkSize {
		b.buffer = b.Data
	}
	return err
}

func (b *batch) decode() {
	damaged := 0
	for line := range bytes.Lines(b.Data) {
		var d decoded
		if line[0] == '{' || len(bytes.TrimSpace(line)) > 0 {
			d.event, d.err = b.decoder.Decode(line)
		}
		if d.err != nil {
			damaged++
			if damaged > MaxProblems {
				d.err = errOnlyCounted
			}
		}
		b.lines = append(b.lines, d)
	}
}
