// Package report writes the report on a run, and the comparison of two runs, as text for a terminal.
package report

import (
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/findings"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/text/printable"
)

// Write writes a report. Its links point to the history server at the URL server.
func Write(w io.Writer, r *findings.Report, server string) error {
	pages := strings.TrimSuffix(server, "/") + "/history/" + format.Attempt(url.PathEscape(r.ID), url.PathEscape(r.AttemptID)) + "/"
	return describeReport(r, pages).print(w)
}

// A document is lines for a terminal, any of which may hold text from a log.
type document []string

func (d *document) add(format string, args ...any) { *d = append(*d, fmt.Sprintf(format, args...)) }
func (d *document) heading(title string)           { *d = append(*d, "", title) }

func (d document) print(w io.Writer) error {
	var text strings.Builder
	for _, line := range d {
		text.WriteString(printable.Line(line) + "\n")
	}
	_, err := io.WriteString(w, text.String())
	return err
}

func describeOutcome(s facts.Summary) string {
	switch s.Outcome {
	case facts.Silent:
		return "silent since " + time.UnixMilli(s.LastEventTime).UTC().Format(time.DateTime) + " UTC, after " + format.Duration(s.Duration)
	case facts.Running:
		return "running for " + format.Duration(s.Duration)
	}
	return string(s.Outcome) + " after " + format.Duration(s.Duration)
}

func describeCores(s facts.Summary) string {
	held, busy := format.CoreTime(s.CoreTimeHeld.Value), format.CoreTime(s.CoreTimeBusy.Value)
	switch {
	case s.CoreTimeIdle().Valid:
		return "Cores were busy for " + busy + " of the " + held + " held."
	case s.CoreTimeBusy.Valid:
		return "Cores were busy for " + busy + "; the log does not say how many were held."
	case s.CoreTimeHeld.Valid:
		return "The log lacks others, so it cannot tell how much of the " + held + " held was used."
	}
	return "The log lacks others, so it cannot tell how busy the cores were."
}

func describeReport(r *findings.Report, pages string) (d document) {
	s := r.Summary
	d.add("%s (%s): %s", r.Name, format.Attempt(r.ID, r.AttemptID), describeOutcome(s))
	d.add("%s (%d failed) and %s. %s", format.Counted(s.Jobs, "job"), s.FailedJobs, format.Counted(s.Tasks, "task"), describeCores(s))
	if r.Problems > 0 {
		d.add("Events are missing in %s; sparklog verify lists them.", format.Counted(r.Problems, "place"))
	}
	for i, cause := range r.Causes {
		if i < 2 {
			d.heading([]string{"Root cause", "Other failures"}[i])
		}
		d.describeCause(cause, pages)
	}

	w := r.WallTime
	row := func(time int64, what string) {
		d.add("  %11s %3.0f%%  %s", format.Duration(time), 100*float64(time)/float64(max(1, w.Total)), what)
	}
	d.heading("Where the time went")
	if w.Unknown > 0 {
		row(w.Unknown, "unknown, since the log lacks jobs")
	} else {
		row(w.StartUp, "start-up, before the first stage")
		row(w.DriverOnly, "driver only, with no stage running")
	}
	row(w.Stages, "stages, of which the run waited longest on:")
	for _, step := range w.Critical[:min(len(w.Critical), 5)] {
		row(step.Time, fmt.Sprintf("  stage %s (%s)", facts.StageNumber(step.StageID, step.Attempt), step.Name))
	}

	if len(r.Findings) == 0 {
		d.heading("No findings: no rule sees a fault that costs 1% of the run.")
		return d
	}
	d.heading("Findings, the costliest first")
	for i, f := range r.Findings {
		if i > 0 {
			d.add("")
		}
		d.add("  %d. %s [%s]", i+1, f.Title, f.Rule)
		d.add("     Cost: %s", f.Cost())
		for _, evidence := range f.Evidence {
			d.add("     %s", evidence.Text)
			d.add("       %s", pages+evidence.Link)
		}
		if more := f.Places - len(f.Evidence); more > 0 {
			d.add("     And in %s.", format.Counted(more, "more place"))
		}
		d.add("     Change: %s", f.Change)
	}
	return d
}

func (d *document) describeCause(c facts.Cause, pages string) {
	var where []string
	link := ""
	if c.ExecutionID.Valid {
		where, link = append(where, fmt.Sprint("query ", c.ExecutionID.Value)), facts.QueryLink(c.ExecutionID.Value)
	}
	if c.JobID.Valid {
		where, link = append(where, fmt.Sprint("job ", c.JobID.Value)), fmt.Sprint("jobs/job/?id=", c.JobID.Value)
	}
	if c.StageID.Valid {
		where = append(where, "stage "+facts.StageNumber(c.StageID.Value, c.StageAttempt))
		link = facts.StageLink(c.StageID.Value, c.StageAttempt)
	}
	if c.TaskID.Valid {
		where = append(where, fmt.Sprintf("task %d on %s (executor %s)", c.TaskID.Value, c.Host, c.ExecutorID))
	}
	slices.Reverse(where)
	d.add("  %s", c.Message)
	if c.Tasks > 0 {
		d.add("    First in %s. It failed %s and %s.",
			strings.Join(where, ", "), format.Counted(c.Tasks, "task attempt"), format.Counted(c.Jobs, "job"))
	} else if where != nil {
		d.add("    In %s.", strings.Join(where, ", "))
	}
	if c.Ending != "" {
		d.add("    The job ended with: %s", c.Ending)
	}
	if link != "" {
		d.add("    %s", pages+link)
	}
}
