package context

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/executor"
	"github.com/sparklog/sparklog/internal/graph"
	"github.com/sparklog/sparklog/internal/metrics"
	"github.com/sparklog/sparklog/internal/scheduler"
	"github.com/sparklog/sparklog/internal/shuffle"
	"github.com/sparklog/sparklog/status"
)

// ErrStopped is in the error of a job that a stop cancelled, and of whatever is asked of a stopped context.
var ErrStopped = scheduler.ErrStopped

// SparkContext is a running application. The parts below are in the order of the steps that build them.
type SparkContext struct {
	logger    *slog.Logger
	listeners []events.Listener
	site      scheduler.CallSite
	clock     *scheduler.Clock
	began     int64
	steps     []step // those that have been taken and are not off

	conf           *conf.SparkConf
	redactor       *conf.Redactor
	host, user     string
	resources      map[string][]string
	driverLog      *driverLog
	bus            *bus.LiveListenerBus
	status         *status.AppStatusStore
	driver         graph.Driver
	executor       *executor.Executor
	outputs        *shuffle.Tracker
	tracker        *StatusTracker
	progress       *progress
	stopProgress   func()
	ui             *liveUI
	hadoop         events.Properties
	executorMemory int64
	heartbeats     *scheduler.HeartbeatReceiver
	backend        scheduler.Backend
	stopHeartbeats func()
	appID          string
	attemptID      string
	metrics        *metrics.System
	eventLog       *eventlog.EventLoggingListener
	allocation     *scheduler.AllocationManager
	announced      bool // whether the application's start was posted
	undrained      bool // whether a stop gave up on events for the log
	hook           *shutdownHook

	addedMu   sync.Mutex
	classpath map[string]string // the added files and jars, by source

	stopMu    sync.Mutex // orders each action's beginning with the stop's
	actions   sync.WaitGroup
	stopping  chan struct{} // closed once stopBegan and exitCode are set
	stopBegan time.Time
	exitCode  int
	undone    chan struct{} // closed once stopErr is set
	stopErr   error
	done      chan struct{}
}

// An Option gives [New] something that a setting cannot hold.
type Option func(*SparkContext)

// WithLogger sends the context's messages to logger rather than [slog.Default].
func WithLogger(logger *slog.Logger) Option { return func(sc *SparkContext) { sc.logger = logger } }

// WithListener adds a listener on the shared queue, in time for every event of the start-up.
func WithListener(l events.Listener) Option {
	return func(sc *SparkContext) { sc.listeners = append(sc.listeners, l) }
}

// StepError says which step of the start-up failed.
type StepError struct {
	Number int
	Name   string
	Err    error
}

func (e *StepError) Error() string {
	return fmt.Sprintf("starting a SparkContext: step %d, %s: %v", e.Number, e.Name, e.Err)
}

func (e *StepError) Unwrap() error { return e.Err }

// New starts an application with a copy of c, which must set spark.master and spark.app.name.
// The caller ends it with [SparkContext.Stop]. The error, if any, holds a *[StepError].
func New(c *conf.SparkConf, options ...Option) (*SparkContext, error) {
	return start(c, scheduler.Caller("New", 0), startupSteps(), options)
}

func start(c *conf.SparkConf, site scheduler.CallSite, steps []step, options []Option) (*SparkContext, error) {
	sc := &SparkContext{
		conf: c.Clone(), site: site, clock: scheduler.NewClock(time.Now), logger: slog.Default(), classpath: map[string]string{},
		stopping: make(chan struct{}), undone: make(chan struct{}), done: make(chan struct{}),
	}
	sc.driver.Perform = sc.perform
	for _, option := range options {
		option(sc)
	}
	sc.began = sc.clock.Now()
	err := sc.takeSteps(steps)
	if sc.hook != nil {
		go sc.hook.watch(sc)
	}
	if err != nil {
		sc.beginStop(1)
		<-sc.done
		return nil, errors.Join(err, sc.stopErr)
	}
	return sc, nil
}

// Stop is StopWithExitCode(0).
func (sc *SparkContext) Stop() error { return sc.StopWithExitCode(0) }

// StopWithExitCode cancels running jobs, posts the application's end with the code, delivers
// every event, completes the log and releases all else. Its error says what was lost, if anything.
//
// It may be called many times and from any goroutine. The first call's code counts, and
// each waits for the same result, but for a call from a listener or a task: the stop waits
// for those, so they get nil at once. [SparkContext.Done] says when it is over.
func (sc *SparkContext) StopWithExitCode(code int) error {
	sc.beginStop(code)
	if insideListenerOrTask() {
		return nil
	}
	<-sc.done
	return sc.stopErr
}

func (sc *SparkContext) beginStop(code int) {
	sc.stopMu.Lock()
	defer sc.stopMu.Unlock()
	if sc.isStopping() {
		return
	}
	sc.exitCode, sc.stopBegan = code, time.Now()
	close(sc.stopping)
	go func() {
		sc.stopErr = sc.undoSteps()
		close(sc.undone)
		if sc.hook != nil {
			<-sc.hook.released
		}
		close(sc.done)
	}()
}

func (sc *SparkContext) isStopping() bool {
	select {
	case <-sc.stopping:
		return true
	default:
		return false
	}
}

var modulePrefix = strings.TrimSuffix(reflect.TypeFor[StepError]().PkgPath(), "context")

// insideListenerOrTask looks for the bus or an executor among the goroutine's callers: Go has no other mark on a goroutine.
func insideListenerOrTask() bool {
	return executor.InsideTask() || slices.ContainsFunc(executor.Stack(0), func(frame runtime.Frame) bool {
		return strings.HasPrefix(frame.Function, modulePrefix+"bus.")
	})
}

// perform runs an action. A stop waits for it, so that it can tidy up before a signal ends the process.
func (sc *SparkContext) perform(ctx context.Context, site scheduler.CallSite, action func() error) (err error) {
	if executor.InsideTask() { // it would wait for the slot that it holds
		return fmt.Errorf("%s: a task cannot run a job; use Join, or Collect first and share the result", site.Short)
	}
	defer func() {
		if errors.Is(err, ErrStopped) && sc.hook != nil && sc.hook.stopped.Load() && !insideListenerOrTask() {
			<-sc.hook.released // or a program that exits on the error would cut its log short
		}
	}()
	sc.stopMu.Lock()
	if sc.isStopping() {
		sc.stopMu.Unlock()
		return ErrStopped
	}
	sc.actions.Add(1)
	sc.stopMu.Unlock()
	defer sc.actions.Done()
	if sc.hook != nil {
		defer sc.hook.heed(ctx)()
	}
	sc.progress.countJobs(1)
	defer sc.progress.countJobs(-1)
	return action()
}

// Done is closed once the context has stopped.
func (sc *SparkContext) Done() <-chan struct{} { return sc.done }

// Graph makes the context an rdd.Scope. It is of no other use.
func (sc *SparkContext) Graph() *graph.Graph { return sc.driver.Root() }

// ApplicationID returns the id under which the application is logged.
func (sc *SparkContext) ApplicationID() string { return sc.appID }

// Conf returns a copy of the settings, with those that the start-up added.
func (sc *SparkContext) Conf() *conf.SparkConf { return sc.conf.Clone() }

// Logger returns the logger whose messages also reach the driver log of spark.driver.log.*.
func (sc *SparkContext) Logger() *slog.Logger { return sc.logger }

// Bus returns the listener bus, to add listeners to and to post events of the program's own. Stop stops it.
func (sc *SparkContext) Bus() *bus.LiveListenerBus { return sc.bus }

// StatusTracker returns the means to ask how jobs and stages stand.
func (sc *SparkContext) StatusTracker() *StatusTracker { return sc.tracker }

// Resources returns the addresses of one of the driver's resources, such as "gpu".
func (sc *SparkContext) Resources(name string) []string { return slices.Clone(sc.resources[name]) }

// UIURL returns the address of the live UI, or "" if it is off.
func (sc *SparkContext) UIURL() string {
	if sc.ui == nil {
		return ""
	}
	return sc.ui.url
}

// EventLogLocation returns where the event log is once it is complete, or "" if none is written.
func (sc *SparkContext) EventLogLocation() string {
	if sc.eventLog == nil {
		return ""
	}
	return sc.eventLog.Location()
}

// AddFile copies a file, given by a path or a URL, for the tasks of later jobs to open by its last element.
func (sc *SparkContext) AddFile(ctx context.Context, location string) error {
	if sc.isStopping() {
		return ErrStopped
	}
	sc.addedMu.Lock()
	defer sc.addedMu.Unlock()
	err := sc.add(ctx, location)
	if err == nil {
		sc.bus.Post(sc.environment())
	}
	return err
}

// AddJar is AddFile. A Go program loads no code, so a jar is a file like any other.
func (sc *SparkContext) AddJar(ctx context.Context, location string) error {
	return sc.AddFile(ctx, location)
}

func (sc *SparkContext) add(ctx context.Context, location string) error {
	source, err := sc.driver.AddFile(ctx, location)
	if err == nil {
		sc.classpath[source] = "Added By User"
	}
	return err
}
