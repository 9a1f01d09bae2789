package bus_test

import (
	"fmt"
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/bus/bustest"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestAnAddedListenerGetsOnlyLaterEvents(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 2}, func(t *testing.T, f *fixture) {
		g := f.gate("q")
		f.start()
		f.post(0, 50)
		sameQueue, newQueue := f.record("q"), f.record("new")
		f.post(50, 52)
		g.open()
		f.stop()
		equal(t, numbers(sameQueue), []int{50, 51})
		equal(t, numbers(newQueue), []int{50, 51})
	})
}

func TestARemovedListenerGetsNoMore(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 3, StuckTimeout: 24 * time.Hour}, func(t *testing.T, f *fixture) {
		g := f.gate(bus.StatusQueue)
		other := f.record("other")
		f.start()
		wait := f.postAside(0, 20)
		g.handle.Remove() // in mid-call, and the last of a queue that holds the poster back
		g.handle.Remove()
		wait()
		equal(t, len(f.Stats().Queues), 1)

		again := f.record(bus.StatusQueue)
		f.post(20, 21)
		began := time.Now()
		time.AfterFunc(time.Minute, func() { <-g.pass }) // a second call would never return
		f.stop()
		equal(t, time.Since(began), time.Minute)
		equal(t, numbers(other), upTo(21))
		equal(t, numbers(again), []int{20})
	})
}

func TestAListenerMayAddAndRemove(t *testing.T) {
	inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
		var seen []int
		var successor *bustest.Recorder
		f.onTick("q", func(h *bus.Handle, e *tick) {
			seen = append(seen, e.N)
			if e.N == 1 {
				h.Remove()
				successor = f.record("q")
				h.Post(&tick{N: 99})
			}
		})
		f.post(0, 5)
		f.start()
		testkit.Check(f.t, f.WaitUntilEmpty(t.Context()))
		equal(t, seen, []int{0, 1})
		equal(t, numbers(successor), []int{99})
	})
}

func TestAPanicHarmsNoOtherListener(t *testing.T) {
	for cause, fail := range map[string]func(){"boom": func() { panic("boom") }, "runtime.Goexit": runtime.Goexit} {
		inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
			before := f.record("q")
			var survived []int
			f.onTick("q", func(_ *bus.Handle, e *tick) {
				if e.N != 7 {
					fail()
				}
				survived = append(survived, e.N)
			})
			after := f.record("q")
			f.post(0, 50)
			f.stop()
			equal(t, numbers(before), upTo(50))
			equal(t, numbers(after), upTo(50))
			equal(t, survived, []int{7})
			equal(t, f.Stats().Queue("q").Listeners[1].Panics, 49)
			f.wantLogged(2, "listener panicked", "panic="+cause, "event=*bus_test.tick", "listener_test.go")
		})
	}
}

func TestAHandleNeverWaitsOnItsOwnQueue(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 1}, func(t *testing.T, f *fixture) {
		f.onTick(bus.StatusQueue, func(h *bus.Handle, e *tick) {
			if e.N == 0 {
				for n := 1; n < 100; n++ {
					h.Post(&tick{N: n})
				}
				h.RequestStop()
			}
		})
		r := f.record(bus.StatusQueue)
		f.start()
		f.post(0, 1)
		<-f.Done()
		equal(t, numbers(r), upTo(100))
	})
}

func TestHandlesNeverDeadlock(t *testing.T) {
	for _, size := range []int{2, 3, 5} {
		config := bus.Config{Capacity: 1, OverflowSize: 200, Queues: map[string]bus.QueueConfig{}}
		for i := 1; i < size; i++ { // queue 0 overflows
			config.Queues[fmt.Sprint(i)] = bus.QueueConfig{WhenFull: bus.Block}
		}
		inBubble(t, config, func(t *testing.T, f *fixture) {
			var recorders []*bustest.Recorder
			for i := range size {
				f.onTick(fmt.Sprint(i), func(h *bus.Handle, e *tick) {
					for n := 0; e.Poster == 0 && n < 5; n++ {
						h.Post(&tick{N: 1000*i + n, Poster: 1})
					}
				})
				recorders = append(recorders, f.record(fmt.Sprint(i)))
			}
			f.start()
			f.post(0, 40)
			f.stop()
			equal(t, len(recorders[0].Events()), 40*(1+5*size))
			for _, r := range recorders {
				equal(t, numbers(r), numbers(recorders[0]))
			}
		})
	}
}

func TestHandlesWaitWhereThatIsSafe(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 4}, func(t *testing.T, f *fixture) {
		g := f.gate(bus.EventLogQueue)
		f.onTick("q", func(h *bus.Handle, e *tick) {
			for n := 1; e.N == 0 && n < 100; n++ {
				h.Post(&tick{N: n})
			}
		})
		f.start()
		f.postSlowly(0, 1)
		equal(t, f.Stats().Queue(bus.EventLogQueue).Depth, 5)
		g.open()
		f.stop()
		equal(t, f.Stats().Queue(bus.EventLogQueue).Delivered, 100)
	})
}

func TestAHandleCanPostDuringTheDrain(t *testing.T) {
	inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
		log := f.record(bus.EventLogQueue)
		f.onTick("q", func(h *bus.Handle, e *tick) {
			time.Sleep(time.Millisecond)
			if e.N < 3 {
				h.Post(&tick{N: e.N + 1})
			}
		})
		f.post(0, 1)
		f.stop()
		equal(t, numbers(log), upTo(4))
	})
}

func TestTimeIsChargedToTheListenerThatTookIt(t *testing.T) {
	const count = 10_000 // the capacity, so all stay in memory
	for name, costs := range map[string][]func(n int) time.Duration{
		"alone": {func(n int) time.Duration { return time.Duration(n) }},
		"steady": {
			func(int) time.Duration { return 1013 },
			func(int) time.Duration { return 3001 },
		},
		"long calls": {
			func(int) time.Duration { return 0 },
			func(n int) time.Duration { return time.Duration(n%100/99) * time.Second / 2 },
			func(n int) time.Duration { return time.Duration(n%70/69) * time.Second / 10 },
		},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
				want := make([]time.Duration, len(costs))
				for i, cost := range costs {
					f.onTick("q", func(_ *bus.Handle, e *tick) {
						time.Sleep(cost(e.N))
						want[i] += cost(e.N)
					})
				}
				f.post(0, count)
				f.start()
				time.Sleep(time.Hour) // idle time is nobody's
				f.post(0, 1)
				f.stop()
				var surplus time.Duration
				for i, l := range f.Stats().Queue("q").Listeners {
					surplus += l.Time - want[i]
					if (l.Time - want[i]).Abs() > want[i]/4 {
						t.Errorf("listener %d: %v, want about %v", i, l.Time, want[i])
					}
				}
				equal(t, surplus.Round(time.Microsecond), 0) // only the shares are estimates
			})
		})
	}
}

func TestASlowListenerIsLogged(t *testing.T) {
	for ignore, lines := range map[bool]int{false: 1, true: 0} {
		inBubble(t, bus.Config{IgnoreSlowEvents: ignore}, func(t *testing.T, f *fixture) {
			f.onTick("q", func(*bus.Handle, *tick) { time.Sleep(900 * time.Millisecond) })
			g := f.gate("q")
			f.post(0, 5)
			f.start()
			for range 3 {
				<-g.pass
			}
			time.Sleep(time.Minute)
			f.wantLogged(lines, "listener has not returned", "listener=*bus_test.gate")
			g.open()
			f.stop()
			f.wantLogged(lines, "slow listener", "queue=q", "listener=*bus_test.gate", "event=*bus_test.tick", "took=59.1s")
			f.wantLogged(2*lines, "WARN")
		})
	}
}

func ignoreTick(*tick) {}

func TestListenersHaveUniqueNames(t *testing.T) {
	inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
		f.record("q")
		f.record("q")
		_, err := bus.Subscribe(f.LiveListenerBus, "q", ignoreTick)
		testkit.Check(f.t, err)
		equal(t, f.Stats().Queue("q").Listeners, []bus.ListenerStats{
			{Name: "*bustest.Recorder"}, {Name: "*bustest.Recorder#2"},
			{Name: "github.com/sparklog/sparklog/bus_test.ignoreTick"},
		})
	})
}

func TestBadListenersAndQueuesAreRefused(t *testing.T) {
	inBubble(t, bus.Config{Queues: map[string]bus.QueueConfig{"odd": {WhenFull: "spill"}}}, func(t *testing.T, f *fixture) {
		f.start()
		for queue, l := range map[string]events.Listener{"": bus.On(ignoreTick), "q": nil, "odd": bus.On(ignoreTick)} {
			if _, err := f.Add(queue, l); err == nil {
				t.Errorf("queue %q took %T", queue, l)
			}
		}
		synctest.Wait()
		equal(t, f.Stats().Queues, nil)
	})
}
