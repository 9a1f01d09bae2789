//go:build unix

package faults

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/historyserver"
	"github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/status"
)

// The two ends of int64 come twice, being the likeliest to overflow.
var extremeNumbers = strings.Fields(`0 -1 1 2147483647 2147483648 -2147483648 -2147483649 4294967296
	9223372036854775807 -9223372036854775808 9223372036854775807 -9223372036854775808
	4611686018427387904 253370764800000 9223372036854775808 1e308 -1e308 5e-324`)

// numericField matches a key and its number, also one in quotes or first in a list.
var numericField = regexp.MustCompile(`("[^"\\]+":[\["]?)(-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?)["\],}]`)

// structuralKey matches the ids, counts and times that decide where other numbers go. Most keys are only metrics.
var structuralKey = regexp.MustCompile(`(IDs?|Id|Number of Tasks|Cores|Index|Attempt|Update|(ion|Launch|Finish) Time|Timestamp)"`)

// An original is a real log, with the places of its numbers by key.
type original struct {
	lines      [][]byte
	fields     map[string][]numberPlace
	keys       []string
	structural []string // some of keys
}

type numberPlace struct{ line, from, to int }

func originals(t *testing.T) (all []*original) {
	logs := thinSamples(t)
	planted, err := filepath.Glob(logtest.Testdata("faults", "logs", "*"))
	testkit.Check(t, err)
	for _, path := range planted[:sized(3, len(planted), len(planted))] {
		if lines := logtest.Lines(t, path); len(lines) < 1000 {
			logs = append(logs, lines)
		}
	}
	for _, lines := range logs {
		o := &original{lines: lines, fields: map[string][]numberPlace{}}
		for i, line := range lines {
			for _, m := range numericField.FindAllSubmatchIndex(line, -1) {
				key := string(line[m[2]:m[3]])
				o.fields[key] = append(o.fields[key], numberPlace{i, m[4], m[5]})
			}
		}
		o.keys = slices.Sorted(maps.Keys(o.fields))
		o.structural = slices.DeleteFunc(slices.Clone(o.keys), func(key string) bool { return !structuralKey.MatchString(key) })
		all = append(all, o)
	}
	return all
}

// mutate gives extreme values to a key and to a few others, and then may drop, double and move lines.
func (o *original) mutate(random *rand.Rand, key, id string) []byte {
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	values := map[numberPlace]string{}
	for range 1 + random.IntN(8) {
		value, share := pick(extremeNumbers), []float64{1, 0.5, 0.1}[random.IntN(3)]
		for _, place := range o.fields[key] {
			if random.Float64() < share {
				values[place] = value
			}
		}
		key = pick([][]string{o.keys, o.structural, o.structural}[random.IntN(3)])
	}
	lines := slices.Clone(o.lines)
	for _, p := range slices.SortedFunc(maps.Keys(values), func(a, b numberPlace) int { return b.from - a.from }) {
		lines[p.line] = slices.Concat(lines[p.line][:p.from], []byte(values[p]), lines[p.line][p.to:])
	}
	for range random.IntN(2) * random.IntN(len(lines)/4) {
		i, j := random.IntN(len(lines)), random.IntN(len(lines))
		switch random.IntN(3) {
		case 0:
			lines = slices.Delete(lines, i, i+1)
		case 1:
			lines = slices.Insert(lines, i, lines[j])
		default:
			lines[i], lines[j] = lines[j], lines[i]
		}
	}
	text := bytes.Join(lines, nil)
	for _, line := range o.lines {
		if name, _ := events.Name(line); name == new(events.ApplicationStart).EventName() {
			start, _ := events.Decode(line)
			text = bytes.ReplaceAll(text, []byte(start.(*events.ApplicationStart).AppID), []byte(id))
		}
	}
	return text
}

// Each numeric field of the real logs leads a mutation in turn.
func TestMutatedLogsCauseNoPanic(t *testing.T) {
	binary := filepath.Join(t.TempDir(), "sparklog")
	out, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../cmd/sparklog").CombinedOutput()
	if err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	having := map[string][]*original{}
	for _, o := range originals(t) {
		for _, key := range o.keys {
			having[key] = append(having[key], o)
		}
	}
	keys := slices.Sorted(maps.Keys(having))
	const logsPerSeed = 20
	seeds := sized(1, 15, 100)
	for seed := range seeds {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(uint64(seed), 0)), t.TempDir()
			var ids []string
			for i := range logsPerSeed {
				key, id := keys[(i*seeds+seed)%len(keys)], fmt.Sprint("mutant-", i)
				text := having[key][random.IntN(len(having[key]))].mutate(random, key, id)
				testkit.Check(t, os.WriteFile(filepath.Join(dir, id), text, 0o600))
				ids = append(ids, id)
			}
			runCommands(t, binary, dir, ids)
			store := t.TempDir()
			for half := range 2 { // the second server has the first one's snapshots
				serveAll(t, dir, store, ids, half)
			}
		})
	}
	t.Logf("%d logs, %d numeric fields", seeds*logsPerSeed, len(keys))
}

func runCommands(t *testing.T, binary, dir string, ids []string) {
	run := func(args ...string) {
		out, err := exec.CommandContext(t.Context(), binary, args...).CombinedOutput()
		if err != nil && !bytes.Contains(out, []byte("no application has started")) || bytes.Contains(out, []byte("panic")) {
			t.Errorf("%s: %v: %.1000s", args, err, out)
		}
	}
	run("export", dir, t.TempDir())
	for i, id := range ids {
		log, other := filepath.Join(dir, id), filepath.Join(dir, ids[(i+1)%len(ids)])
		for _, form := range []string{"--json=false", "--json"} {
			run("report", log, form)
			run("diff", log, other, form)
		}
	}
}

// panicLog fails a test on any record of a recovered panic.
type panicLog struct{ *testing.T }

func (l panicLog) Write(record []byte) (int, error) {
	if bytes.Contains(record, []byte("panic")) || bytes.Contains(record, []byte("runtime error")) {
		l.Errorf("the server logged: %.2000s", record)
	}
	return len(record), nil
}

// serveAll asks for every second address of each application, from the first given.
func serveAll(t *testing.T, dir, store string, ids []string, first int) {
	server, err := historyserver.New(t.Context(), historyserver.Config{
		Sources: []string{dir}, Conf: conf.Empty().Set("spark.history.store.path", store),
		Logger: slog.New(slog.NewTextHandler(panicLog{t}, nil)),
	})
	testkit.Check(t, err)
	defer func() { testkit.Check(t, server.Close()) }()
	<-server.Listed()
	get := func(address string) string {
		answer := httptest.NewRecorder()
		server.ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, address, nil))
		isJSON := answer.Code == http.StatusOK && strings.Contains(answer.Header().Get("Content-Type"), "json")
		if answer.Code >= http.StatusInternalServerError || isJSON && !json.Valid(answer.Body.Bytes()) {
			t.Errorf("%s answers %d: %.500s", address, answer.Code, answer.Body)
		}
		return answer.Body.String()
	}
	for _, id := range ids {
		all := addressesOf(t, filepath.Join(dir, id))
		for i := first; i < len(all); i += 2 {
			get(strings.Replace(strings.Replace(all[i], "/a/", "/"+id+"/", 1), "with=a", "with="+ids[0], 1))
		}
	}
	// Nothing but the answer tells when the summaries are made.
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for ticks := time.Tick(10 * time.Millisecond); !noneIsPending.MatchString(get("/api/sparklog/fleet?period=all")); <-ticks {
		testkit.Check(t, ctx.Err())
	}
	for _, address := range strings.Fields(`/ /api/v1/applications /fleet/?period=all /fleet/?period=all&by=idleCoreHours
		/api/sparklog/fleet?period=all&by=failures /metrics`) {
		get(address)
	}
}

var noneIsPending = regexp.MustCompile(`"pending" ?: ?0`)

// addressesOf adds to addresses those that name one job, stage, query or executor in the API.
func addressesOf(t *testing.T, path string) (all []string) {
	opened := replayed(t, logtest.Open(t, path))
	if opened == nil {
		return nil
	}
	opened.Store.Read(func(app *status.App) {
		const api = "/api/v1/applications/a/"
		all = append(addresses(app), api, api+"executors", api+"logs", api+"sql?details=true&planDescription=true&length=1000")
		for _, job := range app.Jobs {
			all = append(all, fmt.Sprint(api, "jobs/", job.ID))
		}
		for _, stage := range app.Stages {
			attempts := fmt.Sprint(api, "stages/", stage.ID)
			all = append(all, attempts, fmt.Sprint(attempts, "/", stage.Attempt, "?withSummaries=true"))
			if len(stage.Tasks) > 0 {
				all = append(all, fmt.Sprintf("/history/a/stages/stage?id=%d&attempt=%d&metrics=all&task=%d",
					stage.ID, stage.Attempt, app.TaskID(stage.Tasks[0])))
			}
		}
		for _, query := range app.Executions {
			all = append(all, fmt.Sprint(api, "sql/", query.ID))
		}
		for _, rdd := range app.RDDs {
			all = append(all, fmt.Sprint(api, "storage/rdd/", rdd.ID))
		}
		for _, executor := range app.Executors {
			all = append(all, "/history/a/executors/executor?id="+executor.ID)
		}
	})
	return all
}
