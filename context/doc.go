// Package context runs a Go application as Spark runs one: with a listener bus, an
// event log, a live UI, and schedulers for the jobs of package rdd.
//
// Import it under another name, so that the standard package keeps its own:
//
//	import appctx "github.com/sparklog/sparklog/context"
//
// [Run] starts an application, calls a function with it, and stops it. It records the function's
// error or panic as the cause of failure, and leaves a complete log after SIGINT or SIGTERM.
//
// [New] only starts one, for a program that handles signals and calls [SparkContext.Stop] itself.
// The start-up takes thirty steps, in Spark's order, and posts an [events.StartupStep] for each.
// If one fails, those before it are undone in reverse and the error names it. A stop undoes them all.
//
// One context is active in a process at a time, unless the later one sets
// spark.driver.allowMultipleContexts. A SparkContext is safe for concurrent use.
package context
