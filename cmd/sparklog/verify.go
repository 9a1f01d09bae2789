package main

import (
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/output/verify"
	"github.com/sparklog/sparklog/internal/text/format"
)

// problemList keeps the first problems for --json, and counts them all.
type problemList struct {
	Count    int64              `json:"count"`
	Problems []eventlog.Problem `json:"problems"`
}

// reportTo returns a function that adds each problem to l, and prints it on w in the place of bar unless JSON was asked for.
func (s *session) reportTo(l *problemList, w io.Writer, bar progress) func(eventlog.Problem) {
	const maxKept = 100_000
	return func(problem eventlog.Problem) {
		l.Count++
		if !s.asJSON {
			bar.println(w, problem)
		} else if l.Count <= maxKept {
			l.Problems = append(l.Problems, problem)
		}
	}
}

// A verifyResult is what verify --json prints.
type verifyResult struct {
	Log        string `json:"log"`
	Whole      bool   `json:"whole"`
	InProgress bool   `json:"inProgress"`
	Events     int64  `json:"events"`
	problemList
}

func newVerify(s *session) *cobra.Command {
	return s.withJSONFlag(&cobra.Command{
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
			bar := newProgress(s.stderr, "Verifying")
			v := verifyResult{Log: log.Path, InProgress: log.InProgress}
			v.Events, err = verify.Log(command.Context(), log, s.reportTo(&v.problemList, s.stdout, bar), bar.set)
			bar.clear()
			if err != nil {
				return err
			}
			v.Whole = v.Count == 0
			eventCount := format.Counted(v.Events, "event")
			switch {
			case s.asJSON:
				err = printJSON(s.stdout, v)
			case v.Whole && v.InProgress:
				bar.println(s.stdout, v.Log+" is in progress, and whole so far: "+eventCount)
			case v.Whole:
				bar.println(s.stdout, v.Log+" is whole: "+eventCount)
			}
			if err == nil && !v.Whole {
				return fmt.Errorf("%s is not whole: %s, and %s that can be read", v.Log, format.Counted(v.Count, "problem"), eventCount)
			}
			return err
		},
	})
}
