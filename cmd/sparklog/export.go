package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/catalog"
	"github.com/sparklog/sparklog/internal/export"
	"github.com/sparklog/sparklog/internal/units"
)

// exported is the result of export.
type exported struct {
	Written   int                `json:"written"`
	Unchanged int                `json:"unchanged"`
	Damaged   []string           `json:"damaged"` // written, as far as they could be read
	Skipped   []eventlog.Skipped `json:"skipped"` // no logs, or second logs of an application
	Failed    []eventlog.Skipped `json:"failed"`  // the next export tries them again
}

func newExport(s *session) *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:     "export SOURCE DIR",
		Short:   "Write applications, jobs, stages, tasks, executors and queries as Parquet",
		Example: "  sparklog export /tmp/spark-events tables\n  sparklog export s3a://bucket/logs s3a://bucket/tables",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			result, err := s.export(command.Context(), command.ErrOrStderr(), args[0], args[1])
			if err != nil {
				return err
			}
			if asJSON {
				err = printJSON(command.OutOrStdout(), result)
			} else {
				_, err = fmt.Fprintf(command.OutOrStdout(), "%s written, %d unchanged, %d skipped\n",
					units.Counted(result.Written, "application"), result.Unchanged, len(result.Skipped))
			}
			switch {
			case len(result.Failed) > 0:
				return fmt.Errorf("%s could not be exported", units.Counted(len(result.Failed), "log"))
			case len(result.Skipped) > 0 && result.Written+result.Unchanged == 0:
				return fmt.Errorf("%s holds no event log", args[0])
			}
			return err
		},
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func (s *session) export(ctx context.Context, stderr io.Writer, from, to string) (result exported, err error) {
	source, err := eventlog.OpenSource(ctx, from, s.conf)
	if err != nil {
		return result, err
	}
	defer source.Close()
	logs, skipped, err := source.List(ctx)
	if err != nil {
		return result, err
	}
	exporter, err := export.Open(ctx, to, logs, s.conf)
	if err != nil {
		return result, err
	}
	defer exporter.Close()

	bar := newProgress(stderr, "Exporting")
	defer bar.clear()
	note := func(list *[]eventlog.Skipped, verb string, file eventlog.Skipped) {
		*list = append(*list, file)
		bar.println(stderr, verb+" "+catalog.Explain(file))
	}
	for _, file := range skipped {
		note(&result.Skipped, "Skipped", file)
	}
	for i, log := range logs {
		bar.set(int64(i), int64(len(logs)))
		outcome, problems, err := exporter.Add(ctx, log)
		switch {
		case ctx.Err() != nil:
			return result, context.Cause(ctx)
		case errors.Is(err, export.ErrWrite):
			return result, err
		case errors.Is(err, eventlog.ErrNotALog), errors.Is(err, catalog.ErrNotStarted), errors.Is(err, export.ErrDuplicate):
			note(&result.Skipped, "Skipped", eventlog.Skipped{Path: log.Path, Reason: err.Error()})
		case err != nil:
			note(&result.Failed, "Cannot read", eventlog.Skipped{Path: log.Path, Reason: err.Error()})
		case outcome == export.Unchanged:
			result.Unchanged++
		default:
			if result.Written++; problems > 0 {
				result.Damaged = append(result.Damaged, log.Path)
				bar.println(stderr, fmt.Sprintf("%s lacks events in %s; the rest is written", log.Path, units.Counted(problems, "place")))
			}
		}
	}
	return result, nil
}
