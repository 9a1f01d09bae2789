package executor

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"

	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/events"
)

// tracedError is an error with the calls that led to it.
type tracedError struct {
	error
	class string
	stack []runtime.Frame
}

func (e *tracedError) Unwrap() error { return e.error }

// Stack returns the caller's stack, less the innermost skip calls.
func Stack(skip int) []runtime.Frame {
	pcs := make([]uintptr, 256)
	frames := runtime.CallersFrames(pcs[:runtime.Callers(skip+2, pcs)])
	var stack []runtime.Frame
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		stack = append(stack, frame)
	}
	return stack
}

// WithStack adds a stack trace to the error that the user's function f returned, unless that is nil.
// A Go error has no stack of its own, so it gets that of f's caller, with f on top.
func WithStack(f any, err error) error {
	if _, traced := errors.AsType[*tracedError](err); err == nil || traced {
		return err
	}
	fn := runtime.FuncForPC(reflect.ValueOf(f).Pointer())
	top := runtime.Frame{Function: fn.Name()}
	top.File, top.Line = fn.FileLine(fn.Entry())
	return &tracedError{err, fmt.Sprintf("%T", err), append([]runtime.Frame{top}, Stack(1)...)}
}

// panicError turns a recovered value into an error. The deferred function calls it, while the stack still holds the panic.
func panicError(v any) error {
	err, ok := v.(error)
	if !ok {
		err = fmt.Errorf("%v", v)
	}
	return &tracedError{err, "panic", Stack(3)}
}

// setOutcome records how a task ended.
func (r *Result) setOutcome(ctx context.Context, err error, updates []Update) {
	r.Err = err
	fetch, isFetch := errors.AsType[*shuffle.FetchError](err)
	switch {
	case ctx.Err() != nil: // even if it returned no error: it may have stopped early
		r.Reason = events.TaskEndReason{Reason: events.TaskKilled, KillReason: context.Cause(ctx).Error()}
	case err == nil:
		r.Reason.Reason, r.Accumulators = events.Success, updates
	case isFetch:
		r.Reason = events.TaskEndReason{
			Reason: events.FetchFailed, ShuffleID: fetch.ShuffleID, MapID: fetch.TaskID, MapIndex: fetch.MapIndex,
			ReduceID: fetch.Reduce, Message: events.Some(fetch.Error()),
		}
	default:
		r.Reason = exceptionFailure(err)
	}
}

func exceptionFailure(err error) events.TaskEndReason {
	traced, ok := errors.AsType[*tracedError](err)
	if !ok {
		traced = &tracedError{class: fmt.Sprintf("%T", err), stack: Stack(2)}
	}
	message := fmt.Sprint(err) // which survives an Error method that panics
	reason := events.TaskEndReason{Reason: events.ExceptionFailure, ClassName: traced.class, Description: events.Some(message)}
	var full strings.Builder
	fmt.Fprintf(&full, "%s: %s\n", traced.class, message)
	for _, frame := range traced.stack {
		// A function's name is its package's path, a dot, and the rest.
		slash := strings.LastIndexByte(frame.Function, '/') + 1
		pkg, method, _ := strings.Cut(frame.Function[slash:], ".")
		file := filepath.Base(frame.File)
		reason.StackTrace = append(reason.StackTrace, events.StackFrame{
			Class: frame.Function[:slash] + pkg, Method: method, File: events.Some(file), Line: frame.Line,
		})
		fmt.Fprintf(&full, "\tat %s(%s:%d)\n", frame.Function, file, frame.Line)
	}
	reason.FullStackTrace = events.Some(full.String())
	return reason
}
