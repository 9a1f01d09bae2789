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

// parentOf opens the directory that holds name. It returns nil for one whose path can be trusted.
func (c Confined) parentOf(name string) (*os.File, error) {
	if dir := path.Dir(name); c.below(dir) {
		return c.open(dir)
	}
	return nil, nil
}

// open opens a file or a directory, one element of its path at a time, so that
// no link can be put in the way between a check and the opening.
func (c Confined) open(name string) (*os.File, error) {
	if !c.below(name) {
		return os.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	}
	parent, err := c.parentOf(name)
	if err != nil {
		return nil, err
	}
	defer parent.Close()
	f, err := openIn(parent, name)
	if err != nil {
		// Systems differ in the error that they give for a link or a socket.
		if info, statErr := os.Lstat(name); statErr == nil && refusalOf(info, nil) != "" {
			return nil, refused(name, refusalOf(info, nil))
		}
		return nil, err
	}
	info, err := f.Stat()
	if err == nil && refusalOf(info, parent) != "" {
		err = refused(name, refusalOf(info, parent))
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// refusalOf returns an entry's [Entry.Refused]. parent is nil directly in the root.
func refusalOf(info fs.FileInfo, parent *os.File) string {
	switch mode := info.Mode(); {
	case mode&fs.ModeSymlink != 0:
		return "a symbolic link"
	case mode&(fs.ModeNamedPipe|fs.ModeSocket|fs.ModeDevice) != 0:
		return "a pipe, socket or device"
	case mode.IsRegular() && parent != nil && isForeignHardLink(info, parent):
		return "a hard link to another user's file"
	}
	return ""
}

func refused(name, what string) error {
	return &fs.PathError{Op: "open", Path: name, Err: fmt.Errorf("%w: it is %s", ErrRefused, what)}
}

func confinedEntry(info fs.FileInfo, parent *os.File) Entry {
	if what := refusalOf(info, parent); what != "" {
		return Entry{Name: info.Name(), ModTime: info.ModTime(), Refused: what}
	}
	return entryOf(info)
}

// List implements [Store].
func (c Confined) List(ctx context.Context, dir string) ([]Entry, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := c.open(dir)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	found, err := f.Readdir(-1)
	if err != nil {
		return nil, err
	}
	var parent *os.File
	if c.below(dir) {
		parent = f
	}
	entries := make([]Entry, len(found))
	for i, info := range found {
		entries[i] = confinedEntry(info, parent)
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
	return confinedEntry(info, nil), nil
}

// Open implements [Store].
func (c Confined) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	f, err := c.open(name)
	if err != nil {
		return nil, err
	}
	return rangeOf(f, offset, length)
}

// Remove implements [Store]. Of a link, it removes the link.
func (c Confined) Remove(ctx context.Context, name string) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	parent, err := c.parentOf(name)
	if err != nil {
		return err
	}
	if parent == nil {
		return os.Remove(name)
	}
	defer parent.Close()
	return removeIn(parent, name)
}
