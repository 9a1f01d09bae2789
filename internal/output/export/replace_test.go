package export_test

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"math"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/output/export"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
)

const day = 24 * 60 * 60 * 1000

func writeLog(t *testing.T, dir, name string, text []byte) string {
	testkit.Check(t, os.WriteFile(filepath.Join(dir, name), text, 0o600))
	return dir
}

// jobsIn describes the jobs table as "app:jobs" for each file. It fails if any table has two files of one attempt.
func jobsIn(t *testing.T, location string) string {
	t.Helper()
	store, root, err := storage.Open(t.Context(), location, nil)
	testkit.Check(t, err)
	list := func(dir ...string) []storage.Entry {
		entries, _ := store.List(t.Context(), path.Join(root, path.Join(dir...)))
		return entries
	}
	var found []string
	for _, table := range strings.Fields("applications jobs stages tasks executors queries") {
		seen := map[string]bool{}
		for _, date := range list(table) {
			for _, file := range list(table, date.Name) {
				if seen[file.Name] {
					t.Fatalf("%s has %s twice", table, file.Name)
				}
				seen[file.Name] = true
				if table == "jobs" && strings.HasSuffix(file.Name, ".parquet") {
					r := testkit.Must(store.Open(t.Context(), path.Join(root, table, date.Name, file.Name), 0, storage.ToEnd))
					stored := testkit.Must(io.ReadAll(r))
					testkit.Check(t, r.Close())
					rows := testkit.Must(parquet.Read[work](bytes.NewReader(stored), int64(len(stored))))
					found = append(found, fmt.Sprint(rows[0].ID, ":", len(rows)))
				}
			}
		}
	}
	slices.Sort(found)
	return strings.Join(found, " ")
}

func TestEachAttemptHasTheRowsOfItsBestLog(t *testing.T) {
	app := func(id string, jobs int, start int64) []byte { return logtest.Application(t, id, jobs, start) }
	whole := app("a", 3, day)
	cut := whole[:bytes.LastIndex(whole, []byte(`{"Event":"SparkListenerJobStart"`))]
	type files = map[string][]byte
	for name, c := range map[string]struct {
		before, after files
		otherSource   bool
		want          string
	}{
		"overwritten on another day":     {files{"log": whole}, files{"log": app("a", 1, 3*day)}, false, "a:1"},
		"overwritten by an earlier run":  {files{"log": whole}, files{"log": app("a", 1, 1)}, false, "a:1"},
		"overwritten with another id":    {files{"log": whole}, files{"log": app("b", 1, day)}, false, "b:1"},
		"overwritten, but a copy stays":  {files{"log": whole}, files{"log": app("b", 1, day), "copy": whole}, false, "a:3 b:1"},
		"overwritten with no log":        {files{"log": whole}, files{"log": []byte("Buy milk.\n")}, false, "a:3"},
		"deleted":                        {files{"log": whole}, files{"other": app("b", 1, day)}, false, "a:3 b:1"},
		"a whole copy comes":             {files{"a.inprogress": cut}, files{"a.inprogress": cut, "z": whole}, false, "a:3"},
		"only a cut copy stays":          {files{"log": whole, "copy": cut}, files{"copy": cut}, false, "a:3"},
		"a later run in another source":  {files{"log": whole}, files{"log": app("a", 1, 3*day)}, true, "a:1"},
		"a cut copy in another source":   {files{"log": whole}, files{"log": cut}, true, "a:3"},
		"a whole copy in another source": {files{"log": cut}, files{"log": whole}, true, "a:3"},
		"another user takes the id": {
			files{"log": whole}, files{"log": bytes.ReplaceAll(app("a", 1, 3*day), []byte("analyst"), []byte("other"))}, true, "a:3",
		},
	} {
		t.Run(name, func(t *testing.T) {
			logs, tables := t.TempDir(), storagetest.NewMemory(t)
			for name, text := range c.before {
				writeLog(t, logs, name, text)
			}
			testkit.Must(run(t, logs, tables.Location("/")))
			for name := range c.before {
				if c.after[name] == nil {
					testkit.Check(t, os.Remove(filepath.Join(logs, name)))
				}
			}
			if c.otherSource {
				logs = t.TempDir()
			}
			for name, text := range c.after {
				if c.otherSource || !bytes.Equal(text, c.before[name]) {
					writeLog(t, logs, name, text)
				}
			}
			// Where rows are removed, each operation in turn fails, or the power is cut before it, and the export is run again.
			n := math.MaxInt16
			if name == "overwritten on another day" || name == "overwritten with another id" {
				n = 1
			}
			for reached := true; reached; n++ {
				store := tables.Crash(t)
				outcomes := []*storagetest.Memory{store}
				store.Before(n, func() error {
					outcomes = append(outcomes, store.Crash(t))
					return storagetest.ErrInjected
				})
				_, _ = run(t, logs, store.Location("/"))
				store.Before(n, nil)
				reached = len(outcomes) > 1
				for _, left := range outcomes {
					jobsIn(t, left.Location("/"))
					testkit.Must(run(t, logs, left.Location("/")))
					again := testkit.Must(run(t, logs, left.Location("/")))
					if got := jobsIn(t, left.Location("/")); got != c.want || again.Written+again.Removed+len(again.OtherRedaction) > 0 {
						t.Fatalf("cut off at operation %d: got %s, want %s; and then %+v", n, got, c.want, again)
					}
				}
			}
		})
	}
}

func TestAChangedRedactionReachesTheTablesOrIsNamed(t *testing.T) {
	logs, dir := t.TempDir(), t.TempDir()
	for _, id := range []string{"gone", "stays"} {
		start := logtest.Start(id, day)
		start[1] = &events.EnvironmentUpdate{SparkProperties: events.Properties{{Key: "spark.my.pin", Value: "1234"}}}
		writeLog(t, logs, id, logtest.Encode(t, start...))
	}
	testkit.Must(run(t, logs, dir))
	testkit.Check(t, os.Remove(filepath.Join(logs, "gone")))
	if result := testkit.Must(run(t, logs, dir)); result.Unchanged != 1 || result.OtherRedaction != nil {
		t.Errorf("with the same redaction: %+v", result)
	}
	result := testkit.Must(run(t, logs, dir, "spark.redaction.regex=pin"))
	kept := result.OtherRedaction
	if result.Written != 1 || len(kept) != 1 || testkit.Must(parquet.ReadFile[application](kept[0]))[0].ID != "gone" {
		t.Errorf("with another: %+v", result)
	}
	for _, row := range read[application](dir, "applications") {
		if (row.Settings["spark.my.pin"] == conf.Redacted) != (row.ID == "stays") {
			t.Errorf("got %+v", row)
		}
	}
}

func TestTablesOfTheFirstReleaseAreUpdated(t *testing.T) {
	logs, dir := t.TempDir(), t.TempDir()
	for _, id := range []string{"gone", "stays", "overwritten"} {
		writeLog(t, logs, id, logtest.Application(t, id, 1, 2*day))
	}
	testkit.Must(run(t, logs, dir))
	// Its markers have three parts and the log's state alone, and it left an overwritten run under that run's date.
	digest := func(text string) string {
		sum := sha256.Sum256(fmt.Appendf(nil, "[%q]", text))
		return fmt.Sprintf("%x", sum[:8])
	}
	for _, id := range []string{"gone", "stays", "overwritten"} {
		log := logtest.Open(t, filepath.Join(logs, id))
		marker := testkit.Must(filepath.Glob(filepath.Join(dir, "_exported", digest(log.Key())+"-*")))[0]
		parts := strings.Split(filepath.Base(marker), "-")
		testkit.Check(t, os.Rename(marker, filepath.Join(dir, "_exported", parts[0]+"-"+digest(log.Fingerprint())+"-"+parts[2])))
	}
	for _, file := range testkit.Must(filepath.Glob(filepath.Join(dir, "*", "date=*", "*"))) {
		stale := strings.Replace(file, "1970-01-03", "1970-01-02", 1)
		testkit.Check(t, os.MkdirAll(filepath.Dir(stale), 0o700))
		for _, name := range []string{stale, filepath.Join(filepath.Dir(stale), ".ABC.tmp")} {
			testkit.Check(t, os.WriteFile(name, nil, 0o600))
			testkit.Check(t, os.Chtimes(name, time.Time{}, time.UnixMilli(day)))
		}
	}
	testkit.Check(t, os.Remove(filepath.Join(logs, "gone")))
	writeLog(t, logs, "overwritten", logtest.Application(t, "new", 2, 2*day))

	result := testkit.Must(run(t, logs, dir))
	left := testkit.Must(filepath.Glob(filepath.Join(dir, "*", "date=1970-01-02", "*")))
	if got := jobsIn(t, dir); got != "gone:1 new:2 stays:1" || result.Written != 2 || len(result.OtherRedaction) != 1 || left != nil {
		t.Errorf("got %s, %+v; left %v", got, result, left)
	}
}

func TestALogThatPanicsDoesNotStopTheOthers(t *testing.T) {
	for n, reached := 1, true; reached; n++ {
		source := storagetest.NewMemory(t)
		file := testkit.Must(source.Create(t.Context(), "/bad"))
		testkit.Must(file.Write(logtest.Application(t, "bad", 1, day)))
		testkit.Check(t, file.Close())
		good := filepath.Join(writeLog(t, t.TempDir(), "good", logtest.Application(t, "good", 1, day)), "good")
		logs := []*eventlog.Log{logtest.Open(t, source.Location("/bad")), logtest.Open(t, good)}
		tables := storagetest.NewMemory(t).Location("/")
		reached = false
		source.Before(source.Operations()+n, func() error {
			reached = true
			panic("boom")
		})
		result := testkit.Must(export.Logs(t.Context(), logs, tables, conf.Empty(), unobserved))
		if result.Written+len(result.Failed) != 2 || n == 1 && len(result.Failed) != 1 || !strings.Contains(jobsIn(t, tables), "good:1") {
			t.Fatalf("a panic in operation %d: %+v", n, result)
		}
	}
}

func TestRowGroupsAreBoundedInBytesAndATaskHasOneRow(t *testing.T) {
	const tasks, traceSize = 150, 256 << 10
	trace := strings.Repeat("\tat org.apache.spark.Operator.doExecute(Operator.scala:1)\n", traceSize/58)
	all := logtest.Job(0, tasks, day)
	for _, event := range all {
		if e, ok := event.(*events.TaskEnd); ok {
			e.Reason.Reason, e.Reason.FullStackTrace = events.ExceptionFailure, events.Some(fmt.Sprintln(e.Task.Index)+trace)
		}
	}
	all = slices.Concat(logtest.Start("app", day), all[:4], all[2:3], all[4:]) // the first task starts again after its end
	dir := t.TempDir()
	testkit.Must(run(t, writeLog(t, t.TempDir(), "app", logtest.Encode(t, all...)), dir))

	stored := testkit.Must(os.ReadFile(testkit.Must(filepath.Glob(filepath.Join(dir, "tasks", "*", "*")))[0]))
	file := testkit.Must(parquet.OpenFile(bytes.NewReader(stored), int64(len(stored))))
	for _, group := range file.RowGroups() {
		if size := group.NumRows() * traceSize; size > 33<<20 {
			t.Errorf("a row group has %d MiB", size>>20)
		}
	}
	type task struct {
		Error string `parquet:"error,optional"`
	}
	rows := read[task](dir, "tasks")
	if len(rows) != tasks || len(stored) > 2*traceSize {
		t.Errorf("%d rows in %d bytes", len(rows), len(stored))
	}
	for i, row := range rows {
		if row.Error != fmt.Sprintln(i)+trace {
			t.Fatalf("row %d has the error %.20q", i, row.Error)
		}
	}
}
