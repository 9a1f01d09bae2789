// Package verify checks that an event log is whole: nothing is lost, every line is an event,
// and a finished log has its application's start and end.
package verify

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/pipeline"
	"github.com/sparklog/sparklog/internal/redact"
	"github.com/sparklog/sparklog/internal/text/format"
)

// The kinds of problem that are found only by decoding the events.
const (
	Gap     eventlog.ProblemKind = "gap"     // the writer recorded that it dropped events
	NoStart eventlog.ProblemKind = "noStart" // a finished log has no ApplicationStart
	NoEnd   eventlog.ProblemKind = "noEnd"   // a finished log has no ApplicationEnd
)

// Log decodes every line, calls report for each problem in order, and returns how many lines are events.
// progress may be nil.
func Log(ctx context.Context, log *eventlog.Log, report func(eventlog.Problem), progress func(done, total int64)) (int64, error) {
	var count atomic.Int64
	var started, ended atomic.Bool
	check := func(_ []byte, out *pipeline.Output) {
		switch event := out.Event().(type) {
		case nil:
			return
		case *events.ApplicationStart:
			started.Store(true)
		case *events.ApplicationEnd:
			ended.Store(true)
		case *events.Gap:
			amount := "an unknown number of events"
			if event.Dropped > 0 {
				amount = format.Counted(event.Dropped, "event")
			}
			out.Report(Gap, fmt.Sprintf("a gap: %q dropped %s", redact.Default().RedactText(event.Queue), amount))
		}
		count.Add(1)
	}
	err := pipeline.Run(ctx, log, pipeline.Job{Filter: check, Report: report, Progress: progress})
	if err != nil || log.InProgress {
		return count.Load(), err
	}
	first, last := log.Parts[0].Name, log.Parts[len(log.Parts)-1].Name
	if !started.Load() {
		report(eventlog.Problem{Kind: NoStart, File: first, Cause: "the application has no start event"})
	}
	if !ended.Load() {
		report(eventlog.Problem{Kind: NoEnd, File: last, Cause: "the log is named as finished, but the application has no end event"})
	}
	return count.Load(), nil
}
