package executor

import (
	"runtime"
	"runtime/metrics"
	"sync"
	"time"

	"github.com/sparklog/sparklog/events"
)

// stopwatch measures the wall, CPU and GC time of a goroutine that is locked to its thread.
type stopwatch struct {
	began      time.Time
	cpu, pause time.Duration
}

func startStopwatch() stopwatch { return stopwatch{time.Now(), threadCPU(), gcPause()} }

// read returns the figures since the start, in the units of [events.TaskMetrics].
func (w stopwatch) read() (wallMillis, cpuNanos, gcMillis int64) {
	cpuNanos = int64(threadCPU() - w.cpu)
	if wallMillis = time.Since(w.began).Milliseconds(); wallMillis > 0 {
		gcMillis = min(max((gcPause()-w.pause).Milliseconds(), 0), wallMillis)
	}
	return wallMillis, cpuNanos, gcMillis
}

// pauses is a shared sample, which saves each task an allocation.
var pauses = struct {
	sync.Mutex
	sample [1]metrics.Sample
}{sample: [1]metrics.Sample{{Name: "/cpu/classes/gc/pause:cpu-seconds"}}}

// gcPause returns how long the collector has stopped the process. The runtime counts that time once for each processor.
func gcPause() time.Duration {
	pauses.Lock()
	defer pauses.Unlock()
	metrics.Read(pauses.sample[:])
	return time.Duration(pauses.sample[0].Value.Float64() * float64(time.Second) / float64(runtime.GOMAXPROCS(0)))
}

// metrics returns the process's memory and collections, and what the executor holds for shuffles
// and the cache. Where Spark's names say JVM, the figures are the Go runtime's.
func (e *Executor) metrics() events.ExecutorMetrics {
	samples := []metrics.Sample{
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/unused:bytes"},
		{Name: "/memory/classes/heap/free:bytes"}, {Name: "/memory/classes/heap/released:bytes"},
		{Name: "/memory/classes/total:bytes"}, {Name: "/gc/cycles/total:gc-cycles"},
	}
	metrics.Read(samples)
	value := func(i int) int64 { return int64(samples[i].Value.Uint64()) }
	paused, execution, storage := gcPause().Milliseconds(), e.execution.Load(), e.Blocks.MemoryUsed()
	return events.ExecutorMetrics{
		JVMHeapMemory:     value(0),
		JVMOffHeapMemory:  value(4) - value(0) - value(1) - value(2) - value(3),
		ConcurrentGCCount: value(5), ConcurrentGCTime: paused, TotalGCTime: paused,
		OnHeapExecutionMemory: execution, OnHeapStorageMemory: storage, OnHeapUnifiedMemory: execution + storage,
	}
}
