package bus

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
)

// ErrStuck is the cause of an [UndeliveredError] for listeners that the bus removed because they did not return in time.
var ErrStuck = errors.New("a listener did not return in time and was removed")

// stuckChecks is how many checks in a row must find the same call. Counting checks and not time keeps a process
// that was suspended from finding every listener stuck.
const stuckChecks = 10

// stall is a call to a listener, and the number of checks since the first that found it.
type stall struct {
	position int64
	listener *Handle
	checks   int
}

// removal is what a listener had left when the bus removed it.
type removal struct {
	Backlog
	posted int64 // the bus's count at the time
}

// EventLog is the listener that writes the event log, such as eventlog.EventLoggingListener. The bus never removes one:
// not when it is stuck, since it limits its own writes, and not in [LiveListenerBus.KeepOnlyEventLog].
type EventLog interface {
	events.Listener
	// Abandon closes a log that has missed events. The bus's owner calls it, if [Handle.CaughtUp] is false after a stop.
	Abandon(context.Context) error
}

func (h *Handle) isEventLog() bool {
	_, ok := h.listener.(EventLog)
	return ok
}

// watch schedules a check for stuck listeners if a poster or a stop is waiting. The caller holds the lock.
func (b *LiveListenerBus) watch() {
	if !b.watching && (b.held > 0 || b.state >= draining && b.workers > 0) {
		b.watching = true
		time.AfterFunc(b.config.StuckTimeout/stuckChecks, b.removeStuck)
	}
}

// removeStuck makes one check.
func (b *LiveListenerBus) removeStuck() {
	var stuck []*Handle
	b.mu.Lock()
	for _, q := range slices.Concat(b.queues, b.retired) {
		q.noteStall()
		if q.stall.checks >= stuckChecks {
			stuck = append(stuck, q.stall.listener)
			b.evict(q.stall.listener, q.depth())
		}
	}
	b.watching = false
	b.watch()
	b.mu.Unlock()
	for _, h := range stuck {
		h.queue.log.Error("listener is stuck and was removed", "listener", h.name,
			"after", b.config.StuckTimeout, "setting", conf.BusStuckTimeout.Key())
	}
}

// noteStall counts a check against the call in progress if that holds up a stop or a poster.
// A listener that waits for room in another queue does not count as stuck.
func (q *queue) noteStall() {
	position, h := q.dispatcher.progress()
	holdsUp := q.bus.state >= draining || q.bus.held > 0 && q.waiting.len() >= q.holdAt
	switch {
	case h == nil || !holdsUp || q.heldListeners > 0 || h.isEventLog():
		q.stall = stall{}
	case q.stall.listener == h && q.stall.position == position:
		q.stall.checks++
	default:
		q.stall = stall{position: position, listener: h}
	}
}

// evict removes h, notes how many events it had left, and lets its queue go on without waiting for it.
func (b *LiveListenerBus) evict(h *Handle, left int64) {
	q := h.queue
	b.removals = append(b.removals, removal{Backlog{q.name, max(left, 1), h.name}, b.posted})
	q.remove(h)
	q.dispatcher.abandonCall(h)
}

// KeepOnlyEventLog removes every listener but an [EventLog], without waiting for calls in progress. It is for a
// program that must end now, with a whole log. Stop reports the listeners that were being called as stuck.
func (b *LiveListenerBus) KeepOnlyEventLog() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, q := range slices.Concat(b.queues, b.retired) {
		left := q.depth()
		for _, h := range q.listeners {
			if !h.isEventLog() {
				q.remove(h)
			}
		}
		if _, h := q.dispatcher.progress(); h != nil && !h.isEventLog() {
			b.evict(h, left)
		}
	}
}

// stuckError reports the listeners that were evicted, with the events that each has missed.
func (b *LiveListenerBus) stuckError() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.removals) == 0 {
		return nil
	}
	err := &UndeliveredError{Cause: ErrStuck}
	for _, r := range b.removals {
		r.Events += b.posted - r.posted
		err.Left = append(err.Left, r.Backlog)
	}
	return err
}
