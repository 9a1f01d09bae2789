package apps

import (
	"fmt"
	"runtime/debug"
)

// Guard returns work's error, or its panic as an error, so that a log that finds a fault of ours does not end the process.
func Guard(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("reading it panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	return work()
}
