package bus

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/sparklog/sparklog/events"
)

// Handle is one listener's place on the bus. Its methods are safe inside that listener, and anywhere else.
type Handle struct {
	bus *LiveListenerBus

	// Set under the bus's lock when the listener is added.
	queue    *queue
	listener events.Listener
	name     string
	first    int64 // the position in its queue of the first event that it gets

	missed bool // it was removed, or its events were discarded; guarded by the bus's lock

	removed atomic.Bool
	spent   atomic.Int64 // nanoseconds
	panics  atomic.Int64
}

// Add registers l on the named queue, which is made if it has no listener yet. Before Start, l will get every event;
// after it, those posted from now on.
func (b *LiveListenerBus) Add(queue string, l events.Listener) (*Handle, error) {
	return b.AddWith(queue, func(*Handle) events.Listener { return l })
}

// AddWith is Add for a listener that needs its own handle, which it thus has before its first event.
func (b *LiveListenerBus) AddWith(queue string, build func(*Handle) events.Listener) (*Handle, error) {
	h := &Handle{bus: b}
	l := build(h)
	if l == nil || queue == "" {
		return nil, errors.New("adding a listener takes a queue's name and a listener that is not nil")
	}
	name := listenerName(l)

	b.mu.Lock()
	defer b.mu.Unlock()
	if b.state >= draining {
		return nil, ErrStopped
	}
	q, err := b.queueNamed(ownQueueName(queue))
	if err != nil {
		return nil, err
	}
	h.queue, h.listener, h.name, h.first = q, l, q.uniqueName(name), q.accepted
	q.gap = nil // its count is from before h, so later drops need their own
	q.listeners = append(slices.Clip(q.listeners), h)
	if h.removed.Load() { // by build
		q.remove(h)
	}
	return h, nil
}

func (b *LiveListenerBus) queueNamed(name string) (*queue, error) {
	for _, q := range b.queues {
		if q.name == name {
			return q, nil
		}
	}
	q, err := newQueue(b, name)
	if err != nil {
		return nil, err
	}
	b.queues = append(b.queues, q)
	if b.state == running {
		q.start()
	}
	return q, nil
}

// Subscribe calls f on the named queue for each event of type T, which is a pointer type such as *events.JobEnd, or
// an interface.
func Subscribe[T events.Event](b *LiveListenerBus, queue string, f func(T)) (*Handle, error) {
	return b.Add(queue, On(f))
}

// On returns a listener that calls f for each event of type T and ignores the rest.
func On[T events.Event](f func(T)) events.Listener { return typedListener[T](f) }

type typedListener[T events.Event] func(T)

func (f typedListener[T]) OnEvent(e events.Event) {
	if typed, ok := e.(T); ok {
		f(typed)
	}
}

// Post is [LiveListenerBus.Post] for a listener. Where waiting could deadlock, as on the listener's own queue, the
// event goes in above capacity instead. It is accepted until a stopping bus has drained.
func (h *Handle) Post(e events.Event) bool { return h.bus.post(e, h.queue) }

// RequestStop begins what [LiveListenerBus.Stop] does, and does not wait.
func (h *Handle) RequestStop() { h.bus.beginStop() }

// Remove takes the listener off the bus, and does not wait. It gets none of the events still queued, though a call
// that is already under way on another goroutine will finish. Removing twice does nothing.
func (h *Handle) Remove() {
	h.bus.mu.Lock()
	defer h.bus.mu.Unlock()
	if !h.removed.Swap(true) && h.queue != nil {
		h.queue.remove(h)
	}
}

// CaughtUp reports whether the listener has handled every event posted since it was added. After a Stop that failed,
// it says whether the event log is whole all the same.
func (h *Handle) CaughtUp() bool {
	h.bus.mu.Lock()
	defer h.bus.mu.Unlock()
	return h.caughtUp()
}

func (h *Handle) caughtUp() bool {
	return h.queue != nil && !h.missed && h.bus.held == 0 && h.queue.depth() == 0
}

// listenerName is the name of the listener's function if it is one, and of its type otherwise.
func listenerName(l events.Listener) string {
	if v := reflect.ValueOf(l); v.Kind() == reflect.Func && !v.IsNil() {
		return runtime.FuncForPC(v.Pointer()).Name()
	}
	return typeName(l)
}

// uniqueName numbers the listeners of one type, so that their names can label metrics.
func (q *queue) uniqueName(base string) string {
	name := base
	for n := 2; slices.ContainsFunc(q.listeners, func(h *Handle) bool { return h.name == name }); n++ {
		name = fmt.Sprintf("%s#%d", base, n)
	}
	return name
}
