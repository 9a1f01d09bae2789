package export

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/catalog"
)

// choose returns the logs to write: those that have changed, and that a server would show.
// It reads an unchanged log only if a changed one has its application's id.
func (e *exporter) choose(ctx context.Context, logs []*eventlog.Log) ([]*eventlog.Log, error) {
	type logState struct{ log, state string }
	written := map[logState]marker{}
	for _, markers := range e.markers {
		if m := markers[0]; len(markers) == 1 { // there are more only after an interruption
			written[logState{m.log, m.state}] = m
		}
	}
	var changed []*eventlog.Log
	unchanged := map[*eventlog.Log]marker{}
	for _, log := range logs {
		key := digest(log.Key())
		if m, ok := written[logState{key, e.stateOf(log)}]; ok {
			unchanged[log], e.holds[key] = m, m.attempt
		} else {
			changed = append(changed, log)
		}
	}

	candidates, changedApps := e.identify(ctx, changed)
	for _, log := range logs {
		if m, ok := unchanged[log]; ok && changedApps[m.app] {
			candidates = append(candidates, log)
		} else if ok {
			e.result.Unchanged++
		}
	}
	chosen, passed, err := catalog.Choose(ctx, candidates)
	for _, file := range passed {
		e.skip(file.Skipped)
	}
	e.result.Unchanged += len(chosen)
	chosen = slices.DeleteFunc(chosen, func(log *eventlog.Log) bool { return unchanged[log] != marker{} })
	e.result.Unchanged -= len(chosen)
	return chosen, err
}

// identify returns those of logs that name an application, and the digests of the applications' ids.
func (e *exporter) identify(ctx context.Context, logs []*eventlog.Log) (named []*eventlog.Log, ids map[string]bool) {
	const atOnce = 8
	attempts, errs := make([]*apps.Attempt, len(logs)), make([]error, len(logs))
	var readers errgroup.Group
	readers.SetLimit(atOnce)
	for i, log := range logs {
		readers.Go(func() error {
			attempts[i], errs[i] = apps.Describe(ctx, log, nil)
			return ctx.Err()
		})
	}
	if readers.Wait() != nil {
		return nil, nil
	}
	ids = map[string]bool{}
	for i, log := range logs {
		e.recordError(log, errs[i])
		if errs[i] == nil {
			a := attempts[i]
			e.holds[digest(log.Key())] = digest(a.ID, a.AttemptID)
			named, ids[digest(a.ID)] = append(named, log), true
		}
	}
	return named, ids
}
