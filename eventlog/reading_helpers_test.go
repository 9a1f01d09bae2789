package eventlog_test

import (
	"archive/zip"
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var everyCodec = []codec.Codec{codec.None, codec.LZ4, codec.LZF, codec.Snappy, codec.Zstd, codec.Gzip}

// notes returns the events numbered from first to last.
func notes(first, last int) string {
	var b strings.Builder
	for n := first; n <= last; n++ {
		fmt.Fprintf(&b, `{"Event":"Note","n":%d,"hash":%d}`+"\n", n, uint32(n)*2654435761)
	}
	return b.String()
}

func pack(t testing.TB, c codec.Codec, pieces ...string) string {
	stored, _ := logtest.Pack(t, c, pieces...)
	return stored
}

// A tree is the content of files, by their paths.
type tree map[string]string

func (files tree) zipped(t testing.TB) string {
	var out bytes.Buffer
	archive := zip.NewWriter(&out)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		w, err := archive.Create(name)
		testkit.Check(t, err)
		_, err = io.WriteString(w, files[name])
		testkit.Check(t, err)
	}
	testkit.Check(t, archive.Close())
	return out.String()
}

// appendIn adds the content to the files, making those that are not there.
func (files tree) appendIn(t testing.TB, dir string) string {
	t.Helper()
	for name, content := range files {
		file := filepath.Join(dir, name)
		testkit.Check(t, os.MkdirAll(filepath.Dir(file), 0o700))
		f, err := os.OpenFile(file, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
		testkit.Check(t, err)
		_, err = f.WriteString(content)
		testkit.Check(t, err, f.Close())
	}
	return dir
}

// asLog writes the files to a new directory, and opens the one log among them.
func (files tree) asLog(t testing.TB) *eventlog.Log {
	t.Helper()
	return logAt(t, files.appendIn(t, t.TempDir()))
}

func logAt(t testing.TB, location ...string) *eventlog.Log {
	t.Helper()
	log, err := eventlog.OpenLog(t.Context(), filepath.Join(location...), nil)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, log.Close()) })
	return log
}

func sourceAt(t testing.TB, location string) *eventlog.Source {
	t.Helper()
	source, err := eventlog.OpenSource(t.Context(), location, nil)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, source.Close()) })
	return source
}

// A reading is what a Reader gave up to an error.
type reading struct {
	text     string // with "<kind>\n" in the place of each problem
	problems []eventlog.Problem
	end      error
}

func readOn(t testing.TB, r *eventlog.Reader, bufSize int) (got reading) {
	t.Helper()
	var text strings.Builder
	for buf := make([]byte, bufSize); ; {
		chunk, err := r.Read(buf)
		if err != nil {
			got.text, got.end = text.String(), err
			return got
		}
		if !bytes.HasSuffix(chunk.Data, []byte("\n")) && (len(chunk.Data) > 0 || len(chunk.Problems) == 0) {
			t.Fatalf("a chunk is not whole lines: %.200q", chunk.Data)
		}
		for _, p := range chunk.Problems {
			fmt.Fprintf(&text, "<%s>\n", p.Kind)
		}
		got.problems = append(got.problems, chunk.Problems...)
		text.Write(chunk.Data)
	}
}

func readWhole(t testing.TB, log *eventlog.Log, bufSize int) reading {
	t.Helper()
	r := log.NewReader(t.Context())
	defer r.Close()
	return readOn(t, r, bufSize)
}

func (got reading) want(t testing.TB, text string, end error) {
	t.Helper()
	if got.text != text || !errors.Is(got.end, end) {
		t.Fatalf("got %d bytes and %v, want %d and %v\ngot:\n%.600s\nwant:\n%.600s", len(got.text), got.end, len(text), end, got.text, text)
	}
}
