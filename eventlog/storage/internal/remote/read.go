package remote

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/sparklog/sparklog/internal/retry"
)

// ErrReplaced reports that the rest of a file cannot be had, because another
// file has taken its name.
var ErrReplaced = errors.New("the file was replaced while it was being read")

// A Range is some of a file's bytes. Past the file's end it is the zero Range.
type Range struct {
	Body    io.ReadCloser
	Length  int64
	Version string // differs once the file has been replaced
}

// A Source is a file that can be read from any offset.
type Source struct {
	Location string

	// Fetch has the arguments of storage.Store.Open, and does its own retrying.
	Fetch func(ctx context.Context, offset, length int64) (Range, error)

	// Grows says that appending, too, changes the version.
	Grows bool
}

// overlap is how many bytes a resumed read repeats, to tell a file that has
// grown from another one.
const overlap = 512

// Open streams a range in one request. If the connection breaks, the reader
// asks for the rest, and never joins the pieces of two different files.
func (s Source) Open(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	first, err := s.Fetch(ctx, offset, cmp.Or(length, 1)) // HTTP has no empty range
	if err != nil {
		return nil, Failure("open", s.Location, err)
	}
	if length < 0 || length > first.Length {
		length = first.Length
	}
	return &reader{Source: s, ctx: ctx, body: first.Body, version: first.Version, offset: offset, end: offset + length}, nil
}

type reader struct {
	Source
	ctx         context.Context
	body        io.ReadCloser // nil once broken
	version     string
	offset, end int64
	lastBytes   []byte // the bytes just before offset
	closed      bool
}

func (r *reader) Read(p []byte) (n int, err error) {
	switch {
	case r.closed:
		err = fs.ErrClosed
	case r.offset == r.end:
		return 0, io.EOF
	case r.ctx.Err() != nil:
		err = r.ctx.Err()
	default:
		p = p[:min(int64(len(p)), r.end-r.offset)]
		if r.body != nil {
			n, _ = r.advance(p) // a broken connection is what resume is for
		}
		if n == 0 && len(p) > 0 {
			n, err = Retry(r.ctx, func() (int, error) { return r.resume(p) })
		}
	}
	if err != nil {
		return n, Failure("read", r.Location, fmt.Errorf("at byte %d: %w", r.offset, err))
	}
	return n, nil
}

// advance reads at least a byte, or drops the connection.
func (r *reader) advance(p []byte) (int, error) {
	n, err := io.ReadAtLeast(r.body, p, min(1, len(p)))
	if err != nil {
		return 0, r.disconnect(err)
	}
	r.offset += int64(n)
	fresh := p[max(0, n-overlap):n]
	stale := max(0, len(r.lastBytes)+len(fresh)-overlap)
	r.lastBytes = append(append(r.lastBytes[:0], r.lastBytes[stale:]...), fresh...)
	return n, nil
}

func (r *reader) resume(p []byte) (int, error) {
	from := r.offset - int64(len(r.lastBytes))
	rest, err := r.Fetch(r.ctx, from, r.end-from)
	if err != nil {
		return 0, retry.Permanent(err)
	}
	r.body = rest.Body
	if rest.Length < r.end-from || rest.Version != r.version && !r.Grows {
		return 0, retry.Permanent(r.disconnect(ErrReplaced))
	}
	repeated := make([]byte, len(r.lastBytes))
	if _, err := io.ReadFull(r.body, repeated); err != nil {
		return 0, r.disconnect(err)
	}
	if !bytes.Equal(repeated, r.lastBytes) {
		return 0, retry.Permanent(r.disconnect(ErrReplaced))
	}
	return r.advance(p)
}

// disconnect drops the connection, and returns cause.
func (r *reader) disconnect(cause error) error {
	if r.body != nil {
		_ = r.body.Close()
		r.body = nil
	}
	return cause
}

func (r *reader) Close() error {
	r.closed = true
	return r.disconnect(nil)
}
