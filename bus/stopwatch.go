package bus

import (
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/events"
)

const (
	shortestTick = 100 * time.Microsecond
	longestTick  = 5 * time.Millisecond
)

// stopwatch divides a queue's time among its listeners. It samples, because reading the clock after every call
// takes BenchmarkTwoQueues from 41 ns of CPU an event to 105 ns.
//
//  1. Each call for a batch's first event is timed exactly.
//  2. Later in the batch, the clock is read only after a call during which a timer ticked. That call is charged the time
//     since the last reading: right to within a tick for a long call, and a fair sample of short ones.
//  3. The time that is left at the end of the batch is divided in the proportions of step 1.
type stopwatch struct {
	queue      *queue
	dispatcher *dispatcher
	timer      *time.Timer // runs out when the queue is idle
	tick       time.Duration
	due        atomic.Bool // the timer has ticked since the last reading

	origin  time.Time
	last    time.Duration // since origin, which saves reading the wall clock too
	samples []sample
}

type sample struct {
	listener *Handle
	took     time.Duration
}

func (s *stopwatch) init(d *dispatcher) {
	s.queue, s.dispatcher, s.origin = d.queue, d, time.Now()
	s.tick = min(max(s.queue.bus.config.SlowEventThreshold/10, shortestTick), longestTick)
	s.timer = time.AfterFunc(time.Hour, s.onTimer)
	s.timer.Reset(s.tick) // only now may onTimer use s.timer
}

// onTimer asks for a reading, and reports a listener that has not allowed one a threshold later: it may never return.
func (s *stopwatch) onTimer() {
	config := &s.queue.bus.config
	if !s.due.Load() {
		s.timer.Reset(config.SlowEventThreshold)
		s.due.Store(true)
		return
	}
	s.queue.bus.mu.Lock()
	_, h := s.dispatcher.progress()
	s.queue.bus.mu.Unlock()
	if h != nil && !config.IgnoreSlowEvents {
		s.queue.log.Warn("listener has not returned", "listener", h.name, "after", config.SlowEventThreshold)
	}
}

// restart begins a batch.
func (s *stopwatch) restart() {
	clear(s.samples)
	s.samples = s.samples[:0]
	s.read()
}

// read returns the time since the last reading.
func (s *stopwatch) read() time.Duration {
	if s.due.Load() {
		s.due.Store(false)
		s.timer.Reset(s.tick)
	}
	before := s.last
	s.last = time.Since(s.origin)
	return s.last - before
}

// lap charges h, which has just handled e.
func (s *stopwatch) lap(h *Handle, e events.Event) time.Duration {
	took := s.read()
	h.spent.Add(int64(took))
	if config := &s.queue.bus.config; took > config.SlowEventThreshold && !config.IgnoreSlowEvents {
		s.queue.log.Warn("slow listener", "listener", h.name, "event", typeName(e), "took", took)
		s.read()
	}
	return took
}

// sample is lap for a batch's first event.
func (s *stopwatch) sample(h *Handle, e events.Event) {
	s.samples = append(s.samples, sample{h, s.lap(h, e) + 1})
}

// endBatch ends a batch.
func (s *stopwatch) endBatch(listeners []*Handle) {
	if len(s.samples) == 0 {
		for _, h := range listeners {
			s.samples = append(s.samples, sample{h, 1})
		}
	}
	var total time.Duration
	for _, sample := range s.samples {
		total += sample.took
	}
	scale := float64(s.read()) / float64(total)
	for _, sample := range s.samples {
		sample.listener.spent.Add(int64(scale * float64(sample.took)))
	}
}
