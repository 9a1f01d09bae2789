package storage

import (
	"os"

	"golang.org/x/sys/unix"
)

// startWriteback has the kernel begin storing a range. It does not wait, so any failure is left for Sync to report.
func startWriteback(f *os.File, offset, length int64) {
	_ = unix.SyncFileRange(int(f.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
