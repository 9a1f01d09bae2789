package context

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/context/internal/metrics"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// SparkContext is a running application. The parts below are in the order of the steps that build them.
type SparkContext struct {
	logger    *slog.Logger
	listeners []events.Listener
	site      scheduler.CallSite
	clock     *scheduler.Clock
	began     int64
	steps     []step // those that have been taken and are not off

	startup  context.Context // ends the waits of the start-up; not for use after it
	underRun bool            // whether Run made the context, and so handles the signals

	conf           *conf.SparkConf
	redactor       *conf.Redactor
	host, user     string
	resources      map[string][]string
	driverLog      *driverLog
	bus            *bus.LiveListenerBus
	status         *status.AppStatusStore
	driver         graph.Driver
	executor       *executor.Executor
	outputs        shuffle.Tracker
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
	eventLogHandle *bus.Handle
	allocation     *scheduler.AllocationManager
	startPosted    bool // whether the application's start was posted
	hook           *shutdownHook

	addedMu   sync.Mutex
	classpath map[string]string // the added files and jars, by source

	stopMu      sync.Mutex // orders each action's beginning with the stop's
	actions     sync.WaitGroup
	stopping    context.Context // ends, with the cause ErrStopped, once exitCode and failure are set
	setStopping context.CancelCauseFunc
	exitCode    int
	failure     error
	forced      chan struct{} // closed once the stop must no longer wait for actions
	undone      chan struct{} // closed once stopErr is set
	stopErr     error
	done        chan struct{}
}

// An Option gives [Run] or [New] something that a setting cannot hold.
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
// The caller ends it with [SparkContext.Stop], also after a failure or a signal; [Run] does all that.
// The error, if any, holds a *[StepError].
func New(c *conf.SparkConf, options ...Option) (*SparkContext, error) {
	return start(context.Background(), c, scheduler.Caller("New", 0), startupSteps(), options)
}

func start(ctx context.Context, c *conf.SparkConf, site scheduler.CallSite, steps []step, options []Option) (*SparkContext, error) {
	sc := &SparkContext{
		conf: c.Clone(), site: site, clock: scheduler.NewClock(time.Now), logger: slog.Default(), classpath: map[string]string{},
		startup: ctx, forced: make(chan struct{}), undone: make(chan struct{}), done: make(chan struct{}),
	}
	sc.stopping, sc.setStopping = context.WithCancelCause(context.Background())
	sc.driver.RunAction = sc.runAction
	for _, option := range options {
		option(sc)
	}
	sc.began = sc.clock.Now()
	err := sc.takeSteps(steps)
	if sc.hook != nil {
		go sc.hook.watch(sc)
	}
	if err != nil {
		sc.RequestStop(err)
		<-sc.done
		return nil, errors.Join(err, sc.stopErr)
	}
	return sc, nil
}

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

// StatusTracker returns the tracker of jobs, stages and executors.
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
