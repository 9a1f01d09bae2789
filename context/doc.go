// Package context runs a Go application as Spark runs one: with a listener bus, an
// event log, a live UI, and schedulers for the jobs of package rdd.
//
// Import it under another name, so that the standard package keeps its own:
//
//	import appctx "github.com/sparklog/sparklog/context"
//
// [New] takes thirty steps, in Spark's order, and posts an [events.StartupStep] for
// each. If one fails, those before it are undone in reverse and the error names it.
// [SparkContext.Stop] undoes them all, and leaves a complete log.
//
// One context is active in a process at a time, unless the later one sets
// spark.driver.allowMultipleContexts. A SparkContext is safe for concurrent use.
//
// # Signals
//
// SIGINT and SIGTERM reach the program's own handlers at once, as they always would.
// A program that gives its actions a context of [os/signal.NotifyContext] is left to
// answer in its own time, and so is one that calls Stop within half a second. Otherwise the
// context stops itself and sends the process the signal again, which ends a program that
// has no handler just as the first would have. A program with a slower handler of another
// kind sets spark.shutdown.hook.enabled to false, and calls Stop itself.
package context
