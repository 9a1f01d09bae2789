package conf

import (
	"strconv"
	"strings"
)

var (
	fraction = kind[float64]{"a number", func(s string) (float64, error) { return strconv.ParseFloat(strings.TrimSpace(s), 64) }}.
			where("from 0 to 1", func(f float64) bool { return f >= 0 && f <= 1 })
	count    = integer.where("0 or more", func(n int) bool { return n >= 0 })
	waitTime = duration("ms").where("0 or more", isNotNegative)
)

// Settings of executors.
var (
	ExecutorMemory = declare("spark.executor.memory", size("m").where("at least 1m", func(n int64) bool { return n >= 1<<20 }), "1g",
		"An executor's memory, past which shuffles and cached blocks go to disk. If unset, "+
			"`SPARK_EXECUTOR_MEMORY` and then `SPARK_MEM` come before the default.")
	ExecutorEnv = declare("spark.executorEnv.<name>", text, "",
		"A variable that tasks read with `Task.Getenv`.")
	ExecutorHeartbeat = declare("spark.executor.heartbeatInterval", positive(duration("ms")), "10s",
		"How often the driver and each executor report their memory.")
	NetworkTimeout = declare("spark.network.timeout", positive(duration("s")), "120s",
		"How long an executor in another process may be silent before it is removed. It must be longer than the heartbeat interval.")
	MemoryFraction = declare("spark.memory.fraction", positive(fraction), "0.6",
		"The share of an executor's memory that shuffles and cached blocks may use.")
	MemoryStorageFraction = declare("spark.memory.storageFraction", fraction, "0.5",
		"How much of that share is for cached blocks. The rest is divided among the task slots.")
	LocalDir = declare("spark.local.dir", list, "",
		"Where shuffles, spills and cached blocks are written, if not in the system's temporary directory. The first of a list is used.")
)

// Settings of the schedulers.
var (
	DefaultParallelism = declare("spark.default.parallelism", positive(integer), "",
		"The number of partitions where a program asks for 0. If unset, the number of task slots.")
	TaskCPUs = declare("spark.task.cpus", positive(integer), "1",
		"The cores that each task takes.")
	TaskMaxFailures = declare("spark.task.maxFailures", positive(integer), "",
		"How many failures of one task fail its job. `local[N,F]` overrides it. If unset, 1 with a local master and otherwise 4.")
	TaskMaxDirectResult = declare("spark.task.maxDirectResultSize", size("b"), "512k",
		"The size above which the result of a task in another process travels as a stored object.")
	StageMaxAttempts = declare("spark.stage.maxConsecutiveAttempts", positive(integer), "4",
		"How many attempts at a stage may fail in a row over lost shuffle output before its job fails.")
	LocalityWait = declare("spark.locality.wait", waitTime, "3s",
		"How long a task waits for the executor that has its partition cached.")
	MaxPartitionBytes = declare("spark.files.maxPartitionBytes", positive(size("b")), "128m",
		"The most of a text file that one task reads.")
	CleanerEnabled = declare("spark.cleaner.referenceTracking", boolean, "true",
		"Whether the cached blocks, shuffles and broadcasts of unreachable datasets are freed.")
)

// Settings of dynamic allocation.
var (
	AllocationEnabled = declare("spark.dynamicAllocation.enabled", boolean, "false",
		"Whether executors are added while tasks wait, and released when idle.")
	AllocationTesting = declare("spark.dynamicAllocation.testing", boolean, "false",
		"Allows dynamic allocation with a local master, whose executors then come and go inside the driver's process.")
	AllocationMin = declare("spark.dynamicAllocation.minExecutors", count, "0",
		"The fewest executors.")
	AllocationInitial = declare("spark.dynamicAllocation.initialExecutors", count, "0",
		"The executors to start with, if more than the fewest.")
	AllocationMax = declare("spark.dynamicAllocation.maxExecutors", positive(integer), "2147483647",
		"The most executors.")
	AllocationRatio = declare("spark.dynamicAllocation.executorAllocationRatio", positive(fraction), "1",
		"The share of waiting and running tasks to find slots for.")
	AllocationBacklog = declare("spark.dynamicAllocation.schedulerBacklogTimeout", positive(duration("s")), "1s",
		"How long tasks wait before an executor is asked for.")
	AllocationSustainedBacklog = declare("spark.dynamicAllocation.sustainedSchedulerBacklogTimeout", positive(duration("s")), "",
		"The time between later requests, each twice the size of the last. If unset, the same as the first wait.")
	AllocationIdle = declare("spark.dynamicAllocation.executorIdleTimeout", positive(duration("s")), "60s",
		"How long an executor is idle before it is released.")
	AllocationCachedIdle = declare("spark.dynamicAllocation.cachedExecutorIdleTimeout", positive(duration("s")), "",
		"The same for an executor that holds cached blocks. If unset, it is kept.")
)
