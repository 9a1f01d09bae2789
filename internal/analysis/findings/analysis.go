package findings

import (
	"cmp"
	"slices"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

// analysis is what the rules share.
type analysis struct {
	app        *status.App
	causes     []facts.Cause
	summary    facts.Summary
	wallTime   facts.WallTime
	start, end int64
	held, busy facts.Level
	stages     []*stage      // the attempts in which a task has ended
	waste      *waste        // see wasted
	runs       map[int][]run // see runsOf

	idleExplained float64 // idle core time that a finding of balance accounts for
}

func newAnalysis(app *status.App) *analysis {
	causes := facts.Causes(app)
	a := &analysis{
		app: app, causes: causes, summary: facts.SummarizeWith(app, causes), wallTime: facts.Breakdown(app),
		held: facts.CoresHeld(app), busy: facts.CoresBusy(app), runs: map[int][]run{},
	}
	a.start, a.end = facts.Span(app)
	critical := make(map[*status.Stage]int64, len(a.wallTime.Critical))
	for _, step := range a.wallTime.Critical {
		critical[app.Stage(step.StageID, step.Attempt)] = step.Time
	}
	for _, s := range app.Stages {
		if len(s.Executors) > 0 && s.FirstLaunchTime > 0 {
			a.stages = append(a.stages, a.newStage(s, critical[s]))
		}
	}
	return a
}

// A run is an attempt at a stage, with the task time of itself and all that were submitted later.
type run struct {
	*status.Stage
	taskTimeSince float64
}

// runsOf returns the attempts at a stage in order of submission.
func (a *analysis) runsOf(stageID int) []run {
	runs, known := a.runs[stageID]
	if known {
		return runs
	}
	for _, s := range a.app.StageAttempts(stageID) {
		runs = append(runs, run{Stage: s})
	}
	slices.SortStableFunc(runs, func(x, y run) int { return cmp.Compare(x.SubmissionTime, y.SubmissionTime) })
	var sum float64
	for i, r := range slices.Backward(runs) {
		sum += float64(facts.TaskTime(r.Stage))
		runs[i].taskTimeSince = sum
	}
	a.runs[stageID] = runs
	return runs
}

// submittedSince returns those of runs that were submitted at a time or later.
func submittedSince(runs []run, time int64) []run {
	i, _ := slices.BinarySearchFunc(runs, time, func(r run, time int64) int { return cmp.Compare(r.SubmissionTime, time) })
	return runs[i:]
}

// coreTime is what the run cost, or as much of that as the log shows.
func (a *analysis) coreTime() float64 {
	if held := a.summary.CoreTimeHeld; held.Valid {
		return float64(held.Value)
	}
	return max(a.held.Mean(a.start, a.end), a.busy.Mean(a.start, a.end)) * float64(a.end-a.start)
}

// work is the cost of core time that went to waste, as if the cores had shared it evenly.
func (a *analysis) work(coreTime float64) cost {
	coreTime = max(0, coreTime)
	return cost{coreTime / max(1, a.held.Mean(a.start, a.end)), coreTime}
}

// delay is the cost of holding up the whole application, at some point between two times.
func (a *analysis) delay(time float64, from, to int64) cost {
	return cost{time, time * max(1, a.held.Mean(from, to))}
}

func millis[N int64 | float64](ms N) string { return format.Millis(int64(ms)) }
