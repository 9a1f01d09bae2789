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

// Choose returns one log for each attempt among logs, in their order, and the others with the reason for passing them over.
// It is the choice that a [Catalog] lists. It reads the two ends of every log, and the whole of those that have a copy.
// A log that names no application yet, or cannot be read, is among the chosen: the caller meets its error on reading it.
// The only error is that of ctx.
func Choose(ctx context.Context, logs []*eventlog.Log) (chosen []*eventlog.Log, passed []eventlog.Skipped, err error) {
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

// Choose is like the function.
func (ch *Chooser) Choose(ctx context.Context, logs []*eventlog.Log) (chosen []*eventlog.Log, passed []eventlog.Skipped, err error) {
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
	slices.SortFunc(passed, func(a, b eventlog.Skipped) int { return cmp.Compare(a.Path, b.Path) })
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

// rank puts the logs of one application id in order of preference:
//
//  1. by user: the one who has a log under Spark's name for it, and then the one who started first;
//  2. by run: one that has a log under that name;
//  3. by content: the later end event, more events, fewer problems, and a finished log before one in progress.
//
// A log that has lost its start event counts as a copy of the first.
func rank(entries []*entry) []*apps.Attempt {
	type run struct {
		user, attemptID string
		start           int64
	}
	runOf := func(e *entry) run { return run{e.Attempt.User, e.Attempt.AttemptID, e.Attempt.StartTime} }
	entries = slices.SortedFunc(slices.Values(entries), func(a, b *entry) int {
		return cmp.Or(
			trueFirst(!a.Attempt.LacksStart, !b.Attempt.LacksStart), trueFirst(a.hasSparksName(), b.hasSparksName()),
			cmp.Compare(a.Attempt.StartTime, b.Attempt.StartTime), cmp.Compare(a.Key, b.Key))
	})
	place, named := map[string]int{"": 0}, map[run]bool{}
	for i, e := range entries {
		if _, ok := place[e.Attempt.User]; !ok {
			place[e.Attempt.User] = i
		}
		named[runOf(e)] = named[runOf(e)] || e.hasSparksName() || e.Attempt.LacksStart && named[runOf(entries[0])]
	}
	slices.SortStableFunc(entries, func(a, b *entry) int {
		return cmp.Or(
			cmp.Compare(place[a.Attempt.User], place[b.Attempt.User]), trueFirst(named[runOf(a)], named[runOf(b)]),
			cmp.Compare(b.endTime(), a.endTime()), cmp.Compare(b.Content.Events, a.Content.Events),
			cmp.Compare(a.Content.Problems, b.Content.Problems), trueFirst(!a.log.InProgress, !b.log.InProgress))
	})
	attempts := make([]*apps.Attempt, len(entries))
	for i, e := range entries {
		attempts[i] = e.Attempt
	}
	return attempts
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

// passedOver names the logs of app that give way to another.
func passedOver(app *apps.Application) (passed []eventlog.Skipped) {
	for _, attempt := range app.Candidates {
		used := app.Attempt(attempt.AttemptID)
		if used == attempt {
			continue
		}
		reason := "it has the same application id as " + used.Log + ", which is used in its place"
		if !mayBeCopies(attempt, used) {
			reason += fmt.Sprintf("; this log's user is %q, and that one's is %q", attempt.User, used.User)
		}
		passed = append(passed, eventlog.Skipped{Path: attempt.Log, Reason: reason})
	}
	return passed
}

// mayBeCopies reports whether it takes their content to choose between two logs of one application id.
func mayBeCopies(a, b *apps.Attempt) bool {
	return a.AttemptID == b.AttemptID && (a.User == b.User || a.LacksStart || b.LacksStart)
}
