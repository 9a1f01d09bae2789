package storage

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path"
)

// RemoveAll deletes a file, or a directory with all that is in it. It is no error if there is neither.
// Of a symbolic link, it deletes only the link.
func RemoveAll(ctx context.Context, s Store, name string) error {
	if _, ok := s.(Local); ok && ctx.Err() == nil {
		return os.RemoveAll(name)
	}
	entry, err := s.Stat(ctx, name)
	if err == nil && entry.IsDir {
		var children []Entry
		children, err = s.List(ctx, name)
		for i := 0; i < len(children) && err == nil; i++ {
			err = RemoveAll(ctx, s, path.Join(name, children[i].Name))
		}
	}
	if err == nil {
		err = s.Remove(ctx, name)
	}
	if errors.Is(err, fs.ErrNotExist) { // an object store's directory goes with its last file
		return nil
	}
	return err
}
