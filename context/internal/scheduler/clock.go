package scheduler

import (
	"sync/atomic"
	"time"
)

// Clock gives the times of one application's events. It follows the wall clock when that jumps
// forwards, as after a suspension, but not when it jumps back, so that no duration is negative.
type Clock struct {
	wall   func() time.Time
	origin time.Time
	offset atomic.Int64 // origin in Unix nanoseconds: the largest value that the wall clock has implied for it
}

// NewClock returns a Clock over wall, which is [time.Now] except in tests.
func NewClock(wall func() time.Time) *Clock { return &Clock{wall: wall, origin: time.Now()} }

// Now returns milliseconds since the Unix epoch.
func (c *Clock) Now() int64 {
	wall, elapsed := c.wall().UnixNano(), int64(time.Since(c.origin))
	return (updateAtomically(&c.offset, func(old int64) int64 { return max(old, wall-elapsed) }) + elapsed) / int64(time.Millisecond)
}

var lastMillis atomic.Int64

// uniqueMillis returns the time, but never the same value twice: a context can start in less than a millisecond.
func uniqueMillis() int64 {
	return updateAtomically(&lastMillis, func(last int64) int64 { return max(time.Now().UnixMilli(), last+1) })
}

// updateAtomically replaces n with next of it, atomically, and returns that.
func updateAtomically(n *atomic.Int64, next func(int64) int64) int64 {
	for {
		old := n.Load()
		if raised := next(old); raised == old || n.CompareAndSwap(old, raised) {
			return raised
		}
	}
}
