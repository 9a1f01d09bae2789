package status_test

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

func Example() {
	store := status.NewStore()
	listener := status.NewListener(store)
	listener.OnEvent(&events.JobStart{JobID: 0, Time: 1000, Stages: []events.StageInfo{{StageID: 0, Name: "count", NumTasks: 4}}})
	listener.OnEvent(&events.JobEnd{JobID: 0, Time: 1500})

	store.Read(func(app *status.App) {
		job := app.Job(0)
		fmt.Println(job.Name, job.Status, app.Stage(0, 0).Status, job.SkippedTasks)
	})
	// Output: count SUCCEEDED SKIPPED 4
}

func storeOf(all ...events.Event) *status.AppStatusStore {
	store := status.NewStore()
	listener := status.NewListener(store)
	for _, e := range all {
		listener.OnEvent(e)
	}
	return store
}

// appOf is safe because no listener runs any more.
func appOf(store *status.AppStatusStore) (app *status.App) {
	store.Read(func(a *status.App) { app = a })
	return app
}

func decoded(t testing.TB, path string) (all []events.Event) {
	for _, line := range logtest.Lines(t, path) {
		e, err := events.Decode(line)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}

func throughSnapshot(t testing.TB, store *status.AppStatusStore) *status.App {
	var saved bytes.Buffer
	if err := store.WriteSnapshot(&saved); err != nil {
		t.Fatal(err)
	}
	loaded, err := status.ReadSnapshot(bytes.NewReader(saved.Bytes()), int64(saved.Len()))
	if err != nil {
		t.Fatal(err)
	}
	return appOf(loaded)
}

// describe reads everything that takes a lookup or a computation.
func describe(app *status.App) string {
	var text strings.Builder
	for _, stage := range app.Stages {
		for _, ref := range stage.Latest().Tasks {
			fmt.Fprintln(&text, app.Task(ref))
		}
	}
	for _, e := range app.Executions {
		fmt.Fprintln(&text, app.ExecutionStatus(e), e.PlanText())
		values := e.MetricValues()
		for node := range e.Plan.Nodes {
			for _, metric := range e.Plan.MetricsOf(node) {
				value, _ := values.Lookup(metric.AccumulatorID)
				fmt.Fprintln(&text, value.Format(metric.Type))
			}
		}
	}
	return text.String()
}

// A replay lends its events, so this also catches anything that the listener keeps without copying.
func TestLiveReplayedAndSavedStoresAgree(t *testing.T) {
	for _, path := range logtest.Samples(t) {
		t.Run(filepath.Base(path), func(t *testing.T) {
			live, replayed := storeOf(decoded(t, path)...), status.NewStore()
			for _, store := range []*status.AppStatusStore{replayed, status.NewStore()} { // the second overwrites what the first was lent
				if _, err := replay.Log(t.Context(), logtest.Open(t, path), status.NewListener(store)); err != nil {
					t.Fatal(err)
				}
				path = logtest.Samples(t)[1]
			}
			saved := throughSnapshot(t, replayed)
			if !reflect.DeepEqual(throughSnapshot(t, live), saved) {
				t.Error("the replayed store differs from the live one")
			}
			if want := describe(appOf(live)); want == "" || describe(saved) != want {
				t.Error("the snapshot's tasks or queries differ")
			}
		})
	}
}

func TestEventsLostRepeatedOrOutOfOrderDoNotPanic(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, path := range logtest.Samples(t) {
		original := decoded(t, path)
		for range 10 {
			all := slices.Clone(original)
			for range len(all) / 5 {
				i, j := random.IntN(len(all)), random.IntN(len(all))
				all[i], all[j] = all[j], all[random.IntN(len(all))]
			}
			store := storeOf(all...)
			if describe(appOf(store)) != describe(throughSnapshot(t, store)) {
				t.Fatalf("%s: the snapshot differs", path)
			}
		}
	}
}

func FuzzAnyLineReachesTheStore(f *testing.F) {
	around := decoded(f, logtest.Testdata("logs", "eventlog_v2_local-1798896146689"))[:40]
	for _, e := range around {
		if line := logtest.Encode(f, e); len(line) < 6000 {
			f.Add(line, uint8(20))
		}
	}
	f.Fuzz(func(t *testing.T, line []byte, at uint8) {
		if e, err := events.NewBorrowingDecoder().Decode(line); err == nil {
			describe(throughSnapshot(t, storeOf(slices.Insert(slices.Clone(around), int(at)%len(around), e)...)))
		}
	})
}

func TestTasksKeepAnyValue(t *testing.T) {
	random, all := rand.New(rand.NewPCG(3, 4)), logtest.Job(0, 1500, 1)
	var want []int64
	for _, e := range all {
		if end, ok := e.(*events.TaskEnd); ok {
			end.Metrics.Value.ResultSize = int64(random.Uint64()) >> max(0, 64-len(want)%600/8)
			want = append(want, end.Metrics.Value.ResultSize)
		}
	}
	app := appOf(storeOf(all...))
	for i, ref := range app.Stage(0, 0).Tasks {
		if got := app.TaskMetric(ref, status.ResultSize); got != want[i] {
			t.Fatalf("task %d has %d, want %d", i, got, want[i])
		}
	}
}

func TestNothingIsForgotten(t *testing.T) {
	all := logtest.Job(0, 100_500, 1)
	for job := 1; job < 1200; job++ {
		all = append(all, logtest.Job(job, 1, 1)...)
	}
	app := appOf(storeOf(all...))
	if len(app.Jobs) != 1200 || len(app.Stages) != 1200 || len(app.Stage(0, 0).Tasks) != 100_500 || app.Job(0).CompletedIndices != 100_500 {
		t.Errorf("%d jobs, %d stages, %d tasks", len(app.Jobs), len(app.Stages), app.NumTasks())
	}
}

func TestAStageThatALaterJobListsAgainKeepsItsRun(t *testing.T) {
	app := appOf(storeOf(append(logtest.Job(0, 3, 1),
		&events.JobStart{JobID: 1, Stages: []events.StageInfo{{NumTasks: 3}}}, &events.JobEnd{JobID: 1})...))
	if stage := app.Stage(0, 0); stage.CompletedTasks != 3 || stage.Latest().Status != status.StageSkipped || app.Job(1).SkippedTasks != 3 {
		t.Errorf("got %+v", stage)
	}
}

func TestAHeartbeatsMetricsAreReplacedAtTheTasksEnd(t *testing.T) {
	all := logtest.Job(0, 1, 1)
	all[3].(*events.TaskEnd).Metrics.Value.Input.BytesRead = 100
	beat := &events.ExecutorMetricsUpdate{ExecutorID: "1", Tasks: []events.TaskUpdate{{Accumulables: []events.Accumulable{
		{Name: events.Some("internal.metrics.input.bytesRead"), Update: events.AccumNumber(40)}}}}}
	all = slices.Insert(all, 3, events.Event(beat))
	for n, want := range map[int]int64{4: 40, 5: 100} {
		if got := appOf(storeOf(all[:n]...)).Stage(0, 0).Totals[status.InputBytes]; got != want {
			t.Errorf("after %d events the stage has read %d, want %d", n, got, want)
		}
	}
}

func TestSecretsNeverEnterTheStore(t *testing.T) {
	secrets := events.Properties{{Key: "fs.s3a.secret.key", Value: "hunter2"}, {Key: "url", Value: "jdbc:x?password=hunter2"}}
	var saved bytes.Buffer
	err := storeOf(&events.EnvironmentUpdate{SparkProperties: secrets, HadoopProperties: secrets, SystemProperties: secrets},
		&events.SQLExecutionStart{ModifiedConfigs: secrets}).WriteSnapshot(&saved)
	if err != nil || bytes.Contains(saved.Bytes(), []byte("hunter2")) || secrets[0].Value != "hunter2" {
		t.Errorf("a secret was kept, or the event was changed: %v", err)
	}
}

func TestAQuerysMetricCountsSilentTasksAsZero(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for _, claimed := range []int{1, 2, 7, 500, math.MaxInt32} {
		tasks := min(claimed, 500)
		all := append([]events.Event{
			&events.SQLExecutionStart{Plan: events.PlanNode{Metrics: []events.PlanMetric{{AccumulatorID: 9, Type: "size"}}}},
		}, logtest.Job(0, tasks, 1)...)
		start := all[1].(*events.JobStart)
		start.Properties, start.Stages[0].NumTasks = events.Properties{{Key: "spark.sql.execution.id", Value: "0"}}, claimed
		values, total := make([]int64, tasks), int64(0)
		for _, e := range all {
			if end, ok := e.(*events.TaskEnd); ok && end.Task.Index%5 != 1 {
				value := random.Int64N(100)
				values[end.Task.Index], total = value, total+value
				end.Task.Accumulables = []events.Accumulable{{ID: 9, Update: events.AccumNumber(value)}}
			}
		}
		slices.Sort(values)
		want := [5]int64{int64(claimed), total, values[0], values[tasks/2], values[tasks-1]}
		if claimed > tasks {
			want[3] = 0
		}
		v, _ := appOf(storeOf(all...)).Execution(0).MetricValues().Lookup(9)
		if got := [5]int64{v.Count, v.Total, v.Min, v.Median, v.Max}; got != want {
			t.Errorf("%d tasks: got %v, want %v", claimed, got, want)
		}
	}
}

func TestExcludingANodeMarksItsExecutorsButNotTheDriver(t *testing.T) {
	var all []events.Event
	for id, host := range map[string]string{"driver": "a", "1": "a", "2": "b"} {
		all = append(all, &events.ExecutorAdded{ExecutorID: id, Info: events.ExecutorInfo{Host: host}})
	}
	for want, last := range map[string][]events.Event{
		"[true false false]": {&events.NodeBlacklisted{Host: "a"}},
		"[false true false]": {
			&events.NodeExcluded{Host: "a"}, &events.ExecutorExcluded{ExecutorID: "2"}, &events.NodeUnexcluded{Host: "a"},
		},
		"[false false false]": {&events.ExecutorBlacklisted{ExecutorID: "2"}, &events.ExecutorUnblacklisted{ExecutorID: "2"}},
	} {
		var got []bool
		for _, executor := range appOf(storeOf(slices.Concat(all, last)...)).Executors {
			got = append(got, executor.Excluded)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("got %v, want %s", got, want)
		}
	}
}

func TestAnRDDsOperationIsItsScopesName(t *testing.T) {
	for scope, want := range map[string]string{
		`{"id":"1","name":"map","parent":{"id":"0","name":"outer"}}`: "map",
		`{"id":"1","name":"Scan \"a\""}`:                             `Scan "a"`,
		`{"name":"cut`:                                               "own",
		"":                                                           "own",
	} {
		if got := (&status.StageRDD{Name: "own", Scope: scope}).Operation(); got != want {
			t.Errorf("%s: got %q", scope, got)
		}
	}
}

func TestAStreamKeepsEveryBatch(t *testing.T) {
	all := decoded(t, logtest.Testdata("logs", "local-1798896215175.lz4"))
	streams, batches := appOf(storeOf(all...)).Streams, 0
	for _, e := range all {
		if _, ok := e.(*events.QueryProgress); ok {
			batches++
		}
	}
	if len(streams) != 1 || streams[0].Name != "counts" || !streams[0].Terminated ||
		len(streams[0].Batches) != batches || streams[0].Batches[0].Duration != 3595 {
		t.Errorf("got %+v", streams)
	}
}
