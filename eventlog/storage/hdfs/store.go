package hdfs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/colinmarc/hdfs/v2"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
	"github.com/sparklog/sparklog/internal/retry"
)

// Spark's modes.
const (
	fileMode = 0o660
	dirMode  = 0o770
)

// store implements [storage.Store].
type store struct {
	url     string
	options hdfs.ClientOptions
	login   login
	dialer  *remote.Dialer

	mu     sync.Mutex
	shared *session // nil until needed, and after a failure
	closed bool
}

func (s *store) Location(name string) string { return s.url + name }

func (s *store) Close() error {
	err := s.dialer.Close() // first, to free a request that hangs
	s.mu.Lock()
	shared := s.shared
	s.closed = true
	s.mu.Unlock()
	s.drop(shared)
	return err
}

func (s *store) session() (_ *session, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, retry.Permanent(fs.ErrClosed)
	}
	if s.shared == nil {
		s.shared, err = s.connect()
	}
	return s.shared, err
}

func (s *store) drop(failed *session) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if failed != nil && failed == s.shared {
		s.shared = nil
		failed.end()
	}
}

// do runs op, and again on a new session unless the failure is
// permanent. again says that an earlier try may have taken effect.
func (s *store) do(ctx context.Context, op func(c *session, again bool) error) error {
	tries := 0
	_, err := remote.Retry(ctx, func() (*session, error) {
		if err := ctx.Err(); err != nil {
			return nil, retry.Permanent(err)
		}
		c, err := s.session()
		if err != nil {
			return nil, err
		}
		tries++
		if err = op(c, tries > 1); err != nil && isPermanent(err) {
			return nil, retry.Permanent(err)
		} else if err != nil {
			s.drop(c)
		}
		return c, err
	})
	return err
}

// An exception was thrown in the namenode.
type exception interface {
	error
	hdfs.Error
}

func isPermanent(err error) bool {
	if e, ok := errors.AsType[exception](err); ok {
		return !strings.HasSuffix(e.Exception(), ".RetriableException")
	}
	permanent := []error{
		fs.ErrNotExist, fs.ErrExist, fs.ErrPermission, fs.ErrInvalid, errors.ErrUnsupported, syscall.EISDIR, syscall.ENOTDIR,
	}
	return slices.ContainsFunc(permanent, func(target error) bool { return errors.Is(err, target) })
}

// pathError names the file by its URL, in place of the library's bare path.
func (s *store) pathError(op, name string, err error) error {
	return remote.Failure(op, s.Location(name), cause(err))
}

func cause(err error) error {
	if inner, ok := err.(*fs.PathError); ok { //nolint:errorlint // a deeper one is about a local file, such as a keytab
		err = inner.Err
	}
	if e, ok := errors.AsType[exception](err); ok {
		reason, _, _ := strings.Cut(e.Message(), "\n") // a Java stack trace follows
		return fmt.Errorf("%w: %s", err, reason)
	}
	return err
}

func (s *store) List(ctx context.Context, dir string) (entries []storage.Entry, err error) {
	err = s.do(ctx, func(c *session, _ bool) error {
		d, err := c.Open(dir)
		if err != nil {
			return err
		}
		defer d.Close()
		if !d.Stat().IsDir() {
			return syscall.ENOTDIR
		}
		found, err := d.Readdir(0)
		entries = make([]storage.Entry, len(found))
		for i, info := range found {
			entries[i] = entryOf(info)
		}
		for _, e := range growing(entries) {
			e.Size = max(e.Size, c.flushedSize(path.Join(dir, e.Name)))
		}
		return err
	})
	if err != nil {
		return nil, s.pathError("list", dir, err)
	}
	slices.SortFunc(entries, func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
	return entries, nil
}

func (s *store) Stat(ctx context.Context, name string) (entry storage.Entry, err error) {
	err = s.do(ctx, func(c *session, _ bool) error {
		info, err := c.Stat(name)
		if err != nil {
			return err
		}
		if entry = entryOf(info); isInProgress(entry) {
			entry.Size = max(entry.Size, c.flushedSize(name))
		}
		return nil
	})
	return entry, s.pathError("stat", name, err)
}

func entryOf(info fs.FileInfo) storage.Entry {
	return storage.Entry{Name: info.Name(), IsDir: info.IsDir(), Size: info.Size(), ModTime: info.ModTime()}
}

func (s *store) Mkdir(ctx context.Context, name string) error {
	return s.pathError("mkdir", name, s.do(ctx, func(c *session, again bool) error {
		if _, err := c.Stat(name); err == nil && !again {
			return fs.ErrExist
		}
		return c.MkdirAll(name, dirMode)
	}))
}

func (s *store) Rename(ctx context.Context, from, to string) error {
	return s.pathError("rename", from, s.do(ctx, func(c *session, again bool) error {
		err := c.Rename(from, to)
		if again && errors.Is(err, fs.ErrNotExist) {
			_, err = c.Stat(to)
		}
		return err
	}))
}

func (s *store) Remove(ctx context.Context, name string) error {
	return s.pathError("remove", name, s.do(ctx, func(c *session, again bool) error {
		if err := c.Remove(name); !again || !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}))
}
