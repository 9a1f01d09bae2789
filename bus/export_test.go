package bus

import (
	"os"
	"testing"
)

// File is what the bus needs of an overflow file.
type File = randomAccessFile

// WrapFiles passes each overflow file made during the test through wrap.
func WrapFiles(t testing.TB, wrap func(*os.File) File) {
	create := createPrivate
	t.Cleanup(func() { createPrivate = create })
	createPrivate = func(dir string) (randomAccessFile, error) {
		f, err := create(dir)
		if err != nil {
			return nil, err
		}
		return wrap(f.(*os.File)), nil
	}
}
