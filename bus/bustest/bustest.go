package bustest

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

// drainTimeout is long enough for a loaded machine, and shorter than go test's own limit.
const drainTimeout = time.Minute

// New returns a started bus that logs to the test's output, unless config has a logger. When the test ends the bus
// is stopped, and the test fails if it does not drain or a listener has panicked.
func New(t testing.TB, config bus.Config) *bus.LiveListenerBus {
	t.Helper()
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	b := bus.New(config)
	testkit.Check(t, b.Start())
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
		defer cancel()
		if err := b.Stop(ctx); err != nil {
			t.Error(err)
			_ = b.Discard() // it would report the same events
		}
		for _, q := range b.Stats().Queues {
			for _, l := range q.Listeners {
				if l.Panics > 0 {
					t.Errorf("listener %s on queue %q panicked on %d events", l.Name, q.Name, l.Panics)
				}
			}
		}
	})
	return b
}

// Drain waits until b is empty, and fails the test if that takes a minute.
func Drain(t testing.TB, b *bus.LiveListenerBus) {
	t.Helper()
	ctx, cancel := context.WithTimeout(context.Background(), drainTimeout)
	defer cancel()
	testkit.Check(t, b.WaitUntilEmpty(ctx))
}

// Recorder is a listener that keeps every event. The zero value is ready, and safe for concurrent use.
type Recorder struct {
	mu     sync.Mutex
	events []events.Event
}

// Record adds a new Recorder to a queue of b.
func Record(t testing.TB, b *bus.LiveListenerBus, queue string) *Recorder {
	t.Helper()
	r := new(Recorder)
	_, err := b.Add(queue, r)
	testkit.Check(t, err)
	return r
}

// OnEvent records e.
func (r *Recorder) OnEvent(e events.Event) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, e)
}

// Events returns the events so far, in order.
func (r *Recorder) Events() []events.Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

// Of returns r's events of type T so far, in order.
func Of[T events.Event](r *Recorder) []T {
	var typed []T
	for _, e := range r.Events() {
		if e, ok := e.(T); ok {
			typed = append(typed, e)
		}
	}
	return typed
}
