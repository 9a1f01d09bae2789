package bus_test

import (
	"bytes"
	"context"
	"log/slog"
	"os"
	"strings"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"go.uber.org/goleak"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/bus/bustest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestMain(m *testing.M) {
	events.Register[tick]()
	events.Register[odd]()
	goleak.VerifyTestMain(m)
}

// tick is a registered event.
type tick struct {
	N      int
	Poster int
	Text   string
}

func (*tick) EventName() string { return "test.Tick" }

// unregistered is an event whose type is not passed to events.Register.
type unregistered struct{ N int }

func (*unregistered) EventName() string { return "test.Unregistered" }

// fixture is a bus and its log.
type fixture struct {
	*bus.LiveListenerBus
	t *testing.T

	mu  sync.Mutex
	log strings.Builder
}

// inBubble runs test on an unstarted bus and a fake clock.
func inBubble(t *testing.T, config bus.Config, test func(*testing.T, *fixture)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newFixture(t, config)) })
}

func newFixture(t *testing.T, config bus.Config) *fixture {
	f := &fixture{t: t}
	config.Logger = slog.New(slog.NewTextHandler(f, nil))
	f.LiveListenerBus = bus.New(config)
	t.Cleanup(func() {
		_ = f.Discard()
		<-f.Done()
	})
	return f
}

func (f *fixture) Write(p []byte) (int, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.log.Write(p)
}

// wantLogged checks how many lines of the log hold all of parts.
func (f *fixture) wantLogged(count int, parts ...string) {
	f.t.Helper()
	f.mu.Lock()
	defer f.mu.Unlock()
	found := 0
lines:
	for line := range strings.Lines(f.log.String()) {
		for _, part := range parts {
			if !strings.Contains(line, part) {
				continue lines
			}
		}
		found++
	}
	if found != count {
		f.t.Errorf("%d lines hold %q, want %d:\n%s", found, parts, count, &f.log)
	}
}

func (f *fixture) start() { f.t.Helper(); testkit.Check(f.t, f.Start()) }
func (f *fixture) stop()  { f.t.Helper(); testkit.Check(f.t, f.Stop(context.Background())) }

func (f *fixture) record(queue string) *bustest.Recorder {
	return bustest.Record(f.t, f.LiveListenerBus, queue)
}

func (f *fixture) onTick(queue string, handle func(*bus.Handle, *tick)) *bus.Handle {
	f.t.Helper()
	h, err := f.AddWith(queue, func(h *bus.Handle) events.Listener {
		return bus.On(func(e *tick) { handle(h, e) })
	})
	testkit.Check(f.t, err)
	return h
}

// gate is a listener that lets one event pass for each receive from it, and all of them once it is open.
type gate struct {
	pass   chan struct{}
	opened chan struct{}
	open   func()
	handle *bus.Handle
}

func (g *gate) OnEvent(events.Event) {
	select {
	case g.pass <- struct{}{}:
	case <-g.opened:
	}
}

func (f *fixture) gate(queue string) *gate {
	f.t.Helper()
	g := &gate{pass: make(chan struct{}), opened: make(chan struct{})}
	g.open = sync.OnceFunc(func() { close(g.opened) })
	f.t.Cleanup(g.open)
	var err error
	g.handle, err = f.Add(queue, g)
	testkit.Check(f.t, err)
	return g
}

// post posts the ticks from first up to but not including end.
func (f *fixture) post(first, end int) {
	for n := first; n < end; n++ {
		f.Post(&tick{N: n})
	}
}

// postSlowly lets the bus come to rest after each tick, so that what is in a batch does not depend on timing.
func (f *fixture) postSlowly(first, end int) {
	for n := first; n < end; n++ {
		f.Post(&tick{N: n})
		synctest.Wait()
	}
}

// postAside posts on another goroutine until that ends or is held back, and returns a wait for its end.
func (f *fixture) postAside(first, end int) (wait func()) {
	var poster sync.WaitGroup
	poster.Go(func() { f.post(first, end) })
	synctest.Wait()
	return poster.Wait
}

// numbers gives each tick's and unregistered's N, and each gap's count negated.
func numbers(r *bustest.Recorder) []int {
	var ns []int
	for _, e := range r.Events() {
		switch e := e.(type) {
		case *tick:
			ns = append(ns, e.N)
		case *unregistered:
			ns = append(ns, e.N)
		case *events.Gap:
			ns = append(ns, -int(e.Dropped))
		}
	}
	return ns
}

func upTo(end int) []int {
	ns := make([]int, end)
	for n := range ns {
		ns[n] = n
	}
	return ns
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

// sparkEvents returns the events of a log that Spark wrote.
func sparkEvents(t testing.TB) []events.Event {
	t.Helper()
	log, err := os.ReadFile("../testdata/logs/local-1798896085886")
	if err != nil {
		t.Fatal(err)
	}
	var all []events.Event
	for line := range bytes.Lines(log) {
		e, err := events.Decode(line)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}
