package status

import (
	"cmp"
	"slices"

	"github.com/sparklog/sparklog/events"
)

// stageValues gathers what the tasks of one stage report to a query's metrics.
// Each task index has one value for each metric: zero until it reports, and
// fixed by its first success. Only indices that have reported take up room.
type stageValues struct {
	id, attempt int
	numTasks    int
	owner       *openExecution // that of the latest job to list the stage
	knownThen   int32          // how many metrics it knew when the job started
	queries     int            // that still need these values
	first       *openExecution // one of them; the others are in sqlState.tracked

	series    []series // by accumulator id
	slots     int
	unsettled map[int]int // index → slot, for tasks that have not succeeded
	settled   indexSet

	valueBytes int64 // of all the series
	counted    counted
}

type stageOfQuery struct {
	stage *stageValues
	query *openExecution
}

func (s *sqlState) recount(v *stageValues) {
	s.app.recount(&v.counted, sizeOf[stageValues]()+sliceSize(v.series)+v.valueBytes+mapSize(v.unsettled)+mapSize(v.settled.other))
}

// series is one metric's values in one stage.
type series struct {
	id      int64
	ignored bool
	values  []int64 // by slot; may be short
	highest int64
	task    int64 // that first reported highest
}

// track starts a stage's values afresh, as Spark does whenever a job lists it.
func (s *sqlState) track(owner *openExecution, stageID, numTasks int) {
	stage := s.stages[stageID]
	if stage == nil {
		stage = &stageValues{}
		s.stages[stageID] = stage
	}
	*stage = stageValues{
		id: stageID, numTasks: numTasks, owner: owner, knownThen: owner.known.count,
		queries: stage.queries, first: stage.first, counted: stage.counted,
	}
	s.recount(stage)
	switch pair := (stageOfQuery{stage, owner}); {
	case stage.queries == 0:
		stage.first = owner
	case stage.first == owner || s.tracked[pair]:
		return
	default:
		s.tracked[pair] = true
	}
	owner.stages = append(owner.stages, stage)
	stage.queries++
}

func (s *sqlState) untrack(query *openExecution) {
	for _, stage := range query.stages {
		if stage.owner == query {
			stage.owner = nil
		}
		if stage.first == query {
			stage.first = nil
		}
		delete(s.tracked, stageOfQuery{stage, query})
		stage.queries--
		if stage.queries == 0 {
			s.app.recount(&stage.counted, 0)
			delete(s.stages, stage.id)
		}
	}
	clear(query.stages)
	query.stages = query.stages[:0]
}

func (s *sqlState) stageSubmitted(submitted *Stage) {
	if stage := s.stages[submitted.ID]; stage != nil && stage.attempt != submitted.Attempt {
		stage.attempt, stage.series, stage.slots, stage.unsettled, stage.settled = submitted.Attempt, nil, 0, nil, indexSet{}
		stage.valueBytes = 0
		s.recount(stage)
	}
}

func (s *sqlState) taskReported(stageID, attempt int, taskID int64, index int, updates []events.Accumulable, succeeded bool) {
	stage := s.stages[stageID]
	if stage == nil || stage.attempt != attempt || stage.settled.has(int64(index)) {
		return
	}
	slot, next := stage.slot(index, succeeded), 0
	for i := range updates {
		update := &updates[i]
		value, ok := update.Update.Int64()
		if !ok || update.Metadata == "" && update.IsTaskMetric() {
			continue
		}
		// Tasks list the same accumulators in the same order.
		if next == len(stage.series) || stage.series[next].id != update.ID {
			next = stage.seriesFor(update.ID, len(updates))
		}
		stage.record(&stage.series[next], slot, value, taskID)
		next++
	}
	s.recount(stage)
}

func (s *stageValues) slot(index int, settle bool) int {
	slot, ok := s.unsettled[index]
	if !ok {
		slot = s.slots
		s.slots++
	}
	if settle {
		if ok {
			delete(s.unsettled, index)
		}
		s.settled.add(int64(index))
		return slot
	}
	if s.unsettled == nil {
		s.unsettled = map[int]int{}
	}
	s.unsettled[index] = slot
	return slot
}

func (s *stageValues) seriesFor(id int64, expected int) int {
	i, ok := slices.BinarySearchFunc(s.series, id, func(s series, id int64) int { return cmp.Compare(s.id, id) })
	if ok {
		return i
	}
	if s.series == nil {
		s.series = make([]series, 0, expected)
	}
	ignored := true
	if s.owner != nil {
		metric, known := s.owner.known.lookup(id)
		ignored = !known || metric.place > s.knownThen
	}
	s.series = slices.Insert(s.series, i, series{id: id, ignored: ignored})
	return i
}

func (v *stageValues) record(s *series, slot int, value, taskID int64) {
	if s.ignored {
		return
	}
	if len(s.values) == 0 || value > s.highest {
		s.highest, s.task = value, taskID
	}
	if slot >= cap(s.values) { // in few steps, but not on the stage's word alone
		v.valueBytes -= sliceSize(s.values)
		s.values = slices.Grow(s.values, max(slot+1, min(v.numTasks, 16*(slot+8)), 2*slot)-len(s.values))
		v.valueBytes += sliceSize(s.values)
	}
	s.values = s.values[:max(len(s.values), slot+1)]
	s.values[slot] = value
}

// aggregator sums up a query's metrics. It keeps its scratch space between queries.
type aggregator struct {
	sources []source
	values  []int64
	results MetricValues
}

func (a *aggregator) size() int64 {
	return sliceSize(a.sources) + sliceSize(a.values) + sliceSize(a.results)
}

// source is a stage's series, or else one value from the driver.
type source struct {
	id     int64
	stage  *stageValues
	series *series
	value  int64
}

func (a *aggregator) aggregate(query *openExecution) MetricValues {
	a.sources, a.results = a.sources[:0], a.results[:0]
	for _, stage := range inSetOrder(query.stages) {
		for i := range stage.series {
			if s := &stage.series[i]; !s.ignored {
				a.sources = append(a.sources, source{id: s.id, stage: stage, series: s})
			}
		}
	}
	for _, update := range query.driver {
		a.sources = append(a.sources, source{id: update.ID, value: update.Value})
	}
	slices.SortStableFunc(a.sources, func(a, b source) int { return cmp.Compare(a.id, b.id) })

	for rest := a.sources; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].id == rest[0].id {
			n++
		}
		if metric, ok := query.known.lookup(rest[0].id); ok {
			a.results = append(a.results, a.summarize(rest[:n], metric.kind))
		}
		rest = rest[n:]
	}
	clear(a.sources)
	return slices.Clone(a.results)
}

func (a *aggregator) summarize(sources []source, kind metricKind) MetricValue {
	result := MetricValue{AccumulatorID: sources[0].id, Stage: OnDriver}
	values, zeros, highest := a.values[:0], 0, int64(0)
	for _, s := range sources {
		if s.series == nil {
			values = append(values, s.value)
			if s.value > highest {
				result.Stage = OnDriver
			}
			continue
		}
		values = append(values, s.series.values...)
		zeros += max(0, s.stage.numTasks-len(s.series.values))
		if result.Stage == OnDriver || s.series.highest > highest {
			highest = s.series.highest
			result.Stage, result.Attempt, result.Task = int32(s.stage.id), int32(s.stage.attempt), s.series.task
		}
	}
	a.values = values

	switch kind {
	case averageMetric:
		values, zeros = slices.DeleteFunc(values, func(v int64) bool { return v <= 0 }), 0
	case spreadMetric: // a task that did not measure it reports -1
		values = slices.DeleteFunc(values, func(v int64) bool { return v < 0 })
	}
	for _, v := range values {
		result.Total += v
	}
	result.Count = int64(len(values) + zeros)
	if kind == sumMetric || len(values) == 0 {
		return result
	}
	result.Max = slices.Max(values)
	if zeros == 0 {
		result.Min = slices.Min(values)
	}
	if middle := int(result.Count/2) - zeros; middle >= 0 {
		result.Median = quickselect(values, middle)
	}
	return result
}
