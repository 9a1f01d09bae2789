package compare

import (
	"context"
	"fmt"

	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/fleet"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/status"
)

// ErrNoPrevious is the error for the first run of its name.
var ErrNoPrevious = fmt.Errorf("%w: no earlier run has the same name", apps.ErrNotFound)

// Baseline returns the attempt to compare another with: the one that the ids name,
// the latest attempt if attemptID is empty, or the previous run if id is empty too.
func Baseline(ctx context.Context, provider apps.Provider, of *apps.Attempt, id, attemptID string) (*apps.Attempt, error) {
	if id == "" {
		if previous := fleet.Previous(provider.Applications(ctx), of); previous != nil {
			return previous, nil
		}
		return nil, ErrNoPrevious
	}
	app, err := provider.Application(ctx, id, attemptID)
	switch {
	case err != nil:
		return nil, err
	case attemptID == "":
		return app.Latest(), nil
	case app.Attempt(attemptID) == nil:
		return nil, fmt.Errorf("%w: %s/%s", apps.ErrNotFound, id, attemptID)
	}
	return app.Attempt(attemptID), nil
}

// Attempts compares two opened attempts, reading both at once. A panic in either reading is raised on the caller's goroutine.
func Attempts(before, after *apps.Opened) *Comparison {
	var earlier *Run
	done := make(chan error, 1)
	go func() {
		done <- panics.Run(before.ID, func() { earlier = RunOf(before) })
	}()
	later := RunOf(after)
	if err := <-done; err != nil {
		panic(err)
	}
	return Diff(earlier, later)
}

// RunOf returns the run of an opened attempt, under the id and name by which it is listed.
func RunOf(opened *apps.Opened) (run *Run) {
	opened.Store.Read(func(app *status.App) { run = newRun(app) })
	run.ID, run.AttemptID, run.Name, run.Summary = opened.ID, opened.AttemptID, opened.Name, opened.AtPresent(run.Summary)
	return run
}

// NewRun takes from an application what [Diff] compares.
func NewRun(app *status.App) *Run { return newRun(app) }
