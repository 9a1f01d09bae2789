package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/analysis/findings"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/output/report"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/text/printable"
)

func newReport(s *session) *cobra.Command {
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
			opened, err := s.replayLog(command.Context(), args[0])
			if err != nil {
				return err
			}
			var result *findings.Report
			err = panics.Run(args[0], func() { result = analyze.Report(opened) })
			if err != nil {
				return err
			}
			err = s.print(result, func() error { return report.Write(s.stdout, result, server) })
			if tripped := gate.Check(result); err == nil && tripped != nil {
				return fmt.Errorf("--fail-on: %s", strings.Join(tripped, "; "))
			}
			return err
		},
	}
	command.Flags().StringSliceVar(&failOn, "fail-on", nil,
		"exit with 1 on these `conditions`: a rule's name, any, a share of the run such as 20%, failed, failed-jobs, unfinished or damaged")
	command.Flags().StringVar(&server, "server", "http://127.0.0.1:18080", "the `URL` of the history server that links point to")
	return s.withJSONFlag(command)
}

// replayLog reads the log at location, and warns if parts of it are missing.
func (s *session) replayLog(ctx context.Context, location string) (*apps.Opened, error) {
	redactor, err := s.redactorIf(true)
	if err != nil {
		return nil, err
	}
	log, err := eventlog.OpenLog(ctx, location, s.conf)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	bar := newProgress(s.stderr, "Reading")
	opened, err := apps.Replay(ctx, log, redactor, bar.set)
	bar.clear()
	if err != nil {
		return nil, err
	}
	if opened.Damage.Count > 0 {
		fmt.Fprintln(s.stderr, printable.Line(fmt.Sprintf("%s has %s, so figures may be too low. The first: %v",
			log.Path, format.Counted(opened.Damage.Count, "problem"), opened.Damage.Problems[0])))
	}
	return opened, nil
}
