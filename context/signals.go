package context

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"github.com/sparklog/sparklog/conf"
)

// forcedStopTime is how long listeners and actions have to finish after a second signal or spark.shutdown.timeout.
// It is longer than the wait for cancelled tasks, so that healthy listeners get the application's end.
const forcedStopTime = 3 * time.Second

// SignalError says that the process received SIGINT or SIGTERM. It is the cause with which [Run] cancels its context.
type SignalError struct {
	Signal syscall.Signal
}

func (e *SignalError) Error() string {
	if e.Signal == syscall.SIGINT {
		return "received SIGINT"
	}
	return "received SIGTERM"
}

// stopSignals returns SIGINT and SIGTERM, less those that the process ignores.
func stopSignals() []os.Signal {
	return slices.DeleteFunc([]os.Signal{syscall.SIGINT, syscall.SIGTERM}, signal.Ignored)
}

// catchSignals returns a channel for the stop signals, with room for the two that count.
func catchSignals() chan os.Signal {
	signals := make(chan os.Signal, 2)
	for _, s := range stopSignals() { // Notify with an empty list would catch every signal
		signal.Notify(signals, s)
	}
	return signals
}

// enforceShutdown follows a first signal, and returns as soon as finished is closed. At a second signal or after
// spark.shutdown.timeout it calls giveUp, which must begin the stop, and a little later makes that stop wait only for the log.
func (sc *SparkContext) enforceShutdown(first *SignalError, signals chan os.Signal, finished <-chan struct{}, giveUp func(error)) {
	limit := get(sc, conf.ShutdownTimeout)
	select {
	case <-finished:
		return
	case <-signals:
		giveUp(fmt.Errorf("%w, and a second signal before the program had finished", first))
	case <-time.After(limit):
		giveUp(fmt.Errorf("%w, and the program did not finish within %v (%s)", first, limit, conf.ShutdownTimeout.Key()))
	}
	select {
	case <-finished:
	case <-time.After(forcedStopTime):
		close(sc.forced)
		sc.bus.KeepOnlyEventLog()
		signal.Stop(signals) // if storage hangs, one more signal ends the process
	}
}
