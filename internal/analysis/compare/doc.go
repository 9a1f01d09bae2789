// Package compare finds what changed between two runs of an application: settings, plans, input and time.
//
// [NewRun] takes what is needed from one application, so that no goroutine holds two
// stores at once, and [Diff] compares two runs. Queries and stages are matched
// by their shape, since their ids shift as soon as one is added or replanned.
package compare
