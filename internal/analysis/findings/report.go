package findings

import (
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/status"
)

// Report says how an application ended, why, where its time went and what to change.
type Report struct {
	ID        string `json:"id"`
	AttemptID string `json:"attemptId,omitempty"`
	Name      string `json:"name"`
	User      string `json:"user"`
	Problems  int64  `json:"problems"` // places where the log is damaged or lacks events; the report knows only the rest

	Account
}

// An Account is all that an application's events say of how it went.
type Account struct {
	Summary  facts.Summary  `json:"summary"`
	Causes   []facts.Cause  `json:"causes"` // the root cause first
	WallTime facts.WallTime `json:"wallTime"`
	Findings []Finding      `json:"findings"`
}

// Analyze runs every rule on app.
func Analyze(app *status.App) Account {
	a := newAnalysis(app)
	return Account{a.summary, a.causes, a.wallTime, a.findings()}
}

// What a report keeps of lists that grow with the log.
const (
	maxCauses    = facts.MaxDetails
	maxPathSteps = 10
)

// Shortened returns the account with only as many causes and critical stages as a report holds.
func (a Account) Shortened() Account {
	a.Causes = append([]facts.Cause{}, a.Causes[:min(len(a.Causes), maxCauses)]...)
	a.WallTime.Critical = a.WallTime.Critical[:min(len(a.WallTime.Critical), maxPathSteps)]
	return a
}
