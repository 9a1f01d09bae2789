package shuffle

import (
	"sync/atomic"

	"github.com/sparklog/sparklog/events"
)

// counters are a task's figures, which heartbeats read while it adds to them.
type counters struct {
	inputRecords, inputBytes   atomic.Int64
	outputRecords, outputBytes atomic.Int64

	peakMemory, memorySpilled, diskSpilled   atomic.Int64
	recordsWritten, bytesWritten, writeNanos atomic.Int64
	recordsRead, blocksFetched, bytesFetched atomic.Int64
	fetchWaitNanos                           atomic.Int64
}

// CountInput notes a record of the given size that the task has read from a file or from the cache.
func (c *counters) CountInput(bytes int) {
	c.inputRecords.Add(1)
	c.inputBytes.Add(int64(bytes))
}

// CountOutput notes a record of the given size that the task has written to a file.
func (c *counters) CountOutput(bytes int) {
	c.outputRecords.Add(1)
	c.outputBytes.Add(int64(bytes))
}

// Report sets in m what has been counted so far. It is safe to call from any goroutine.
func (e *Env) Report(m *events.TaskMetrics) {
	m.Input.RecordsRead, m.Input.BytesRead = e.inputRecords.Load(), e.inputBytes.Load()
	m.Output.RecordsWritten, m.Output.BytesWritten = e.outputRecords.Load(), e.outputBytes.Load()
	m.PeakExecutionMemory = e.peakMemory.Load()
	m.PeakOnHeapExecutionMemory = m.PeakExecutionMemory
	m.MemoryBytesSpilled, m.DiskBytesSpilled = e.memorySpilled.Load(), e.diskSpilled.Load()
	write, read := &m.ShuffleWrite, &m.ShuffleRead
	write.RecordsWritten, write.BytesWritten, write.WriteTime = e.recordsWritten.Load(), e.bytesWritten.Load(), e.writeNanos.Load()
	read.RecordsRead, read.FetchWaitTime = e.recordsRead.Load(), e.fetchWaitNanos.Load()/1e6
	if e.Remote {
		read.RemoteBlocksFetched, read.RemoteBytesRead = e.blocksFetched.Load(), e.bytesFetched.Load()
	} else {
		read.LocalBlocksFetched, read.LocalBytesRead = e.blocksFetched.Load(), e.bytesFetched.Load()
	}
}
