package eventlog

import (
	"context"
	"errors"
	"io"
	"slices"
	"sync"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/internal/panics"
)

const (
	// tailLength is about the most that Tail returns, unless the last line is longer.
	tailLength = 64 << 10
	// firstTailWindow is how many stored bytes Tail tries first.
	firstTailWindow = 8 << 10
)

var tailBuffers = sync.Pool{New: func() any { return new([1 << 20]byte) }}

// Tail returns the log's last whole lines: at least one, if it has any, and at
// most about 64 KiB of them. It decompresses only the last blocks, or the last
// zstd frames; gzip and a zip's members must be read through. It reports no
// damage, and uses the sizes that were listed: see [Log.Refresh].
func (l *Log) Tail(ctx context.Context) ([]byte, error) {
	for i, part := range slices.Backward(l.Parts) {
		if part.Size == 0 {
			continue
		}
		var lines []byte
		err := panics.Catch(l.Path, func() (err error) {
			lines, err = l.tailOf(ctx, part, l.InProgress && i == len(l.Parts)-1)
			return err
		})
		if err != nil || len(lines) > 0 {
			return lines, err
		}
	}
	return nil, nil
}

// tailOf reads more and more of a part's end, until that yields a whole line.
func (l *Log) tailOf(ctx context.Context, part Part, growing bool) ([]byte, error) {
	if _, inZip := l.store.(*zipStore); !inZip && part.Size > firstTailWindow {
		head, err := readHead(ctx, l.store, l.pathOf(part.Name))
		if err != nil {
			return nil, err
		}
		c, window := codec.Detect(head, codecHint(part.Name)), int64(firstTailWindow)
		if c == codec.None {
			window = tailLength
		}
		for ; window < part.Size && c != codec.Gzip; window *= 8 {
			r := &partReader{file: partFile{ctx: ctx, store: l.store, path: l.pathOf(part.Name)}, start: afterGap}
			r.file.offset = part.Size - window
			r.stream = c.NewTailReader(&r.file)
			if lines, err := lastLines(r, growing); err != nil || len(lines) > 0 {
				return lines, err
			}
		}
	}
	return lastLines(newPartReader(ctx, l, part), growing)
}

// lastLines reads to the end, and closes r.
func lastLines(r *partReader, growing bool) ([]byte, error) {
	defer r.close()
	buf := tailBuffers.Get().(*[1 << 20]byte)
	defer tailBuffers.Put(buf)
	r.stream.Growing = growing
	var tail []byte
	for {
		data, err := r.read(buf[:])
		if errors.Is(err, io.EOF) || errors.Is(err, ErrNoMoreYet) {
			return tail, nil
		}
		if err != nil {
			return nil, err
		}
		if len(data) >= tailLength {
			tail = tail[:0]
		}
		tail = trimToTail(append(tail, trimToTail(data)...))
	}
}

// trimToTail keeps the lines that reach into the last tailLength bytes.
func trimToTail(lines []byte) []byte {
	return lines[afterLastNewline(lines[:max(0, len(lines)-tailLength)], 0):]
}
