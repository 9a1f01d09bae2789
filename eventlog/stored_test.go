package eventlog_test

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/testkit"
)

var writtenCodecs = []string{"none", "lz4", "lzf", "snappy", "zstd"}

var layoutSettings = map[string]string{
	"single":  "spark.eventLog.rolling.enabled=false",
	"rolling": "spark.eventLog.rolling.enabled=true",
}

func forEachForm(t *testing.T, test func(t *testing.T, form string, settings ...string)) {
	for _, codecName := range writtenCodecs {
		for layout, setting := range layoutSettings {
			form := codecName + "-" + layout
			t.Run(form, func(t *testing.T) { test(t, form, setting, "spark.eventLog.compression.codec="+codecName) })
		}
	}
}

func loggingTo(dir string, settings ...string) *conf.SparkConf {
	return conf.Empty().Set("spark.eventLog.enabled", "true").Set("spark.eventLog.dir", dir).SetPairs(settings...)
}

func startWriter(t testing.TB, c *conf.SparkConf) *eventlog.Writer {
	t.Helper()
	w, err := eventlog.NewWriter(t.Context(), c, "app", "")
	testkit.Check(t, err)
	return w
}

func startListener(t testing.TB, c *conf.SparkConf, config eventlog.ListenerConfig) *eventlog.EventLoggingListener {
	t.Helper()
	config.AppID = cmp.Or(config.AppID, "app")
	config.Logger = cmp.Or(config.Logger, slog.New(slog.DiscardHandler))
	l, err := eventlog.NewEventLoggingListener(t.Context(), c, config)
	testkit.Check(t, err)
	return l
}

// storedLog is what storage holds of a log, taken without this package's reader
// so that the two halves cannot hide each other's faults.
type storedLog struct {
	files    []string // relative to where the search began
	parts    []string // decompressed, in order
	complete bool
	cut      error // why a part did not end cleanly
}

// lines leaves out a last line that has no end.
func (s storedLog) lines() []string {
	lines := strings.Split(strings.Join(s.parts, ""), "\n")
	return lines[:len(lines)-1]
}

// storedAt takes a log, or a directory that holds at most one.
func storedAt(t testing.TB, location string) (log storedLog) {
	t.Helper()
	store, root, err := storage.Open(t.Context(), location, nil)
	testkit.Check(t, err)
	var visit func(name string)
	visit = func(name string) {
		entry, err := store.Stat(t.Context(), path.Join(root, name))
		if errors.Is(err, fs.ErrNotExist) {
			return
		}
		testkit.Check(t, err)
		if !entry.IsDir {
			log.add(t, store, root, name)
			return
		}
		entries, err := store.List(t.Context(), path.Join(root, name))
		testkit.Check(t, err)
		slices.SortStableFunc(entries, func(a, b storage.Entry) int {
			return eventlog.ParseName(a.Name).Index - eventlog.ParseName(b.Name).Index
		})
		for _, e := range entries {
			visit(path.Join(name, e.Name))
		}
	}
	visit("")
	return log
}

func (s *storedLog) add(t testing.TB, store storage.Store, root, file string) {
	s.files = append(s.files, file)
	base := path.Base(path.Join(root, file))
	name := eventlog.ParseName(base)
	if strings.HasPrefix(base, ".") {
		return
	}
	if name.Kind != eventlog.RollingPart && !name.InProgress {
		s.complete = true
	}
	if name.Kind == eventlog.StatusMarker {
		return
	}
	f, err := store.Open(t.Context(), path.Join(root, file), 0, storage.ToEnd)
	testkit.Check(t, err)
	defer f.Close()
	text, err := decompress(f, name.Codec)
	s.parts, s.cut = append(s.parts, string(text)), errors.Join(s.cut, err)
}

func decompress(stored io.Reader, suffix string) ([]byte, error) {
	if suffix == "zstd" {
		// Package codec pools its zstd decoders, whose channels cannot leave a synctest bubble.
		r, err := zstd.NewReader(stored, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return io.ReadAll(r)
	}
	r := codec.NewReader(stored, codec.None)
	defer r.Close()
	text, err := io.ReadAll(r)
	if len(text) > 0 && r.Codec().String() != cmp.Or(suffix, "none") {
		return nil, fmt.Errorf("a file named for %q holds %v", suffix, r.Codec())
	}
	return text, err
}
