// Package analyze makes the report on an opened application, and compares two of them.
// The command, the API, the pages, the export and the public analysis package all get theirs here.
package analyze

import (
	"context"
	"fmt"

	"github.com/sparklog/sparklog/internal/analysis/compare"
	"github.com/sparklog/sparklog/internal/analysis/findings"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/fleet"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/status"
)

// Account returns the summary, causes, wall time and findings of opened, with lists of full length.
// The caller is inside opened.Store.Read, which gave it app. The result may be shared, so it must not be changed.
func Account(opened *apps.Opened, app *status.App) findings.Account {
	return apps.Derive(opened, app, findings.Analyze)
}

// Report returns the report on an opened attempt.
func Report(opened *apps.Opened) *findings.Report {
	r := &findings.Report{ID: opened.ID, AttemptID: opened.AttemptID, Name: opened.Name, User: opened.User}
	opened.Store.Read(func(app *status.App) {
		r.Account = Account(opened, app).Shortened()
		r.Problems = apps.CountProblems(app, opened.Damage)
	})
	r.Summary = opened.AtPresent(r.Summary)
	return r
}

// ErrNoPrevious is the error of [Baseline] for the first run of its name.
var ErrNoPrevious = fmt.Errorf("%w: no earlier run has the same name", apps.ErrNotFound)

// Baseline returns the attempt to compare another with: the one that the ids name, or the previous run if id is empty.
func Baseline(ctx context.Context, provider apps.Provider, of *apps.Attempt, id, attemptID string) (*apps.Attempt, error) {
	if id != "" {
		_, attempt, err := apps.Resolve(ctx, provider, id, attemptID)
		return attempt, err
	}
	if previous := fleet.Previous(provider.Applications(ctx), of); previous != nil {
		return previous, nil
	}
	return nil, ErrNoPrevious
}

// Compare compares two opened attempts, reading both at once. A panic in either is raised on the caller's goroutine.
func Compare(before, after *apps.Opened) *compare.Comparison {
	var earlier *compare.Run
	done := make(chan error, 1)
	go func() {
		done <- panics.Run(before.ID, func() { earlier = Run(before) })
	}()
	later := Run(after)
	if err := <-done; err != nil {
		panic(err)
	}
	return compare.Diff(earlier, later)
}

// Run returns one side of a comparison, under the id and name by which the attempt is listed.
func Run(opened *apps.Opened) (run *compare.Run) {
	opened.Store.Read(func(app *status.App) { run = compare.NewRun(app) })
	run.ID, run.AttemptID, run.Name = opened.ID, opened.AttemptID, opened.Name
	run.Summary = opened.AtPresent(run.Summary)
	return run
}
