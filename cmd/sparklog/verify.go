package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/pipeline"
	"github.com/sparklog/sparklog/internal/redact"
	"github.com/sparklog/sparklog/internal/text/format"
)

// The kinds of problem that only a look at the events finds.
const (
	gapProblem     eventlog.ProblemKind = "gap"
	noStartProblem eventlog.ProblemKind = "noStart"
	noEndProblem   eventlog.ProblemKind = "noEnd"
)

// problemList keeps the first problems for --json, and counts them all.
type problemList struct {
	Count    int64              `json:"count"`
	Problems []eventlog.Problem `json:"problems"`
}

func (l *problemList) add(problem eventlog.Problem) {
	const mostKept = 100_000
	if l.Count++; l.Count <= mostKept {
		l.Problems = append(l.Problems, problem)
	}
}

// A verdict is the result of verify.
type verdict struct {
	Log        string `json:"log"`
	Whole      bool   `json:"whole"`
	InProgress bool   `json:"inProgress"`
	Events     int64  `json:"events"`
	problemList
}

func newVerify(s *session) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "verify LOG",
		Short:   "Check that a log is whole, and name each place where it is not",
		Example: "  sparklog verify /tmp/spark-events/eventlog_v2_app-1",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			log, err := eventlog.OpenLog(command.Context(), args[0], s.conf)
			if err != nil {
				return err
			}
			defer log.Close()
			stdout, bar := command.OutOrStdout(), newProgress(command.ErrOrStderr(), "Verifying")
			v := verdict{Log: log.Path, InProgress: log.InProgress}
			v.Events, err = verifyLog(command.Context(), log, bar, func(problem eventlog.Problem) {
				if v.add(problem); !asJSON {
					bar.println(stdout, problem)
				}
			})
			if bar.clear(); err != nil {
				return err
			}
			switch v.Whole = v.Count == 0; {
			case asJSON:
				err = printJSON(stdout, v)
			case v.Whole && v.InProgress:
				bar.println(stdout, v.Log+" is in progress, and whole so far: "+format.Counted(v.Events, "event"))
			case v.Whole:
				bar.println(stdout, v.Log+" is whole: "+format.Counted(v.Events, "event"))
			}
			if err == nil && !v.Whole {
				return fmt.Errorf("%s is not whole: %s, and %s that can be read", v.Log, format.Counted(v.Count, "problem"), format.Counted(v.Events, "event"))
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

// verifyLog decodes every line, and returns how many are events.
func verifyLog(ctx context.Context, log *eventlog.Log, bar progress, report func(eventlog.Problem)) (int64, error) {
	var count atomic.Int64
	var started, ended atomic.Bool
	err := pipeline.Run(ctx, log, pipeline.Job{Report: report, Progress: bar.set, Filter: func(_ eventlog.StoredLine, out *pipeline.Output) {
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
			out.Note(gapProblem, fmt.Sprintf("a gap: %q dropped %s", redact.Default().RedactText(event.Queue), amount))
		}
		count.Add(1)
	}})
	if err != nil || log.InProgress {
		return count.Load(), err
	}
	if !started.Load() {
		report(eventlog.Problem{Kind: noStartProblem, File: log.Parts[0].Name, Cause: "the application has no start event"})
	}
	if !ended.Load() {
		report(eventlog.Problem{Kind: noEndProblem, File: log.Parts[len(log.Parts)-1].Name, Cause: "the log is named as finished, but the application has no end event"})
	}
	return count.Load(), nil
}
