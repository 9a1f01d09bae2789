package object

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/internal/remote"
)

// Store is a [storage.Store] in a bucket. A directory exists while it holds an
// object, or has a marker such as Hadoop leaves.
type Store struct {
	Bucket    Bucket
	URL       string   // of the bucket
	Rewrite   *Rewrite // nil if an upload can be committed again and again
	Grows     bool     // a file's growth changes the version that Get reports
	io.Closer          // of the bucket's connections
}

// Rewrite says how a file grows on a store that cannot append.
type Rewrite struct {
	// Interval is how long flushed bytes wait to be committed. If it is 0, they wait for Close.
	Interval time.Duration

	// MinKept is the size of the smallest object that Replace can keep. It is at most [PartSize].
	MinKept int64

	// Replace prepares an object to take the place of old, with the same writer id. With
	// keep set, its content starts with old's, which the service copies itself.
	Replace func(old Object, keep bool) Upload
}

var (
	errIsDir    = errors.New("is a directory")
	errNotEmpty = errors.New("directory not empty")
)

func keyOf(name string) string { return path.Clean("/" + name)[1:] }

// prefixOf returns what the keys in a directory start with.
func prefixOf(dir string) string { return strings.TrimPrefix(keyOf(dir)+"/", "/") }

// Location implements [storage.Store].
func (s *Store) Location(name string) string { return s.URL + "/" + keyOf(name) }

// Withholds implements [storage.Withholder].
func (s *Store) Withholds() bool { return s.Rewrite != nil }

func (s *Store) pathError(op, name string, err error) error {
	return remote.Failure(op, s.Location(name), err)
}

// Stat implements [storage.Store].
func (s *Store) Stat(ctx context.Context, name string) (storage.Entry, error) {
	o, err := s.find(ctx, name)
	if err != nil {
		return storage.Entry{}, s.pathError("stat", name, err)
	}
	return entryOf(path.Base(name), o), nil
}

// find returns the object that has a name, or else the directory.
func (s *Store) find(ctx context.Context, name string) (Object, error) {
	key, headErr := keyOf(name), fs.ErrNotExist
	if key != "" {
		var o Object
		// A policy that grants "logs/*" refuses to say that there is no object "logs".
		o, headErr = s.Bucket.Head(ctx, key)
		if !errors.Is(headErr, fs.ErrNotExist) && !errors.Is(headErr, fs.ErrPermission) {
			return o, headErr
		}
	}
	for _, err := range s.objects(ctx, Query{Prefix: prefixOf(name), Limit: 1}) {
		return Object{Key: prefixOf(name), IsDir: true}, err
	}
	if key == "" {
		return Object{IsDir: true}, nil
	}
	return Object{}, headErr
}

// Open implements [storage.Store].
func (s *Store) Open(ctx context.Context, name string, offset, length int64) (io.ReadCloser, error) {
	if keyOf(name) == "" {
		return nil, s.pathError("open", name, errIsDir)
	}
	fetch := func(ctx context.Context, offset, length int64) (remote.Range, error) {
		content, err := s.Bucket.Get(ctx, keyOf(name), Span{offset, length})
		if errors.Is(err, errPastEnd) {
			return remote.Range{}, nil
		}
		if err != nil {
			return remote.Range{}, err
		}
		return content.rangeAt(offset)
	}
	return remote.Source{Location: s.Location(name), Fetch: fetch, Grows: s.Grows}.Open(ctx, offset, length)
}

// Mkdir implements [storage.Store]. It has nothing to do.
func (s *Store) Mkdir(ctx context.Context, name string) error {
	return s.pathError("mkdir", name, ctx.Err())
}

// Rename implements [storage.Store]. The service copies the bytes itself.
func (s *Store) Rename(ctx context.Context, from, to string) error {
	source, err := s.Bucket.Head(ctx, keyOf(from))
	if err == nil && keyOf(from) != keyOf(to) {
		if err = s.Bucket.Copy(ctx, source, keyOf(to)); err == nil {
			err = s.delete(ctx, source.Key)
		}
	}
	return s.pathError("rename", from, err)
}

// Remove implements [storage.Store].
func (s *Store) Remove(ctx context.Context, name string) error {
	return s.pathError("remove", name, s.remove(ctx, name))
}

func (s *Store) remove(ctx context.Context, name string) error {
	target, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	if target.IsDir {
		for o, err := range s.objects(ctx, Query{Prefix: prefixOf(name), Limit: 2}) {
			if err != nil {
				return err
			}
			if o.Key != prefixOf(name) {
				return errNotEmpty
			}
		}
	}
	if target.Key == "" {
		return errors.New("is the bucket itself")
	}
	return s.delete(ctx, target.Key)
}

// delete removes what was just seen. If it is gone, an earlier try got through.
func (s *Store) delete(ctx context.Context, key string) error {
	err := s.Bucket.Delete(ctx, key)
	if r, ok := errors.AsType[*statusError](err); ok && errors.Is(r, fs.ErrNotExist) {
		return nil
	}
	return err
}
