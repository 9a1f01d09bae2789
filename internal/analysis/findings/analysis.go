package findings

import (
	"cmp"
	"slices"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/plan"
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
	stages     []*stage // the attempts in which a task has ended
	plans      []*plan.Plan
	waste      *waste

	runs           map[int][]*status.Stage // see runsOf
	queryTaskTimes map[int64]float64       // see queryTaskTime

	idleExplained float64 // idle core time that an imbalance finding already accounts for
}

func newAnalysis(app *status.App) *analysis {
	causes := facts.Causes(app)
	a := &analysis{
		app: app, causes: causes, summary: facts.SummarizeWith(app, causes), wallTime: facts.Breakdown(app),
		held: facts.CoresHeld(app), busy: facts.CoresBusy(app), runs: map[int][]*status.Stage{},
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
	for _, query := range app.Executions {
		a.plans = append(a.plans, plan.New(app, query))
	}
	a.findWaste()
	return a
}

// runsOf returns the attempts at a stage in order of submission.
func (a *analysis) runsOf(stageID int) []*status.Stage {
	if a.runs[stageID] == nil {
		a.runs[stageID] = slices.SortedStableFunc(slices.Values(a.app.StageAttempts(stageID)), func(x, y *status.Stage) int {
			return cmp.Compare(x.SubmissionTime, y.SubmissionTime)
		})
	}
	return a.runs[stageID]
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

func millis[N int64 | float64](ms N) string { return format.Duration(int64(ms)) }
