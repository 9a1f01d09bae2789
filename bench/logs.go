package main

import (
	"cmp"
	"errors"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
)

var (
	releases    = []string{"2.4", "3.5", "4.1"}
	benchLogs   = []string{"tasks", "plans", "jobs"}
	tenfoldLogs = []string{"tasks-10x", "plans-10x", "jobs-10x"}
	wideLogs    = slices.Concat([]string{"tiny"}, benchLogs, []string{"fresh-2.4", "fresh-3.5", "fresh-4.1"})
	webLogs     = slices.Concat([]string{"assorted"}, wideLogs)
	logNames    = slices.Concat(webLogs, tenfoldLogs, []string{"many"})
)

// A workload is a function of workload.py, and how Spark is to run it.
type workload struct {
	name     string
	scale    int
	release  string // empty for any
	settings []string
}

const singleFile = "spark.eventLog.rolling.enabled=false"

// sparkLogs are the logs that Spark writes. The others are made from these.
var sparkLogs = map[string]workload{
	"tiny":     {name: "rdd", scale: 1, settings: []string{singleFile, "spark.eventLog.compress=false"}},
	"assorted": {name: "assorted", scale: 1, settings: []string{"spark.eventLog.logBlockUpdates.enabled=true"}},
	"tasks":    {name: "tasks", scale: 10, settings: []string{singleFile}},
	"plans":    {name: "plans", scale: 60, settings: []string{singleFile}},
	"jobs": {name: "jobs", scale: 4000, settings: []string{
		"spark.eventLog.rolling.enabled=true", "spark.eventLog.rolling.maxFileSize=10m",
	}},
	"fresh-2.4": {name: "mixed", scale: 24, release: "2.4"},
	"fresh-3.5": {name: "mixed", scale: 24, release: "3.5"},
	"fresh-4.1": {name: "mixed", scale: 24, release: "4.1"},
}

// manyApps is how many applications the folder "many" holds.
const manyApps = 5000

func (b *bench) shrunk(n int) int { return max(1, n/b.divide) }

// logDir returns the folder that holds the named log, and makes it on first use.
func (b *bench) logDir(name string) (string, error) {
	dir := filepath.Join(b.work, "logs", name)
	if b.divide > 1 {
		dir = filepath.Join(b.work, fmt.Sprint("logs-divided-by-", b.divide), name)
	}
	base, repeated := strings.CutSuffix(name, "-10x")
	if repeated {
		b.note("A 10x log is its real log's jobs ten times over, with new ids and later times, written by sparklog with Spark's flushes.")
	}
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	log.Print("making ", dir)
	part, err := b.newDir()
	switch {
	case err != nil:
	case repeated:
		err = b.repeat(base, 10, part)
	case name == "many":
		err = b.multiply("tiny", b.shrunk(manyApps), part)
	default:
		err = b.runWorkload(sparkLogs[name], part)
	}
	if err = cmp.Or(err, os.MkdirAll(filepath.Dir(dir), 0o777)); err != nil {
		return "", err
	}
	return dir, os.Rename(part, dir)
}

// log returns the named log.
func (b *bench) log(name string) (*eventlog.Log, error) {
	dir, err := b.logDir(name)
	if err != nil {
		return nil, err
	}
	return b.onlyLog(dir)
}

func (b *bench) onlyLog(dir string) (*eventlog.Log, error) {
	source, err := eventlog.OpenSource(b.ctx, dir, conf.Empty())
	if err != nil {
		return nil, err
	}
	logs, _, err := source.List(b.ctx) // a local source holds nothing to close
	if len(logs) != 1 {
		return nil, errors.Join(fmt.Errorf("%s holds %d logs, not one", dir, len(logs)), err)
	}
	return logs[0], nil
}

// eachLine gives use the lines of a log, which last until it returns.
func (b *bench) eachLine(l *eventlog.Log, use func(line []byte) error) error {
	r := l.NewLineReader(b.ctx)
	defer r.Close()
	return r.ForEach(func(line eventlog.StoredLine) error { return use(line.Text) }, func(p eventlog.Problem) error { return p })
}

// textSize returns a log's uncompressed size.
func (b *bench) textSize(l *eventlog.Log) (bytes float64, err error) {
	err = b.eachLine(l, func(line []byte) error { bytes += float64(len(line) + 1); return nil })
	return bytes, err
}
