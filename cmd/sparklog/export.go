package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/output/export"
	"github.com/sparklog/sparklog/internal/text/format"
)

func newExport(s *session) *cobra.Command {
	return s.withJSONFlag(&cobra.Command{
		Use:     "export SOURCE DIR",
		Short:   "Write applications, jobs, stages, tasks, executors and queries as Parquet",
		Example: "  sparklog export /tmp/spark-events tables\n  sparklog export s3a://bucket/logs s3a://bucket/tables",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			result, err := s.export(command.Context(), args[0], args[1])
			if err != nil {
				return err
			}
			if s.asJSON {
				err = printJSON(s.stdout, result)
			} else {
				_, err = fmt.Fprintf(s.stdout, "%s written, %d unchanged, %d skipped\n",
					format.Counted(result.Written, "application"), result.Unchanged, len(result.Skipped))
			}
			switch {
			case len(result.Failed) > 0:
				return fmt.Errorf("%s could not be exported", format.Counted(len(result.Failed), "log"))
			case len(result.Skipped) > 0 && result.Written+result.Unchanged+result.Copies == 0:
				return fmt.Errorf("%s holds no event log", args[0])
			}
			return err
		},
	})
}

func (s *session) export(ctx context.Context, from, to string) (result export.Result, err error) {
	source, err := eventlog.OpenSource(ctx, from, s.conf)
	if err != nil {
		return result, err
	}
	defer source.Close()
	logs, skipped, err := source.List(ctx)
	if err != nil {
		return result, err
	}

	bar := newProgress(s.stderr, "Exporting")
	defer bar.clear()
	observer := export.Observer{
		Progress: bar.set,
		Skipped:  func(file eventlog.Skipped) { bar.println(s.stderr, "Skipped "+apps.Explain(file)) },
		Failed:   func(file eventlog.Skipped) { bar.println(s.stderr, "Cannot read "+apps.Explain(file)) },
		Damaged: func(log string, problems int64) {
			bar.println(s.stderr, fmt.Sprintf("%s lacks events in %s; the rest is written", log, format.Counted(problems, "place")))
		},
	}
	for _, file := range skipped {
		observer.Skipped(file)
	}
	result, err = export.Logs(ctx, logs, to, s.conf, observer)
	result.Skipped = append(skipped, result.Skipped...)
	if result.Removed > 0 {
		bar.println(s.stderr, "Removed the rows of "+format.Counted(result.Removed, "application")+" whose log was overwritten by another")
	}
	if n := len(result.OtherRedaction); n > 0 {
		bar.println(s.stderr, fmt.Sprintf("Kept the rows of %s written under another redaction, which this source cannot replace. "+
			"They may hold secrets. The first is %s; --json lists all.", format.Counted(n, "application"), result.OtherRedaction[0]))
	}
	return result, err
}
