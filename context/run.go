package context

import (
	"context"
	"errors"
	"fmt"
	"os/signal"
	"runtime/debug"
	"slices"
	"syscall"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/scheduler"
)

var errGoexit = errors.New("the function given to Run called runtime.Goexit")

// Run starts an application as [New] does, calls f on a goroutine of its own, and stops the application when f ends.
// If f returns an error, panics or calls [runtime.Goexit], the log records that as the cause of failure. Run returns
// it, a panic as an error with its stack, together with the stop's error. f leaves calling Stop to Run.
//
// Run handles SIGINT and SIGTERM. The first cancels ctx with a *[SignalError] as the cause. f may then wind down
// and run more jobs, and if it returns nil the application has succeeded. At a second signal, or after
// spark.shutdown.timeout, Run completes the log and returns an error without waiting for f.
//
// ctx also ends when a stop begins, with [ErrStopped] as the cause.
func Run(c *conf.SparkConf, f func(ctx context.Context, sc *SparkContext) error, options ...Option) error {
	signals := catchSignals()
	defer signal.Stop(signals)
	sc, err := startUnderRun(c, scheduler.Caller("Run", 0), options)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(sc.stopping)
	defer cancel(nil)

	outcome := make(chan error, 2) // from f and from the signals; the first counts
	finished := make(chan struct{})
	defer close(finished)
	go call(ctx, sc, f, outcome)
	go func() {
		select {
		case <-finished:
		case s := <-signals:
			first := &SignalError{s.(syscall.Signal)}
			cancel(first)
			sc.enforceShutdown(first, signals, finished, func(err error) { outcome <- err })
		}
	}()

	err = <-outcome
	if first, ok := errors.AsType[*SignalError](context.Cause(ctx)); ok && err != nil && !errors.Is(err, first) {
		err = fmt.Errorf("%w: %w", first, err)
	}
	began := sc.beginStop(exitCode(err), err)
	<-sc.done
	if !began && sc.failure != nil { // from RequestStop
		err = errors.Join(sc.failure, err)
	}
	if sc.stopErr != nil {
		return errors.Join(err, sc.stopErr)
	}
	return err
}

// startUnderRun starts a context without the shutdown hook. A stop signal ends the start-up's waits.
func startUnderRun(c *conf.SparkConf, site scheduler.CallSite, options []Option) (*SparkContext, error) {
	ctx, cancel := context.WithCancelCause(context.Background())
	defer cancel(nil)
	signals := catchSignals()
	defer signal.Stop(signals)
	go func() {
		select {
		case s := <-signals:
			cancel(&SignalError{s.(syscall.Signal)})
		case <-ctx.Done():
		}
	}()
	return start(ctx, c, site, startupSteps(), append(slices.Clip(options), func(sc *SparkContext) { sc.underRun = true }))
}

// call calls f and sends how it ended.
func call(ctx context.Context, sc *SparkContext, f func(context.Context, *SparkContext) error, outcome chan<- error) {
	err := errGoexit
	defer func() {
		switch value := recover().(type) {
		case nil:
		case error:
			err = fmt.Errorf("panic: %w\n\n%s", value, debug.Stack())
		default:
			err = fmt.Errorf("panic: %v\n\n%s", value, debug.Stack())
		}
		outcome <- err
	}()
	err = f(ctx, sc)
}
