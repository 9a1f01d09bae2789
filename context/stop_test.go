package context_test

import (
	"context"
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/bus/bustest"
	"github.com/sparklog/sparklog/conf"
	appctx "github.com/sparklog/sparklog/context"
	. "github.com/sparklog/sparklog/context/internal/contexttest"
	"github.com/sparklog/sparklog/context/rdd"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	. "github.com/sparklog/sparklog/internal/testkit"
)

const shortStuckTimeout = "spark.scheduler.listenerbus.stuckTimeout=500ms"

// plainLog returns settings for a log of one uncompressed file, and the path that it has once it is marked complete.
func plainLog(t *testing.T, pairs ...string) (_ *conf.SparkConf, path string) {
	dir := t.TempDir()
	return Conf(t, "spark.app.id=app", "spark.eventLog.enabled=true", "spark.eventLog.dir="+dir,
		"spark.eventLog.compress=false", "spark.eventLog.rolling.enabled=false").SetPairs(pairs...), filepath.Join(dir, "app")
}

// wantEnd checks the exit code in a log's last event, and how its failure begins.
func wantEnd(t *testing.T, path string, code int, failure string) {
	t.Helper()
	log := readLog(t, path)
	end, ok := log[len(log)-1].(*events.ApplicationEnd)
	if !ok || end.ExitCode != events.Some(code) || !strings.HasPrefix(end.Failure, failure) || failure == "" && end.Failure != "" {
		t.Errorf("the log ends with %+v, want code %d and %q", log[len(log)-1], code, failure)
	}
}

// stuckListener does not return until it is closed.
type stuckListener chan struct{}

func (l stuckListener) OnEvent(events.Event) { <-l }

func newStuckListener(t *testing.T) stuckListener {
	l := make(stuckListener)
	t.Cleanup(func() { close(l) })
	return l
}

func doNothing(*rdd.Task) (int, error) { return 0, nil }

func TestAStuckListenerLeavesACompleteLogAndIsNamed(t *testing.T) {
	for _, queue := range []string{bus.SharedQueue, bus.StatusQueue, bus.EventLogQueue} {
		t.Run(queue, func(t *testing.T) {
			settings, path := plainLog(t, shortStuckTimeout, "spark.scheduler.listenerbus.eventqueue.capacity=10")
			sc := Must(appctx.New(settings))
			Must(sc.Bus().Add(queue, newStuckListener(t)))
			next := bustest.Record(t, sc.Bus(), queue)
			Must(rdd.RunJob(t.Context(), sc, 50, doNothing))
			if err := sc.Stop(); !errors.Is(err, bus.ErrStuck) || !strings.Contains(err.Error(), "context_test.stuckListener") {
				t.Error("Stop returned", err)
			}
			wantEnd(t, path, 0, "")
			if heard := len(bustest.Of[*events.TaskEnd](next)); heard != 50 {
				t.Errorf("the next listener heard of %d tasks", heard)
			}
		})
	}
}

func TestAStuckListenerAheadOfTheLogLosesNoEventWithoutAContext(t *testing.T) {
	settings, path := plainLog(t, shortStuckTimeout)
	logger := Must(eventlog.NewEventLoggingListener(t.Context(), settings, eventlog.ListenerConfig{AppID: "app"}))
	b := bus.New(Must(bus.ConfigFrom(settings)))
	Must(b.Add(bus.EventLogQueue, newStuckListener(t)))
	logging := Must(b.Add(bus.EventLogQueue, logger))
	b.Post(&events.ApplicationEnd{Time: 1, ExitCode: events.Some(0)})
	if err := b.Stop(t.Context()); !errors.Is(err, bus.ErrStuck) || !logging.CaughtUp() {
		t.Error("Stop returned", err)
	}
	Must(0, logger.Stop(t.Context()))
	wantEnd(t, path, 0, "")
}

func TestAListenerOrATaskCanStopTheContext(t *testing.T) {
	for _, how := range []string{"RequestStop", "Stop"} {
		for _, from := range []string{bus.SharedQueue, bus.EventLogQueue, "task"} {
			t.Run(how+" from "+from, func(t *testing.T) {
				settings, path := plainLog(t, shortStuckTimeout)
				sc := Must(appctx.New(settings))
				stop, code, failure := func() { sc.RequestStop(io.EOF) }, 1, "EOF"
				if how == "Stop" {
					stop, code, failure = func() { _ = sc.StopWithExitCode(7) }, 7, ""
				}
				Must(bus.Subscribe(sc.Bus(), from, func(*events.JobEnd) {
					if from != "task" {
						stop()
					}
				}))
				_, _ = rdd.RunJob(t.Context(), sc, 1, func(*rdd.Task) (int, error) {
					if from == "task" {
						stop()
					}
					return 0, nil
				})
				<-sc.Done()
				wantEnd(t, path, code, failure)
				if err := sc.Stop(); how == "RequestStop" && err != nil {
					t.Error(err)
				}
			})
		}
	}
}

func TestStopFromAListenerOfAnotherBusWaitsForTheLog(t *testing.T) {
	settings, path := plainLog(t)
	sc, other := Must(appctx.New(settings)), bustest.New(t, bus.Config{})
	Must(bus.Subscribe(other, bus.SharedQueue, func(*events.JobEnd) {
		Must(0, sc.Stop())
		wantEnd(t, path, 0, "")
	}))
	other.Post(&events.JobEnd{})
	Must(0, other.WaitUntilEmpty(context.Background()))
}
