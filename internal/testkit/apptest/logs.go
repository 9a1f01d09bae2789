// Package apptest gives tests applications to analyse: real logs, real logs
// with an edit, and scripts of events for what no local Spark can be made to do.
package apptest

import (
	"bytes"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

// Sample returns the path of something in the repository's testdata/logs.
func Sample(name string) string { return logtest.Testdata("logs", name) }

// Fault returns the path of a planted-fault workload's log.
func Fault(name string) string { return logtest.Testdata("faults", "logs", name+".zstd") }

// Open replays a log.
func Open(t testing.TB, path string) *apps.Opened {
	t.Helper()
	redactor, err := conf.RedactionRegex.Get(conf.Empty())
	testkit.Check(t, err)
	opened, err := apps.Replay(t.Context(), logtest.Open(t, path), redactor, nil)
	testkit.Check(t, err)
	return opened
}

// Edit returns the path of a copy of a log in which each old text, given before its new one, is replaced.
func Edit(t testing.TB, path string, oldNew ...string) string {
	t.Helper()
	whole := string(bytes.Join(logtest.Lines(t, path), nil))
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(whole, oldNew[i]) {
			t.Fatalf("%s does not hold %q", path, oldNew[i])
		}
	}
	return logtest.Append(t, filepath.Join(t.TempDir(), "edited"), []byte(strings.NewReplacer(oldNew...).Replace(whole)))
}
