// Package apptest gives tests applications to analyse: real logs, real logs
// with an edit, and scripts of events for what no local Spark can be made to do.
package apptest

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit"
)

// Sample returns the path of something in the repository's testdata/logs.
func Sample(name string) string {
	_, file, _, _ := runtime.Caller(0)
	return filepath.Join(filepath.Dir(file), "../../../testdata/logs", name)
}

// Fault returns the path of a planted-fault workload's log.
func Fault(name string) string { return Sample("../faults/logs/" + name + ".zstd") }

func openLog(t testing.TB, path string) *eventlog.Log {
	t.Helper()
	log, err := eventlog.OpenLog(t.Context(), path, nil)
	testkit.Check(t, err)
	t.Cleanup(func() { log.Close() })
	return log
}

// Open replays a log.
func Open(t testing.TB, path string) *apps.Opened {
	t.Helper()
	redactor, err := conf.RedactionRegex.Get(conf.Empty())
	testkit.Check(t, err)
	opened, err := apps.Replay(t.Context(), openLog(t, path), redactor, nil)
	testkit.Check(t, err)
	return opened
}

// Edit returns the path of a copy of a log in which each old text, given before its new one, is replaced.
func Edit(t testing.TB, path string, oldNew ...string) string {
	t.Helper()
	lines := openLog(t, path).NewLineReader(t.Context())
	defer lines.Close()
	var whole strings.Builder
	for {
		line, err := lines.Next()
		if errors.Is(err, io.EOF) || errors.Is(err, eventlog.ErrNoMoreYet) {
			break
		}
		testkit.Check(t, err)
		whole.Write(line.Raw)
	}
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(whole.String(), oldNew[i]) {
			t.Fatalf("%s does not hold %q", path, oldNew[i])
		}
	}
	edited := filepath.Join(t.TempDir(), "edited")
	testkit.Check(t, os.WriteFile(edited, []byte(strings.NewReplacer(oldNew...).Replace(whole.String())), 0o600))
	return edited
}
