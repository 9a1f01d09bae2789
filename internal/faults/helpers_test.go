//go:build unix

package faults

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage/storagetest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/internal/web"
	"github.com/sparklog/sparklog/status"
)

// epoch is late enough for a list of applications to show them by default.
const epoch = 1_700_000_000_000

var everyCodec = []codec.Codec{codec.None, codec.LZ4, codec.LZF, codec.Snappy, codec.Zstd, codec.Gzip}

var (
	quiet       = slog.New(slog.DiscardHandler)
	redactor, _ = conf.RedactionRegex.Get(nil) // a default is always valid
)

// put makes a synced file and its directory, and returns its location.
func put(t testing.TB, store *storagetest.Memory, name string, content []byte) string {
	t.Helper()
	if err := store.Mkdir(t.Context(), path.Dir(name)); !errors.Is(err, fs.ErrExist) {
		testkit.Check(t, err)
	}
	file, err := store.Create(t.Context(), name)
	testkit.Check(t, err)
	_, err = file.Write(content)
	testkit.Check(t, err, file.Sync(), file.Close())
	return store.Location(name)
}

// forms is how many ways there are to write a log: each codec in each layout.
const forms = 10

func formRolls(form int) bool { return form%2 == 1 }

func inForm(form int, dir string) *conf.SparkConf {
	c := conf.Empty().SetPairs("spark.eventLog.enabled=true", "spark.eventLog.dir="+dir, "spark.eventLog.rolling.maxFileSize=2m",
		fmt.Sprint("spark.eventLog.rolling.enabled=", formRolls(form)))
	if chosen := everyCodec[form%forms/2]; chosen != codec.None {
		return c.Set("spark.eventLog.compression.codec", chosen.String())
	}
	return c.Set("spark.eventLog.compress", "false")
}

func listed(t testing.TB, location string) []*eventlog.Log {
	t.Helper()
	source, err := eventlog.OpenSource(t.Context(), location, nil)
	testkit.Check(t, err)
	t.Cleanup(func() { testkit.Check(t, source.Close()) })
	logs, _, err := source.List(t.Context())
	testkit.Check(t, err)
	return logs
}

// onlyLog returns the log in a directory, if there is one, and its lines. It must report no loss.
func onlyLog(t testing.TB, location string) (*eventlog.Log, [][]byte) {
	t.Helper()
	logs := listed(t, location)
	if len(logs) == 0 {
		return nil, nil
	}
	return logs[0], logtest.Lines(t, location)
}

func isPrefix(lines, of [][]byte) bool {
	return slices.EqualFunc(lines, of[:min(len(lines), len(of))], bytes.Equal)
}

var taskOutcome = regexp.MustCompile(`"Task End Reason":\{"Reason":"\w+"`)

// thinSamples returns the lines of Spark's sample logs, with only the first few short ones of each kind.
func thinSamples(t testing.TB) (logs [][][]byte) {
	for _, sample := range logtest.Samples(t) {
		var kept [][]byte
		seen := map[string]int{}
		for _, line := range logtest.Lines(t, sample) {
			name, _ := events.Name(line)
			kind := name + string(taskOutcome.Find(line))
			if len(line) < 20_000 && seen[kind] < 3 {
				kept = append(kept, line)
				seen[kind]++
			}
		}
		logs = append(logs, kept)
	}
	return logs
}

// replayed returns nil for a file that is refused as no log.
func replayed(t testing.TB, log *eventlog.Log) *apps.Opened {
	t.Helper()
	opened, err := apps.Replay(t.Context(), log, redactor, nil)
	if errors.Is(err, eventlog.ErrNotALog) || errors.Is(err, apps.ErrNotStarted) {
		return nil
	}
	testkit.Check(t, err)
	return opened
}

// oneAttempt provides an opened attempt under any id.
type oneAttempt struct {
	apps.Provider
	opened *apps.Opened
}

func (p oneAttempt) Application(context.Context, string, string) (*apps.Application, error) {
	attempt := *p.opened.Attempt
	attempt.AttemptID = ""
	return &apps.Application{ID: attempt.ID, Attempts: []*apps.Attempt{&attempt}}, nil
}

func (p oneAttempt) Open(context.Context, *apps.Attempt) (*apps.Opened, error) { return p.opened, nil }

// addresses returns every answer and page about an application.
func addresses(app *status.App) (all []string) {
	add := func(prefix string, rest string, args ...any) {
		for _, one := range strings.Fields(fmt.Sprintf(rest, args...)) {
			all = append(all, prefix+one)
		}
	}
	const api, own, page = "/api/v1/applications/a/", "/api/sparklog/applications/a/", "/history/a/"
	add(api, "jobs stages?details=true&withSummaries=true allexecutors allmiscellaneousprocess storage/rdd environment sql")
	add(own, "report problems diff?with=a")
	add(page, "? findings compare?with=a jobs stages storage environment executors SQL StreamingQuery problems")
	for _, job := range app.Jobs {
		add(page, "jobs/job?id=%d", job.ID)
	}
	for _, stage := range app.Stages {
		add(page, "stages/stage?id=%d&attempt=%d", stage.ID, stage.Attempt)
		add(fmt.Sprintf("%sstages/%d/%d/", api, stage.ID, stage.Attempt),
			"taskSummary taskList?sortBy=runtime taskTable?numTasks=9&start=0&length=9&columnNameToSort=Duration")
	}
	for _, execution := range app.Executions {
		add(page, "SQL/execution?id=%[1]d SQL/execution/plan?id=%[1]d", execution.ID)
	}
	for _, rdd := range app.RDDs {
		add(page, "storage/rdd?id=%d", rdd.ID)
	}
	for _, stream := range app.Streams {
		add(page, "StreamingQuery/statistics?id=%s", url.QueryEscape(stream.RunID))
	}
	return all
}

// look asks for every step-th address from the first given, and fails on a server's error or invalid JSON.
func look(t testing.TB, opened *apps.Opened, first, step int) {
	t.Helper()
	if opened == nil {
		return
	}
	var all []string
	opened.Store.Read(func(app *status.App) { all = addresses(app) })
	handler := web.New(oneAttempt{apps.Live(opened.Store), opened}, web.Options{Logger: quiet})
	for i := first % step; i < len(all); i += step {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, all[i], nil))
		isJSON := answer.Code == http.StatusOK && strings.HasPrefix(all[i], "/api/")
		if answer.Code != http.StatusOK && answer.Code != http.StatusNotFound ||
			isJSON && !jsontext.Value(answer.Body.Bytes()).IsValid(jsontext.AllowDuplicateNames(true)) {
			t.Fatalf("%s answers %d: %.500s", all[i], answer.Code, answer.Body)
		}
	}
}
