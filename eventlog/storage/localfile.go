package storage

import (
	"cmp"
	"os"
	"sync"
	"time"
)

const (
	// writebackEvery keeps the last Sync short: with all of a 33 MB log left to it, it took 42 ms.
	writebackEvery = 1 << 20

	// syncDelay is how long flushed bytes wait to be synced, and so about what a power cut loses.
	syncDelay = 7 * time.Second
)

// A localFile is a file of [Local]. Some time after a flush, a goroutine syncs it.
type localFile struct {
	*os.File
	written, writtenBack int64
	timer                *time.Timer
	due                  time.Time // of the timer

	syncing sync.Mutex
	syncErr error // kept, because the system reports a lost write to only one sync
}

func (f *localFile) Write(p []byte) (int, error) {
	n, err := f.File.Write(p)
	f.written += int64(n)
	if f.written-f.writtenBack >= writebackEvery {
		startWriteback(f.File, f.writtenBack, f.written-f.writtenBack)
		f.writtenBack = f.written
	}
	return n, err
}

func (f *localFile) Flush() error {
	if now := time.Now(); !now.Before(f.due) {
		f.due = now.Add(syncDelay)
		f.timer = time.AfterFunc(syncDelay, func() { _ = f.Sync() })
	}
	return nil
}

func (f *localFile) Sync() error {
	f.syncing.Lock()
	defer f.syncing.Unlock()
	f.syncErr = cmp.Or(f.syncErr, f.File.Sync())
	if f.syncErr != nil {
		return f.syncErr
	}
	return syncParent(f.Name())
}

func (f *localFile) Close() error {
	if f.timer != nil {
		f.timer.Stop()
	}
	return f.File.Close()
}
