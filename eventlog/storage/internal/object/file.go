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
	// The commit checks too, but late, and some stores ignore its condition. One
	// who may write but not list is refused the answer.
	_, err := s.Bucket.Head(ctx, keyOf(name))
	if err == nil {
		err = fs.ErrExist
	}
	if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, fs.ErrPermission) {
		return nil, s.failed("create", name, err)
	}
	if s.Rewrite != nil {
		return s.newRewrittenFile(ctx, name), nil
	}
	f := &file{store: s, ctx: ctx, name: name, stamp: rand.Text(), unseen: true}
	f.upload = s.Bucket.Upload(keyOf(name), f.stamp)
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
	// If only the answer was lost, the retry has tripped over our own object.
	if o, err := s.Bucket.Head(ctx, want.Key); err == nil && o.Stamp == want.Stamp && o.Size == want.Size {
		return o.Version, nil
	}
	return "", err
}

func abortUpload(ctx context.Context, upload Upload) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), abortTimeout)
	defer cancel()
	_ = upload.Abort(ctx) // left alone, the parts cost only their space
}

// A file is on a store that appends, and is committed at each flush.
type file struct {
	store  *Store
	ctx    context.Context
	name   string
	stamp  string
	upload Upload

	tail    []byte // what follows the parts sent
	size    int64
	unseen  bool   // there is something to commit
	version string // of the latest commit
	err     error  // the first failure; what follows a lost part must not be stored
}

func (f *file) Write(p []byte) (n int, err error) {
	for n < len(p) && f.err == nil {
		// A full part waits for more, so that the last one is never empty.
		if len(f.tail) == PartSize {
			f.send()
			continue
		}
		taken := min(len(p)-n, PartSize-len(f.tail))
		f.tail = append(f.tail, p[n:n+taken]...)
		f.size, f.unseen = f.size+int64(taken), true
		n += taken
	}
	return n, f.store.failed("write", f.name, f.err)
}

// send starts a new buffer: an HTTP transport may still be reading the old one.
func (f *file) send() {
	f.err = f.upload.Send(f.ctx, f.tail)
	f.tail = nil
}

func (f *file) commit() {
	if f.err != nil || !f.unseen {
		return
	}
	f.version, f.err = f.store.commit(f.ctx, f.upload, f.tail, Object{Key: keyOf(f.name), Size: f.size, Version: f.version, Stamp: f.stamp})
	f.unseen = false
}

func (f *file) Flush() error {
	if f.err == nil && len(f.tail) >= maxTail {
		f.send()
	}
	f.commit()
	return f.store.failed("flush", f.name, f.err)
}

func (f *file) Sync() error { return f.Flush() }

func (f *file) Close() error {
	f.commit()
	err := f.err
	f.tail, f.err = nil, fs.ErrClosed
	if err != nil && !errors.Is(err, fs.ErrClosed) {
		abortUpload(f.ctx, f.upload)
	}
	return f.store.failed("close", f.name, err)
}
