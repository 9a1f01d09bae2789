package findings

import (
	"github.com/sparklog/sparklog/internal/insight"
	"github.com/sparklog/sparklog/status"
)

// Report says how an application ended, why, where its time went and what to change.
type Report struct {
	ID        string `json:"id"`
	AttemptID string `json:"attemptId,omitempty"`
	Name      string `json:"name"`
	User      string `json:"user"`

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

// NewReport reports on an application.
func NewReport(app *status.App) *Report {
	a := newAnalysis(app)
	r := &Report{
		ID: app.ID, AttemptID: app.AttemptID, Name: app.Name, User: app.User,
		Summary: a.summary, WallTime: a.wallTime, Findings: a.findings(),
	}
	causes := insight.Causes(app)
	r.Causes = append([]insight.Cause{}, causes[:min(len(causes), maxCauses)]...)
	r.WallTime.Critical = r.WallTime.Critical[:min(len(r.WallTime.Critical), maxPathSteps)]
	return r
}
