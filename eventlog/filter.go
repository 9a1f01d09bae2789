package eventlog

import (
	"slices"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
)

// action is what the listener does with an event.
type action int

const (
	skip action = iota
	write
	writeAndFlush
)

// filter decides, as Spark does, which events reach the log and in what form.
type filter struct {
	excluded               []string
	blockUpdates           bool
	executorMetrics        bool
	taskMetricAccumulators bool
}

func readFilter(r *conf.Reader) filter {
	return filter{
		// The listener writes the log's one LogStart line itself.
		excluded:               append(conf.EventLogExcluded.Read(r), new(events.LogStart).EventName()),
		blockUpdates:           conf.EventLogBlockUpdates.Read(r),
		executorMetrics:        conf.EventLogStageExecutorMetrics.Read(r),
		taskMetricAccumulators: conf.EventLogTaskMetricsAccumulators.Read(r),
	}
}

func (f *filter) actionFor(e events.Event) action {
	if slices.Contains(f.excluded, e.EventName()) {
		return skip
	}
	switch e := e.(type) {
	case *events.TaskStart, *events.TaskGettingResult, *events.TaskEnd, *events.StageSubmitted, *events.EnvironmentUpdate:
		return write
	case *events.SpeculativeTaskSubmitted, *events.UnschedulableTaskSetAdded, *events.UnschedulableTaskSetRemoved:
		return skip
	case *events.BlockUpdated:
		return onlyIf(f.blockUpdates, writeAndFlush)
	case *events.StageExecutorMetrics:
		return onlyIf(f.executorMetrics, write)
	case *events.ExecutorMetricsUpdate:
		return onlyIf(f.executorMetrics && e.ExecutorID == events.DriverID, write)
	case interface{ LogEvent() bool }:
		return onlyIf(e.LogEvent(), writeAndFlush)
	}
	return writeAndFlush
}

func onlyIf(wanted bool, a action) action {
	if wanted {
		return a
	}
	return skip
}

// trim returns e without the accumulables that the log leaves out. Other queues
// are reading e, so a change makes a copy.
func (f *filter) trim(e events.Event) events.Event {
	switch e := e.(type) {
	case *events.TaskStart:
		if len(e.Task.Accumulables) > 0 {
			trimmed := *e
			trimmed.Task.Accumulables = nil
			return &trimmed
		}
	case *events.StageSubmitted:
		trimmed := *e
		trimmed.Stage.Accumulables = nil
		return &trimmed
	case *events.TaskEnd:
		if kept := f.kept(e.Task.Accumulables); len(kept) < len(e.Task.Accumulables) {
			trimmed := *e
			trimmed.Task.Accumulables = kept
			return &trimmed
		}
	case *events.StageCompleted:
		trimmed := *e
		trimmed.Stage.Accumulables = f.kept(e.Stage.Accumulables)
		return &trimmed
	}
	return e
}

func (f *filter) kept(all []events.Accumulable) []events.Accumulable {
	if f.taskMetricAccumulators {
		return all
	}
	return slices.DeleteFunc(slices.Clone(all), func(a events.Accumulable) bool { return a.IsTaskMetric() })
}
