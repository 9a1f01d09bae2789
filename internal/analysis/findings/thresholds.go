package findings

// Units of the thresholds.
const (
	second = 1000 // milliseconds
	mib    = 1 << 20
	gib    = 1 << 30
)

// A finding is left out unless it costs this share of the run, and this much core time.
const (
	minShare    = 0.01
	minCoreTime = 2 * second
)

// When each rule fires. docs/findings.md gives the same figures.
const (
	slowTaskRatio  = 5          // skew, straggler: the slowest task against the median
	slowTaskExcess = 5 * second // and how much longer it must be
	slowTaskPeers  = 3          // tasks that a stage needs for its median to mean something
	skewDataRatio  = 3          // skew: the slowest task's data against the median
	skewExplained  = 0.25       // and that ratio against the ratio of their times

	slowHostRatio = 2          // slow-host: its median task against that of the others, for the same data
	slowHostTasks = 4          // tasks that it, and the others, must have run in the stage
	slowHostLoss  = 5 * second // task time that it must lose in the stage

	hugePartitionBytes = 1 * gib // huge-partition: what one task reads

	tinyTaskCount  = 2000 // tiny-tasks: tasks in a stage
	tinyTaskMedian = 200  // and their median duration

	fewTasksShare    = 0.5        // few-tasks: tasks against slots, and busy cores against those held
	fewTasksDuration = 5 * second // and how long the stage must run

	gcShare = 0.10       // gc: of a stage's run time
	gcTime  = 5 * second // and in all such stages

	idleShare    = 0.5         // idle-executors: of the core time held, not counting what other findings explain
	idleCoreTime = 60 * second // and at least this much

	nearLimitShare   = 0.9        // memory-near-limit: peak against heap, or against container
	nearLimitManaged = 0.5        // a full heap may be garbage, so Spark's own memory must be this share of it
	nearLimitMajorGC = 1 * second // or full collections must have taken this long

	unusedPeakShare = 0.3         // memory-unused: the highest peak against the heap
	unusedMinHeap   = 2 * gib     // in a heap larger than this
	unusedCoreTime  = 30 * second // and the least cost

	smallFileCount = 100     // small-files-read, small-files-written: files of one scan or write
	smallFileBytes = 3 * mib // and their mean size

	largeBroadcastBytes = 1 * gib // large-broadcast

	explosionRatio = 10         // join-explosion: rows out against rows in
	explosionRows  = 10_000_000 // and rows out

	behindBatches = 4    // streaming-behind: the fewest batches to judge by
	behindWindow  = 20   // how many of the last batches count
	behindShare   = 0.75 // the share of them that must have fallen further behind
	behindRatio   = 1.05 // rate of arrival against rate of work
)

// What costs are estimated with, where the log does not measure them.
const (
	spillDiskRate   = 50 * mib  // bytes a second, to write and read back
	spillMemoryRate = 250 * mib // bytes a second, to serialize and merge
	spillMostShare  = 0.5       // of the stage's task time
	collectRate     = 200 * mib // bytes a second, to bring a broadcast's rows to the driver
	hugeTaskShare   = 0.25      // of an oversized task's time goes to memory pressure
	nearLimitRisk   = 0.1       // of the work of an executor near its limit will be done again
	memoryPerCore   = 8 * gib   // costs about as much as one core
	memoryHeadroom  = 1.5       // times the peak is what a heap needs
	fileReadTime    = 20        // milliseconds to list and open a file
	fileWriteTime   = 50        // to create and commit one
	partitionBytes  = 128 * mib // a good size for a partition
)
