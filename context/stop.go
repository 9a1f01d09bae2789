package context

import (
	"errors"
	"fmt"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/scheduler"
)

// ErrStopped is in the error of a job that a stop cancelled, and of whatever is asked of a stopped context.
var ErrStopped = scheduler.ErrStopped

// Stop is StopWithExitCode(0).
func (sc *SparkContext) Stop() error { return sc.StopWithExitCode(0) }

// StopWithExitCode cancels running jobs, posts the application's end with the code, delivers
// every event, completes the log and releases all else. Its error says what was lost, if anything.
//
// It may be called many times and from any goroutine. The first stop's code counts, and each call
// waits for the same result. A listener or a task uses [SparkContext.RequestStop]: if it calls
// this, the stop waits for it until it counts as stuck, and then goes on without it.
func (sc *SparkContext) StopWithExitCode(code int) error {
	sc.beginStop(code, nil)
	<-sc.done
	return sc.stopErr
}

// RequestStop begins a stop and does not wait, so it is safe in a listener or a task. A failure that
// is not nil is logged as the cause, with exit code 1, or 128 plus the signal's number if it holds a
// *[SignalError]. It changes nothing once a stop has begun. [SparkContext.Done] says when that is over.
func (sc *SparkContext) RequestStop(failure error) { sc.beginStop(exitCode(failure), failure) }

func exitCode(failure error) int {
	if received, ok := errors.AsType[*SignalError](failure); ok {
		return 128 + int(received.Signal)
	}
	if failure != nil {
		return 1
	}
	return 0
}

// beginStop starts undoing the steps, and reports false if an earlier call has.
func (sc *SparkContext) beginStop(code int, failure error) bool {
	sc.stopMu.Lock()
	defer sc.stopMu.Unlock()
	if sc.isStopping() {
		return false
	}
	sc.exitCode, sc.failure = code, failure
	sc.setStopping(ErrStopped)
	go func() {
		sc.stopErr = sc.undoSteps()
		close(sc.undone)
		if sc.hook != nil {
			<-sc.hook.released
		}
		close(sc.done)
	}()
	return true
}

func (sc *SparkContext) isStopping() bool { return sc.stopping.Err() != nil }

// runAction runs an action. A stop waits for it, so that it can clean up before a signal ends the process.
func (sc *SparkContext) runAction(site scheduler.CallSite, action func() error) (err error) {
	if executor.InsideTask() { // it would wait for the slot that it holds
		return fmt.Errorf("%s: a task cannot run a job; use Join, or Collect first and share the result", site.Short)
	}
	defer func() {
		if errors.Is(err, ErrStopped) && sc.hook != nil && sc.hook.signalled.Load() {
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
	sc.progress.countJobs(1)
	defer sc.progress.countJobs(-1)
	return action()
}

// Done is closed once the context has stopped.
func (sc *SparkContext) Done() <-chan struct{} { return sc.done }
