package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
)

// Passed is a log that is passed over for another with the same application id and attempt id.
type Passed struct {
	eventlog.Skipped
	OtherUser bool // it is another user's run, and so no copy of the log that is used
}

// Choose returns one log for each attempt among logs, in their order, and the others with the reason for passing them over.
// It is the choice that a [Catalog] lists. It reads the two ends of every log, and the whole of those that have a copy.
// A log that names no application yet, or cannot be read, is among the chosen: the caller gets its error on reading it.
// The only error is that of ctx.
func Choose(ctx context.Context, logs []*eventlog.Log) (chosen []*eventlog.Log, passed []Passed, err error) {
	chooser := NewChooser()
	defer chooser.Close()
	return chooser.Choose(ctx, logs)
}

// A Chooser is [Choose] for one goroutine that lists a source again and again. It reads only what has changed.
type Chooser struct{ catalog *Catalog }

// NewChooser returns a Chooser that has seen no log. The caller closes it.
func NewChooser() *Chooser { return &Chooser{New(Config{Workers: 8})} }

// Close releases the copies that are kept open because they are growing.
func (ch *Chooser) Close() { ch.catalog.Close() }

// Choose is like the function [Choose].
func (ch *Chooser) Choose(ctx context.Context, logs []*eventlog.Log) (chosen []*eventlog.Log, passed []Passed, err error) {
	c := ch.catalog
	_ = c.describeAll(ctx, 0, c.reconcile(0, logs, time.Now(), nil)) // its error is ctx's
	c.countCopies(ctx)
	if ctx.Err() != nil {
		return nil, nil, ctx.Err()
	}
	isPassed := map[string]bool{}
	for _, entries := range c.sharingAnID() {
		for _, skipped := range passedOver(assemble(entries)) {
			passed, isPassed[skipped.Path] = append(passed, skipped), true
		}
	}
	slices.SortFunc(passed, func(a, b Passed) int { return cmp.Compare(a.Path, b.Path) })
	return slices.DeleteFunc(slices.Clone(logs), func(log *eventlog.Log) bool { return isPassed[log.Path] }), passed, nil
}

// sharingAnID returns the entries of each application id that has more than one.
func (c *Catalog) sharingAnID() (groups [][]*entry) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, entries := range c.byApp {
		if len(entries) > 1 {
			groups = append(groups, entries)
		}
	}
	return groups
}

// assemble makes an application of the logs that carry its id, or returns nil if there are none.
func assemble(entries []*entry) *apps.Application {
	switch len(entries) {
	case 0:
		return nil
	case 1:
		return &apps.Application{ID: entries[0].Attempt.ID, Attempts: []*apps.Attempt{entries[0].Attempt}}
	}
	return apps.Assemble(rank(entries))
}

// rank puts the logs of one application id in order of preference: by user, then by run, then by content.
func rank(entries []*entry) []*apps.Attempt {
	entries = slices.Clone(entries)
	placeOf := placeRuns(entries)
	slices.SortFunc(entries, func(a, b *entry) int {
		return cmp.Or(
			cmp.Compare(placeOf[a.run()], placeOf[b.run()]),
			cmp.Compare(b.endTime(), a.endTime()),
			cmp.Compare(b.Content.Events, a.Content.Events),
			cmp.Compare(a.Content.Problems, b.Content.Problems),
			trueFirst(!a.log.InProgress, !b.log.InProgress),
			trueFirst(a.hasSparksName(), b.hasSparksName()),
			cmp.Compare(a.log.Path, b.log.Path))
	})
	attempts := make([]*apps.Attempt, len(entries))
	for i, e := range entries {
		attempts[i] = e.Attempt
	}
	return attempts
}

// A run is what the copies of a log have in common.
type run struct {
	user, attemptID string
	start           int64
}

func (e *entry) run() run { return run{e.Attempt.User, e.Attempt.AttemptID, e.Attempt.StartTime} }

// placeRuns numbers the runs of one application id in order of preference, and reorders entries.
//
// The first user is the one with a log under Spark's name for it, then with the first attempt, then with the first start.
// Of a user's runs, one with a log under that name comes first, and then the latest, as if it had overwritten the others.
// A log that has lost its start event counts as a copy of the first run with its attempt id.
func placeRuns(entries []*entry) map[run]int {
	byName := func(a, b *entry) int {
		return cmp.Or(trueFirst(!a.Attempt.LacksStart, !b.Attempt.LacksStart), trueFirst(a.hasSparksName(), b.hasSparksName()))
	}
	slices.SortFunc(entries, func(a, b *entry) int {
		x, y := a.run(), b.run()
		return cmp.Or(byName(a, b), cmp.Compare(x.attemptID, y.attemptID),
			cmp.Compare(x.start, y.start), cmp.Compare(a.log.Path, b.log.Path))
	})
	users := map[string]int{}
	for i, e := range slices.Backward(entries) {
		users[e.Attempt.User] = i
	}
	slices.SortStableFunc(entries, func(a, b *entry) int {
		x, y := a.run(), b.run()
		return cmp.Or(cmp.Compare(users[x.user], users[y.user]), byName(a, b), cmp.Compare(y.start, x.start))
	})
	runs, attempts := map[run]int{}, map[string]int{}
	for i, e := range slices.Backward(entries) {
		runs[e.run()], attempts[e.Attempt.AttemptID] = i, i
	}
	for _, e := range entries {
		if e.Attempt.LacksStart {
			runs[e.run()] = attempts[e.Attempt.AttemptID]
		}
	}
	return runs
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

func (e *entry) hasSparksName() bool {
	return e.log.Name().Base == eventlog.BaseName(e.Attempt.ID, e.Attempt.AttemptID)
}

// endTime is that of the end event, which a log may hold before it is marked finished.
func (e *entry) endTime() int64 { return cmp.Or(e.Attempt.EndTime, e.Content.EndTime) }

// passedOver returns the logs of app that are not used, each with the reason.
func passedOver(app *apps.Application) (passed []Passed) {
	for _, attempt := range app.Candidates {
		used := app.Attempt(attempt.AttemptID)
		if used == attempt {
			continue
		}
		reason := "it has the same application id as " + used.Log + ", which is used in its place"
		otherUser := attempt.User != used.User && !mayBeCopies(attempt, used)
		if otherUser {
			reason += fmt.Sprintf("; this log's user is %q, and that one's is %q", attempt.User, used.User)
		}
		passed = append(passed, Passed{eventlog.Skipped{Path: attempt.Log, Reason: reason}, otherUser})
	}
	return passed
}

// mayBeCopies reports whether it takes their content to choose between two logs of one application id.
func mayBeCopies(a, b *apps.Attempt) bool {
	return a.AttemptID == b.AttemptID && (a.SameRun(b) || a.LacksStart || b.LacksStart)
}
