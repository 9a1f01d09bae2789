package bus

import (
	"runtime/debug"
	"sync/atomic"

	"github.com/sparklog/sparklog/events"
)

// dispatcher calls a queue's listeners. Its place in the batch is kept here and not on the stack, so that a new
// goroutine can carry on when a listener ends the old one.
type dispatcher struct {
	queue     *queue
	stopwatch stopwatch

	batch     []events.Event // nil for an event that is counted by a gap before it
	listeners []*Handle
	event     int // the next call is listeners[listener].OnEvent(batch[event])
	listener  int

	handled atomic.Int64 // the position in the queue of batch[event]
	calling atomic.Pointer[Handle]

	dropsLogged int64
}

func (d *dispatcher) start() {
	d.stopwatch.init(d.queue, &d.calling)
	d.run()
}

func (d *dispatcher) run() {
	defer d.survive()
	for {
		d.deliver()
		if !d.refill() {
			break
		}
	}
	d.stopwatch.timer.Stop()

	b := d.queue.bus
	b.mu.Lock()
	defer b.mu.Unlock()
	b.retired = without(b.retired, d.queue)
	b.workerEnded()
}

func (d *dispatcher) deliver() {
	position := d.handled.Load()
	for ; d.event < len(d.batch); d.event++ {
		e := d.batch[d.event]
		for ; d.listener < len(d.listeners); d.listener++ {
			h := d.listeners[d.listener]
			if e == nil || position < h.first || h.removed.Load() {
				continue
			}
			if d.calling.Load() != h {
				d.calling.Store(h)
			}
			h.listener.OnEvent(e)
			if d.event == 0 {
				d.stopwatch.sample(h, e)
			} else if d.stopwatch.due.Load() {
				d.stopwatch.lap(h, e)
			}
		}
		d.listener = 0
		position++
		d.handled.Store(position)
	}
	d.calling.Store(nil)
	if len(d.batch) > 1 {
		d.stopwatch.shareOut(d.listeners)
	}
}

// survive reports a listener that panicked or called runtime.Goexit, and goes on with the next one.
func (d *dispatcher) survive() {
	h := d.calling.Load()
	if h == nil {
		return
	}
	cause := recover()
	if cause == nil {
		cause = "runtime.Goexit"
	}
	e := d.batch[d.event]
	if panics := h.panics.Add(1); worthLogging(panics) {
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
