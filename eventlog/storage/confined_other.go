//go:build !unix

package storage

import (
	"io/fs"
	"os"
)

// openIn opens name unless it is a link. With no openat here, the check and the opening are two steps.
func openIn(_ *os.File, name string) (*os.File, error) {
	info, err := os.Lstat(name)
	if err != nil {
		return nil, err
	}
	if what := refusalOf(info, nil); what != "" {
		return nil, refused(name, what)
	}
	return os.Open(name)
}

func removeIn(_ *os.File, name string) error { return os.Remove(name) }

func isForeignHardLink(fs.FileInfo, *os.File) bool { return false }
