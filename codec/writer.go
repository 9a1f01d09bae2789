package codec

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/sparklog/sparklog/internal/panics"
)

const (
	// batchSize is how much is compressed at a time, and so the usual size of
	// a zstd frame, which is what one damaged byte loses.
	batchSize = 256 << 10
	// batchSlack is room for the write that fills a batch, so that frames end
	// where writes do.
	batchSlack = 64 << 10
	// maxInFlight is how many batches are compressed at once.
	maxInFlight = 2
	// queueLen is how many batches a Writer has. Those that are neither being
	// filled nor compressed even out the pace of the two.
	queueLen = maxInFlight + 6
)

// An Option adjusts a Writer. A codec ignores those that are not for it.
type Option func(*options)

type options struct {
	level, blockSize int
}

// WithLevel sets zstd's level, on the scale of spark.io.compression.zstd.level.
// The default is 1.
func WithLevel(level int) Option {
	return func(o *options) { o.level = level }
}

// WithBlockSize sets the largest lz4 or snappy block, from 64 bytes to
// MaxBlockSize. The default is 32 KiB.
func WithBlockSize(size int) Option {
	return func(o *options) { o.blockSize = size }
}

// A Writer compresses a stream. It is not safe for concurrent use.
//
// It gathers writes into batches, which other goroutines compress and write to
// the destination, one at a time and in order. None of them is left once Flush
// or Close returns. The first error ends the stream: nothing more is written,
// and a later Write and every Flush and Close return it. A panic of the
// destination is such an error.
type Writer struct {
	dst     io.Writer
	encoder encoder
	batches [queueLen]batch
	current int
	// turn carries the right to write to dst, and the first error, from the
	// latest batch to the next. It is nil when no batch is in flight.
	turn chan error
	err  error
}

type batch struct {
	raw, stored []byte
	done        chan error // non-nil while the batch is in flight
}

// NewWriter returns a Writer that writes to w.
func (c Codec) NewWriter(w io.Writer, opts ...Option) (*Writer, error) {
	o := options{level: 1, blockSize: 32 << 10}
	for _, opt := range opts {
		opt(&o)
	}
	if (c == LZ4 || c == Snappy) && (o.blockSize < 64 || o.blockSize > MaxBlockSize) {
		return nil, fmt.Errorf("%v block size %d is not between 64 bytes and %d MiB", c, o.blockSize, MaxBlockSize>>20)
	}
	var e encoder
	var err error
	switch c {
	case None:
	case LZ4:
		e = newLZ4Encoder(o.blockSize)
	case LZF:
		e.appendBlocks = inBlocks(lzfMaxChunk, appendLZFChunk)
	case Snappy:
		e = newSnappyEncoder(o.blockSize)
	case Zstd:
		e, err = newZstdEncoder(o.level)
	default:
		err = fmt.Errorf("cannot write %v, which Spark does not read: want zstd, lz4, lzf, snappy or none", c)
	}
	if err != nil {
		return nil, err
	}
	return &Writer{dst: w, encoder: e}, nil
}

// AvailableBuffer returns an empty buffer to append to and pass to the next
// Write, which then has nothing to copy. It has room for at least 64 KiB.
func (w *Writer) AvailableBuffer() []byte {
	b := w.filling()
	return b.raw[len(b.raw):]
}

// Write adds p to the stream. It waits only while every batch is in flight.
func (w *Writer) Write(p []byte) (int, error) {
	written := 0
	for w.err == nil && written < len(p) {
		b, rest := w.filling(), p[written:]
		room := b.raw[len(b.raw):cap(b.raw)]
		n := min(len(rest), len(room))
		if &room[0] != &rest[0] {
			copy(room, rest)
		}
		b.raw = b.raw[:len(b.raw)+n]
		written += n
		if len(b.raw) >= batchSize {
			w.launch(b)
		}
	}
	return written, w.err
}

// Flush writes everything so far to the destination, in a form that can be read.
func (w *Writer) Flush() error {
	b := &w.batches[w.current]
	if w.err == nil && len(b.raw) > 0 {
		w.err = w.store(b, w.takeHeader(), w.turn)
		b.raw = b.raw[:0]
	}
	for i := range w.batches {
		w.await(&w.batches[i])
	}
	w.turn = nil
	return w.err
}

// Close flushes and ends the stream. It does not close the destination.
func (w *Writer) Close() error {
	if errors.Is(w.err, errWriterClosed) {
		return nil
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if w.err = w.write(append(w.takeHeader(), w.encoder.trailer...)); w.err != nil {
		return w.err
	}
	*w = Writer{err: errWriterClosed}
	return nil
}

var errWriterClosed = fmt.Errorf("codec writer: %w", fs.ErrClosed)

func (w *Writer) filling() *batch {
	b := &w.batches[w.current]
	if b.raw == nil {
		b.raw = make([]byte, 0, batchSize+batchSlack)
	}
	return b
}

// launch hands a full batch to a goroutine, and makes the next one current.
func (w *Writer) launch(b *batch) {
	header, turn := w.takeHeader(), w.turn
	done, next := make(chan error, 1), make(chan error, 1)
	b.done, w.turn = done, next
	go func() {
		err := w.store(b, header, turn)
		next <- err
		done <- err
	}()
	w.current = (w.current + 1) % queueLen
	w.await(&w.batches[w.current])
}

// store compresses a batch, and writes it once the one before has been written.
func (w *Writer) store(b *batch, header []byte, turn <-chan error) error {
	out := b.raw
	var err error
	if w.encoder.appendBlocks != nil {
		err = panics.Run("compressing", func() { b.stored = w.encoder.appendBlocks(append(b.stored[:0], header...), b.raw) })
		out = b.stored
	}
	if turn != nil {
		err = cmp.Or(<-turn, err)
	}
	if err != nil {
		return err
	}
	return w.write(out)
}

func (w *Writer) await(b *batch) {
	if b.done == nil {
		return
	}
	if err := <-b.done; w.err == nil {
		w.err = err
	}
	b.raw, b.done = b.raw[:0], nil
}

func (w *Writer) takeHeader() []byte {
	header := w.encoder.header
	w.encoder.header = nil
	return header
}

func (w *Writer) write(p []byte) error {
	if len(p) == 0 {
		return nil
	}
	return panics.Catch("writing", func() error {
		n, err := w.dst.Write(p)
		if err == nil && n < len(p) {
			return io.ErrShortWrite
		}
		return err
	})
}
