package main

import (
	"fmt"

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

func (l *problemList) add(problem eventlog.Problem) {
	const maxKept = 100_000
	l.Count++
	if l.Count <= maxKept {
		l.Problems = append(l.Problems, problem)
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
			v := verifyResult{Log: log.Path, InProgress: log.InProgress}
			v.Events, err = verify.Log(command.Context(), log, func(problem eventlog.Problem) {
				v.add(problem)
				if !asJSON {
					bar.println(stdout, problem)
				}
			}, bar.set)
			bar.clear()
			if err != nil {
				return err
			}
			v.Whole = v.Count == 0
			eventCount := format.Counted(v.Events, "event")
			switch {
			case asJSON:
				err = printJSON(stdout, v)
			case v.Whole && v.InProgress:
				bar.println(stdout, v.Log+" is in progress, and whole so far: "+eventCount)
			case v.Whole:
				bar.println(stdout, v.Log+" is whole: "+eventCount)
			}
			if err == nil && !v.Whole {
				return fmt.Errorf("%s is not whole: %s, and %s that can be read", v.Log, format.Counted(v.Count, "problem"), eventCount)
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}
