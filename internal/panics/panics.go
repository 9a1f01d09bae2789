// Package panics turns a panic into an error, so that a log which finds a bug of ours does not end the process.
package panics

import (
	"fmt"
	"path"
	"runtime"
	"strings"
)

// Catch returns work's error, or one that names the subject and says what work panicked with and where.
func Catch(subject string, work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: internal error: panic: %v (%s)", subject, cause, origin())
		}
	}()
	return work()
}

// Run is [Catch] for work that has no error of its own.
func Run(subject string, work func()) error {
	return Catch(subject, func() error {
		work()
		return nil
	})
}

// origin returns the place outside the runtime where the present panic began.
func origin() string {
	var stack [32]uintptr
	const ownFrames = 3 // Callers, origin and the deferred function
	frames := runtime.CallersFrames(stack[:runtime.Callers(ownFrames, stack[:])])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") {
			return fmt.Sprintf("%s, %s:%d", path.Base(frame.Function), path.Base(frame.File), frame.Line)
		}
	}
}
