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

// openBelow opens a file or a directory below the root, and waits for no pipe's writer.
func (c Confined) openBelow(name string, isDir bool) (*os.File, error) {
	flag := unix.O_NONBLOCK | unix.O_NOCTTY
	if isDir {
		flag = unix.O_DIRECTORY
	}
	fd, err := c.openat(name, flag)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// openat opens one element of the path at a time, so that no link can be put in the way after a check.
func (c Confined) openat(name string, flag int) (fd int, err error) {
	err = c.inParent("open", name, func(parent int, relative string) (err error) {
		fd, err = unix.Openat(parent, relative, flag|unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
		return err
	})
	if err == nil {
		return fd, nil
	}
	// Systems differ in the error that they give for a link or a socket.
	if refused := c.check(name); errors.Is(refused, ErrRefused) {
		return 0, refused
	}
	return 0, err
}

// removeBelow removes a file, a link or an empty directory below the root.
func (c Confined) removeBelow(name string) error {
	return c.inParent("remove", name, func(parent int, relative string) error {
		err := unix.Unlinkat(parent, relative, 0)
		if err == nil {
			return nil
		}
		if dirErr := unix.Unlinkat(parent, relative, unix.AT_REMOVEDIR); !errors.Is(dirErr, unix.ENOTDIR) {
			return dirErr
		}
		return err
	})
}

// inParent makes a system call on name, given as a directory's descriptor and a path from there.
func (c Confined) inParent(op, name string, call func(parent int, relative string) error) (err error) {
	parent, relative := unix.AT_FDCWD, name
	if dir := path.Dir(name); c.below(dir) {
		if parent, err = c.openat(dir, unix.O_DIRECTORY); err != nil {
			return err
		}
		defer unix.Close(parent)
		relative = path.Base(name)
	}
	for {
		err := call(parent, relative)
		if err == nil {
			return nil
		}
		if !errors.Is(err, unix.EINTR) {
			return &fs.PathError{Op: op, Path: name, Err: err}
		}
	}
}

// isForeignHardLink reports whether a file in dir has a second name, and another owner than dir.
func (c Confined) isForeignHardLink(dir string, file fs.FileInfo) bool {
	stat := file.Sys().(*syscall.Stat_t)
	if stat.Nlink < 2 || !c.below(dir) {
		return false
	}
	parent, err := os.Lstat(dir)
	return err != nil || parent.Sys().(*syscall.Stat_t).Uid != stat.Uid
}
