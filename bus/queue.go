package bus

import (
	"fmt"
	"log/slog"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/sparklog/sparklog/events"
)

// maxBatch is how many events a queue's goroutine takes under one lock. It takes what is there and never waits for more.
const maxBatch = 256

// queue holds the events that its listeners have yet to get. The bus's lock guards it.
type queue struct {
	QueueConfig
	bus       *LiveListenerBus
	name      string
	log       *slog.Logger
	batchSize int
	holdAt    int // the length of waiting at which posters are held back

	// Events are delivered from the dispatcher's batch, then from overflow, then from waiting.
	dispatcher *dispatcher
	overflow   *overflow // nil unless WhenFull is Overflow
	waiting    ring

	listeners     []*Handle // copied on write, as the dispatcher reads it without the lock
	heldListeners int       // how many of them are waiting for room in other queues
	accepted      int64
	dropped       int64
	gap           *events.Gap // the newest entry of waiting, while drops may still be added to it

	stall stall

	busy           bool
	closed         bool
	handledAtClose int64
	wake           sync.Cond
}

func newQueue(b *LiveListenerBus, name string) (*queue, error) {
	q := &queue{QueueConfig: b.config.queue(name), bus: b, name: name, log: b.config.Logger.With("queue", name)}
	q.wake.L = &b.mu
	q.batchSize = min(max(q.Capacity/16, 1), maxBatch)
	switch q.WhenFull {
	case Block:
		q.holdAt = q.Capacity
	case Overflow:
		// A second capacity takes a burst while the first is written out.
		q.holdAt = 2 * min(q.Capacity, math.MaxInt/2)
		q.overflow = &overflow{queue: q, wake: make(chan struct{}, 1)}
	case Drop:
		q.holdAt = math.MaxInt
	default:
		return nil, fmt.Errorf("queue %q: WhenFull is %q, and must be %q, %q or %q", name, q.WhenFull, Block, Overflow, Drop)
	}
	q.dispatcher = &dispatcher{queue: q}
	return q, nil
}

func (q *queue) start() {
	q.bus.workers++
	go q.dispatcher.start()
}

// offer adds e, or counts it as dropped.
func (q *queue) offer(e events.Event) {
	if q.waiting.len() < q.Capacity || q.WhenFull != Drop {
		q.push(e)
		return
	}
	if q.gap == nil {
		gap := q.newGap()
		q.push(gap)
		q.gap = gap
	}
	q.gap.Dropped++
	q.dropped++
}

func (q *queue) newGap() *events.Gap { return &events.Gap{Queue: q.name, Time: time.Now().UnixMilli()} }

func (q *queue) push(e events.Event) {
	q.waiting.push(e)
	q.accepted++
	q.gap = nil
	if !q.busy {
		q.busy = true
		q.bus.busy++
		q.wake.Signal()
	}
	if q.overflow != nil && q.overfull() {
		q.overflow.begin()
	}
}

func (q *queue) overfull() bool { return q.waiting.len() > q.Capacity }

// take waits for the next events and appends them to batch, or returns the block of the overflow file that holds
// them. It returns neither once the queue is closed.
func (q *queue) take(batch []events.Event) ([]events.Event, *block) {
	for {
		if blk := q.overflow.next(); blk != nil {
			return batch, blk
		}
		if q.waiting.len() > 0 {
			batch = q.waiting.peek(batch, q.batchSize)
			q.release(len(batch))
			return batch, nil
		}
		q.markIdle()
		if q.closed {
			return batch, nil
		}
		q.wake.Wait()
	}
}

// release removes the n oldest waiting events.
func (q *queue) release(n int) {
	q.waiting.skip(n)
	if q.waiting.len() == 0 {
		q.gap = nil
	}
	if q.bus.held > 0 {
		q.bus.room.Broadcast()
	}
}

// markIdle notes that every event has been handled.
func (q *queue) markIdle() {
	if len(q.waiting.slots)/4 > max(q.Capacity, maxBatch) { // grown by events posted before Start or by listeners
		q.waiting.slots = nil
	}
	if q.busy {
		q.busy = false
		q.bus.busy--
		q.bus.checkEmpty()
	}
}

// handled counts the events that were delivered, which leaves out those that the dispatcher skips after a close.
func (q *queue) handled() int64 {
	if q.closed {
		return q.handledAtClose
	}
	position, _ := q.dispatcher.progress()
	return position
}

// depth counts the events that are not yet handled, including the one in progress.
func (q *queue) depth() int64 {
	if q.closed {
		return 0
	}
	return int64(len(q.bus.early)) + q.accepted - q.handled()
}

// remove takes h off the queue, and the queue off the bus with its last listener.
func (q *queue) remove(h *Handle) {
	h.removed.Store(true)
	h.missed = true
	q.listeners = without(q.listeners, h)
	if len(q.listeners) > 0 || q.closed {
		return
	}
	b := q.bus
	b.queues = without(b.queues, q)
	if b.state != created {
		b.retired = append(b.retired, q)
	}
	q.close()
}

// close throws away what is queued and lets the queue's goroutines end.
func (q *queue) close() {
	q.handledAtClose, q.closed = q.handled(), true
	for _, h := range q.listeners {
		h.removed.Store(true)
	}
	q.release(q.waiting.len())
	q.waiting.slots = nil
	q.overflow.close()
	q.wake.Signal()
}

func without[T comparable](list []T, unwanted T) []T {
	return slices.DeleteFunc(slices.Clone(list), func(v T) bool { return v == unwanted })
}
