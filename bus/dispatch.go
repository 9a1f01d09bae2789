package bus

import (
	"runtime/debug"
	"slices"
	"sync/atomic"

	"github.com/sparklog/sparklog/events"
)

// dispatcher calls a queue's listeners. Its place in the batch is kept here and not on the stack, so that a new
// goroutine can carry on when a listener ends the old one or does not return.
type dispatcher struct {
	queue     *queue
	stopwatch stopwatch

	batch     []events.Event // nil for an event that is counted by a gap before it
	first     int64          // the position in the queue of batch[0]; written under the bus's lock
	listeners []*Handle      // written under the bus's lock
	event     int            // the next call is listeners[listener].OnEvent(batch[event])
	listener  int

	at     cursor       // the latest value that the dispatcher gave shared
	shared atomic.Int64 // at, for other goroutines; -1 once another dispatcher has taken over

	dropsLogged int64
}

// cursor is an event's index in the batch and the index of the listener that is called with it, or -1 for no call.
// They share one word so that they are read and changed together.
type cursor int64

func cursorAt(event, listener int) cursor { return cursor(event)<<32 | cursor(listener+1) }

func (c cursor) event() int    { return int(c >> 32) }
func (c cursor) listener() int { return int(uint32(c)) - 1 }

// progress returns the position in the queue of the first event that is not yet handled, and the listener that is
// being called, if any. The caller holds the bus's lock.
func (d *dispatcher) progress() (position int64, calling *Handle) {
	at := cursor(d.shared.Load())
	if at < 0 {
		return d.first, nil
	}
	if at.listener() >= 0 {
		calling = d.listeners[at.listener()]
	}
	return d.first + int64(at.event()), calling
}

// advance moves the cursor. It reports false if another dispatcher has taken over.
func (d *dispatcher) advance(to cursor) bool {
	from := d.at
	d.at = to
	return d.shared.CompareAndSwap(int64(from), int64(to))
}

// abandonCall lets a new dispatcher go on after the call to h that is in progress, if there is one. The old one ends
// when that call returns. The caller holds the bus's lock.
func (d *dispatcher) abandonCall(h *Handle) {
	at := cursor(d.shared.Load())
	if at.listener() < 0 || d.listeners[at.listener()] != h || !d.shared.CompareAndSwap(int64(at), -1) {
		return
	}
	next := &dispatcher{
		queue: d.queue, batch: slices.Clone(d.batch[at.event():]), first: d.first + int64(at.event()),
		listeners: d.listeners, listener: at.listener() + 1,
	}
	d.queue.dispatcher = next
	go next.start()
}

func (d *dispatcher) start() {
	d.stopwatch.init(d)
	d.run()
}

func (d *dispatcher) run() {
	defer d.recoverListener()
	for d.deliver() {
		if !d.refill() {
			d.end()
			break
		}
	}
	d.at = 0
	d.stopwatch.timer.Stop()
}

func (d *dispatcher) end() {
	b := d.queue.bus
	b.mu.Lock()
	defer b.mu.Unlock()
	b.retired = without(b.retired, d.queue)
	b.workerEnded()
}

// deliver hands out the rest of the batch. It reports false if another dispatcher has taken over.
func (d *dispatcher) deliver() bool {
	for ; d.event < len(d.batch); d.event++ {
		e, position := d.batch[d.event], d.first+int64(d.event)
		for ; d.listener < len(d.listeners); d.listener++ {
			h := d.listeners[d.listener]
			if e == nil || position < h.first || h.removed.Load() {
				continue
			}
			if !d.advance(cursorAt(d.event, d.listener)) {
				return false
			}
			h.listener.OnEvent(e)
			if d.event == 0 {
				d.stopwatch.sample(h, e)
			} else if d.stopwatch.due.Load() {
				d.stopwatch.lap(h, e)
			}
		}
		d.listener = 0
	}
	if !d.advance(cursorAt(d.event, -1)) {
		return false
	}
	if len(d.batch) > 1 {
		d.stopwatch.endBatch(d.listeners)
	}
	return true
}

// recoverListener reports a listener that panicked or called runtime.Goexit, and goes on with the next one.
func (d *dispatcher) recoverListener() {
	if d.at.listener() < 0 {
		return
	}
	h := d.listeners[d.listener]
	cause := recover()
	if cause == nil {
		cause = "runtime.Goexit"
	}
	e := d.batch[d.event]
	if panics := h.panics.Add(1); shouldLog(panics) {
		d.queue.log.Error("listener panicked", "listener", h.name, "event", typeName(e), "panic", cause,
			"panics", panics, "stack", string(debug.Stack()))
	}
	d.stopwatch.lap(h, e)
	d.listener++
	go d.run()
}

// refill waits for the next batch. It reports false once the queue is closed.
func (d *dispatcher) refill() bool {
	q := d.queue
	clear(d.batch)

	q.bus.mu.Lock()
	d.first += int64(len(d.batch))
	d.advance(cursorAt(0, -1))
	batch, blk := q.take(d.batch[:0])
	d.listeners = q.listeners
	dropped := q.dropped
	q.bus.mu.Unlock()

	if blk != nil {
		batch = q.overflow.load(batch, blk)
	}
	// Tenfold steps keep a queue that drops all day to a few lines; each gap event has its exact count.
	if dropped > 0 && dropped >= 10*d.dropsLogged {
		d.dropsLogged = dropped
		q.log.Warn("events dropped", "dropped", dropped, "capacity", q.Capacity)
	}
	d.batch, d.event = batch, 0
	d.stopwatch.restart()
	return len(batch) > 0
}
