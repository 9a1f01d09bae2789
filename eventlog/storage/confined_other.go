//go:build !unix

package storage

import (
	"io/fs"
	"os"
	"path"
)

// checkPath checks each element of name below the root. With no openat here, that is a step of its own.
func (c Confined) checkPath(name string) (err error) {
	for ; err == nil && c.below(name); name = path.Dir(name) {
		err = c.check(name)
	}
	return err
}

func (c Confined) openBelow(name string, _ bool) (*os.File, error) {
	if err := c.checkPath(name); err != nil {
		return nil, err
	}
	return os.Open(name)
}

func (c Confined) removeBelow(name string) error {
	if err := c.checkPath(path.Dir(name)); err != nil {
		return err
	}
	return os.Remove(name)
}

func (Confined) isForeignHardLink(string, fs.FileInfo) bool { return false }
