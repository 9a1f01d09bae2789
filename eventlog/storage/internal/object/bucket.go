// Package object presents an object store as a tree of files. A back
// end supplies its service's calls as a [Bucket].
package object

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

// Bucket is one bucket of an object store. Its methods retry what is worth it,
// and turn the service's error responses into a [StatusError].
type Bucket interface {
	List(ctx context.Context, q Query) (Page, error)
	Head(ctx context.Context, key string) (Object, error)

	// Get reads what an HTTP Range header selects.
	Get(ctx context.Context, key string, span Span) (Content, error)

	// Upload prepares a new object that carries writer id as its [WriterIDKey].
	Upload(key, writerID string) Upload

	// Copy replaces to with the whole of from.
	Copy(ctx context.Context, from Object, to string) error

	Delete(ctx context.Context, key string) error
}

// Upload is an object being written.
type Upload interface {
	// Send stores the next part, which readers do not see yet. Unless the store
	// appends, it is [PartSize] long.
	Send(ctx context.Context, part []byte) error

	// Commit shows readers the parts sent, followed by tail, and returns the
	// object's version. It fails unless the object still has the given version
	// or, if that is empty, does not exist. After a failure it can be repeated
	// with the same arguments.
	Commit(ctx context.Context, tail []byte, version string) (string, error)

	// Abort frees the parts of an upload that will not be committed.
	Abort(ctx context.Context) error
}

// WriterIDKey is the metadata key for a random id that tells which writer made an object.
const WriterIDKey = "sparklogupload"

// Object describes an object, or a directory.
type Object struct {
	Key     string // ends in a slash for a common prefix, and for most directory markers
	IsDir   bool   // for a marker whose key does not say so
	Size    int64
	ModTime time.Time

	Version, WriterID string // from Head only
}

// Query asks for one page of the keys that start with Prefix.
type Query struct {
	Prefix    string
	Delimiter string // "/" gathers deeper keys into common prefixes
	Token     string // the previous page's Next
	Limit     int32  // 0 for the service's own
}

// Page is part of a listing. It can be empty and still have a Next.
type Page struct {
	Objects []Object
	Next    string
}

// Span is a range of bytes. A negative Length means all that follow.
type Span struct{ Offset, Length int64 }

// String returns the value of a Range header.
func (s Span) String() string {
	if s.Length < 0 {
		return fmt.Sprintf("bytes=%d-", s.Offset)
	}
	return fmt.Sprintf("bytes=%d-%d", s.Offset, s.Offset+s.Length-1)
}

// Content is the response to a Get.
type Content struct {
	Body         io.ReadCloser
	Length       int64 // negative if unknown
	ContentRange string
	Version      string
}

// rangeAt returns the content as a Range, and checks that it starts at offset.
// That guards against a proxy that drops the Range header or the length.
func (c Content) rangeAt(offset int64) (remote.Range, error) {
	var first, last int64
	if _, err := fmt.Sscanf(c.ContentRange, "bytes %d-%d", &first, &last); err == nil {
		c.Length = last - first + 1
	}
	if first != offset || c.Length < 0 {
		_ = c.Body.Close()
		return remote.Range{}, fmt.Errorf("asked for bytes from %d, the server sent the range %q of length %d",
			offset, c.ContentRange, c.Length)
	}
	return remote.Range{Body: c.Body, Length: c.Length, Version: c.Version}, nil
}

var errPastEnd = errors.New("the range starts past the end")

// StatusError returns the error for an HTTP error response, with the service's own message.
func StatusError(status int, message ...string) error {
	return &statusError{status, strings.Join(strings.Fields(strings.Join(message, " ")), " ")}
}

// IsUnsupported reports whether err is the response that a store gives to a call that it does not have.
func IsUnsupported(err error) bool {
	r, ok := errors.AsType[*statusError](err)
	unsupported := []int{http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusLengthRequired, http.StatusNotImplemented}
	return ok && slices.Contains(unsupported, r.status)
}

type statusError struct {
	status  int
	message string
}

func (r *statusError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("HTTP %d %s", r.status, r.message))
}

func (r *statusError) Unwrap() error {
	switch r.status {
	case http.StatusNotFound:
		return fs.ErrNotExist
	case http.StatusUnauthorized, http.StatusForbidden:
		return fs.ErrPermission
	case http.StatusPreconditionFailed:
		return fs.ErrExist
	case http.StatusRequestedRangeNotSatisfiable:
		return errPastEnd
	}
	return nil
}
