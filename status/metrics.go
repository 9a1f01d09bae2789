package status

import (
	"strings"

	"github.com/sparklog/sparklog/events"
)

// A Metric is a figure that every task has. Its unit is that of [events.TaskMetrics].
type Metric int

// The metrics that a task reports, then those derived from them.
const (
	DeserializeTime Metric = iota
	DeserializeCPUTime
	RunTime
	CPUTime
	ResultSize
	GCTime
	ResultSerializationTime
	MemoryBytesSpilled
	DiskBytesSpilled
	PeakExecutionMemory
	InputBytes
	InputRecords
	OutputBytes
	OutputRecords
	ShuffleWriteBytes
	ShuffleWriteTime
	ShuffleWriteRecords
	ShuffleRemoteBlocks
	ShuffleLocalBlocks
	ShuffleFetchWaitTime
	ShuffleRemoteBytes
	ShuffleRemoteBytesToDisk
	ShuffleLocalBytes
	ShuffleReadRecords
	ShuffleRemoteRequestTime
	MergedCorruptChunks
	MergedFallbacks
	MergedRemoteBlocks
	MergedLocalBlocks
	MergedRemoteChunks
	MergedLocalChunks
	MergedRemoteBytes
	MergedLocalBytes
	MergedRemoteRequestTime
	reportedMetrics

	ShuffleReadBytes // local and remote
	ShuffleBlocks    // local and remote
	Duration         // from launch to finish; 0 while the task runs
	GettingResultTime
	SchedulerDelay
)

// Metrics holds a value for each reported [Metric].
type Metrics [reportedMetrics]int64

// Get returns a reported metric, [ShuffleReadBytes] or [ShuffleBlocks].
func (m *Metrics) Get(metric Metric) int64 {
	if local, remote, ok := metric.parts(); ok {
		return m[local] + m[remote]
	}
	return m[metric]
}

func (m Metric) parts() (local, remote Metric, ok bool) {
	switch m {
	case ShuffleReadBytes:
		return ShuffleLocalBytes, ShuffleRemoteBytes, true
	case ShuffleBlocks:
		return ShuffleLocalBlocks, ShuffleRemoteBlocks, true
	}
	return 0, 0, false
}

func (m *Metrics) set(t *events.TaskMetrics) {
	read, push := &t.ShuffleRead, &t.ShuffleRead.Push
	*m = Metrics{
		DeserializeTime:          t.DeserializeTime,
		DeserializeCPUTime:       t.DeserializeCPUTime,
		RunTime:                  t.RunTime,
		CPUTime:                  t.CPUTime,
		ResultSize:               t.ResultSize,
		GCTime:                   t.GCTime,
		ResultSerializationTime:  t.ResultSerializationTime,
		MemoryBytesSpilled:       t.MemoryBytesSpilled,
		DiskBytesSpilled:         t.DiskBytesSpilled,
		PeakExecutionMemory:      t.PeakExecutionMemory,
		InputBytes:               t.Input.BytesRead,
		InputRecords:             t.Input.RecordsRead,
		OutputBytes:              t.Output.BytesWritten,
		OutputRecords:            t.Output.RecordsWritten,
		ShuffleWriteBytes:        t.ShuffleWrite.BytesWritten,
		ShuffleWriteTime:         t.ShuffleWrite.WriteTime,
		ShuffleWriteRecords:      t.ShuffleWrite.RecordsWritten,
		ShuffleRemoteBlocks:      read.RemoteBlocksFetched,
		ShuffleLocalBlocks:       read.LocalBlocksFetched,
		ShuffleFetchWaitTime:     read.FetchWaitTime,
		ShuffleRemoteBytes:       read.RemoteBytesRead,
		ShuffleRemoteBytesToDisk: read.RemoteBytesReadToDisk,
		ShuffleLocalBytes:        read.LocalBytesRead,
		ShuffleReadRecords:       read.RecordsRead,
		ShuffleRemoteRequestTime: read.RemoteRequestsDuration,
		MergedCorruptChunks:      push.CorruptBlockChunks,
		MergedFallbacks:          push.FetchFallbackCount,
		MergedRemoteBlocks:       push.RemoteBlocksFetched,
		MergedLocalBlocks:        push.LocalBlocksFetched,
		MergedRemoteChunks:       push.RemoteChunksFetched,
		MergedLocalChunks:        push.LocalChunksFetched,
		MergedRemoteBytes:        push.RemoteBytesRead,
		MergedLocalBytes:         push.LocalBytesRead,
		MergedRemoteRequestTime:  push.RemoteRequestsDuration,
	}
}

// heartbeatMetrics names the accumulators through which a running task reports.
var heartbeatMetrics = map[string]Metric{
	"executorDeserializeTime":            DeserializeTime,
	"executorDeserializeCpuTime":         DeserializeCPUTime,
	"executorRunTime":                    RunTime,
	"executorCpuTime":                    CPUTime,
	"jvmGCTime":                          GCTime,
	"memoryBytesSpilled":                 MemoryBytesSpilled,
	"diskBytesSpilled":                   DiskBytesSpilled,
	"peakExecutionMemory":                PeakExecutionMemory,
	"input.bytesRead":                    InputBytes,
	"input.recordsRead":                  InputRecords,
	"output.bytesWritten":                OutputBytes,
	"output.recordsWritten":              OutputRecords,
	"shuffle.write.bytesWritten":         ShuffleWriteBytes,
	"shuffle.write.writeTime":            ShuffleWriteTime,
	"shuffle.write.recordsWritten":       ShuffleWriteRecords,
	"shuffle.read.remoteBlocksFetched":   ShuffleRemoteBlocks,
	"shuffle.read.localBlocksFetched":    ShuffleLocalBlocks,
	"shuffle.read.fetchWaitTime":         ShuffleFetchWaitTime,
	"shuffle.read.remoteBytesRead":       ShuffleRemoteBytes,
	"shuffle.read.remoteBytesReadToDisk": ShuffleRemoteBytesToDisk,
	"shuffle.read.localBytesRead":        ShuffleLocalBytes,
	"shuffle.read.recordsRead":           ShuffleReadRecords,
}

func (m *Metrics) setFromHeartbeat(accumulables []events.Accumulable) {
	for _, a := range accumulables {
		name, isMetric := strings.CutPrefix(a.Name.Value, events.TaskMetricPrefix)
		if metric, ok := heartbeatMetrics[name]; ok && isMetric {
			m[metric], _ = a.Update.Int64()
		}
	}
}
