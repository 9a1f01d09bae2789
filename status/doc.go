// Package status turns an application's events into its jobs, stages, tasks,
// executors, cached data, queries and streams.
//
// One [AppStatusListener] serves live and replayed events alike, and fills an
// [AppStatusStore] that any number of goroutines may read meanwhile. It counts
// as Spark's listener does, but has no retention limits: it forgets nothing.
// Events that are missing or out of order leave counts off, never a panic.
//
// Times are milliseconds since the Unix epoch, and 0 where there is none
// or the log gives an impossible one. Stack traces share their frames: see [Trace].
package status
