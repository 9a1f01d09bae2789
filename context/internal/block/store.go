// Package block keeps an application's bytes: cached partitions in an executor's
// [Manager], and whatever passes between executors in a [Store].
package block

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/sparklog/sparklog/conf"
)

// Store holds the objects that the driver and all executors can read: shuffle
// output, broadcasts, added files and large results. They outlive the executor
// that wrote them. A Store is safe for concurrent use.
type Store interface {
	// Publish makes an object of the local file at path, which the store then owns.
	Publish(ctx context.Context, object Object, path string) error

	// Open reads one part, which may be empty.
	Open(ctx context.Context, part Part) (io.ReadCloser, error)

	// Remove deletes a group's objects, if it has any.
	Remove(ctx context.Context, group string) error
}

// Object names something in a [Store]. The objects of a group are removed together.
type Object struct {
	Group string // letters, digits and underscores, as in shuffle_3
	ID    int64
}

// Part is a range of an object's bytes.
type Part struct {
	Object
	Offset, Length int64
}

// Put publishes all of r as an object of one part, by way of a file in dir.
func Put(ctx context.Context, s Store, dir string, object Object, r io.Reader) (Part, error) {
	f, err := os.CreateTemp(dir, "put-")
	if err != nil {
		return Part{}, err
	}
	n, err := io.Copy(f, r)
	if err = errors.Join(err, f.Close()); err == nil {
		err = s.Publish(ctx, object, f.Name())
	}
	if err != nil {
		os.Remove(f.Name())
	}
	return Part{Object: object, Length: n}, err
}

// Get returns the whole of a part.
func Get(ctx context.Context, s Store, part Part) ([]byte, error) {
	r, err := s.Open(ctx, part)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	data := make([]byte, part.Length)
	_, err = io.ReadFull(r, data)
	return data, err
}

// DirStore is a [Store] in a local directory, for executors that share the driver's disk.
type DirStore string

func (d DirStore) path(o Object) string { return filepath.Join(string(d), o.Group, fmt.Sprint(o.ID)) }

func (d DirStore) Publish(_ context.Context, object Object, path string) error {
	// Not MkdirAll: a task that outlives its application must not bring the directory back.
	if err := os.Mkdir(filepath.Dir(d.path(object)), 0o700); err != nil && !errors.Is(err, os.ErrExist) {
		return err
	}
	return os.Rename(path, d.path(object))
}

func (d DirStore) Open(_ context.Context, part Part) (io.ReadCloser, error) {
	f, err := os.Open(d.path(part.Object))
	if err != nil {
		return nil, err
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(f, part.Offset, part.Length), f}, nil
}

func (d DirStore) Remove(_ context.Context, group string) error {
	return os.RemoveAll(filepath.Join(string(d), group))
}

// MakeDir makes a private directory, whose name begins with prefix, under spark.local.dir.
func MakeDir(c *conf.SparkConf, prefix string) (dir string, err error) {
	parents, err := conf.LocalDir.Get(c)
	if err == nil {
		dir, err = filepath.Abs(append(parents, os.TempDir())[0])
	}
	if err == nil {
		err = os.MkdirAll(dir, 0o770)
	}
	if err == nil {
		dir, err = os.MkdirTemp(dir, prefix)
	}
	if err != nil {
		return "", fmt.Errorf("making a directory under %s: %w", conf.LocalDir.Key(), err)
	}
	return dir, nil
}
