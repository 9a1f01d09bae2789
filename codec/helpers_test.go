package codec_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"testing"

	"github.com/klauspost/compress/gzip"
	"go.uber.org/goleak"

	"github.com/sparklog/sparklog/codec"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var (
	writable   = []codec.Codec{codec.None, codec.LZ4, codec.LZF, codec.Snappy, codec.Zstd}
	compressed = []codec.Codec{codec.LZ4, codec.LZF, codec.Snappy, codec.Zstd, codec.Gzip}
	readable   = append([]codec.Codec{codec.None}, compressed...)
)

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func must(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func forEach(t *testing.T, codecs []codec.Codec, test func(*testing.T, codec.Codec)) {
	for _, c := range codecs {
		t.Run(c.String(), func(t *testing.T) { test(t, c) })
	}
}

// sample returns an uncompressed log that Spark wrote.
func sample(t failer) []byte {
	data, err := os.ReadFile("../testdata/logs/local-1798896085886")
	must(t, err)
	return data
}

// encode stores the pieces with a flush after each, and returns where each ends.
func encode(t failer, c codec.Codec, pieces ...[]byte) (stored []byte, ends []int) {
	t.Helper()
	var out bytes.Buffer
	if c == codec.Gzip {
		for _, piece := range pieces {
			w := gzip.NewWriter(&out)
			_, err := w.Write(piece)
			must(t, errors.Join(err, w.Close()))
			ends = append(ends, out.Len())
		}
		return out.Bytes(), ends
	}
	w, err := c.NewWriter(&out)
	must(t, err)
	for _, piece := range pieces {
		_, err := w.Write(piece)
		must(t, errors.Join(err, w.Flush()))
		ends = append(ends, out.Len())
	}
	must(t, w.Close())
	return out.Bytes(), ends
}

// drain reads until the end, or the end for now, through any damage.
func drain(t failer, r *codec.Reader, bufSize int) (data []byte, damage []*codec.DamageError) {
	t.Helper()
	end := io.EOF
	if r.Growing {
		end = codec.ErrNoMoreYet
	}
	for buf := make([]byte, bufSize); ; {
		n, err := r.Read(buf)
		data = append(data, buf[:n]...)
		if d, ok := errors.AsType[*codec.DamageError](err); ok {
			damage = append(damage, d)
		} else if errors.Is(err, end) {
			return data, damage
		} else if err != nil || n == 0 {
			t.Fatalf("Read returned %d, %v", n, err)
		}
	}
}

func decode(t failer, stored []byte, hint codec.Codec, bufSize int) ([]byte, []*codec.DamageError) {
	t.Helper()
	r := codec.NewReader(bytes.NewReader(stored), hint)
	defer r.Close()
	return drain(t, r, bufSize)
}
