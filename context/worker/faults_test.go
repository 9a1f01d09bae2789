//go:build unix

package worker_test

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/natsserver/natstest"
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
	return slices.ContainsFunc(Posted[*events.ExecutorRemoved](app), func(e *events.ExecutorRemoved) bool { return strings.Contains(e.Reason, reason) })
}

func TestAKilledWorkerOfALocalClusterIsReplacedAndNoneOutlivesIt(t *testing.T) {
	t.Parallel()
	app := start(t, "local-cluster[3,1,512]", "spark.cluster.reconnectWait=300ms")
	if granted := Posted[*events.ExecutorGranted](app); len(granted) < 3 || granted[0].Memory != 512<<20 || len(Posted[*events.ApplicationRegistered](app)) != 1 {
		t.Fatal("the start-up did not wait for three executors of 512 MiB:", granted)
	}
	throughFault(t, app, func(pid int) { Must(0, syscall.Kill(pid, syscall.SIGKILL)) })
	if !wasRemoved(app, "is gone") || len(app.Ended(events.ExecutorLostFailure)) == 0 {
		t.Error("the loss is not in the log")
	}
	Eventually(t, "a fourth executor has come", func() bool { return len(Posted[*events.ExecutorAdded](app)) > 3 })
	granted := Posted[*events.ExecutorGranted](app)
	Must(0, syscall.Kill(granted[len(granted)-1].PID, syscall.SIGSTOP))
	Must(0, app.Stop())
	for _, e := range granted {
		if alive(e.PID) {
			t.Error("a worker is left:", e.PID)
		}
	}
}

func TestAFrozenWorkerIsRemovedAndItsLateResultIgnored(t *testing.T) {
	t.Parallel()
	app := start(t, "local-cluster[2,1,512]", "spark.network.timeout=3s", "spark.executor.heartbeatInterval=50ms")
	throughFault(t, app, func(pid int) {
		Eventually(t, "an executor's heartbeat has reported its heap", func() bool {
			return slices.ContainsFunc(Posted[*events.ExecutorMetricsUpdate](app), func(e *events.ExecutorMetricsUpdate) bool {
				return e.ExecutorID != events.DriverID && len(e.Stages) > 0 && e.Stages[0].Metrics.JVMHeapMemory > 0
			})
		})
		Must(0, syscall.Kill(pid, syscall.SIGSTOP))
		Eventually(t, "the executor is removed", func() bool { return wasRemoved(app, "heartbeat timed out") })
		Must(0, syscall.Kill(pid, syscall.SIGCONT))
	})
	Eventually(t, "the thawed worker has started a new executor", func() bool { return len(Posted[*events.ExecutorAdded](app)) > 2 })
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
	var bucket string
	natstest.Await(t, "the bucket's name", func() (err error) {
		bucket, err = natstest.JetStream(t, nats.URL).StreamNameBySubject(t.Context(), "$O.*.M.>")
		return err
	})
	throughFault(t, app, func(int) { nats.Leader(bucket).Stop() })
	Must(0, app.Stop())
	checkWordCount(t, start(t, nats.URL), "") // on the two that are left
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

// As the doomed driver, the process holds a task at the gate that the variable names until it is killed.
func init() {
	if g := os.Getenv(driverVariable); g != "" {
		Must(runProbe(context.Background(), Must(appctx.New(conf.New().SetAppName("doomed"))), 1, "hold "+g, 1))
	}
}

func TestADeadDriversExecutorEndsAndOnlyItsDataExpires(t *testing.T) {
	t.Parallel()
	nats, g, dir := natstest.Start(t), gate(t.TempDir()), t.TempDir()
	js := natstest.JetStream(t, nats.URL)
	serve(t, nats.URL, "spark.cluster.lease=4s", "spark.local.dir="+dir, "spark.worker.cores=2")
	living := start(t, nats.URL, "spark.cluster.lease=4s", "spark.cores.max=1") // either may found the pool
	spawned := spawn(t, Must(os.Executable()), driverVariable+"="+string(g), "spark_master="+nats.URL, "spark_ui_enabled=false",
		"spark_cluster_reconnectWait=300ms")
	g.await(t)
	executors := func() int { return len(Must(filepath.Glob(dir + "/*/executor-*"))) }
	if held := buckets(t, js); len(held) != 2 || slices.Max(held) == 0 || executors() != 2 {
		t.Fatal("while the driver lives:", held, executors())
	}
	Must(0, spawned.Process.Kill())
	Eventually(t, "its executor and its bucket are gone", func() bool { return executors() == 1 && len(buckets(t, js)) == 1 })
	checkWordCount(t, living, "")
}

func TestAJobFailsOnceNoWorkerIsLeft(t *testing.T) {
	t.Parallel()
	nats, g := natstest.Start(t), gate(t.TempDir())
	stop := serve(t, nats.URL)
	Must(0, start(t, nats.URL).Stop()) // the worker is up
	app := start(t, nats.URL, "spark.scheduler.maxRegisteredResourcesWaitingTime=6s")
	failed := make(chan error, 1)
	go func() { _, err := runProbe(t.Context(), app, 1, "hold "+string(g)); failed <- err }()
	g.await(t)
	stop()
	if err := <-failed; err == nil || !strings.Contains(err.Error(), "no worker") || !wasRemoved(app, "its worker was stopped") {
		t.Error(err, Posted[*events.ExecutorRemoved](app))
	}
}

func TestADeadWorkerCostsATaskOneAttemptHoweverManyExecutorsItHad(t *testing.T) {
	t.Parallel()
	nats, g := natstest.Start(t), gate(t.TempDir())
	doomed := spawn(t, Must(os.Executable()), "SPARKLOG_WORKER=1", "spark_master="+nats.URL, "spark_worker_cores=8")
	app := start(t, nats.URL, "spark.cores.max=8", "spark.executor.cores=1", "spark.scheduler.minRegisteredResourcesRatio=1",
		"spark.task.maxFailures=2", "spark.cluster.reconnectWait=300ms")
	ended := make(chan error, 1)
	go func() { _, err := runProbe(t.Context(), app, 4, "hold "+string(g)); ended <- err }()
	g.await(t)
	Must(0, doomed.Process.Kill())
	serve(t, nats.URL)
	if err := <-ended; err != nil {
		t.Error(err)
	}
}
