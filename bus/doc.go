// Package bus delivers an application's events to listeners, and drops none unless it is told that it may.
//
// Make a bus, add listeners, start it, post, and stop it:
//
//	b := bus.New(bus.Config{})
//	_, err := bus.Subscribe(b, bus.SharedQueue, func(e *events.JobEnd) { fmt.Println("job", e.JobID, "ended") })
//	if err := errors.Join(err, b.Start()); err != nil {
//		return err
//	}
//	b.Post(&events.JobEnd{JobID: 1})
//	return b.Stop(ctx) // returns once the listener has printed "job 1 ended"
//
// A [LiveListenerBus] has named queues, each with its own goroutine and capacity. Every event goes to every queue.
// Each promise below has a test of the same name.
//
// # Order
//
//   - All queues see one order, which keeps each poster's own.
//   - Listeners of a queue take turns: each event goes to all of them, in the order they were added, before the next.
//   - A lone event is delivered at once.
//   - Posting allocates nothing. The event is shared, not copied, so nobody may modify it once it is posted.
//
// # Starting and stopping
//
//   - Events posted before Start are kept, whatever the capacity.
//   - Stop drains every queue, even of a bus that was never started, and admits the posters that were waiting.
//   - Posts after Stop are refused, and counted.
//   - Stop reports what was left when its context ends. The drain goes on.
//   - Discard throws the rest away, and reports it.
//   - WaitUntilEmpty counts the event in progress.
//
// # Listeners
//
//   - An added listener gets only later events; a removed one gets no more. A listener may add and remove too.
//   - A panic harms no other listener, nor does [runtime.Goexit]. It is logged and counted, and the listener stays.
//   - A handle never waits on its own queue, to post or to ask for a stop. See [Handle].
//   - Handles never deadlock on each other's full queues. They wait like any poster where that is safe.
//   - A handle can post during the drain.
//   - Time is charged to the listener that took it. See [Stats].
//   - A slow listener is logged, even if it never returns.
//
// # Stuck listeners
//
// A listener is stuck once a single call to it has held up a stop or a poster for [Config.StuckTimeout].
//
//   - A stuck listener is removed and reported by Stop. The other listeners of its queue miss nothing.
//   - A stuck listener does not hold posters for ever.
//   - A slow listener loses nothing, however long its backlog takes. Nor does one that holds nobody up.
//   - The event log is never removed. It has a time limit of its own. See [EventLog].
//   - KeepOnlyEventLog does not wait for the timeout.
//
// # A full queue
//
// What happens is the queue's [Policy].
//
//   - Status and event log queues hold the poster back.
//   - Other queues overflow and catch up in order. The file is written by a goroutine of its own.
//   - The overflow file is private and unlinked, and is closed once the queue has caught up.
//   - A full overflow file holds the poster back.
//   - An event that would not survive encoding waits in memory, as does one of a type that is not registered.
//     Any other comes back as an equal copy, in which only a nil slice or map may have become an empty one, or the reverse.
//   - A disk that cannot be written loses nothing: posters wait until it can, or the listeners make room.
//   - A disk that cannot be read back leaves a gap, an [events.Gap] with the number of events lost.
//   - Dropping leaves a gap too, exactly where the events would have been.
package bus
