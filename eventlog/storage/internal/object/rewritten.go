package object

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"log/slog"
	"sync"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/panics"
)

// costlySize is the size from which a new object is much cheaper than storing the old one again.
const costlySize = 64 << 10

// none is a size that no commit has.
const none = -1

// A rewrittenFile is an open file on a store that cannot append, such as S3 or GCS.
// It grows by replacing its object with a longer one, which is called a commit:
//
//  1. Write buffers bytes in tail. A full tail is uploaded as a part, which readers do not see yet.
//  2. Flush records the size that readers should see, and starts a timer. It does not wait.
//  3. When the timer fires, a commit replaces the object with one of that size.
//  4. The next upload starts with the committed object, which the service copies itself, and
//     tail drops those bytes. If the object is too small for that, tail keeps them to send again.
//  5. A commit that fails may still have taken effect. So it stays pending, and is repeated
//     unchanged, at each interval and before any other request.
//  6. Close commits everything, and waits for the result.
type rewrittenFile struct {
	store    *Store
	ctx      context.Context
	name     string
	writerID string

	uploadMu sync.Mutex // held across requests; taken before mu
	upload   Upload
	previous *rewrittenFile // must be whole before any of this one is stored
	pending  int64          // the size of a commit that is not confirmed, or none
	failing  bool           // the latest timed commit failed

	mu        sync.Mutex
	tail      []byte // what the upload does not have
	offset    int64  // of tail
	flushed   int64
	committed int64       // the object's size, or none
	timer     *time.Timer // not nil while a commit is scheduled
	overdue   bool        // the next flush is committed at once
	err       error       // ends the file; what follows a lost part must not be stored
}

func (s *Store) newRewrittenFile(ctx context.Context, name string) *rewrittenFile {
	f := &rewrittenFile{store: s, ctx: ctx, name: name, writerID: rand.Text(), pending: none, committed: none}
	f.upload = s.Bucket.Upload(keyOf(name), f.writerID)
	return f
}

func (f *rewrittenFile) Write(p []byte) (n int, err error) {
	for {
		f.mu.Lock()
		err = f.err
		if err == nil {
			taken := min(len(p)-n, PartSize-len(f.tail))
			f.tail = append(f.tail, p[n:n+taken]...)
			n += taken
		}
		f.mu.Unlock()
		if n == len(p) || err != nil {
			return n, f.store.pathError("write", f.name, err)
		}
		f.sendPart()
	}
}

// sendPart makes room in a full tail, or ends the file.
func (f *rewrittenFile) sendPart() {
	f.uploadMu.Lock()
	defer f.uploadMu.Unlock()
	err := f.finishPending()
	// Only the holder of uploadMu shortens the tail, and only this goroutine adds to it.
	full := len(f.tail) == PartSize
	if err == nil && full {
		err = f.upload.Send(f.ctx, f.tail)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.err = err
	if err == nil && full {
		f.tail, f.offset = nil, f.offset+PartSize // an HTTP transport may still be reading the old buffer
	}
}

func (f *rewrittenFile) Flush() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if size := f.offset + int64(len(f.tail)); size > f.flushed {
		f.flushed = size
		f.scheduleCommit()
	}
	return f.store.pathError("flush", f.name, f.err)
}

// scheduleCommit starts the timer unless it is running. The caller holds mu.
func (f *rewrittenFile) scheduleCommit() {
	wait := f.store.Rewrite.Interval
	if f.timer != nil || f.err != nil || wait == 0 {
		return
	}
	if f.overdue {
		wait, f.overdue = 0, false
	}
	f.timer = time.AfterFunc(wait, func() {
		// The logger may write to this very file, so it is called with no lock held.
		if err := f.timedCommit(); err != nil {
			slog.Warn("cannot store the latest lines yet, and will try again", "error", f.store.pathError("write", f.name, err))
		}
	})
}

// timedCommit commits what was flushed. It returns only the first of a run of failures.
func (f *rewrittenFile) timedCommit() error {
	f.uploadMu.Lock()
	defer f.uploadMu.Unlock()
	f.mu.Lock()
	// A part can end inside a line or a block, which readers must not see.
	f.timer, f.overdue = nil, f.flushed < f.offset
	size, skip := f.flushed, f.overdue || f.err != nil || f.ctx.Err() != nil
	f.mu.Unlock()
	if skip {
		return nil
	}
	err := panics.Catch("upload", func() error { return f.commit(size) })
	repeated := f.failing
	f.failing = err != nil
	if err == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	f.scheduleCommit()
	if repeated {
		return nil
	}
	return err
}

// commit makes the object hold the file's first size bytes. The caller holds uploadMu.
func (f *rewrittenFile) commit(size int64) error {
	if err := f.finishPending(); err != nil || size <= f.committed {
		return err
	}
	f.pending = size
	return f.finishPending()
}

// finishPending completes the previous file, and then any commit that is pending (steps 4 and 5).
// The caller holds uploadMu.
func (f *rewrittenFile) finishPending() (err error) {
	if f.previous != nil {
		if err := f.previous.commitAll(); err != nil {
			return err
		}
		f.previous = nil
	}
	if f.pending == none {
		return nil
	}
	f.mu.Lock()
	tail := f.tail[:f.pending-f.offset]
	f.mu.Unlock()
	stored := Object{Key: keyOf(f.name), Size: f.pending, WriterID: f.writerID}
	if stored.Version, err = f.store.commit(f.ctx, f.upload, tail, stored); err != nil {
		return err
	}
	keep := stored.Size >= f.store.Rewrite.MinKept
	f.upload, f.pending = f.store.Rewrite.Replace(stored, keep), none
	f.mu.Lock()
	defer f.mu.Unlock()
	f.committed = stored.Size
	if keep {
		f.tail, f.offset = f.tail[len(tail):], stored.Size
	}
	return nil
}

// commitAll commits all that was written, to a file that gets no more.
func (f *rewrittenFile) commitAll() error {
	f.uploadMu.Lock()
	defer f.uploadMu.Unlock()
	if f.err != nil {
		return f.err
	}
	return f.commit(f.offset + int64(len(f.tail)))
}

// Sync waits for a commit that is under way, so that Close has all its time for its own.
func (f *rewrittenFile) Sync() error {
	f.uploadMu.Lock()
	_ = f.finishPending() // Close tries again
	f.uploadMu.Unlock()
	return f.Flush()
}

func (f *rewrittenFile) Close() error {
	err := f.commitAll()
	f.end(err != nil && !errors.Is(err, fs.ErrClosed))
	return f.store.pathError("close", f.name, err)
}

// end stops the commits of the file, and of a previous one that is not whole.
func (f *rewrittenFile) end(abort bool) {
	f.uploadMu.Lock()
	defer f.uploadMu.Unlock()
	if f.previous != nil {
		f.previous.end(abort)
	}
	if abort {
		abortUpload(f.ctx, f.upload)
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.timer != nil {
		f.timer.Stop()
	}
	f.tail, f.err, f.previous, f.pending = nil, fs.ErrClosed, nil, none
}

// Costly implements [storage.Rewriter].
func (f *rewrittenFile) Costly() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.committed >= costlySize
}

// Next implements [storage.Rewriter].
func (f *rewrittenFile) Next(name string) storage.File {
	_ = f.Flush() // the next file meets any failure again
	next := f.store.newRewrittenFile(f.ctx, name)
	next.previous = f
	return next
}
