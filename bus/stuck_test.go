package bus_test

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/testkit"
)

const gateName = "*bus_test.gate"

func TestAStuckListenerIsRemovedAndReportedByStop(t *testing.T) {
	for _, queue := range []string{bus.StatusQueue, bus.EventLogQueue, bus.SharedQueue} {
		inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
			before, first, second, after := f.record(queue), f.gate(queue), f.gate(queue), f.record(queue)
			alone, removed := f.gate("alone"), f.gate("removed")
			healthy := f.onTick(queue, func(*bus.Handle, *tick) {})
			f.post(0, 1000)
			f.start()
			<-alone.pass
			synctest.Wait()
			removed.handle.Remove()

			wantLeft(t, f.Stop(t.Context()), bus.ErrStuck, bus.Backlog{queue, 1000, gateName}, bus.Backlog{"alone", 999, gateName},
				bus.Backlog{"removed", 1, gateName}, bus.Backlog{queue, 1000, gateName + "#2"})
			<-f.Done()
			first.open()
			second.open()
			synctest.Wait()
			equal(t, numbers(before), upTo(1000))
			equal(t, numbers(after), upTo(1000))
			equal(t, []bool{healthy.CaughtUp(), first.handle.CaughtUp(), alone.handle.CaughtUp()}, []bool{true, false, false})
			f.wantLogged(4, "listener is stuck", gateName, "stuckTimeout")
		})
	}
}

func TestAStuckListenerDoesNotHoldPostersForEver(t *testing.T) {
	for _, queue := range []string{bus.StatusQueue, bus.SharedQueue} {
		inBubble(t, bus.Config{Capacity: 4, OverflowSize: 200, OverflowDir: t.TempDir()}, func(t *testing.T, f *fixture) {
			release := make(chan struct{})
			f.onTick(queue, func(*bus.Handle, *tick) {
				<-release
				panic("long after its removal")
			})
			r := f.record(queue)
			f.start()
			f.post(0, 100)
			close(release)
			f.post(100, 200)
			left, _ := errors.AsType[*bus.UndeliveredError](f.Stop(t.Context()))
			equal(t, left.Left[0].Events, 200)
			equal(t, numbers(r), upTo(200))
		})
	}
}

func TestASlowListenerLosesNothing(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 4}, func(t *testing.T, f *fixture) {
		var slow, paused []int
		f.onTick(bus.StatusQueue, func(_ *bus.Handle, e *tick) {
			time.Sleep(14 * time.Second)
			slow = append(slow, e.N)
		})
		f.onTick(bus.SharedQueue, func(_ *bus.Handle, e *tick) {
			if e.N == 0 {
				time.Sleep(5 * time.Minute) // while only the other queue holds the poster
			}
			paused = append(paused, e.N)
		})
		f.start()
		f.post(0, 50)
		f.stop()
		equal(t, slow, upTo(50))
		equal(t, paused, upTo(50))
	})
}

// slowLog stands for the event log's listener on storage that hangs for a while.
type slowLog struct{}

var _ bus.EventLog = slowLog{}

func (slowLog) OnEvent(events.Event)          { time.Sleep(time.Minute) }
func (slowLog) Abandon(context.Context) error { return nil }

func TestTheEventLogIsNeverRemoved(t *testing.T) {
	inBubble(t, bus.Config{Capacity: 2}, func(t *testing.T, f *fixture) {
		log, err := f.Add(bus.EventLogQueue, slowLog{})
		testkit.Check(f.t, err)
		f.onTick(bus.SharedQueue, func(h *bus.Handle, _ *tick) { h.Post(&unregistered{}) }) // and so waits for the log
		f.start()
		f.post(0, 10)
		f.stop()
		equal(t, log.CaughtUp(), true)
	})
}

func TestKeepOnlyEventLogDoesNotWaitForTheTimeout(t *testing.T) {
	inBubble(t, bus.Config{StuckTimeout: 24 * time.Hour, StopTimeout: time.Hour}, func(t *testing.T, f *fixture) {
		f.gate(bus.EventLogQueue)
		f.gate(bus.EventLogQueue)
		log, err := f.Add(bus.EventLogQueue, slowLog{})
		testkit.Check(f.t, err)
		f.start()
		f.postSlowly(0, 3)
		equal(t, log.CaughtUp(), false)
		f.KeepOnlyEventLog()
		wantLeft(t, f.Stop(t.Context()), bus.ErrStuck, bus.Backlog{bus.EventLogQueue, 3, gateName})
		equal(t, log.CaughtUp(), true)
	})
}

func TestCaughtUpOutlastsADiscard(t *testing.T) {
	inBubble(t, bus.Config{}, func(t *testing.T, f *fixture) {
		behind, done := f.gate("behind"), f.onTick("done", func(*bus.Handle, *tick) {})
		f.start()
		f.postSlowly(0, 3)
		wantLeft(t, f.Discard(), bus.ErrDiscarded, bus.Backlog{"behind", 3, gateName})
		equal(t, []bool{behind.handle.CaughtUp(), done.CaughtUp()}, []bool{false, true})
	})
}
