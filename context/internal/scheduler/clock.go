package scheduler

import (
	"sync/atomic"
	"time"
)

// Clock gives the times of one application's events. It follows the wall clock forwards, as
// after a suspension, but where that steps back it runs on, so that no duration is negative.
type Clock struct {
	wall   func() time.Time
	origin time.Time
	offset atomic.Int64 // the latest that the wall clock has ever made origin, in Unix nanoseconds
}

// NewClock returns a Clock over wall, which is [time.Now] but in tests.
func NewClock(wall func() time.Time) *Clock { return &Clock{wall: wall, origin: time.Now()} }

// Now returns milliseconds since the Unix epoch.
func (c *Clock) Now() int64 {
	wall, elapsed := c.wall().UnixNano(), int64(time.Since(c.origin))
	return (raise(&c.offset, func(old int64) int64 { return max(old, wall-elapsed) }) + elapsed) / int64(time.Millisecond)
}

var lastMillis atomic.Int64

// uniqueMillis is the time, moved on if need be: a context can start in less than a millisecond.
func uniqueMillis() int64 {
	return raise(&lastMillis, func(last int64) int64 { return max(time.Now().UnixMilli(), last+1) })
}

// raise replaces n with next of it, atomically, and returns that.
func raise(n *atomic.Int64, next func(int64) int64) int64 {
	for {
		old := n.Load()
		if raised := next(old); raised == old || n.CompareAndSwap(old, raised) {
			return raised
		}
	}
}
