package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
)

// Spark's modes let a history server in the owner's group read and clean logs.
const (
	fileMode = 0o660
	dirMode  = 0o770
)

// Local is the machine's own file system. It follows symbolic links, and gives
// what it creates Spark's modes, 0660 and 0770, whatever the umask.
type Local struct{}

func openLocal(location string) (Store, string, error) {
	if location == "" {
		return nil, "", errors.New("the location is empty")
	}
	abs, err := filepath.Abs(location)
	if err != nil {
		return nil, "", fmt.Errorf("resolving %s: %w", location, err)
	}
	return Local{}, filepath.ToSlash(abs), nil
}

func openFileURL(host, path string) (Store, string, error) {
	if host != "" && !strings.EqualFold(host, "localhost") {
		return nil, "", fmt.Errorf("a file: URL cannot name a host; for a local path write file:///%s%s", host, path)
	}
	if filepath.VolumeName(path[1:]) != "" { // file:///C:/logs
		path = path[1:]
	}
	return openLocal(path)
}

// List implements [Store]. A link that leads nowhere is listed as a file, so
// that opening it tells the user why.
func (l Local) List(ctx context.Context, dir string) ([]Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	found, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	entries := make([]Entry, 0, len(found))
	for _, f := range found {
		info, err := os.Stat(filepath.Join(dir, f.Name()))
		if err != nil {
			info, err = f.Info()
		}
		if errors.Is(err, fs.ErrNotExist) {
			continue // renamed or deleted since ReadDir
		}
		if err != nil {
			return nil, err
		}
		entries = append(entries, entryOf(info))
	}
	return entries, nil
}

// Stat implements [Store].
func (Local) Stat(ctx context.Context, path string) (Entry, error) {
	if err := ctx.Err(); err != nil {
		return Entry{}, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return Entry{}, err
	}
	return entryOf(info), nil
}

func entryOf(info fs.FileInfo) Entry {
	e := Entry{Name: info.Name(), IsDir: info.IsDir(), ModTime: info.ModTime()}
	if !e.IsDir {
		e.Size = info.Size()
	}
	return e
}

// Open implements [Store]. It opens regular files only: a named pipe among the
// logs would hold a reader for ever.
func (Local) Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	return rangeOf(f, offset, length, func(string, fs.FileInfo) error { return nil })
}

// rangeOf returns a reader of a range of f. It closes f if that is not a regular file, or if check rejects it.
func rangeOf(f *os.File, offset, length int64, check func(name string, info fs.FileInfo) error) (io.ReadCloser, error) {
	info, err := f.Stat()
	if err == nil {
		err = check(f.Name(), info)
	}
	if err == nil && !info.Mode().IsRegular() {
		err = &fs.PathError{Op: "open", Path: f.Name(), Err: ErrRefused}
	}
	if err == nil && offset != 0 {
		_, err = f.Seek(offset, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	if length < 0 {
		return f, nil
	}
	return struct {
		io.Reader
		io.Closer
	}{io.LimitReader(f, length), f}, nil
}

// Create implements [Store].
func (Local) Create(ctx context.Context, path string) (File, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, fileMode)
	if err != nil {
		return nil, err
	}
	// Mounts with fixed modes refuse this; the mode is then no wider than asked.
	_ = f.Chmod(fileMode)
	return &localFile{File: f}, nil
}

// Mkdir implements [Store].
func (l Local) Mkdir(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	err := os.Mkdir(path, dirMode)
	if parent := filepath.Dir(path); errors.Is(err, fs.ErrNotExist) && parent != path {
		if err := l.Mkdir(ctx, parent); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		err = os.Mkdir(path, dirMode)
	}
	if err != nil {
		return err
	}
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	// An inherited set-group-ID bit is how a shared log directory passes on its group.
	_ = os.Chmod(path, dirMode|info.Mode()&fs.ModeSetgid)
	return syncParent(path)
}

// Rename implements [Store].
func (Local) Rename(ctx context.Context, from, to string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := os.Rename(from, to); err != nil {
		return err
	}
	return syncParent(to)
}

// Remove implements [Store].
func (Local) Remove(ctx context.Context, path string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	return os.Remove(path)
}

// Location implements [Store].
func (Local) Location(path string) string { return filepath.FromSlash(path) }

// Close implements [Store].
func (Local) Close() error { return nil }

// syncParent makes path's name durable, where that can be done: not on Windows,
// on some network mounts, or in a drop box that may be written but not listed.
func syncParent(path string) error {
	if runtime.GOOS == "windows" {
		return nil
	}
	dir, err := os.Open(filepath.Dir(path))
	if err == nil {
		err = errors.Join(dir.Sync(), dir.Close())
	}
	if errors.Is(err, fs.ErrPermission) || errors.Is(err, errors.ErrUnsupported) || errors.Is(err, syscall.EINVAL) {
		return nil
	}
	return err
}
