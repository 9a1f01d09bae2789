package codec_test

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/sparklog/sparklog/codec"
)

func TestParse(t *testing.T) {
	for name, want := range map[string]codec.Codec{
		"none": codec.None, "LZ4": codec.LZ4, " lzf ": codec.LZF, "Snappy": codec.Snappy, "gzip": codec.Gzip,
		"org.apache.spark.io.ZStdCompressionCodec": codec.Zstd,
	} {
		if got, err := codec.Parse(name); got != want || err != nil {
			t.Errorf("Parse(%q) = %v, %v", name, got, err)
		}
	}
	for _, name := range []string{"", "brotli"} {
		if _, err := codec.Parse(name); err == nil {
			t.Errorf("Parse(%q) succeeded", name)
		}
	}
}

func TestWritesSparksBytes(t *testing.T) {
	for _, c := range []codec.Codec{codec.LZ4, codec.LZF, codec.Snappy} {
		if stored, _ := encode(t, c, []byte("hello\n")); hex.EncodeToString(stored) != hello[c] {
			t.Errorf("%v: got %x, want %s", c, stored, hello[c])
		}
	}
}

func TestZstdFramesStateTheirSizeAndChecksum(t *testing.T) {
	for _, size := range []int{1, 300, 200_000} {
		stored, _ := encode(t, codec.Zstd, sample(t)[:size])
		var h zstd.Header
		if err := h.Decode(stored); err != nil || !h.HasCheckSum || h.FrameContentSize != uint64(size) {
			t.Errorf("%d bytes: header %+v, %v", size, h, err)
		}
	}
}

func TestBatchesArriveInOrder(t *testing.T) {
	text := bytes.Repeat(sample(t), 6)
	forEach(t, writable, func(t *testing.T, c codec.Codec) {
		var out bytes.Buffer
		w, err := c.NewWriter(&out, codec.WithBlockSize(100_000), codec.WithLevel(3))
		must(t, err)
		for line := range bytes.Lines(text) {
			_, err := w.Write(append(w.AvailableBuffer(), line...))
			must(t, err)
		}
		must(t, errors.Join(w.Close(), w.Close()))
		if got, damage := decode(t, out.Bytes(), codec.None, 1<<20); !bytes.Equal(got, text) || damage != nil {
			t.Errorf("got %d bytes of %d, damage %v", len(got), len(text), damage)
		}
		if c != codec.None && out.Len() > len(text)/3 {
			t.Errorf("%d bytes are stored in %d", len(text), out.Len())
		}
		if _, err := w.Write(text); !errors.Is(err, fs.ErrClosed) {
			t.Errorf("Write after Close: %v", err)
		}
	})
}

type failingWriter struct{ calls, failAt int }

var errFull = errors.New("disk full")

func (w *failingWriter) Write(p []byte) (int, error) {
	w.calls++
	if w.calls == w.failAt {
		return 0, errFull
	}
	return len(p), nil
}

func TestNothingIsWrittenAfterAnError(t *testing.T) {
	text := make([]byte, 2<<20)
	forEach(t, writable, func(t *testing.T, c codec.Codec) {
		for failAt := 1; failAt <= 7; failAt++ {
			dst := &failingWriter{failAt: failAt}
			w, err := c.NewWriter(dst)
			must(t, err)
			_, _ = w.Write(text) // may return before the failure
			flushErr := w.Flush()
			_, writeErr := w.Write(text)
			for _, err := range []error{flushErr, writeErr, w.Close()} {
				if !errors.Is(err, errFull) {
					t.Fatalf("failing write %d: got %v", failAt, err)
				}
			}
			if dst.calls != failAt {
				t.Errorf("%d writes followed the failure", dst.calls-failAt)
			}
		}
	})
}

func TestWriterRefusesWhatSparkCannotRead(t *testing.T) {
	if _, err := codec.Gzip.NewWriter(io.Discard); err == nil {
		t.Error("gzip is accepted")
	}
	if _, err := codec.LZ4.NewWriter(io.Discard, codec.WithBlockSize(codec.MaxBlockSize+1)); err == nil {
		t.Error("an oversized block is accepted")
	}
}

type panickingWriter struct{}

func (panickingWriter) Write([]byte) (int, error) { panic("a bug") }

func TestAPanicOfTheDestinationIsAnError(t *testing.T) {
	w, err := codec.Snappy.NewWriter(panickingWriter{})
	if err != nil {
		t.Fatal(err)
	}
	_, _ = w.Write(make([]byte, 1<<20)) // enough for other goroutines to write
	if err := w.Close(); err == nil || !strings.Contains(err.Error(), "panic: a bug") {
		t.Errorf("got %v", err)
	}
}
