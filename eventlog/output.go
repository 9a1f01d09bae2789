package eventlog

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/panics"
)

// output is a Writer's only way to storage. It puts a deadline on each
// operation and starts none after one has failed, so what is stored is always a
// prefix of the log and a failed log is never renamed.
type output struct {
	timeout   time.Duration
	onFailure func(error)
	location  string
	failure   atomic.Pointer[error]

	ctx    context.Context // ends when an operation times out
	cancel context.CancelCauseFunc

	busy  chanMutex // held by the running operation, which can outlive its deadline
	store storage.Store
	file  storage.File
}

// newOutput returns an output that keeps only the values of ctx.
func newOutput(ctx context.Context, timeout time.Duration, location string) *output {
	o := &output{timeout: timeout, onFailure: func(error) {}, location: location, busy: newChanMutex()}
	o.ctx, o.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	return o
}

// connect opens the storage, and returns the log directory's path in it.
func (o *output) connect(s writerSettings) (string, error) {
	var root string
	err := o.do(func() (err error) {
		o.store, root, err = storage.Open(o.ctx, s.dir, s.conf)
		o.store = storage.Confine(o.store, root) // overwriting must not delete through a link in the log's place
		return err
	})
	if err != nil {
		return "", err // root may yet be written, by an operation that timed out
	}
	return root, nil
}

// chanMutex is a mutex that is held across calls into storage. Under
// testing/synctest, time stands still for a goroutine that waits on a
// sync.Mutex, so the deadline that frees it would never pass.
type chanMutex chan struct{}

func newChanMutex() chanMutex { return make(chanMutex, 1) }
func (l chanMutex) Lock()     { l <- struct{}{} }
func (l chanMutex) Unlock()   { <-l }

func (o *output) err() error {
	if failure := o.failure.Load(); failure != nil {
		return *failure
	}
	return nil
}

// fail ends the log, and returns its first failure.
func (o *output) fail(cause error) error {
	err := fmt.Errorf("writing event log %s: %w", o.location, cause)
	if o.failure.CompareAndSwap(nil, &err) {
		o.onFailure(err)
	}
	return o.err()
}

// do runs op unless the log has failed, and returns the log's first failure.
func (o *output) do(op func() error) error {
	if err := o.err(); err != nil {
		return err
	}
	if err := o.withDeadline(op); err != nil {
		return o.fail(err)
	}
	return nil
}

// withDeadline runs op and waits at most the timeout. It uses a goroutine, because a call into a dead mount cannot be interrupted.
func (o *output) withDeadline(op func() error) error {
	done := make(chan error, 1)
	o.busy.Lock()
	go func() {
		defer o.busy.Unlock()
		done <- panics.Catch("storage", op)
	}()
	deadline := time.NewTimer(o.timeout)
	defer deadline.Stop()
	select {
	case err := <-done:
		return err
	case <-deadline.C:
		o.cancel(fmt.Errorf("storage did not answer within %v (%s): %w",
			o.timeout, conf.EventLogWriteTimeout.Key(), os.ErrDeadlineExceeded))
	case <-o.ctx.Done():
	}
	return context.Cause(o.ctx)
}

func (o *output) create(path string) error {
	return o.do(func() (err error) {
		o.file, err = o.store.Create(o.ctx, path)
		return err
	})
}

func (o *output) remove(path string) error {
	return o.do(func() error { return ignoreError(o.store.Remove(o.ctx, path), fs.ErrNotExist) })
}

func (o *output) Write(p []byte) (int, error) {
	err := o.do(func() error {
		_, err := o.file.Write(p)
		return err
	})
	if err != nil {
		return 0, err
	}
	return len(p), nil
}

func (o *output) flush() error { return o.do(func() error { return o.file.Flush() }) }

func (o *output) syncAndClose() error {
	if err := o.do(func() error { return o.file.Sync() }); err != nil {
		return err
	}
	return o.do(func() error {
		file := o.file
		o.file = nil
		return file.Close()
	})
}

// release closes whatever is open. The log is complete or failed by then, so errors are ignored.
func (o *output) release() {
	closeAll := func() error {
		if o.file != nil {
			_ = panics.Catch("storage", o.file.Close)
		}
		if o.store != nil {
			_ = o.store.Close()
		}
		return nil
	}
	if o.ctx.Err() == nil {
		_ = o.withDeadline(closeAll)
		o.cancel(nil)
		return
	}
	go func() { // whenever the operation that timed out returns
		o.busy.Lock()
		defer o.busy.Unlock()
		_ = panics.Catch("storage", closeAll)
	}()
}
