//go:build unix

package worker_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/events"
	. "github.com/sparklog/sparklog/internal/testkit"
	"github.com/sparklog/sparklog/internal/testkit/natstest"
)

// throughFault runs the word count and the demo together, and calls fault while a task of the first is running in the process pid.
func throughFault(t *testing.T, app App, fault func(pid int)) {
	want, g := demoOutput(t, start(t, "local[2]")), gate(t.TempDir())
	var jobs sync.WaitGroup
	jobs.Go(func() { checkWordCount(t, app, g) })
	pid := g.await(t)
	jobs.Go(func() {
		if got := demoOutput(t, app); got != want || !strings.Contains(got, "Sales in 4 regions") {
			t.Errorf("the demo printed\n%s\nand on local[2]\n%s", got, want)
		}
	})
	fault(pid)
	g.open()
	jobs.Wait()
}

func wasRemoved(app App, reason string) bool {
	return slices.ContainsFunc(Posted[*events.ExecutorRemoved](app), func(e *events.ExecutorRemoved) bool {
		return strings.Contains(e.Reason, reason)
	})
}

func TestAKilledWorkerOfALocalClusterIsReplacedAndNoneOutlivesIt(t *testing.T) {
	t.Parallel()
	app := start(t, "local-cluster[3,1,512]", "spark.cluster.reconnectWait=300ms")
	granted := Posted[*events.ExecutorGranted](app)
	if len(granted) < 3 || granted[0].Memory != 512<<20 || len(Posted[*events.ApplicationRegistered](app)) != 1 {
		t.Fatal("the start-up did not wait for three executors of 512 MiB:", granted)
	}
	throughFault(t, app, func(pid int) { Must(0, syscall.Kill(pid, syscall.SIGKILL)) })
	if !wasRemoved(app, "is gone") || len(app.Ended(events.ExecutorLostFailure)) == 0 {
		t.Error("the loss is not in the log")
	}
	Eventually(t, "a fourth executor has come", func() bool { return len(Posted[*events.ExecutorAdded](app)) > 3 })
	granted = Posted[*events.ExecutorGranted](app)
	Must(0, syscall.Kill(granted[len(granted)-1].PID, syscall.SIGSTOP))
	Must(0, app.Stop())
	for _, e := range granted {
		if alive(e.PID) {
			t.Error("a worker is left:", e.PID)
		}
	}
}

func hasReadRecords(task events.TaskUpdate) bool {
	return slices.ContainsFunc(task.Accumulables, func(a events.Accumulable) bool {
		return a.Name.Value == events.TaskMetricPrefix+"input.recordsRead"
	})
}

func TestAFrozenWorkerIsRemovedAndItsLateResultIgnored(t *testing.T) {
	t.Parallel()
	app := start(t, "local-cluster[2,1,512]", "spark.network.timeout=3s", "spark.executor.heartbeatInterval=50ms")
	throughFault(t, app, func(pid int) {
		Eventually(t, "an executor's heartbeat has reported its heap and its task's input", func() bool {
			return slices.ContainsFunc(Posted[*events.ExecutorMetricsUpdate](app), func(e *events.ExecutorMetricsUpdate) bool {
				return e.ExecutorID != events.DriverID && len(e.Stages) > 0 && e.Stages[0].Metrics.JVMHeapMemory > 0 &&
					slices.ContainsFunc(e.Tasks, hasReadRecords)
			})
		})
		Must(0, syscall.Kill(pid, syscall.SIGSTOP))
		Eventually(t, "the executor is removed", func() bool { return wasRemoved(app, "heartbeat timed out") })
		Must(0, syscall.Kill(pid, syscall.SIGCONT))
	})
	Eventually(t, "the resumed worker has started a new executor", func() bool { return len(Posted[*events.ExecutorAdded](app)) > 2 })
	if starts, ends := Posted[*events.TaskStart](app), Posted[*events.TaskEnd](app); len(starts) != len(ends) {
		t.Errorf("%d tasks started and %d ended", len(starts), len(ends))
	}
}

func TestJobsOutliveTheNATSNodeThatLeadsTheirStore(t *testing.T) {
	t.Parallel()
	nats := natstest.StartCluster(t)
	for range 2 {
		spawnWorker(t, Must(os.Executable()), nats.URL)
	}
	app := start(t, nats.URL, "spark.cores.max=2", "spark.scheduler.minRegisteredResourcesRatio=1")
	var down *natstest.Node
	store := storeOf(t, natstest.JetStream(t, nats.URL)).CachedInfo().Config.Name
	throughFault(t, app, func(int) { down = nats.Leader(store); down.Stop() })
	Must(0, app.Stop())
	app = start(t, nats.URL)
	checkWordCount(t, app, "") // on the two that are left
	Must(0, app.Stop())

	// Nothing that was made meanwhile outlasts its application with fewer copies.
	down.Start()
	js := natstest.JetStream(t, nats.URL)
	natstest.Await(t, "a new application to keep three copies of everything", func() (err error) {
		app := start(t, nats.URL)
		defer func() { Must(0, app.Stop()) }()
		streams, found := js.ListStreams(t.Context()), 0
		for stream := range streams.Info() {
			found++
			if stream.Config.Replicas != 3 {
				err = fmt.Errorf("%s has %d", stream.Config.Name, stream.Config.Replicas)
			}
		}
		if found == 0 {
			return fmt.Errorf("no stream is listed: %w", streams.Err())
		}
		return err
	})
}

func TestJobsOutliveARestartOfTheOnlyServer(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	serve(t, nats.URL, "spark.worker.cores=2")
	throughFault(t, start(t, nats.URL), func(int) {
		nats.Stop()
		nats.Start()
	})
}

const driverVariable = "SPARKLOG_TEST_DRIVER"

// As the driver that a test kills, the process holds a task at the gate that the variable names until it is killed.
func init() {
	if g := os.Getenv(driverVariable); g != "" {
		Must(runProbe(context.Background(), Must(appctx.New(conf.New().SetAppName("victim"))), 1, "hold "+g, 1))
	}
}

// killDriver runs a driver that has data in NATS and a running task, calls meanwhile, and kills it.
func killDriver(t *testing.T, master string, meanwhile func()) {
	g := gate(t.TempDir())
	driver := spawn(t, Must(os.Executable()), driverVariable+"="+string(g), "spark_master="+master, "spark_ui_enabled=false",
		"spark_cluster_reconnectWait=300ms", "spark_cluster_lease=1s")
	g.await(t)
	meanwhile()
	Must(0, driver.Process.Kill())
}

func TestADeadDriversExecutorEndsAndOnlyItsDataExpires(t *testing.T) {
	t.Parallel()
	nats, dir := natstest.Start(t), t.TempDir()
	js := natstest.JetStream(t, nats.URL)
	serve(t, nats.URL, "spark.cluster.lease=4s", "spark.local.dir="+dir, "spark.worker.cores=2")
	living := start(t, nats.URL, "spark.cores.max=1")
	executors := func() int { return len(Must(filepath.Glob(dir + "/*/executor-*"))) }
	killDriver(t, nats.URL, func() {
		if held := stores(t, js); len(held) != 2 || slices.Max(held) == 0 || executors() != 2 {
			t.Error("while the driver lives:", held, executors())
		}
	})
	Eventually(t, "its executor and its stream are gone", func() bool { return executors() == 1 && len(stores(t, js)) == 1 })
	checkWordCount(t, living, "")
}

// idle are the settings of an application that starts without a worker.
var idle = []string{"spark.dynamicAllocation.enabled=true", "spark.dynamicAllocation.schedulerBacklogTimeout=10ms"}

func TestWithNoWorkerADriverRemovesADeadOnesData(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	js := natstest.JetStream(t, nats.URL)
	killDriver(t, nats.URL, serve(t, nats.URL))
	Eventually(t, "the lease has expired", func() bool { return storeOf(t, js).CachedInfo().State.Consumers == 0 })
	start(t, nats.URL, append(idle, "spark.cluster.lease=1s")...)
	Eventually(t, "only the living driver's empty stream is left", func() bool { return slices.Equal(stores(t, js), []uint64{0}) })
}

// awaitExpiry returns once a server that keeps running has deleted an unused lease of the given length.
func awaitExpiry(t *testing.T, lease time.Duration) {
	js := natstest.JetStream(t, natstest.Start(t).URL)
	stream := Must(js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "control"}))
	Must(stream.CreatePushConsumer(t.Context(), jetstream.ConsumerConfig{
		Durable: "lease", InactiveThreshold: lease, DeliverSubject: "nobody",
	}))
	Eventually(t, "the other server's lease has expired", func() bool { return Must(stream.Info(t.Context())).State.Consumers == 0 })
}

func TestALeaseOutlastsAnOutageThatIsLonger(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	js := natstest.JetStream(t, nats.URL)
	app := start(t, nats.URL, append(idle, "spark.cluster.lease=8s")...)
	nats.Stop()
	awaitExpiry(t, 8*time.Second)
	nats.Start()
	serve(t, nats.URL, "spark.cluster.lease=1s")
	checkWordCount(t, app, "")
	if storeOf(t, js).CachedInfo().State.Consumers != 1 {
		t.Error("the stream has no lease")
	}
}

func TestAJobFailsOnceNoWorkerIsLeft(t *testing.T) {
	t.Parallel()
	nats, g := natstest.Start(t), gate(t.TempDir())
	stop := serve(t, nats.URL)
	app := start(t, nats.URL, append(idle, "spark.scheduler.maxRegisteredResourcesWaitingTime=1s")...)
	failed := make(chan error, 1)
	go func() {
		var err error
		for len(Posted[*events.TaskStart](app)) == 0 && t.Context().Err() == nil { // a slow worker may miss the first jobs
			_, err = runProbe(t.Context(), app, 1, "hold "+string(g))
		}
		failed <- err
	}()
	g.await(t)
	stop()
	if err := <-failed; err == nil || !strings.Contains(err.Error(), "no worker") || !wasRemoved(app, "its worker was stopped") {
		t.Error(err, Posted[*events.ExecutorRemoved](app))
	}
}

func TestAWorkerThatIsStoppedUsesNoAttemptOfItsTasks(t *testing.T) {
	t.Parallel()
	nats, g := natstest.Start(t), gate(t.TempDir())
	leaving := spawnWorker(t, Must(os.Executable()), nats.URL)
	app := start(t, nats.URL, "spark.task.maxFailures=1")
	var job sync.WaitGroup
	job.Go(func() { checkWordCount(t, app, g) })
	g.await(t)
	Must(0, leaving.Process.Signal(syscall.SIGTERM))
	serve(t, nats.URL)
	job.Wait()
	if lost := app.Ended(events.ExecutorLostFailure); len(lost) != 1 || lost[0].Reason.ExitCausedByApp {
		t.Errorf("%+v", lost)
	}
}

func TestAWriteThatIsRepeatedLeavesNothingBehind(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	js, proxy := natstest.JetStream(t, nats.URL), startProxy(t, nats.URL)
	serve(t, nats.URL)
	app := start(t, proxy.url, "spark.cores.max=1")
	proxy.answers.Lock()
	var job sync.WaitGroup
	job.Go(func() { Must(runProbe(t.Context(), app, 1, "broadcast", 1, 2, 3)) })
	Eventually(t, "the broadcast has been written twice", func() bool { return storeOf(t, js).CachedInfo().State.LastSeq > 1 })
	proxy.answers.Unlock()
	job.Wait()
	awaitEmptyStore(t, js)
}

func TestADeadWorkerUsesOneAttemptOfATaskHoweverManyExecutorsItHad(t *testing.T) {
	t.Parallel()
	nats, g := natstest.Start(t), gate(t.TempDir())
	victim := spawn(t, Must(os.Executable()), "SPARKLOG_WORKER=1", "spark_master="+nats.URL, "spark_worker_cores=8")
	app := start(t, nats.URL, "spark.cores.max=8", "spark.executor.cores=1", "spark.scheduler.minRegisteredResourcesRatio=1",
		"spark.task.maxFailures=2", "spark.cluster.reconnectWait=300ms")
	ended := make(chan error, 1)
	go func() { _, err := runProbe(t.Context(), app, 4, "hold "+string(g)); ended <- err }()
	g.await(t)
	Must(0, victim.Process.Kill())
	serve(t, nats.URL)
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
