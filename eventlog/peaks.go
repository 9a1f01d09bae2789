package eventlog

import (
	"maps"
	"slices"

	"github.com/sparklog/sparklog/events"
)

type stageAttempt struct{ stage, attempt int }

// everyStage is what the driver's heartbeats name, since it works for them all.
var everyStage = stageAttempt{-1, -1}

// stagePeaks holds each executor's peak metrics during each running stage attempt.
type stagePeaks map[stageAttempt]map[string]*events.ExecutorMetrics

// observe updates the peaks from e, and returns any events to log just before it.
func (p stagePeaks) observe(e events.Event) []events.Event {
	switch e := e.(type) {
	case *events.StageSubmitted:
		p[stageAttempt{e.Stage.StageID, e.Stage.AttemptID}] = map[string]*events.ExecutorMetrics{}
	case *events.TaskEnd:
		p.raise(stageAttempt{e.StageID, e.StageAttemptID}, e.Task.ExecutorID, &e.ExecutorMetrics)
	case *events.ExecutorMetricsUpdate:
		for _, update := range e.Stages {
			reported := stageAttempt{update.StageID, update.StageAttemptID}
			for running := range p {
				if reported == running || reported == everyStage {
					p.raise(running, e.ExecutorID, &update.Metrics)
				}
			}
		}
	case *events.StageExecutorMetrics:
		// Whoever posts these, as in replaying a log, must not get them twice.
		delete(p[stageAttempt{e.StageID, e.StageAttemptID}], e.ExecutorID)
	case *events.StageCompleted:
		return p.finish(stageAttempt{e.Stage.StageID, e.Stage.AttemptID})
	}
	return nil
}

func (p stagePeaks) raise(stage stageAttempt, executor string, seen *events.ExecutorMetrics) {
	executors, isRunning := p[stage]
	if !isRunning {
		return
	}
	if executors[executor] == nil {
		executors[executor] = new(*seen)
	}
	executors[executor].Raise(seen)
}

func (p stagePeaks) finish(done stageAttempt) (summaries []events.Event) {
	for _, executor := range slices.Sorted(maps.Keys(p[done])) {
		summaries = append(summaries, &events.StageExecutorMetrics{
			ExecutorID: executor, StageID: done.stage, StageAttemptID: done.attempt, Metrics: *p[done][executor],
		})
	}
	// An earlier attempt may never complete.
	maps.DeleteFunc(p, func(s stageAttempt, _ map[string]*events.ExecutorMetrics) bool {
		return s.stage == done.stage && s.attempt <= done.attempt
	})
	return summaries
}
