package bus_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/bus/bustest"
	"github.com/sparklog/sparklog/events"
)

// Whatever the capacities, policies, paces and write faults, a listener gets each event posted after it was added
// once and in order, or a gap in its place on a queue that drops.
func TestEveryEventIsDeliveredOrCounted(t *testing.T) {
	for seed := range uint64(30) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			policies := []bus.Policy{bus.Block, bus.Overflow, bus.Overflow, bus.Drop}
			config := bus.Config{OverflowSize: 1 << random.IntN(18), Queues: map[string]bus.QueueConfig{}}
			for i := range 3 {
				config.Queues[fmt.Sprint(i)] = bus.QueueConfig{
					Capacity: 1 + random.IntN(1<<random.IntN(8)), WhenFull: policies[random.IntN(4)],
				}
			}
			d := watchDisk(t)
			inBubble(t, config, func(t *testing.T, f *fixture) {
				type listener struct {
					*bustest.Recorder
					queue string
					first int
				}
				var listeners []listener
				var passing []*bus.Handle
				f.start()
				const count = 600
				for n := range count {
					queue := fmt.Sprint(random.IntN(3))
					switch random.IntN(60) {
					case 0:
						listeners = append(listeners, listener{f.record(queue), queue, n})
					case 1, 2:
						pace := time.Duration(random.IntN(3)) * time.Millisecond
						passing = append(passing, f.onTick(queue, func(*bus.Handle, *tick) { time.Sleep(pace) }))
					case 3:
						if len(passing) > 0 {
							passing[random.IntN(len(passing))].Remove()
						}
					case 4:
						d.full.Store(random.IntN(4) == 0)
					case 5:
						time.Sleep(time.Duration(random.IntN(50)) * time.Millisecond)
					}
					var e events.Event = &tick{N: n, Text: strings.Repeat("x", random.IntN(200))}
					if random.IntN(10) == 0 {
						e = &unregistered{N: n}
					}
					f.Post(e)
				}
				f.stop()

				for _, l := range listeners {
					next := l.first
					for _, n := range numbers(l.Recorder) {
						switch {
						case n == next:
							next++
						case n < 0 && config.Queues[l.queue].WhenFull == bus.Drop:
							next -= n
						default:
							t.Fatalf("queue %+v: got %d, want %d", config.Queues[l.queue], n, next)
						}
					}
					equal(t, next, count)
				}
			})
		})
	}
}
