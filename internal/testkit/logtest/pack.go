package logtest

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"testing"

	"github.com/sparklog/sparklog/codec"
)

// Pack stores the pieces with a flush after each, and returns where each ends.
func Pack[T string | []byte](t testing.TB, c codec.Codec, pieces ...T) (stored T, ends []int) {
	t.Helper()
	var out bytes.Buffer
	var w interface {
		io.WriteCloser
		Flush() error
	} = gzip.NewWriter(&out)
	var err error
	if c != codec.Gzip {
		if w, err = c.NewWriter(&out); err != nil {
			t.Fatal(err)
		}
	}
	for _, piece := range pieces {
		_, writeErr := w.Write([]byte(piece))
		err = errors.Join(err, writeErr, w.Flush())
		ends = append(ends, out.Len())
	}
	if err = errors.Join(err, w.Close()); err != nil {
		t.Fatal(err)
	}
	return T(out.Bytes()), ends
}
