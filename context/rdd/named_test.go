package rdd_test

import (
	"context"
	"fmt"
	"io"
	"iter"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sparklog/sparklog/context/internal/block"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/binenc"
	. "github.com/sparklog/sparklog/internal/testkit"
)

// wire is a backend whose two executors share nothing with the driver but bytes and a store, as in other
// processes. With the master wire://frozen, the second runs its tasks but is heard from only once it is released.
type wire struct {
	scheduler.BackendConfig
	store     block.DirStore
	tasks     *scheduler.TaskScheduler
	beats     *scheduler.HeartbeatReceiver
	executors map[string]*executor.Executor
	resumed   chan struct{}
	running   sync.WaitGroup
}

func init() {
	scheduler.RegisterBackend("wire://", func(config scheduler.BackendConfig) (scheduler.Backend, error) {
		dir, err := os.MkdirTemp(config.Driver.Dir, "wire")
		return &wire{BackendConfig: config, store: block.DirStore(dir), executors: map[string]*executor.Executor{},
			resumed: make(chan struct{})}, err
	})
}

func sent[T any](v T) T { return Must(binenc.Unmarshal[T](Must(binenc.Marshal(v)))) }

func (w *wire) Describe() scheduler.BackendInfo {
	return scheduler.BackendInfo{Summary: "wire", ApplicationID: "wire", Store: w.store, ExecutorSlots: 1, MaxFailures: 2}
}

func (w *wire) Start(_ context.Context, tasks *scheduler.TaskScheduler, heartbeats *scheduler.HeartbeatReceiver) error {
	w.tasks, w.beats = tasks, heartbeats
	for _, id := range []string{"1", "2"} {
		config := w.Driver.Config
		config.ID, config.Slots, config.Store, config.Graphs = id, 1, w.store, graph.NewRebuilder(w.Conf, w.store)
		w.executors[id] = executor.New(config)
		tasks.ExecutorAdded(scheduler.ExecutorInfo{ID: id, Host: "elsewhere", Cores: 1})
	}
	if w.Master != "wire://frozen" {
		close(w.resumed)
	}
	return nil
}

func (w *wire) Launch(id string, task *executor.Description) {
	if id == "2" && w.Master == "wire://frozen" {
		w.beats.Watch(id) // only now, or on a slow machine it would be removed before it had a task
	}
	w.running.Add(1)
	w.executors[id].Launch(sent(task), func(r *executor.Result) {
		defer w.running.Done()
		if id == "2" {
			<-w.resumed
		}
		w.tasks.TaskEnded(sent(r))
		w.tasks.TaskEnded(sent(r)) // a message may come twice
	})
}

func (w *wire) Free(g executor.Garbage) {
	for _, e := range w.executors {
		e.Free(sent(g))
	}
}

func (w *wire) WaitUntilReady(context.Context) error      { return nil }
func (w *wire) Kill(id string, task int64, reason string) { w.executors[id].Kill(task, reason) }
func (w *wire) Release(string)                            { close(w.resumed) }
func (w *wire) Stop(context.Context) error                { w.running.Wait(); return nil }

type sumsPlan struct {
	scope   rdd.Scope
	numbers *rdd.RDD[int]
	sums    *rdd.RDD[rdd.Pair[int, int]]
	seen    *rdd.Accumulator[int64]
	add     func(int, int) int
	see     func(*rdd.Task, int) error
	read    func(*rdd.Task) (string, error)
}

var loads atomic.Int64

var sums = rdd.Define("sums", func(s rdd.Scope, n int) (sumsPlan, error) {
	keys, err := rdd.NewBroadcast(s, func() (int, error) { loads.Add(1); return 3, nil })
	if err != nil {
		return sumsPlan{}, err
	}
	p := sumsPlan{scope: s, numbers: rdd.Parallelize(s, upTo(n), 6), seen: rdd.NewAccumulator[int64](s, "seen"), add: rdd.Share(s, add)}
	p.sums = rdd.ReduceByKey(rdd.MapPartitions(p.numbers, func(t *rdd.Task, in iter.Seq[int], emit func(rdd.Pair[int, int])) error {
		for i := range in {
			p.seen.Add(t, 1)
			emit(rdd.KV(i%keys.Value(), i))
		}
		return nil
	}), add, 0)
	p.see = rdd.Share(s, func(t *rdd.Task, _ int) error { p.seen.Add(t, 10); return nil })
	p.read = rdd.Share(s, func(t *rdd.Task) (string, error) {
		f := Must(t.OpenFile("named_test.go"))
		return string(Must(io.ReadAll(f))[:7]), f.Close()
	})
	return p, nil
})

func TestANamedJobRunsInOtherProcesses(t *testing.T) {
	app, ctx, out := Start(t, "spark.master=wire://", "spark.task.maxDirectResultSize=20", "spark.files=named_test.go"),
		t.Context(), t.TempDir()+"/out"
	loads.Store(0)
	p := Must(sums.Build(app, 300))
	p.numbers.Cache()
	got := fmt.Sprint(asMap(Must(p.sums.Collect(ctx))), Must(p.sums.Count(ctx)),
		Must(p.numbers.Reduce(ctx, p.add)), p.numbers.Foreach(ctx, p.see),
		p.seen.Value(), Must(rdd.RunJob(ctx, p.scope, 2, p.read)), p.sums.SaveAsTextFile(ctx, out),
		len(Must(os.ReadDir(out))), loads.Load())
	if want := "map[0:14850 1:14950 2:15050] 3 44850 <nil> 3300 [package package] <nil> 7 1"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if blocks := Posted[*events.BlockUpdated](app); len(blocks) != 6 {
		t.Errorf("%d blocks were cached: tasks did not go where their partitions are", len(blocks))
	}
	if _, err := p.numbers.Reduce(ctx, func(a, b int) int { return a * b }); err == nil || !strings.Contains(err.Error(), "rdd.Share") {
		t.Error("a function that was not shared:", err)
	}
	if _, err := rdd.Map(p.numbers, strconv.Itoa).Count(ctx); err == nil || !strings.Contains(err.Error(), "rdd.Define") {
		t.Error("a dataset made outside the job:", err)
	}
	if !slices.Equal(Must(p.numbers.Collect(ctx)), upTo(300)) || len(Posted[*events.TaskGettingResult](app)) == 0 {
		t.Error("large results did not come through the store")
	}
}

func TestASilentExecutorIsRemovedAndItsLateResultIgnored(t *testing.T) {
	app := Start(t, "spark.master=wire://frozen", "spark.network.timeout=1s", "spark.executor.heartbeatInterval=900ms")
	p := Must(sums.Build(app, 300))
	if got := fmt.Sprint(asMap(Must(p.sums.Collect(t.Context()))), p.seen.Value()); got != "map[0:14850 1:14950 2:15050] 300" {
		t.Error(got)
	}
	lost, removed := app.Ended(events.ExecutorLostFailure), Posted[*events.ExecutorRemoved](app)
	if len(lost) != 1 || len(removed) != 1 || len(app.Ended(events.Success)) != 12 {
		t.Error(lost, removed)
	}
}

var builds atomic.Int64

var unsteady = rdd.Define("unsteady", func(s rdd.Scope, count bool) (*rdd.RDD[int], error) {
	r := rdd.Parallelize(s, upTo(3), int(builds.Add(1)))
	if count {
		_, _ = r.Count(context.Background())
	}
	return r, nil
})

func TestANamedJobMustOnlyBuildAndAlwaysTheSame(t *testing.T) {
	app := Start(t, "spark.master=wire://")
	if _, err := Must(unsteady.Build(app, false)).Count(t.Context()); err == nil || !strings.Contains(err.Error(), "built another graph") {
		t.Error(err)
	}
	if _, err := unsteady.Build(app, true); err == nil || !strings.Contains(err.Error(), "only builds datasets") {
		t.Error(err)
	}
}

type reducer func(int, int) int

type reducersPlan struct {
	numbers  *rdd.RDD[int]
	reducers []reducer
}

func addingExtra(extra int) reducer { return func(a, b int) int { return a + b + extra } }

var manyReducers = rdd.Define("many reducers", func(s rdd.Scope, n int) (p reducersPlan, _ error) {
	p.numbers = rdd.Parallelize(s, []int{0, 0}, 1)
	for extra := range n {
		p.reducers = append(p.reducers, rdd.Share(s, addingExtra(extra)))
	}
	return p, nil
})

func TestClosuresOfOneLiteralAreSharedApartWhateverTheirTypesName(t *testing.T) {
	p := Must(manyReducers.Build(Start(t, "spark.master=wire://"), 3))
	for extra, f := range p.reducers {
		if got, err := p.numbers.Reduce(t.Context(), f); got != extra || err != nil {
			t.Errorf("reducer %d gave %d, %v", extra, got, err)
		}
	}
	if _, err := p.numbers.Reduce(t.Context(), addingExtra(7)); err == nil {
		t.Error("a closure that was not shared passed for one that was")
	}
}
