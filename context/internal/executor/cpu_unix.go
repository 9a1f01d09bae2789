//go:build linux || darwin || freebsd

package executor

import (
	"time"

	"golang.org/x/sys/unix"
)

func threadCPU() time.Duration {
	var t unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &t) // fails only for an unknown clock
	return time.Duration(t.Nano())
}
