package object

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage"
)

const (
	// PartSize is the most that a file holds in memory. S3 wants at least 5 MiB,
	// and GCS a multiple of 256 KiB.
	PartSize = 8 << 20

	// maxTail is the most that a flush sends again. Making a part of every flush
	// would soon use up the 50,000 that Azure allows.
	maxTail = 256 << 10

	abortTimeout = 5 * time.Second
)

// Create implements [storage.Store].
func (s *Store) Create(ctx context.Context, name string) (storage.File, error) {
	// The commit checks too, but late, and some stores ignore its condition. A user
	// who may write but not list gets a permission error here, which is ignored.
	_, err := s.Bucket.Head(ctx, keyOf(name))
	if err == nil {
		err = fs.ErrExist
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return nil, s.pathError("create", name, err)
	}
	if s.Rewrite != nil {
		return s.newRewrittenFile(ctx, name), nil
	}
	f := &appendFile{store: s, ctx: ctx, name: name, writerID: rand.Text(), dirty: true}
	f.upload = s.Bucket.Upload(keyOf(name), f.writerID)
	if err := f.Flush(); err != nil {
		return nil, err
	}
	return f, nil
}

// commit makes upload the object want, and returns its version. want.Version is the one that it replaces.
func (s *Store) commit(ctx context.Context, upload Upload, tail []byte, want Object) (string, error) {
	version, err := upload.Commit(ctx, tail, want.Version)
	if err == nil {
		return version, nil
	}
	// If only the answer was lost, the retry has failed on our own object.
	if o, err := s.Bucket.Head(ctx, want.Key); err == nil && o.WriterID == want.WriterID && o.Size == want.Size {
		return o.Version, nil
	}
	return "", err
}

func abortUpload(ctx context.Context, upload Upload) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	_ = upload.Abort(ctx) // left alone, the parts cost only their space
}

// An appendFile is an open file on a store that appends, such as Azure. It is committed at each flush.
type appendFile struct {
	store    *Store
	ctx      context.Context
	name     string
	writerID string
	upload   Upload

	tail    []byte // what follows the parts sent
	size    int64
	dirty   bool   // there is something to commit
	version string // of the latest commit
	err     error  // the first failure; what follows a lost part must not be stored
}

func (f *appendFile) Write(p []byte) (n int, err error) {
	for n < len(p) && f.err == nil {
		// A full part waits for more, so that the last one is never empty.
		if len(f.tail) == PartSize {
			f.send()
			continue
		}
		taken := min(len(p)-n, PartSize-len(f.tail))
		f.tail = append(f.tail, p[n:n+taken]...)
		f.size, f.dirty = f.size+int64(taken), true
		n += taken
	}
	return n, f.store.pathError("write", f.name, f.err)
}

// send uploads the tail as a part, and starts a new buffer: an HTTP transport may still be reading the old one.
func (f *appendFile) send() {
	f.err = f.upload.Send(f.ctx, f.tail)
	f.tail = nil
}

func (f *appendFile) commit() {
	if f.err != nil || !f.dirty {
		return
	}
	want := Object{Key: keyOf(f.name), Size: f.size, Version: f.version, WriterID: f.writerID}
	f.version, f.err = f.store.commit(f.ctx, f.upload, f.tail, want)
	f.dirty = false
}

func (f *appendFile) Flush() error {
	if f.err == nil && len(f.tail) >= maxTail {
		f.send()
	}
	f.commit()
	return f.store.pathError("flush", f.name, f.err)
}

func (f *appendFile) Sync() error { return f.Flush() }

func (f *appendFile) Close() error {
	f.commit()
	err := f.err
	f.tail, f.err = nil, fs.ErrClosed
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		abortUpload(f.ctx, f.upload)
	}
	return f.store.pathError("close", f.name, err)
}
