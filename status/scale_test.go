package status_test

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit/logtest"
	"github.com/sparklog/sparklog/status"
)

func frames(name string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, "\n\tat org.apache.spark.sql.execution.%s%d.doExecute(%[1]s.scala:%[2]d)", name, i)
	}
	return text.String()
}

func TestTracesThatShareFramesAreStoredOnce(t *testing.T) {
	outer, inner := frames("Outer", 140), frames("Inner", 140)
	python := strings.ReplaceAll(outer, "\tat", "  File")
	recursion := strings.Repeat(frames("Again", 2), 150)
	for name, trace := range map[string]func(int) string{
		"the same":        func(int) string { return "E" + outer + inner },
		"its own message": func(i int) string { return fmt.Sprint("E: part-", i, outer, inner) },
		"its own cause":   func(i int) string { return fmt.Sprint("E: ", i, outer, "\nCaused by: F: ", i, inner) },
		"its own frame":   func(i int) string { return fmt.Sprint("E", outer, "\n\tat Lambda$", i, ".apply()", inner) },
		"its own depth":   func(i int) string { return "E" + frames("Outer", 100+i%40) + inner },
		"Python":          func(i int) string { return fmt.Sprint("Traceback:", python, "\nKeyError: ", i) },
		"recursion":       func(i int) string { return fmt.Sprint("StackOverflowError: ", i, recursion) },
	} {
		const tasks = 2000
		store := storeOf(failingJob(0, tasks, trace)...)
		saved := throughSnapshot(t, store)
		for _, app := range []*status.App{appOf(store), saved} {
			if perTask := app.Footprint() / tasks; perTask > 300 {
				t.Errorf("%s: %d bytes for each task", name, perTask)
			}
			for i, ref := range app.Stage(0, 0).Tasks {
				if app.Task(ref).Error != trace(i) {
					t.Fatalf("%s: task %d has another text", name, i)
				}
			}
		}
	}
}

func TestJobsStagesQueriesAndStreamsShareTheirFrames(t *testing.T) {
	const rounds = 500
	shared, store := frames("Outer", 280), status.NewStore()
	listener := status.NewListener(store)
	trace := func(i int) string { return fmt.Sprint("E: TID ", i, shared) }
	for i := range rounds {
		text := events.Some(trace(i))
		for _, e := range append(failingJob(i, 1, func(int) string { return text.Value }),
			&events.SQLExecutionStart{ExecutionID: int64(i)}, &events.SQLExecutionEnd{ExecutionID: int64(i), ErrorMessage: text},
			&events.QueryTerminated{RunID: strconv.Itoa(i), Exception: text}) {
			listener.OnEvent(e)
		}
	}
	for _, app := range []*status.App{appOf(store), throughSnapshot(t, store)} {
		if perRound := app.Footprint() / rounds; perRound > 4000 {
			t.Errorf("%d bytes for each round", perRound)
		}
		for i := range rounds {
			all := []status.Trace{app.Jobs[i].Failure, app.Stages[i].Failure.Value, app.Executions[i].Error.Value, app.Streams[i].Error}
			for _, got := range all {
				if app.Text(got) != trace(i) {
					t.Fatalf("round %d has another text", i)
				}
			}
		}
	}
}

func TestAnyErrorComesBackAsItWas(t *testing.T) {
	random, texts := rand.New(rand.NewPCG(7, 8)), []string{"", "\n", "x", distinct(0, 1<<20), strings.Repeat("y", 200_000)}
	for len(texts) < 1000 {
		var text string
		for range random.IntN(4) {
			earlier := texts[random.IntN(len(texts))]
			from := random.IntN(len(earlier) + 1)
			text += earlier[from:min(len(earlier), from+random.IntN(5000))] + []string{"", "\n", "z\n"}[random.IntN(3)]
		}
		texts = append(texts, text)
	}
	app := appOf(storeOf(failingJob(0, len(texts), func(i int) string { return texts[max(i, 0)] })...))
	for i, ref := range app.Stage(0, 0).Tasks {
		if app.Task(ref).Error != texts[i] {
			t.Fatalf("task %d has another text", i)
		}
	}
}

func TestListsAreSortedForEveryReaderWhateverTheOrderOfIDs(t *testing.T) {
	random, store, cached := rand.New(rand.NewPCG(9, 10)), status.NewStore(), map[int]bool{}
	listener, done := status.NewListener(store), make(chan struct{})
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for range done {
				store.Read(func(app *status.App) {
					if !slices.IsSortedFunc(app.Jobs, func(a, b *status.Job) int { return a.ID - b.ID }) {
						t.Error("jobs are out of order")
					}
				})
			}
		})
	}
	const jobs = 4000
	for i, id := range random.Perm(jobs) {
		gone := random.IntN(jobs)
		for _, e := range slices.Concat(logtest.Job(id, 1, 1), cache(id, 0, nil), one(&events.UnpersistRDD{RDDID: gone})) {
			listener.OnEvent(e)
		}
		cached[id] = true
		delete(cached, gone)
		if i%500 == 0 {
			done <- struct{}{}
		}
	}
	close(done)
	readers.Wait()
	app := appOf(store)
	for id := range jobs {
		if job := app.Jobs[id]; job.ID != id || job.Status != status.JobSucceeded || job.CompletedTasks != 1 || app.Stages[id].ID != id {
			t.Fatalf("at %d: %+v", id, job)
		}
	}
	var rdds []int
	for _, rdd := range app.RDDs {
		rdds = append(rdds, rdd.ID)
	}
	if !slices.Equal(rdds, slices.Sorted(maps.Keys(cached))) {
		t.Errorf("%d datasets, want %d", len(rdds), len(cached))
	}
}

func TestJobsThatShareAStageCountTheTasksSinceTheyStarted(t *testing.T) {
	all := logtest.Job(0, 200, 1)
	joins := &events.JobStart{JobID: 1, Stages: all[0].(*events.JobStart).Stages}
	all = slices.Insert(all, 2+2*70, events.Event(joins))
	for n, want := range map[int]string{2 + 2*100: "99 99 1, 29 29 1", len(all): "200 200 0, 130 130 0"} {
		app := appOf(storeOf(all[:n]...))
		a, b := app.Job(0), app.Job(1)
		got := fmt.Sprintf("%d %d %d, %d %d %d",
			a.CompletedTasks, a.CompletedIndices, a.ActiveTasks, b.CompletedTasks, b.CompletedIndices, b.ActiveTasks)
		if got != want {
			t.Errorf("after %d events: got %s, want %s", n, got, want)
		}
	}
}

func TestALostExecutorTakesOnlyItsOwnBlocks(t *testing.T) {
	const executors = 2000
	var all []events.Event
	for i := range executors {
		all = append(all, &events.ExecutorAdded{ExecutorID: strconv.Itoa(i)})
	}
	all = slices.Concat(all, cache(1, executors, func(p int) int { return p }), cache(1, executors, func(p int) int { return p / 2 * 2 }))
	for i := 1; i < executors; i += 2 {
		all = append(all, &events.ExecutorRemoved{ExecutorID: strconv.Itoa(i)})
	}
	rdd := appOf(storeOf(append(all, &events.ExecutorRemoved{ExecutorID: "0"})...)).RDD(1)
	left := rdd.Partitions["rdd_1_3"].Executors
	if len(rdd.Holders) != executors/2-1 || len(rdd.Partitions) != executors-2 || !slices.Equal(left, []string{"2"}) {
		t.Errorf("%d holders and %d partitions", len(rdd.Holders), len(rdd.Partitions))
	}
}

func TestImpossibleCountsAndTimesAreBroughtWithinRange(t *testing.T) {
	for _, n := range []int{math.MinInt, -1, math.MaxInt} {
		all := changed(query(0, 2), func(e *events.JobStart) { e.Stages[0].NumTasks, e.Time = n, int64(n) })
		app := throughSnapshot(t, storeOf(all...))
		value, _ := app.Execution(0).MetricValues().Lookup(0)
		if value.Total != 10 || value.Count < 2 || app.Job(0).NumTasks < 0 || app.Job(0).SubmissionTime != 0 || app.LastEventTime != 3 {
			t.Errorf("with %d: %+v, the last event at %d", n, value, app.LastEventTime)
		}
	}
}
