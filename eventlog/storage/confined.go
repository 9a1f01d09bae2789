package storage

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"syscall"
)

// ErrRefused is the cause when a path is a link that is not followed, a pipe or a device.
var ErrRefused = errors.New("not a regular file")

// Confined is [Local] for a directory that other users write to. It lists, opens
// and removes nothing through a symbolic link below Root. Root itself, and the
// path to it, may be links.
type Confined struct {
	Local
	Root string
}

// Confine returns s as a [Confined] if it is [Local]. Other stores have no links.
func Confine(s Store, root string) Store {
	if _, ok := s.(Local); ok {
		return Confined{Root: root}
	}
	return s
}

// below reports whether name is inside the root, at any depth.
func (c Confined) below(name string) bool {
	rest, ok := strings.CutPrefix(name, strings.TrimSuffix(c.Root, "/"))
	return ok && len(rest) > 1 && rest[0] == '/'
}

// describe returns the entry of what is in dir.
func (c Confined) describe(dir string, info fs.FileInfo) Entry {
	refused := Entry{Name: info.Name(), ModTime: info.ModTime()}
	switch mode := info.Mode(); {
	case mode&fs.ModeSymlink != 0:
		refused.Refused = "a symbolic link"
	case mode&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) != 0:
		refused.Refused = "a pipe, socket or device"
	case mode.IsRegular() && c.isForeignHardLink(dir, info):
		refused.Refused = "a hard link to another user's file"
	default:
		return entryOf(info)
	}
	return refused
}

// refusedError returns an error if name, which info describes, is not to be opened.
func (c Confined) refusedError(name string, info fs.FileInfo) error {
	if what := c.describe(path.Dir(name), info).Refused; what != "" {
		return &fs.PathError{Op: "open", Path: name, Err: fmt.Errorf("%w: it is %s", ErrRefused, what)}
	}
	return nil
}

// check returns an error if what is at name now is not to be opened.
func (c Confined) check(name string) error {
	info, err := os.Lstat(name)
	if err != nil {
		return err
	}
	return c.refusedError(name, info)
}

// List implements [Store].
func (c Confined) List(ctx context.Context, dir string) (entries []Entry, err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	var f *os.File
	if c.below(dir) {
		f, err = c.openBelow(dir, true)
	} else {
		f, err = os.OpenFile(dir, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	if err != nil {
		return nil, err
	}
	defer f.Close()
	found, err := f.Readdir(-1)
	if err != nil {
		return nil, err
	}
	entries = make([]Entry, len(found))
	for i, info := range found {
		entries[i] = c.describe(dir, info)
	}
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

// Stat implements [Store]. It describes a link itself.
func (c Confined) Stat(ctx context.Context, name string) (Entry, error) {
	if !c.below(name) || ctx.Err() != nil {
		return c.Local.Stat(ctx, name)
	}
	info, err := os.Lstat(name)
	if err != nil {
		return Entry{}, err
	}
	return c.describe(path.Dir(name), info), nil
}

// Open implements [Store].
func (c Confined) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if !c.below(name) || ctx.Err() != nil {
		return c.Local.Open(ctx, name, offset, length)
	}
	f, err := c.openBelow(name, false)
	if err != nil {
		return nil, err
	}
	return rangeOf(f, offset, length, c.refusedError)
}

// Remove implements [Store]. Of a link, it removes the link.
func (c Confined) Remove(ctx context.Context, name string) error {
	if !c.below(name) || ctx.Err() != nil {
		return c.Local.Remove(ctx, name)
	}
	return c.removeBelow(name)
}
