// Package rdd is the job API of a SparkContext: datasets in partitions, the
// transformations that derive one from another, and the actions that compute them.
//
// Nothing runs until an action is called. Each action is a job, which is split
// into stages at the shuffles of [ReduceByKey], [GroupByKey] and [Join]. A stage
// whose output exists is skipped. A mistake in building a dataset, such as a
// missing file, is returned by the first action on it.
//
// # Functions
//
// The functions given to this package run on several goroutines at once, and
// again when a task is retried. They must not modify their arguments, except the
// first of a reducing function. A panic fails the task. [MapPartitions],
// [RDD.Foreach] and [RunJob] get the [Task], and can return an error.
//
// # Records
//
// Records that are shuffled or cached are serialized, unexported fields too. They
// may hold anything but interfaces, functions and channels, and a key holds no
// pointer. Past the executor's memory they go to disk; only the values of one key
// in [GroupByKey] or on the left of [Join], and the result of [RDD.Collect], must fit.
//
// # Other processes
//
// A closure cannot be sent to another process. To run on executors in other processes, datasets are
// made by a named job, which each process can build again; see [Define].
package rdd
