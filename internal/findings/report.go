package findings

import (
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/insight"
	"github.com/sparklog/sparklog/status"
)

// Report says how an application ended, why, where its time went and what to change.
type Report struct {
	ID        string `json:"id"`
	AttemptID string `json:"attemptId,omitempty"`
	Name      string `json:"name"`
	User      string `json:"user"`
	Problems  int64  `json:"problems"` // places where the log is damaged or lacks events; the report knows only the rest

	Summary  insight.Summary  `json:"summary"`
	Causes   []insight.Cause  `json:"causes"` // the root cause first
	WallTime insight.WallTime `json:"wallTime"`
	Findings []Finding        `json:"findings"`
}

// What a report keeps of lists that grow with the log.
const (
	maxCauses    = 10
	maxPathSteps = 10
)

// NewReport reports on an opened attempt.
func NewReport(opened *apps.Opened) *Report {
	r := &Report{ID: opened.ID, AttemptID: opened.AttemptID, Name: opened.Name, User: opened.User}
	opened.Store.Read(func(app *status.App) {
		a, causes := newAnalysis(app), insight.Causes(app)
		r.Problems = opened.Damage.Count + int64(len(app.Gaps))
		r.Summary, r.WallTime, r.Findings = opened.AtPresent(a.summary), a.wallTime, a.findings()
		r.Causes = append([]insight.Cause{}, causes[:min(len(causes), maxCauses)]...)
	})
	r.WallTime.Critical = r.WallTime.Critical[:min(len(r.WallTime.Critical), maxPathSteps)]
	return r
}
