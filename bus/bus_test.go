package bus_test

import (
	"context"
	"errors"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestAllQueuesSeeOneOrder(t *testing.T) {
	const posters, each = 8, 1200
	f := newFixture(t, bus.Config{Capacity: 500})
	status, log, shared := f.record(bus.StatusQueue), f.record(bus.EventLogQueue), f.record(bus.SharedQueue)
	slow := f.gate(bus.SharedQueue)
	f.start()
	var group sync.WaitGroup
	for poster := range posters {
		group.Go(func() {
			for n := range each {
				f.Post(&tick{N: n, Poster: poster})
			}
			slow.open()
		})
	}
	group.Wait()
	f.stop()

	var next [posters]int
	for _, e := range status.Events() {
		e := e.(*tick)
		if e.N != next[e.Poster] {
			t.Fatalf("poster %d: got %d, want %d", e.Poster, e.N, next[e.Poster])
		}
		next[e.Poster]++
	}
	equal(t, next[:], slices.Repeat([]int{each}, posters))
	sameTick := func(a, b events.Event) bool { return *a.(*tick) == *b.(*tick) }
	equal(t, slices.EqualFunc(log.Events(), status.Events(), sameTick), true)
	equal(t, slices.EqualFunc(shared.Events(), status.Events(), sameTick), true)
	equal(t, f.Stats().Queue(bus.SharedQueue).Overflowed > 0, true)
}

func TestListenersOfAQueueTakeTurns(t *testing.T) {
	inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
		var calls []int
		for _, base := range []int{10, 20} {
			f.onTick("q", func(_ *bus.Handle, e *tick) { calls = append(calls, base+e.N) })
		}
		f.post(0, 3)
		f.stop()
		equal(t, calls, []int{10, 20, 11, 21, 12, 22})
	})
}

func TestALoneEventIsDeliveredAtOnce(t *testing.T) {
	inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
		r := f.record("q")
		f.start()
		for n := range 3 {
			f.postSlowly(n, n+1) // the clock stands still
			equal(t, numbers(r), upTo(n+1))
		}
	})
}

func TestPostingAllocatesNothing(t *testing.T) {
	f := newFixture(t, bus.Config{})
	for _, queue := range []string{bus.StatusQueue, bus.EventLogQueue} {
		f.onTick(queue, func(*bus.Handle, *tick) {})
	}
	f.start()
	e := &tick{}
	const posts = 1000
	// A whole number of allocations per thousand posts: the queues' few doublings round to none.
	equal(t, testing.AllocsPerRun(200, func() {
		for range posts {
			f.Post(e)
		}
	}), 0)
}

func TestEventsPostedBeforeStartAreKept(t *testing.T) {
	for _, policy := range []bus.Policy{bus.Block, bus.Overflow, bus.Drop} {
		inBubble(t, bus.Config{Queues: map[string]bus.QueueConfig{"q": {Capacity: 2, WhenFull: policy}}}, func(t *testing.T, f *fixture) {
			f.post(0, 100)
			r := f.record("q")
			synctest.Wait()
			equal(t, numbers(r), nil)
			equal(t, f.Stats().Queue("q").Depth, 100)
			f.start()
			equal(t, errors.Is(f.Start(), bus.ErrStarted), true)
			testkit.Check(f.t, f.WaitUntilEmpty(t.Context()))
			equal(t, numbers(r), upTo(100))
		})
	}
}

func TestStopDrains(t *testing.T) {
	t.Run("never started", func(t *testing.T) {
		inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
			r := f.record("q")
			f.post(0, 5)
			f.stop()
			f.stop()
			equal(t, numbers(r), upTo(5))
		})
	})
	t.Run("waiting poster", func(t *testing.T) {
		inBubble(t, bus.Config{Capacity: 2}, func(t *testing.T, f *fixture) {
			g, r := f.gate(bus.StatusQueue), f.record(bus.StatusQueue)
			f.start()
			f.postAside(0, 4)
			equal(t, f.Stats().Held, 1)
			time.AfterFunc(10*time.Second, g.open)
			f.stop()
			equal(t, numbers(r), upTo(4))
		})
	})
}

func TestPostsAfterStopAreRefused(t *testing.T) {
	inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
		g := f.gate("q")
		f.start()
		equal(t, f.Post(nil), false)
		equal(t, f.Post(&tick{}), true)
		g.handle.RequestStop()
		equal(t, f.Post(&tick{}), false)
		g.open()
		f.stop()
		equal(t, g.handle.Post(&tick{}), false)
		f.post(0, 20)
		equal(t, []int64{f.Stats().Posted, f.Stats().Refused}, []int64{1, 23})
		f.wantLogged(2, "event refused")

		_, err := f.Add("q", g)
		equal(t, errors.Is(err, bus.ErrStopped), true)
		equal(t, errors.Is(f.Start(), bus.ErrStopped), true)
	})
}

func wantLeft(t *testing.T, err, cause error, left ...bus.Backlog) {
	t.Helper()
	undelivered, ok := errors.AsType[*bus.UndeliveredError](err)
	if !ok || !errors.Is(err, cause) {
		t.Fatalf("got %v, want undelivered events and %v", err, cause)
	}
	equal(t, undelivered.Left, left)
}

func TestStopReportsWhatWasLeft(t *testing.T) {
	inBubble(t, bus.Config{StopTimeout: time.Minute, StuckTimeout: time.Hour}, func(t *testing.T, f *fixture) {
		g, r := f.gate("slow"), f.record("slow")
		f.record("quick")
		f.post(0, 10)
		f.start()
		<-g.pass
		<-g.pass
		<-g.pass

		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		wantLeft(t, f.Stop(ctx), context.Canceled, bus.Backlog{Queue: "slow", Events: 7, Listener: "*bus_test.gate"})
		equal(t, f.Stop(t.Context()).Error(),
			`listener bus not drained: context deadline exceeded; queue "slow" has 7 left and is in *bus_test.gate`)

		g.open()
		<-f.Done()
		equal(t, numbers(r), upTo(10))
		testkit.Check(f.t, f.Stop(ctx))
	})
}

func TestDiscardThrowsTheRestAway(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 5, Queues: map[string]bus.QueueConfig{"q": {Capacity: 1}}}, func(t *testing.T, f *fixture) {
		r := f.record(bus.StatusQueue)
		status, other := f.gate(bus.StatusQueue), f.gate("q")
		f.start()
		wait := f.postAside(0, 7)
		left := []bus.Backlog{{bus.StatusQueue, 6, "*bus_test.gate"}, {"q", 6, "*bus_test.gate"}}
		wantLeft(t, f.Discard(), bus.ErrDiscarded, left...)
		wait()
		equal(t, f.Stats().Refused, 1)
		status.open()
		other.open()
		wantLeft(t, f.Stop(t.Context()), bus.ErrDiscarded, left...)
		wantLeft(t, f.WaitUntilEmpty(t.Context()), bus.ErrDiscarded, left...)
		equal(t, numbers(r), []int{0})
		equal(t, f.Stats().Queue(bus.StatusQueue).Delivered, 0)
	})
}

func TestWaitUntilEmptyCountsTheEventInProgress(t *testing.T) {
	inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
		g := f.gate("q")
		testkit.Check(f.t, f.WaitUntilEmpty(t.Context()))
		f.post(0, 1)
		wait := func() error {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			return f.WaitUntilEmpty(ctx)
		}
		wantLeft(t, wait(), context.DeadlineExceeded, bus.Backlog{Queue: "q", Events: 1})
		f.start()
		wantLeft(t, wait(), context.DeadlineExceeded, bus.Backlog{Queue: "q", Events: 1, Listener: "*bus_test.gate"})

		began := time.Now()
		time.AfterFunc(time.Millisecond, g.open)
		testkit.Check(f.t, wait())
		equal(t, time.Since(began), time.Millisecond)
	})
}

func TestStatusAndEventLogQueuesHoldThePosterBack(t *testing.T) {
	for _, queue := range []string{bus.StatusQueue, "appStatus", bus.EventLogQueue} {
		inBubble(t, bus.Config{Capacity: 10}, func(t *testing.T, f *fixture) {
			g, r := f.gate(queue), f.record(queue)
			f.start()
			wait := f.postAside(0, 100)
			equal(t, f.Stats().Queue(queue).Depth, 11) // one is in progress
			<-g.pass
			synctest.Wait()
			equal(t, f.Stats().Posted, 12)
			g.open()
			wait()
			f.stop()
			equal(t, numbers(r), upTo(100))
		})
	}
}

func TestDroppingLeavesAGap(t *testing.T) {
	config := bus.Config{Queues: map[string]bus.QueueConfig{"lossy": {Capacity: 2, WhenFull: bus.Drop}}}
	inBubble(t, config, func(t *testing.T, f *fixture) {
		g, lossy, other := f.gate("lossy"), f.record("lossy"), f.record("other")
		f.start()
		f.postSlowly(0, 10)
		<-g.pass
		<-g.pass
		synctest.Wait()
		f.postSlowly(10, 15)
		late := f.record("lossy")
		f.postSlowly(15, 17)
		g.open()
		f.stop()

		equal(t, numbers(lossy), []int{0, 1, 2, -7, 10, -4, -2})
		equal(t, numbers(late), []int{-2})
		equal(t, numbers(other), upTo(17))
		equal[events.Event](t, lossy.Events()[3], &events.Gap{Queue: "lossy", Dropped: 7, Time: time.Now().UnixMilli()})
		equal(t, f.Stats().Queue("lossy").Dropped, 13)
		f.wantLogged(1, "events dropped", "queue=lossy")
	})
}
