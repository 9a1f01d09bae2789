package bus_test

import (
	"context"
	"math"
	"testing"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/bus/bustest"
	"github.com/sparklog/sparklog/events"
)

type idle struct{}

func (idle) OnEvent(events.Event) {}

func listen(b *testing.B, lb *bus.LiveListenerBus, l events.Listener, queues ...string) {
	for _, queue := range queues {
		if _, err := lb.Add(queue, l); err != nil {
			b.Fatal(err)
		}
	}
}

func postAll(b *testing.B, lb *bus.LiveListenerBus, posts []events.Event) {
	for left := b.N; left > 0; left -= len(posts) {
		for _, e := range posts[:min(left, len(posts))] {
			lb.Post(e)
		}
	}
}

// drained stops the bus, and checks that every queue got every event.
func drained(b *testing.B, lb *bus.LiveListenerBus) {
	if err := lb.Stop(context.Background()); err != nil {
		b.Fatal(err)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "events/s")
	for _, q := range lb.Stats().Queues {
		if q.Delivered != int64(b.N) || q.Dropped != 0 {
			b.Fatalf("%d posted: %+v", b.N, q)
		}
	}
}

// One poster and two queues with idle listeners, from the first post until both have drained.
func BenchmarkTwoQueues(b *testing.B) {
	posts := sparkEvents(b)
	lb := bustest.New(b, bus.Config{})
	listen(b, lb, idle{}, bus.StatusQueue, bus.EventLogQueue)
	b.ReportAllocs()
	b.ResetTimer()
	postAll(b, lb, posts)
	drained(b, lb)
}

// The pace of a poster whose events all go to the overflow file, because the listener does not move until the end.
func BenchmarkOverflow(b *testing.B) {
	posts := sparkEvents(b)
	lb := bustest.New(b, bus.Config{Capacity: 4096, OverflowSize: math.MaxInt64, IgnoreSlowEvents: true})
	posted := make(chan struct{})
	listen(b, lb, events.ListenerFunc(func(events.Event) { <-posted }), bus.SharedQueue)
	b.ResetTimer()
	postAll(b, lb, posts)
	b.StopTimer()
	close(posted)
	drained(b, lb)
}

func BenchmarkManyPosters(b *testing.B) {
	lb := bustest.New(b, bus.Config{})
	listen(b, lb, idle{}, bus.StatusQueue, bus.EventLogQueue)
	b.SetParallelism(4)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for e := new(tick); pb.Next(); {
			lb.Post(e)
		}
	})
	drained(b, lb)
}

// From a post to an idle bus until the poster hears from the listener.
func BenchmarkLoneEvent(b *testing.B) {
	lb := bustest.New(b, bus.Config{})
	heard := make(chan struct{})
	listen(b, lb, bus.On(func(*tick) { heard <- struct{}{} }), bus.SharedQueue)
	for e := new(tick); b.Loop(); {
		lb.Post(e)
		<-heard
	}
}
