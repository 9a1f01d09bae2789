package main

import (
	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/internal/analysis/compare"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/output/report"
	"github.com/sparklog/sparklog/internal/panics"
)

func newDiff(s *session) *cobra.Command {
	return s.withJSONFlag(&cobra.Command{
		Use:     "diff BEFORE AFTER",
		Short:   "Say what changed between two runs, and which stages explain the difference in time",
		Example: "  sparklog diff /tmp/spark-events/app-1.zstd /tmp/spark-events/app-2.zstd",
		Args:    cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			var runs [2]*compare.Run
			for i, location := range args {
				opened, err := s.replayLog(command.Context(), location)
				if err == nil {
					err = panics.Run(location, func() { runs[i] = analyze.Run(opened) })
				}
				if err != nil {
					return err
				}
			}
			var comparison *compare.Comparison
			err := panics.Run(args[0]+" and "+args[1], func() { comparison = compare.Diff(runs[0], runs[1]) })
			if err != nil {
				return err
			}
			return s.print(comparison, func() error { return report.WriteComparison(s.stdout, comparison) })
		},
	})
}
