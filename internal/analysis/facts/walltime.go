package facts

import (
	"cmp"
	"slices"

	"github.com/sparklog/sparklog/status"
)

// WallTime says where an application's time went. Its four parts add up to Total.
type WallTime struct {
	Total      int64      `json:"total"`
	StartUp    int64      `json:"startUp"`    // before the first stage
	DriverOnly int64      `json:"driverOnly"` // later, while no stage ran
	Unknown    int64      `json:"unknown"`    // in place of those two, if the log lacks jobs that may have run then
	Stages     int64      `json:"stages"`
	Critical   []PathStep `json:"criticalPath"` // Stages, stage by stage, the longest first
}

// PathStep is the time for which the application waited on one stage.
type PathStep struct {
	StageID int    `json:"stageId"`
	Attempt int    `json:"attempt"`
	Name    string `json:"name"`
	Time    int64  `json:"time"`
}

// maxStageGap is how soon after one stage's end another must start to count as having waited for it.
// Parents' ids cannot tell: adaptive execution runs each parent in a job of its own, under another id.
const maxStageGap = 500

// Breakdown finds the critical path by walking back from the end of the application:
//
//  1. At the present moment, pick the stage that was waited for: the one that had just ended, or else the oldest still running.
//  2. Charge it with the time since its start, and move back to that moment.
//  3. Time in which no stage ran is the driver's.
func Breakdown(app *status.App) WallTime {
	start, end := Span(app)
	type run struct {
		*status.Stage
		from, to int64
	}
	var runs []run
	firstStage := end
	for _, stage := range app.Stages {
		r := run{stage, max(start, stage.SubmissionTime), min(end, cmp.Or(stage.CompletionTime, end))}
		if stage.SubmissionTime > 0 && r.to > r.from {
			runs, firstStage = append(runs, r), min(firstStage, r.from)
		}
	}
	slices.SortStableFunc(runs, func(a, b run) int { return cmp.Compare(a.to, b.to) })

	w := WallTime{Total: end - start, StartUp: firstStage - start, Critical: []PathStep{}}
	under := run{from: end} // of the stages that end after now, the one that began first
	for now := end; now > firstStage; {
		for len(runs) > 0 && runs[len(runs)-1].to > now {
			if last := runs[len(runs)-1]; last.from < under.from {
				under = last
			}
			runs = runs[:len(runs)-1]
		}
		waitedFor, covered := under, under.from < now
		if n := len(runs); n > 0 && (!covered || runs[n-1].to >= max(now-maxStageGap, under.from)) {
			waitedFor = runs[n-1]
			if !covered {
				now = waitedFor.to
			}
		}
		w.Critical = append(w.Critical, PathStep{waitedFor.ID, waitedFor.Attempt, StageLabel(app, waitedFor.Stage), now - waitedFor.from})
		w.Stages += now - waitedFor.from
		now = waitedFor.from
	}
	if jobsMissing(app) {
		w.StartUp, w.Unknown = 0, w.Total-w.Stages
	}
	w.DriverOnly = w.Total - w.StartUp - w.Unknown - w.Stages
	slices.SortFunc(w.Critical, func(a, b PathStep) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.StageID, b.StageID), cmp.Compare(a.Attempt, b.Attempt))
	})
	return w
}
