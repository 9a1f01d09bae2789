package codec_test

import (
	"bytes"
	"errors"
	"io"
	"os"
	"slices"
	"testing"

	"github.com/sparklog/sparklog/codec"
)

// textToTime returns the uncompressed log named by $BENCH_TEXT, or else a sample.
func textToTime(b *testing.B) []byte {
	if file := os.Getenv("BENCH_TEXT"); file != "" {
		text, err := os.ReadFile(file)
		must(b, err)
		return text
	}
	return bytes.Repeat(sample(b), 8)
}

func BenchmarkWrite(b *testing.B) {
	text := textToTime(b)
	lines := slices.Collect(bytes.Lines(text))
	for _, c := range writable {
		b.Run(c.String(), func(b *testing.B) {
			w, err := c.NewWriter(io.Discard)
			must(b, err)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			for b.Loop() {
				for _, line := range lines {
					if _, err := w.Write(line); err != nil {
						b.Fatal(err)
					}
				}
			}
			must(b, w.Close())
		})
	}
}

func BenchmarkRead(b *testing.B) {
	text := textToTime(b)
	buf := make([]byte, 1<<20)
	for _, c := range readable {
		b.Run(c.String(), func(b *testing.B) {
			stored, _ := encode(b, c, text)
			b.SetBytes(int64(len(text)))
			b.ReportAllocs()
			defer b.ReportMetric(float64(len(text))/float64(len(stored)), "ratio")
			for b.Loop() {
				r := codec.NewReader(bytes.NewReader(stored), c)
				var err error
				for err == nil {
					_, err = r.Read(buf)
				}
				if !errors.Is(err, io.EOF) {
					b.Fatal(err)
				}
				must(b, r.Close())
			}
		})
	}
}
