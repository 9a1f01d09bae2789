package bus

import (
	"errors"
	"fmt"
	"sync"

	"github.com/sparklog/sparklog/events"
)

var (
	// ErrStarted is returned by a second Start.
	ErrStarted = errors.New("listener bus is already started")
	// ErrStopped is returned by Start and Add once a stop has begun.
	ErrStopped = errors.New("listener bus is stopped")
)

type state int

const (
	created state = iota
	running
	draining // only listeners may still post
	stopped
)

// LiveListenerBus delivers posted events to listeners on named queues. Its methods are safe for concurrent use.
type LiveListenerBus struct {
	config Config
	done   chan struct{}

	// mu guards the bus and all its queues. A post enters every queue under it, which gives them one order.
	// It is never held during a listener's call, a write to the logger or disk I/O.
	mu      sync.Mutex
	state   state
	queues  []*queue
	retired []*queue       // queues that lost their last listener, until their goroutine ends
	early   []events.Event // posted before Start
	posted  int64
	refused int64

	room    sync.Cond     // signalled when a full queue may have room
	held    int           // posters waiting for room
	busy    int           // queues that have events or are delivering one
	emptied chan struct{} // made by WaitUntilEmpty, closed when no event is left
	workers int           // goroutines of the bus

	watching  bool      // a check for stuck listeners is scheduled
	removals  []removal // of listeners that were stuck
	discarded error     // what Discard reported
}

// New returns a bus that keeps what is posted to it until Start.
func New(config Config) *LiveListenerBus {
	b := &LiveListenerBus{config: config.withDefaults(), done: make(chan struct{})}
	b.room.L = &b.mu
	return b
}

// Start begins delivery, with the events posted so far. It does not wait for them.
func (b *LiveListenerBus) Start() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch b.state {
	case created:
		b.start()
		return nil
	case running:
		return ErrStarted
	default:
		return ErrStopped
	}
}

func (b *LiveListenerBus) start() {
	b.state = running
	for _, q := range b.queues {
		q.start()
		for _, e := range b.early {
			q.push(e)
		}
	}
	b.early = nil
	b.checkEmpty()
}

// Post hands e to every queue, first waiting for room in those that hold posters back. It reports false if e is
// nil or a stop has begun. Nobody may modify e afterwards.
//
// A listener must post through its [Handle] instead: here it could wait on its own queue.
func (b *LiveListenerBus) Post(e events.Event) bool { return b.post(e, nil) }

// post posts for a listener of the queue from, or for anyone else if from is nil.
func (b *LiveListenerBus) post(e events.Event, from *queue) bool {
	b.mu.Lock()
	if e == nil || b.state == stopped || b.state == draining && from == nil {
		return b.refuseAndUnlock(e)
	}
	if b.state == created {
		b.early = append(b.early, e)
	} else {
		if b.mustWait(from) && !b.waitForRoom(from) {
			return b.refuseAndUnlock(e)
		}
		for _, q := range b.queues {
			q.offer(e)
		}
	}
	b.posted++
	if b.busy == 0 {
		b.checkEmpty() // a held poster may have outlived the last queue
	}
	b.mu.Unlock()
	return true
}

// mustWait reports whether a full queue holds this poster back. A listener waits neither on its own queue nor on one
// whose listener is waiting too, so waiting listeners cannot deadlock.
func (b *LiveListenerBus) mustWait(from *queue) bool {
	for _, q := range b.queues {
		if q.waiting.len() >= q.holdAt && (from == nil || q != from && q.heldListeners == 0) {
			return true
		}
	}
	return false
}

// waitForRoom waits until no queue holds the poster back. It reports false if the bus was discarded meanwhile.
func (b *LiveListenerBus) waitForRoom(from *queue) bool {
	b.held++
	b.watch()
	if from != nil {
		from.heldListeners++
	}
	for b.state != stopped && b.mustWait(from) {
		b.room.Wait()
	}
	if from != nil {
		from.heldListeners--
	}
	b.held--
	return b.state != stopped
}

func (b *LiveListenerBus) refuseAndUnlock(e events.Event) bool {
	b.refused++
	refused := b.refused
	b.mu.Unlock()
	if shouldLog(refused) {
		cause := ErrStopped.Error()
		if e == nil {
			cause = "the event is nil"
		}
		b.config.Logger.Warn("event refused", "event", typeName(e), "cause", cause, "refused", refused)
	}
	return false
}

// shouldLog picks the 1st, 10th, 100th... occurrence of a fault, so that one which repeats cannot flood the log.
func shouldLog(count int64) bool {
	for count >= 10 && count%10 == 0 {
		count /= 10
	}
	return count == 1
}

// typeName names a value without calling its methods, which may be what panicked.
func typeName(v any) string { return fmt.Sprintf("%T", v) }
