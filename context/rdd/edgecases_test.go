package rdd_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	. "github.com/sparklog/sparklog/internal/testkit"
)

func TestEveryNaNIsOneKey(t *testing.T) {
	zero := 0.0
	pairs := []rdd.Pair[float64, int]{{math.NaN(), 1}, {zero / zero, 1}, {-math.NaN(), 1}}
	got := Must(rdd.ReduceByKey(rdd.Parallelize(Start(t), pairs, 2), add, 2).Collect(t.Context()))
	if len(got) != 1 || !math.IsNaN(got[0].Key) || got[0].Value != 3 {
		t.Error(got)
	}
}

func TestATimeKeepsItsLocation(t *testing.T) {
	winter := time.Date(2024, 1, 15, 12, 0, 0, 7, time.UTC)
	times := []time.Time{
		{}, winter, winter.Local(), winter.In(Must(time.LoadLocation("America/New_York"))),
		winter.In(time.FixedZone("", 3600)), winter.In(time.FixedZone("ship", -90)), winter.In(time.FixedZone("CET", 60)),
	}
	cached := rdd.Parallelize(Start(t), times, 1).Cache()
	Must(cached.Count(t.Context()))
	for i, got := range Must(cached.Collect(t.Context())) {
		if got, want := got.AddDate(0, 6, 0), times[i].AddDate(0, 6, 0); got.String() != want.String() {
			t.Errorf("half a year later is %v, not %v", got, want)
		}
	}
}

func TestAnActionInsideATaskIsRefused(t *testing.T) {
	app := Start(t, "spark.master=local")
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	numbers := rdd.Parallelize(app, upTo(3), 1)
	err := numbers.Foreach(ctx, func(*rdd.Task, int) error {
		_, err := numbers.Count(ctx)
		return err
	})
	if err == nil || !strings.Contains(err.Error(), "a task cannot run a job") {
		t.Error(err)
	}
}

func writeFile(t testing.TB, name string, content []byte) string {
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func gzipped(text string) []byte {
	var b bytes.Buffer
	w := gzip.NewWriter(&b)
	Must(w.Write([]byte(text)))
	_ = w.Close() // a buffer takes everything
	return b.Bytes()
}

func TestOddTextFiles(t *testing.T) {
	app, long := Start(t), strings.Repeat("x", 300_000)
	linked := filepath.Join(t.TempDir(), "link")
	if err := os.Symlink(writeFile(t, "target", []byte(long+"\nb\n")), linked); err != nil {
		t.Skip(err)
	}
	for location, want := range map[string][]string{
		writeFile(t, "only a mark", []byte("\ufeff")):               nil,
		writeFile(t, "long.gz", gzipped(long+"\r\n\r\nb\r\n"+long)): {long, "", "b", long},
		filepath.Dir(linked): {long, "b"},
	} {
		if got := Must(rdd.TextFile(app, location, 3).Collect(t.Context())); !slices.Equal(got, want) {
			t.Errorf("%s: %.9q", location, got)
		}
	}
	_, err := rdd.TextFile(app, writeFile(t, "a.ZST", []byte("(\xb5/\xfd")), 1).Count(t.Context())
	if err == nil || !strings.Contains(err.Error(), "a.ZST") {
		t.Error("compressed bytes were taken for text:", err)
	}
}

func BenchmarkOneLongCompressedLine(b *testing.B) {
	const size = 64 << 20
	lines := rdd.TextFile(Start(b), writeFile(b, "line.gz", gzipped(strings.Repeat("x", size))), 1)
	b.SetBytes(size)
	for b.Loop() {
		Must(lines.Count(b.Context()))
	}
}
