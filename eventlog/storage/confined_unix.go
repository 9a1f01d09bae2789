//go:build unix

package storage

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"

	"golang.org/x/sys/unix"
)

// openIn opens name unless it is a link, and without waiting for a pipe's writer.
// parent is name's directory, or nil to go by the path.
func openIn(parent *os.File, name string) (*os.File, error) {
	dir, inDir := unix.AT_FDCWD, name
	if parent != nil {
		dir, inDir = int(parent.Fd()), path.Base(name)
	}
	for {
		fd, err := unix.Openat(dir, inDir, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if !errors.Is(err, unix.EINTR) {
			return nil, &fs.PathError{Op: "open", Path: name, Err: err}
		}
	}
}

// removeIn removes name, a file or an empty directory, from parent.
func removeIn(parent *os.File, name string) error {
	dir, inDir := int(parent.Fd()), path.Base(name)
	err := unix.Unlinkat(dir, inDir, 0)
	if err == nil || unix.Unlinkat(dir, inDir, unix.AT_REMOVEDIR) == nil {
		return nil
	}
	return &fs.PathError{Op: "remove", Path: name, Err: err}
}

// isForeignHardLink reports whether a file has another name, and another owner than its directory.
func isForeignHardLink(file fs.FileInfo, parent *os.File) bool {
	stat := file.Sys().(*syscall.Stat_t)
	if stat.Nlink < 2 {
		return false
	}
	dir, err := parent.Stat()
	return err != nil || dir.Sys().(*syscall.Stat_t).Uid != stat.Uid
}
