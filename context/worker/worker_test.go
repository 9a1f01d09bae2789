//go:build unix

package worker_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/context/worker"
	"github.com/sparklog/sparklog/events"
	. "github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

func TestDataOfAnySizeIsSentAndRemoved(t *testing.T) {
	t.Parallel()
	nats, random := natstest.Start(t), rand.NewChaCha8([32]byte{})
	js := natstest.JetStream(t, nats.URL)
	serve(t, nats.URL)
	app := start(t, nats.URL, "spark.executorEnv.COLOUR=blue")
	// Around a chunk, and past what NATS allows a message: as arguments, as a broadcast and as a result.
	for _, size := range []int{0, 128<<10 - 4, 128<<10 - 3, 128 << 10, 1_500_000} {
		data := make([]byte, size)
		Must(random.Read(data))
		if got := Must(runProbe(t.Context(), app, 2, "broadcast", data...)); got[0] != string(data) || got[1] != got[0] {
			t.Errorf("%d bytes came back as %d others", size, len(got[0]))
		}
	}
	if fetched := Posted[*events.TaskGettingResult](app); len(fetched) < 2 {
		t.Error("large results did not come through the store")
	}
	checkWordCount(t, app, "")
	awaitEmptyStore(t, js)
	Must(0, app.AddFile(t.Context(), text))
	if got := Must(runProbe(t.Context(), app, 1, "file "+text)); got[0] != string(Must(os.ReadFile(text))) {
		t.Error("the added file came as", got)
	}
	if got := Must(runProbe(t.Context(), app, 1, "env COLOUR")); got[0] != "blue" {
		t.Error("the executor's variable is", got)
	}
	Must(0, app.Stop())
	if len(stores(t, js)) != 0 {
		t.Error("the stream outlived the application")
	}
}

var groups = rdd.Define("groups", func(s rdd.Scope, n int) (*rdd.RDD[rdd.Pair[int, []string]], error) {
	return rdd.GroupByKey(rdd.Map(rdd.Parallelize(s, rand.New(rand.NewPCG(1, 1)).Perm(n), 2), func(i int) rdd.Pair[int, string] {
		return rdd.KV(i%50, strings.Repeat("x", i))
	}), 7), nil
})

func TestShuffleOutputThatNATSHasLostIsWrittenAgain(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	serve(t, nats.URL)
	app, js := start(t, nats.URL), natstest.JetStream(t, nats.URL)
	const n = 2000 // so that parts begin and end inside chunks, and span several
	grouped := Must(groups.Build(app, n))
	for range 2 {
		total := 0
		for _, group := range Must(grouped.Collect(t.Context())) {
			total += len(strings.Join(group.Value, ""))
		}
		if total != n*(n-1)/2 {
			t.Fatal(total)
		}
		Must(0, storeOf(t, js).Purge(t.Context()))
	}
	if len(app.Ended(events.FetchFailed)) == 0 {
		t.Error("no fetch failed")
	}
}

func TestAFullAccountFailsTheJobWithNATSsReason(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t, `accounts { A { jetstream: {max_file: 500K}, users: [{user: a}] } }`, "no_auth_user: a")
	serve(t, nats.URL)
	_, err := Must(groups.Build(start(t, nats.URL, "spark.task.maxFailures=1"), 2000)).Count(t.Context())
	if err == nil || !strings.Contains(err.Error(), "resource limits exceeded") {
		t.Error(err)
	}
}

func TestFailuresAndCancellationsCrossProcesses(t *testing.T) {
	t.Parallel()
	nats, g := natstest.Start(t), gate(t.TempDir())
	serve(t, nats.URL, "spark.worker.cores=1", "spark.task.cpus=2") // which is for drivers to say
	app := start(t, nats.URL, "spark.task.maxFailures=2")
	_, err := runProbe(t.Context(), app, 1, "panic out of cheese")
	if err == nil || !strings.Contains(err.Error(), "failed 2 times") || !strings.Contains(err.Error(), "out of cheese") {
		t.Error(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	failed := make(chan error, 1)
	go func() { _, err := runProbe(ctx, app, 1, "hold "+string(g)); failed <- err }()
	g.await(t)
	cancel()
	if !errors.Is(<-failed, context.Canceled) {
		t.Error("the job was not cancelled")
	}
	Must(runProbe(t.Context(), app, 1, "pid"))
	if len(app.Ended(events.TaskKilled)) != 1 {
		t.Error("the task was not killed")
	}
}

func TestApplicationsShareAWorkerWithinTheirLimits(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	serve(t, nats.URL, "spark.worker.cores=8", "spark.worker.memory=3g")
	cores := func(app App) (each []int) {
		for _, e := range Posted[*events.ExecutorAdded](app) {
			each = append(each, e.Info.TotalCores)
		}
		return each
	}
	// The first server in the list is down.
	down := natstest.Start(t)
	down.Stop()
	first := start(t, down.URL+","+nats.URL, "spark.cores.max=5", "spark.executor.cores=2", "spark.scheduler.minRegisteredResourcesRatio=1")
	second := start(t, nats.URL, "spark.executor.cores=1")
	checkWordCount(t, second, "")
	if !slices.Equal(cores(first), []int{2, 2}) || !slices.Equal(cores(second), []int{1}) {
		t.Fatal("bounded by spark.cores.max and by the worker's memory:", cores(first), cores(second))
	}
	Must(0, first.Stop())
	Eventually(t, "the second has the first's memory", func() bool { return slices.Equal(cores(second), []int{1, 1, 1}) })
}

func TestExecutorsFollowTheLoad(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	serve(t, nats.URL, "spark.worker.cores=4")
	app := start(t, nats.URL, "spark.executor.cores=1", "spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.maxExecutors=2",
		"spark.dynamicAllocation.schedulerBacklogTimeout=50ms", "spark.dynamicAllocation.executorIdleTimeout=200ms")
	if added := Posted[*events.ExecutorAdded](app); len(added) != 0 {
		t.Fatal("executors before any task:", added)
	}
	for range 2 {
		checkWordCount(t, app, "")
		Eventually(t, "every executor is released", func() bool {
			return len(Posted[*events.ExecutorRemoved](app)) == len(Posted[*events.ExecutorAdded](app))
		})
	}
	if len(Posted[*events.ExecutorAdded](app)) < 2 || !wasRemoved(app, "idle") {
		t.Error(Posted[*events.ExecutorRemoved](app))
	}
}

func TestWorkersThatCannotServeAreRefusedWithTheReason(t *testing.T) {
	t.Parallel()
	nats, other := natstest.Start(t), t.TempDir()+"/other"
	// A process that another test forks meanwhile would hold a file that this one wrote open, and so keep it from running.
	Must(0, exec.CommandContext(t.Context(), "sh", "-c", `cp "$0" "$1" && echo >>"$1"`, Must(os.Executable()), other).Run())
	spawnWorker(t, other, nats.URL)
	serve(t, nats.URL, "spark.worker.memory=100m")
	app := start(t, nats.URL, "spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.minExecutors=0",
		"spark.dynamicAllocation.schedulerBacklogTimeout=10ms", "spark.scheduler.maxRegisteredResourcesWaitingTime=1s")
	Eventually(t, "a job's error gives both reasons", func() bool {
		_, err := runProbe(t.Context(), app, 1, "pid")
		return err != nil && strings.Contains(err.Error(), "must run the same binary") &&
			strings.Contains(err.Error(), "spark.executor.memory")
	})
	if refused := Posted[*events.WorkerRefused](app); len(refused) != 2 || len(Posted[*events.ExecutorGranted](app)) != 0 {
		t.Error(refused)
	}
}

func TestAStartUpThatCannotSucceedSaysWhy(t *testing.T) {
	t.Parallel()
	const accounts = `accounts { A { jetstream: enabled, users: [{user: a, password: hush}] }, B { users: [{user: b, password: hush}] } }`
	nats, down := natstest.Start(t, accounts), natstest.Start(t)
	down.Stop()
	as := func(user string) string { return strings.Replace(nats.URL, "://", "://"+user+":hush@", 1) }
	serve(t, as("a"), "spark.cluster.pool=another")
	for want, pairs := range map[string][]string{
		"none answered":                    {as("a"), "spark.scheduler.maxRegisteredResourcesWaitingTime=300ms"},
		"not enabled for account":          {as("b")},
		"uthorization":                     {as("c")},
		"no servers available":             {down.URL},
		"spark.cores.max is 1":             {as("a"), "spark.cores.max=1", "spark.executor.cores=2"},
		"a task needs 2":                   {as("a"), "spark.task.cpus=2", "spark.executor.cores=1"},
		"local-cluster[workers,cores,MiB]": {"local-cluster[0,1,512]"},
		"too small":                        {"local-cluster[1,1,512]", "spark.executor.memory=1g"},
		"JVM executors, on which Go tasks cannot run; use nats://": {"spark://127.0.0.1:7077"},
	} {
		_, err := appctx.New(Conf(t, settings(pairs[0], pairs[1:]...)...), appctx.WithLogger(logger(t)))
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if left := stores(t, natstest.JetStream(t, as("a"))); len(left) != 0 {
		t.Error("streams are left:", left)
	}
	if err := worker.Serve(t.Context(), Conf(t), nil); err == nil || !strings.Contains(err.Error(), "nats://host:4222") {
		t.Error("a worker with a local master:", err)
	}
}

var empty = rdd.Define("empty", func(s rdd.Scope, n int) (*rdd.RDD[int], error) { return rdd.Parallelize(s, make([]int, n), n), nil })

// The time includes that until the log and the status store have taken every event.
func BenchmarkEmptyTasks(b *testing.B) {
	const n = 20_000
	sc := Must(appctx.New(Conf(b, "spark.master=local-cluster[2,1,1024]", "spark.eventLog.enabled=true")))
	defer sc.Stop() //nolint:errcheck // only the time matters
	for b.Loop() {
		if count := Must(Must(empty.Build(sc, n)).Count(b.Context())); count != n || sc.Bus().WaitUntilEmpty(b.Context()) != nil {
			b.Fatal(count)
		}
	}
	b.ReportMetric(float64(b.N*n)/b.Elapsed().Seconds(), "tasks/s")
}
