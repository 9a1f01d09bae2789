package main

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/analysis/findings"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/catalog"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/text/printable"
)

func newReport(s *session) *cobra.Command {
	var asJSON bool
	var failOn []string
	var server string
	command := &cobra.Command{
		Use:     "report LOG",
		Short:   "Say how a run ended and why, where its time went, and what to change",
		Example: "  sparklog report /tmp/spark-events/eventlog_v2_app-1\n  sparklog report app-1.zstd --fail-on failed,skew,20%",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			gate, err := findings.NewGate(failOn)
			if err != nil {
				return usageError{fmt.Errorf("--fail-on: %w", err)}
			}
			opened, err := s.replayLog(command.Context(), command.ErrOrStderr(), args[0])
			if err != nil {
				return err
			}
			var report *findings.Report
			err = panics.Run(args[0], func() { report = findings.NewReport(opened) })
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(command.OutOrStdout(), report)
			} else {
				err = describeReport(report, pagesOf(server, opened)).print(command.OutOrStdout())
			}
			if tripped := gate.Check(report); err == nil && tripped != nil {
				return fmt.Errorf("--fail-on: %s", strings.Join(tripped, "; "))
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	command.Flags().StringSliceVar(&failOn, "fail-on", nil,
		"exit with 1 on these `conditions`: a rule's name, any, a share of the run such as 20%, failed, failed-jobs, unfinished or damaged")
	command.Flags().StringVar(&server, "server", "http://127.0.0.1:18080", "the `URL` of the history server that links point to")
	return command
}

// replayLog reads the log at location, and warns if parts of it are missing.
func (s *session) replayLog(ctx context.Context, stderr io.Writer, location string) (*apps.Opened, error) {
	redactor, err := conf.RedactionRegex.Get(s.conf)
	if err != nil {
		return nil, usageError{err}
	}
	log, err := eventlog.OpenLog(ctx, location, s.conf)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	bar := newProgress(stderr, "Reading")
	var opened *apps.Opened
	err = panics.Catch(log.Path, func() (err error) {
		opened, err = catalog.Replay(ctx, log, redactor, bar.set)
		return err
	})
	bar.clear()
	if err != nil {
		return nil, fmt.Errorf("%s: %s", log.Path, strings.TrimPrefix(err.Error(), log.Path+": "))
	}
	if opened.Damage.Count > 0 {
		fmt.Fprintln(stderr, printable.Line(fmt.Sprintf("%s has %s, so figures may be too low. The first: %v",
			log.Path, format.Counted(opened.Damage.Count, "problem"), opened.Damage.Problems[0])))
	}
	return opened, nil
}

// pagesOf returns what goes before each link to an attempt's pages.
func pagesOf(server string, opened *apps.Opened) string {
	root := strings.TrimSuffix(server, "/") + "/history/" + url.PathEscape(opened.ID) + "/"
	if opened.AttemptID != "" {
		root += url.PathEscape(opened.AttemptID) + "/"
	}
	return root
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
		return "silent since " + time.UnixMilli(s.LastEventTime).UTC().Format(time.DateTime) + " UTC, after " + format.Millis(s.Duration)
	case facts.Running:
		return "running for " + format.Millis(s.Duration)
	}
	return string(s.Outcome) + " after " + format.Millis(s.Duration)
}

func describeCores(s facts.Summary) string {
	held, busy := facts.CoreTimeText(s.CoreTimeHeld.Value), facts.CoreTimeText(s.CoreTimeBusy.Value)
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
	d.add("%s (%s): %s", r.Name, strings.TrimSuffix(r.ID+"/"+r.AttemptID, "/"), describeOutcome(s))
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
		d.add("  %8s %3.0f%%  %s", format.Millis(time), 100*float64(time)/float64(max(1, w.Total)), what)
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
		where, link = append(where, "stage "+facts.StageNumber(c.StageID.Value, c.StageAttempt)), facts.StageLink(c.StageID.Value, c.StageAttempt)
	}
	if c.TaskID.Valid {
		where = append(where, fmt.Sprintf("task %d on %s (executor %s)", c.TaskID.Value, c.Host, c.ExecutorID))
	}
	slices.Reverse(where)
	d.add("  %s", c.Message)
	if c.Tasks > 0 {
		d.add("    First in %s. It failed %s and %s.", strings.Join(where, ", "), format.Counted(c.Tasks, "task attempt"), format.Counted(c.Jobs, "job"))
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
