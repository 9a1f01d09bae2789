package object

import (
	"context"
	"errors"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage"
)

// objects yields a listing, page after page.
func (s *Store) objects(ctx context.Context, q Query) iter.Seq2[Object, error] {
	return func(yield func(Object, error) bool) {
		for {
			page, err := s.Bucket.List(ctx, q)
			if err == nil && page.Next != "" && page.Next == q.Token {
				err = errors.New("the server sent the same page of a listing twice")
			}
			if err != nil {
				yield(Object{}, err)
				return
			}
			for _, o := range page.Objects {
				if !yield(o, nil) {
					return
				}
			}
			if q.Token = page.Next; q.Token == "" {
				return
			}
		}
	}
}

// List implements [storage.Store].
func (s *Store) List(ctx context.Context, dir string) ([]storage.Entry, error) {
	prefix, found, exists := prefixOf(dir), directory{}, false
	for o, err := range s.objects(ctx, Query{Prefix: prefix, Delimiter: "/"}) {
		if err != nil {
			return nil, s.pathError("list", dir, err)
		}
		exists = true
		found.add(strings.TrimPrefix(o.Key, prefix), o)
	}
	if !exists {
		o, err := s.find(ctx, dir)
		if err == nil && !o.IsDir {
			err = errors.New("not a directory")
		}
		return nil, s.pathError("list", dir, err)
	}
	return found.sorted(), nil
}

// ListEach implements [storage.BulkLister] with one flat listing.
func (s *Store) ListEach(ctx context.Context, dir, prefix string) (map[string][]storage.Entry, error) {
	parent, found := prefixOf(dir), map[string]directory{}
	for o, err := range s.objects(ctx, Query{Prefix: parent + prefix}) {
		if err != nil {
			return nil, s.pathError("list", dir, err)
		}
		name, rest, inside := strings.Cut(strings.TrimPrefix(o.Key, parent), "/")
		if !inside && !o.IsDir {
			continue
		}
		if found[name] == nil {
			found[name] = directory{}
		}
		found[name].add(rest, o)
	}
	each := make(map[string][]storage.Entry, len(found))
	for name, d := range found {
		each[name] = d.sorted()
	}
	return each, nil
}

// A directory gathers entries by name.
type directory map[string]storage.Entry

// emrMarker ends the key of the empty object that EMR leaves beside a directory.
const emrMarker = "_$folder$"

// add takes an object whose key, within the directory, is rest.
func (d directory) add(rest string, o Object) {
	name, _, deeper := strings.Cut(rest, "/")
	if name == "" || name == "." || name == ".." || strings.HasSuffix(name, emrMarker) {
		return // a marker, or a key that no path leads to
	}
	o.IsDir = o.IsDir || deeper
	// Where an object and a directory share a name, the one with content wins.
	if known, ok := d[name]; !ok || o.IsDir && known.Size == 0 || !o.IsDir && o.Size > 0 {
		d[name] = entryOf(strings.Clone(name), o)
	}
}

func (d directory) sorted() []storage.Entry {
	return slices.SortedFunc(maps.Values(d), func(a, b storage.Entry) int { return strings.Compare(a.Name, b.Name) })
}

// entryOf keeps whole seconds, as a Last-Modified header does. A listing can be
// finer, and a file that has not changed must look the same both ways.
func entryOf(name string, o Object) storage.Entry {
	if o.IsDir {
		return storage.Entry{Name: name, IsDir: true}
	}
	return storage.Entry{Name: name, Size: o.Size, ModTime: time.Unix(o.ModTime.Unix(), 0)}
}
