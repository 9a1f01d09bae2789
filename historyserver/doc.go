// Package historyserver serves the event logs of many applications: Spark's REST
// API, and web pages at Spark's addresses.
//
// A [Server] is an [net/http.Handler]. It lists its sources in the background,
// replays a log when someone first asks about it, and follows those that are
// still growing. What it derives is kept under spark.history.store.path, if that
// is set, and is rebuilt from the logs whenever it is missing, stale or damaged.
// Servers share nothing but the logs, so any number can run.
package historyserver
