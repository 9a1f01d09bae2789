package eventlog

import (
	"archive/zip"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/sparklog/sparklog/eventlog/storage"
)

// A memberReader checks a member against the size and checksum that the archive states.
type memberReader struct {
	content   io.Reader
	left      uint64
	sum, want uint32
}

func (r *memberReader) Read(p []byte) (int, error) {
	if r.left == 0 {
		if r.sum != r.want {
			return 0, memberError(zip.ErrChecksum)
		}
		return 0, io.EOF
	}
	n, err := r.content.Read(p[:min(uint64(len(p)), r.left)])
	r.left -= uint64(n)
	r.sum = crc32.Update(r.sum, crc32.IEEETable, p[:n])
	switch {
	case n > 0 || err == nil: // an error comes again with the next Read
		return n, nil
	case err == io.EOF:
		err = io.ErrUnexpectedEOF
	}
	return 0, memberError(err)
}

// memberError marks as damage any error that is not the storage's.
func memberError(err error) error {
	if _, fromStorage := errors.AsType[storageError](err); fromStorage {
		return err
	}
	return fmt.Errorf("%w: %w", errBadZip, err)
}

// A storageError came from the storage that holds the archive, and says nothing of its content.
type storageError struct{ error }

func (e storageError) Unwrap() error { return e.error }

type storageReader struct{ io.Reader }

func (r storageReader) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	if err != nil && err != io.EOF {
		err = storageError{err}
	}
	return n, err
}

// storedRanges reads a stored file with a request for each range.
type storedRanges struct {
	ctx   context.Context
	store storage.Store
	file  string
}

func (s storedRanges) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, zip.ErrFormat
	}
	r, err := s.store.Open(s.ctx, s.file, offset, int64(len(p)))
	if err != nil {
		return 0, storageError{err}
	}
	defer r.Close()
	return io.ReadFull(storageReader{r}, p)
}
