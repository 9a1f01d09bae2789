package remote

import (
	"errors"
	"io"
	"io/fs"
	"syscall"
)

// Failure returns the error of an operation on a file, or nil if cause is nil.
// It keeps only the text of a cause that callers would misread: a connection's
// end is not the end of the file, and a missing key file is not a deleted log.
func Failure(op, location string, cause error) error {
	if cause == nil {
		return nil
	}
	if errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF) || errors.Is(cause, syscall.ENOENT) {
		cause = errors.New(cause.Error())
	}
	return &fs.PathError{Op: op, Path: location, Err: cause}
}
