package catalog_test

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/history/catalog"
	"github.com/sparklog/sparklog/internal/history/diskcache"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

func list(t *testing.T, dir string) []*eventlog.Log {
	t.Helper()
	source, err := eventlog.OpenSource(t.Context(), "watched://"+dir, nil)
	testkit.Check(t, err)
	logs, _, err := source.List(t.Context())
	testkit.Check(t, err)
	return logs
}

func TestTheMoreCompleteCopyIsChosen(t *testing.T) {
	head, end := logtest.Encode(t, logtest.Start("a", 1000)...), logtest.Encode(t, &events.ApplicationEnd{Time: 9000})
	first, second := logtest.Encode(t, logtest.Job(0, 40, 1000)...), logtest.Encode(t, logtest.Job(1, 5, 2000)...)
	plain := func(pieces ...[]byte) []byte { return slices.Concat(pieces...) }
	zstd := func(pieces ...[]byte) []byte {
		stored, _ := logtest.Pack(t, codec.Zstd, plain(pieces...))
		return stored
	}
	bobs := logtest.Start("a", 900)
	for _, event := range bobs {
		if start, ok := event.(*events.ApplicationStart); ok {
			start.User = "bob"
		}
	}
	whole, garbled := zstd(head, first, second, end), bytes.Replace(second, []byte(`"Task ID":`), []byte(`"Task ID"?`), 1)
	const rolling = "eventlog_v2_a/"
	for name, files := range map[string]map[string][]byte{ // a.zstd is the one to choose
		"a larger cut copy":      {"a.zstd": whole, "a": plain(head, first)},
		"a later cut twin":       {"a.zstd": whole, "a.zstd.inprogress": zstd(head, first)},
		"neither has ended":      {"a.zstd": zstd(head, first, second), "a.inprogress": plain(head, first)},
		"a middle is missing":    {"a.zstd": whole, "a": plain(head, first, end)},
		"a line is damaged":      {"a.zstd": whole, "a": plain(head, first, garbled, end)},
		"the start is missing":   {"a.zstd": whole, "a": plain(first, second, end)},
		"one is not yet renamed": {"a.zstd": whole, "a.inprogress": plain(head, first, second, end)},
		"another user's":         {"a.zstd": zstd(head, first), "0": plain(logtest.Encode(t, bobs...), first, second, end)},
		"a part is missing": {
			"a.zstd": whole, rolling + "appstatus_a": nil, rolling + "events_1_a": plain(head, first), rolling + "events_3_a": end,
		},
		"compacted": {
			"a.zstd": whole, rolling + "appstatus_a": nil, rolling + "events_2_a.compact": plain(head, first), rolling + "events_3_a": end,
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			for file, stored := range files {
				testkit.Check(t, os.MkdirAll(filepath.Dir(filepath.Join(dir, file)), 0o700))
				logtest.Append(t, filepath.Join(dir, file), stored)
			}
			chosen, passed, err := catalog.Choose(t.Context(), list(t, dir))
			testkit.Check(t, err)
			if len(chosen) != 1 || filepath.Base(chosen[0].Path) != "a.zstd" || len(passed) != 1 ||
				!strings.Contains(passed[0].Reason, "a.zstd") || passed[0].OtherUser != (name == "another user's") {
				t.Fatalf("passed over %v", passed)
			}
			c := newCatalog(t, nil, dir)
			scan(t, c)
			if !slices.Equal(c.Skipped(), []eventlog.Skipped{passed[0].Skipped}) {
				t.Errorf("the catalog skips %v", c.Skipped())
			}
		})
	}
}

func TestAGrowingCopyOvertakesAnother(t *testing.T) {
	dir, chooser := t.TempDir(), catalog.NewChooser()
	defer chooser.Close()
	head, job := logtest.Encode(t, logtest.Start("a", 1000)...), logtest.Encode(t, logtest.Job(0, 5, 1000)...)
	logtest.Append(t, filepath.Join(dir, "backup"), head, job)
	for i, want := range []string{"backup", "a.inprogress"} {
		logtest.Append(t, filepath.Join(dir, "a.inprogress"), [][]byte{head, slices.Concat(job, job)}[i])
		chosen, _, err := chooser.Choose(t.Context(), list(t, dir))
		testkit.Check(t, err)
		if len(chosen) != 1 || filepath.Base(chosen[0].Path) != want {
			t.Fatalf("chose %v, want %s", chosen, want)
		}
	}
}

func TestCopiesAreNotComparedAgainAfterARestart(t *testing.T) {
	dir := t.TempDir()
	saved, err := diskcache.Open(t.TempDir(), 1<<20)
	testkit.Check(t, err)
	head := logtest.Encode(t, logtest.Start("a", 1000)...)
	logtest.Append(t, filepath.Join(dir, "a"), head)
	logtest.Append(t, filepath.Join(dir, "b"), head, logtest.Encode(t, logtest.Job(0, 5, 1000)...))
	c := newCatalog(t, saved, dir)
	expect(t, c, "a* -a")
	testkit.Check(t, c.Save(true))
	before := opens.Load()
	expect(t, newCatalog(t, saved, dir), "a* -a")
	if opens.Load() != before {
		t.Errorf("%d files were opened", opens.Load()-before)
	}
}

func TestAFailedSaveIsTriedAgain(t *testing.T) {
	dir, path := t.TempDir(), filepath.Join(t.TempDir(), "store")
	saved, err := diskcache.Open(path, 1<<20)
	testkit.Check(t, err)
	logtest.Append(t, filepath.Join(dir, "a"), logtest.Application(t, "a", 1, 1000))
	c := newCatalog(t, saved, dir)
	expect(t, c, "a")
	testkit.Check(t, os.Remove(path))
	logtest.Append(t, path)
	if c.Save(true) == nil {
		t.Fatal("saved although a file has the directory's name")
	}
	testkit.Check(t, os.Remove(path))
	testkit.Check(t, c.Save(true))
	if files, _ := os.ReadDir(path); len(files) != 1 {
		t.Errorf("the store holds %v", files)
	}
}
