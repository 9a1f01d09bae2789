package context

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/internal/executor"
	"github.com/sparklog/sparklog/internal/scheduler"
)

// ErrStopped is in the error of a job that a stop cancelled, and of whatever is asked of a stopped context.
var ErrStopped = scheduler.ErrStopped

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
