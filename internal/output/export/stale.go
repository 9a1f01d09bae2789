package export

import (
	"context"
	"slices"
	"time"
)

// abandonedAfter is the age at which a temporary file cannot belong to an export that still runs.
const abandonedAfter = 24 * time.Hour

// removeStale removes the rows that no longer belong, and notes those that are kept under another redaction.
func (e *exporter) removeStale(ctx context.Context) error {
	for attempt, markers := range e.markers {
		if len(markers) == 0 || slices.ContainsFunc(markers, e.stillValid) {
			continue
		}
		if err := e.removeAttempt(ctx, attempt); err != nil {
			return err
		}
		e.result.Removed++
	}
	for attempt := range e.files {
		newest, listed := e.application(attempt)
		err := e.removeFiles(ctx, attempt, func(f file) bool {
			if f.temporary() {
				return time.Since(f.modified) > abandonedAfter
			}
			return listed && f.partition != newest.partition // release 0.1.0 kept an overwritten run of another date
		})
		if err != nil {
			return err
		}
		markers, files := e.markers[attempt], e.files[attempt]
		first := slices.IndexFunc(files, func(f file) bool { return !f.temporary() })
		if first >= 0 && (len(markers) != 1 || markers[0].redaction != e.redaction) {
			e.result.OtherRedaction = append(e.result.OtherRedaction, e.store.Location(e.pathOf(files[first])))
		}
	}
	slices.Sort(e.result.OtherRedaction)
	return nil
}

// stillValid reports whether a marker's log is gone, cannot be read, or still holds the marker's attempt.
func (e *exporter) stillValid(m marker) bool {
	return e.holds[m.log] == "" || e.holds[m.log] == m.attempt
}

// removeAttempt first marks the attempt as unfinished, so that half of it is never taken for the whole.
func (e *exporter) removeAttempt(ctx context.Context, attempt string) error {
	m := e.markers[attempt][0]
	if err := e.markOnly(ctx, marker{m.log, unfinished, attempt, unfinished, unfinished}); err != nil {
		return err
	}
	if err := e.removeFiles(ctx, attempt, func(file) bool { return true }); err != nil {
		return err
	}
	return e.removeMarkers(ctx, attempt, func(marker) bool { return true })
}
