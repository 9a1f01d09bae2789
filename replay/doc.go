// Package replay delivers the events of a log to a listener, in the log's order.
//
// Lines are decoded on several cores, but the listener is called by one
// goroutine at a time. A line that is no valid event is skipped and
// recorded in the [Damage] and the replay goes on, as it does past a damaged
// frame or a missing part. Blank lines are ignored.
//
// Events belong to the listener, unless it is a [Borrower].
package replay
