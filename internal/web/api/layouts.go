package api

import (
	"reflect"
	"slices"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

// A layout says under which keys an answer gives task metrics. Spark has three, no two alike.
type layout []struct {
	key     string
	metric  status.Metric
	members layout // if it is an object instead
}

func (c *call) metrics(l layout, value func(status.Metric)) {
	for _, entry := range l {
		c.key(entry.key)
		if entry.members == nil {
			value(entry.metric)
		} else {
			c.object(func() { c.metrics(entry.members, value) })
		}
	}
}

var timeLayout = layout{
	{key: "executorDeserializeTime", metric: status.DeserializeTime},
	{key: "executorDeserializeCpuTime", metric: status.DeserializeCPUTime},
	{key: "executorRunTime", metric: status.RunTime},
	{key: "executorCpuTime", metric: status.CPUTime},
	{key: "resultSize", metric: status.ResultSize},
	{key: "jvmGcTime", metric: status.GCTime},
	{key: "resultSerializationTime", metric: status.ResultSerializationTime},
}

var memoryLayout = layout{
	{key: "memoryBytesSpilled", metric: status.MemoryBytesSpilled},
	{key: "diskBytesSpilled", metric: status.DiskBytesSpilled},
	{key: "peakExecutionMemory", metric: status.PeakExecutionMemory},
}

var storageLayout = layout{
	{key: "inputMetrics", members: layout{
		{key: "bytesRead", metric: status.InputBytes},
		{key: "recordsRead", metric: status.InputRecords},
	}},
	{key: "outputMetrics", members: layout{
		{key: "bytesWritten", metric: status.OutputBytes},
		{key: "recordsWritten", metric: status.OutputRecords},
	}},
}

var pushLayout = layout{
	{key: "corruptMergedBlockChunks", metric: status.MergedCorruptChunks},
	{key: "mergedFetchFallbackCount", metric: status.MergedFallbacks},
	{key: "remoteMergedBlocksFetched", metric: status.MergedRemoteBlocks},
	{key: "localMergedBlocksFetched", metric: status.MergedLocalBlocks},
	{key: "remoteMergedChunksFetched", metric: status.MergedRemoteChunks},
	{key: "localMergedChunksFetched", metric: status.MergedLocalChunks},
	{key: "remoteMergedBytesRead", metric: status.MergedRemoteBytes},
	{key: "localMergedBytesRead", metric: status.MergedLocalBytes},
	{key: "remoteMergedReqsDuration", metric: status.MergedRemoteRequestTime},
}

var fetchLayout = layout{
	{key: "remoteBlocksFetched", metric: status.ShuffleRemoteBlocks},
	{key: "localBlocksFetched", metric: status.ShuffleLocalBlocks},
	{key: "fetchWaitTime", metric: status.ShuffleFetchWaitTime},
	{key: "remoteBytesRead", metric: status.ShuffleRemoteBytes},
	{key: "remoteBytesReadToDisk", metric: status.ShuffleRemoteBytesToDisk},
}

var stageTotals = slices.Concat(timeLayout, memoryLayout, layout{
	{key: "inputBytes", metric: status.InputBytes},
	{key: "inputRecords", metric: status.InputRecords},
	{key: "outputBytes", metric: status.OutputBytes},
	{key: "outputRecords", metric: status.OutputRecords},
	{key: "shuffleRemoteBlocksFetched", metric: status.ShuffleRemoteBlocks},
	{key: "shuffleLocalBlocksFetched", metric: status.ShuffleLocalBlocks},
	{key: "shuffleFetchWaitTime", metric: status.ShuffleFetchWaitTime},
	{key: "shuffleRemoteBytesRead", metric: status.ShuffleRemoteBytes},
	{key: "shuffleRemoteBytesReadToDisk", metric: status.ShuffleRemoteBytesToDisk},
	{key: "shuffleLocalBytesRead", metric: status.ShuffleLocalBytes},
	{key: "shuffleReadBytes", metric: status.ShuffleReadBytes},
	{key: "shuffleReadRecords", metric: status.ShuffleReadRecords},
	{key: "shuffleCorruptMergedBlockChunks", metric: status.MergedCorruptChunks},
	{key: "shuffleMergedFetchFallbackCount", metric: status.MergedFallbacks},
	{key: "shuffleMergedRemoteBlocksFetched", metric: status.MergedRemoteBlocks},
	{key: "shuffleMergedLocalBlocksFetched", metric: status.MergedLocalBlocks},
	{key: "shuffleMergedRemoteChunksFetched", metric: status.MergedRemoteChunks},
	{key: "shuffleMergedLocalChunksFetched", metric: status.MergedLocalChunks},
	{key: "shuffleMergedRemoteBytesRead", metric: status.MergedRemoteBytes},
	{key: "shuffleMergedLocalBytesRead", metric: status.MergedLocalBytes},
	{key: "shuffleRemoteReqsDuration", metric: status.ShuffleRemoteRequestTime},
	{key: "shuffleMergedRemoteReqsDuration", metric: status.MergedRemoteRequestTime},
	{key: "shuffleWriteBytes", metric: status.ShuffleWriteBytes},
	{key: "shuffleWriteTime", metric: status.ShuffleWriteTime},
	{key: "shuffleWriteRecords", metric: status.ShuffleWriteRecords},
})

var taskMetrics = slices.Concat(timeLayout, memoryLayout, storageLayout, layout{
	{key: "shuffleReadMetrics", members: slices.Concat(fetchLayout, layout{
		{key: "localBytesRead", metric: status.ShuffleLocalBytes},
		{key: "recordsRead", metric: status.ShuffleReadRecords},
		{key: "remoteReqsDuration", metric: status.ShuffleRemoteRequestTime},
		{key: "shufflePushReadMetrics", members: pushLayout},
	})},
	{key: "shuffleWriteMetrics", members: layout{
		{key: "bytesWritten", metric: status.ShuffleWriteBytes},
		{key: "writeTime", metric: status.ShuffleWriteTime},
		{key: "recordsWritten", metric: status.ShuffleWriteRecords},
	}},
})

var taskQuantiles = slices.Concat(layout{
	{key: "duration", metric: status.Duration},
}, timeLayout, layout{
	{key: "gettingResultTime", metric: status.GettingResultTime},
	{key: "schedulerDelay", metric: status.SchedulerDelay},
	{key: "peakExecutionMemory", metric: status.PeakExecutionMemory},
	{key: "memoryBytesSpilled", metric: status.MemoryBytesSpilled},
	{key: "diskBytesSpilled", metric: status.DiskBytesSpilled},
}, storageLayout, layout{
	{key: "shuffleReadMetrics", members: slices.Concat(layout{
		{key: "readBytes", metric: status.ShuffleReadBytes},
		{key: "readRecords", metric: status.ShuffleReadRecords},
	}, fetchLayout, layout{
		{key: "totalBlocksFetched", metric: status.ShuffleBlocks},
		{key: "remoteReqsDuration", metric: status.ShuffleRemoteRequestTime},
		{key: "shufflePushReadMetricsDist", members: pushLayout},
	})},
	{key: "shuffleWriteMetrics", members: layout{
		{key: "writeBytes", metric: status.ShuffleWriteBytes},
		{key: "writeRecords", metric: status.ShuffleWriteRecords},
		{key: "writeTime", metric: status.ShuffleWriteTime},
	}},
})

var executorFigures = []struct {
	key string
	of  func(*status.StageExecutor) int64
}{
	{"taskTime", func(e *status.StageExecutor) int64 { return e.TaskTime }},
	{"failedTasks", func(e *status.StageExecutor) int64 { return int64(e.FailedTasks) }},
	{"succeededTasks", func(e *status.StageExecutor) int64 { return int64(e.SucceededTasks) }},
	{"killedTasks", func(e *status.StageExecutor) int64 { return int64(e.KilledTasks) }},
	{"inputBytes", func(e *status.StageExecutor) int64 { return e.InputBytes }},
	{"inputRecords", func(e *status.StageExecutor) int64 { return e.InputRecords }},
	{"outputBytes", func(e *status.StageExecutor) int64 { return e.OutputBytes }},
	{"outputRecords", func(e *status.StageExecutor) int64 { return e.OutputRecords }},
	{"shuffleRead", func(e *status.StageExecutor) int64 { return e.ShuffleReadBytes }},
	{"shuffleReadRecords", func(e *status.StageExecutor) int64 { return e.ShuffleReadRecords }},
	{"shuffleWrite", func(e *status.StageExecutor) int64 { return e.ShuffleWriteBytes }},
	{"shuffleWriteRecords", func(e *status.StageExecutor) int64 { return e.ShuffleWriteRecords }},
	{"memoryBytesSpilled", func(e *status.StageExecutor) int64 { return e.MemoryBytesSpilled }},
	{"diskBytesSpilled", func(e *status.StageExecutor) int64 { return e.DiskBytesSpilled }},
}

// peakKeys names the values of an [events.ExecutorMetrics], which the API spells as the log does.
var peakKeys = func() (keys []string) {
	for field := range reflect.TypeFor[events.ExecutorMetrics]().Fields() {
		keys = append(keys, field.Tag.Get("json"))
	}
	return keys
}()

func (c *call) peak(key string, peak status.Peak) {
	if !peak.Reported {
		return
	}
	c.key(key).object(func() {
		metrics := peak.Metrics()
		for i, value := range metrics.Values() {
			c.long(peakKeys[i], value)
		}
	})
}
