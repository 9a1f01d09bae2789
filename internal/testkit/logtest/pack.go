package logtest

import (
	"bytes"
	"compress/gzip"
	"io"
	"testing"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/internal/testkit"
)

// Pack compresses the pieces with a flush after each, and returns where each ends.
func Pack[T string | []byte](t testing.TB, c codec.Codec, pieces ...T) (stored T, ends []int) {
	t.Helper()
	var out bytes.Buffer
	var w interface {
		io.WriteCloser
		Flush() error
	} = gzip.NewWriter(&out)
	if c != codec.Gzip {
		w = testkit.Must(c.NewWriter(&out))
	}
	for _, piece := range pieces {
		_, err := w.Write([]byte(piece))
		testkit.Check(t, err, w.Flush())
		ends = append(ends, out.Len())
	}
	testkit.Check(t, w.Close())
	return T(out.Bytes()), ends
}
