package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/events"
)

// Accumulator is the driver's total of a user's accumulator.
type Accumulator struct {
	ID      int64
	name    string
	isFloat bool

	mu    sync.Mutex
	total executor.Update
}

// Total returns the sum so far.
func (a *Accumulator) Total() executor.Update { return a.add(executor.Update{}) }

func (a *Accumulator) add(u executor.Update) executor.Update {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.total.Int += u.Int
	a.total.Float += u.Float
	return a.total
}

func (a *Accumulator) format(u executor.Update) events.AccumValue {
	if a.isFloat {
		return events.AccumString(strconv.FormatFloat(u.Float, 'g', -1, 64))
	}
	return events.AccumString(strconv.FormatInt(u.Int, 10))
}

// NewAccumulator registers an accumulator until [FreeAccumulator].
func (d *DAGScheduler) NewAccumulator(name string, isFloat bool) *Accumulator {
	a := &Accumulator{ID: d.accumulatorIDs.Add(1) - 1, name: name, isFloat: isFloat}
	d.locked(func() { d.accumulators[a.ID] = a })
	return a
}

// accumulate adds a task's updates to their totals, and appends them to list.
func (d *DAGScheduler) accumulate(set *taskSet, updates []executor.Update, list []events.Accumulable) []events.Accumulable {
	for _, u := range updates {
		if a := d.accumulators[u.ID]; a != nil {
			entry := events.Accumulable{ID: a.ID, Name: events.Some(a.name), Value: a.format(a.add(u))}
			set.accumulators[a.ID] = entry
			entry.Update = a.format(u)
			list = append(list, entry)
		}
	}
	slices.SortFunc(list, byID)
	return list
}

func byID(a, b events.Accumulable) int { return cmp.Compare(a.ID, b.ID) }

type metrics = events.TaskMetrics

// taskMetrics are the figures that a log repeats as accumulators, where tools read a stage's totals.
var taskMetrics = [...]struct {
	name string
	of   func(*metrics) int64
}{
	{events.TaskMetricPrefix + "executorDeserializeTime", func(m *metrics) int64 { return m.DeserializeTime }},
	{events.TaskMetricPrefix + "executorDeserializeCpuTime", func(m *metrics) int64 { return m.DeserializeCPUTime }},
	{events.TaskMetricPrefix + "executorRunTime", func(m *metrics) int64 { return m.RunTime }},
	{events.TaskMetricPrefix + "executorCpuTime", func(m *metrics) int64 { return m.CPUTime }},
	{events.TaskMetricPrefix + "resultSize", func(m *metrics) int64 { return m.ResultSize }},
	{events.TaskMetricPrefix + "jvmGCTime", func(m *metrics) int64 { return m.GCTime }},
	{events.TaskMetricPrefix + "resultSerializationTime", func(m *metrics) int64 { return m.ResultSerializationTime }},
	{events.TaskMetricPrefix + "memoryBytesSpilled", func(m *metrics) int64 { return m.MemoryBytesSpilled }},
	{events.TaskMetricPrefix + "diskBytesSpilled", func(m *metrics) int64 { return m.DiskBytesSpilled }},
	{events.TaskMetricPrefix + "peakExecutionMemory", func(m *metrics) int64 { return m.PeakExecutionMemory }},
	{events.TaskMetricPrefix + "shuffle.read.remoteBlocksFetched", func(m *metrics) int64 { return m.ShuffleRead.RemoteBlocksFetched }},
	{events.TaskMetricPrefix + "shuffle.read.localBlocksFetched", func(m *metrics) int64 { return m.ShuffleRead.LocalBlocksFetched }},
	{events.TaskMetricPrefix + "shuffle.read.remoteBytesRead", func(m *metrics) int64 { return m.ShuffleRead.RemoteBytesRead }},
	{events.TaskMetricPrefix + "shuffle.read.localBytesRead", func(m *metrics) int64 { return m.ShuffleRead.LocalBytesRead }},
	{events.TaskMetricPrefix + "shuffle.read.fetchWaitTime", func(m *metrics) int64 { return m.ShuffleRead.FetchWaitTime }},
	{events.TaskMetricPrefix + "shuffle.read.recordsRead", func(m *metrics) int64 { return m.ShuffleRead.RecordsRead }},
	{events.TaskMetricPrefix + "shuffle.write.bytesWritten", func(m *metrics) int64 { return m.ShuffleWrite.BytesWritten }},
	{events.TaskMetricPrefix + "shuffle.write.recordsWritten", func(m *metrics) int64 { return m.ShuffleWrite.RecordsWritten }},
	{events.TaskMetricPrefix + "shuffle.write.writeTime", func(m *metrics) int64 { return m.ShuffleWrite.WriteTime }},
	{events.TaskMetricPrefix + "input.bytesRead", func(m *metrics) int64 { return m.Input.BytesRead }},
	{events.TaskMetricPrefix + "input.recordsRead", func(m *metrics) int64 { return m.Input.RecordsRead }},
	{events.TaskMetricPrefix + "output.bytesWritten", func(m *metrics) int64 { return m.Output.BytesWritten }},
	{events.TaskMetricPrefix + "output.recordsWritten", func(m *metrics) int64 { return m.Output.RecordsWritten }},
}

func (set *taskSet) metric(i int) events.Accumulable {
	return events.Accumulable{
		ID: set.firstMetricID + int64(i), Name: events.Some(taskMetrics[i].name), Value: events.AccumNumber(set.metrics[i]),
		Internal: true, CountFailedValues: true,
	}
}

// updates returns the metrics of a task that are not zero as accumulators, with the stage's totals so far.
func (set *taskSet) updates(m *metrics) (list []events.Accumulable) {
	for i := range taskMetrics {
		if n := taskMetrics[i].of(m); n != 0 {
			list = append(list, set.metric(i))
			list[len(list)-1].Update = events.AccumNumber(n)
		}
	}
	return list
}

// addMetrics adds an ended task's metrics to its stage's.
func (set *taskSet) addMetrics(m *metrics) {
	for i := range taskMetrics {
		set.metrics[i] += taskMetrics[i].of(m)
	}
}

func (set *taskSet) totals() []events.Accumulable {
	list := slices.Collect(maps.Values(set.accumulators))
	for i, n := range set.metrics {
		if n != 0 {
			list = append(list, set.metric(i))
		}
	}
	slices.SortFunc(list, byID)
	return list
}
