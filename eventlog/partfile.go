package eventlog

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// overlap is how much is read again, to see that a file is still the same one.
const overlap = 256

// A partFile reads a stored file, and can go on after its end or an error. It
// holds the file open only while there is something to read.
type partFile struct {
	ctx       context.Context
	store     storage.Store
	path      string
	offset    int64
	atEnd     bool // until the Reader clears it to poll again
	open      io.ReadCloser
	head      []byte // the first bytes, for naming another format
	last      []byte // the bytes just before offset
	zipDamage error  // in the zip around the file; it ends the file
}

func (f *partFile) Read(p []byte) (n int, err error) {
	if f.atEnd {
		return 0, io.EOF
	}
	if err = f.ctx.Err(); err == nil && f.open == nil {
		err = f.reopen()
	}
	if err == nil {
		n, err = f.open.Read(p)
	}
	if f.offset == 0 {
		f.head = bytes.Clone(p[:min(n, codec.DetectLen)])
	}
	f.offset += int64(n)
	f.last = append(f.last, p[max(0, n-overlap):n]...)
	f.last = f.last[max(0, len(f.last)-overlap):]
	if errors.Is(err, errBadZip) {
		f.zipDamage, err = err, io.EOF
	}
	if err != nil {
		f.atEnd = errors.Is(err, io.EOF)
		f.close()
	}
	return n, err
}

// reopen opens the file at offset, and checks that the bytes before it are unchanged. The size alone
// cannot tell growth from a new run that has overwritten the log and passed that offset.
func (f *partFile) reopen() (err error) {
	if f.open, err = f.store.Open(f.ctx, f.path, f.offset-int64(len(f.last)), storage.ToEnd); err != nil {
		return err
	}
	again, err := io.ReadAll(io.LimitReader(f.open, int64(len(f.last))))
	if err == nil && !bytes.Equal(again, f.last) {
		return fmt.Errorf("%s: %w: it was overwritten", f.store.Location(f.path), ErrChanged)
	}
	return err
}

func (f *partFile) close() {
	if f.open != nil {
		_ = f.open.Close() // nothing was written
		f.open = nil
	}
}
