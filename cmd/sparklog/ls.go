package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/catalog"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/text/printable"
)

// A listing is the result of ls.
type listing struct {
	Applications []listedAttempt    `json:"applications"`
	Skipped      []eventlog.Skipped `json:"skipped"`
}

type listedAttempt struct {
	ID           string `json:"id"`
	AttemptID    string `json:"attemptId,omitzero"`
	Name         string `json:"name"`
	User         string `json:"user"`
	SparkVersion string `json:"sparkVersion"`
	StartTime    int64  `json:"startTime"`
	EndTime      int64  `json:"endTime,omitzero"`
	Completed    bool   `json:"completed"`
	Log          string `json:"log"`
	Size         int64  `json:"size"`
	Note         string `json:"note,omitzero"`
}

func newLs(s *session) *cobra.Command {
	return s.withJSONFlag(&cobra.Command{
		Use:     "ls [SOURCE...]",
		Short:   "List the applications in a source, and the files that are skipped",
		Example: "  sparklog ls /tmp/spark-events\n  sparklog ls s3a://bucket/logs --json",
		RunE: func(command *cobra.Command, locations []string) error {
			result, err := s.listAttempts(command.Context(), locations)
			if err != nil {
				return err
			}
			return s.print(result, func() error { return result.print(s.stdout, s.stderr) })
		},
	})
}

func (s *session) listAttempts(ctx context.Context, locations []string) (listing, error) {
	r := s.conf.Reader()
	config := catalog.Config{Workers: conf.HistoryReplayThreads.Read(r), Redactor: conf.RedactionRegex.Read(r)}
	if len(locations) == 0 {
		locations = []string{conf.HistoryLogDirectory.Read(r)}
	}
	if r.Err() != nil {
		return listing{}, usageError{r.Err()}
	}
	for _, location := range locations {
		source, err := eventlog.OpenSource(ctx, location, s.conf)
		if err != nil {
			return listing{}, err
		}
		defer source.Close()
		config.Sources = append(config.Sources, source)
	}
	found := catalog.New(config)
	defer found.Close()
	if err := found.Scan(ctx); err != nil {
		return listing{}, err
	}

	result := listing{Skipped: found.Skipped()}
	for _, app := range found.Applications() {
		for _, a := range app.Attempts {
			result.Applications = append(result.Applications, listedAttempt{
				a.ID, a.AttemptID, a.Name, a.User, a.SparkVersion, a.StartTime, a.EndTime, a.Completed, a.Log, a.LogSize, a.Note,
			})
		}
	}
	return result, found.Unusable()
}

func (l listing) print(stdout, stderr io.Writer) error {
	table := tabwriter.NewWriter(stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tATTEMPT\tSTARTED (UTC)\tDURATION\tUSER\tSPARK\tSIZE\tNAME")
	for _, a := range l.Applications {
		duration := "unfinished"
		if a.Completed {
			duration = format.Duration(a.EndTime - a.StartTime)
		}
		started := time.UnixMilli(a.StartTime).UTC().Format(time.DateTime)
		for _, cell := range []string{a.ID, a.AttemptID, started, duration, a.User, a.SparkVersion, format.Size(a.Size)} {
			fmt.Fprint(table, printable.Line(cmp.Or(cell, "-")), "\t")
		}
		fmt.Fprintln(table, printable.Line(a.Name))
	}
	err := table.Flush()
	for _, a := range l.Applications {
		if a.Note != "" {
			fmt.Fprintln(stderr, printable.Line(a.Log+": "+a.Note))
		}
	}
	for _, skipped := range l.Skipped {
		fmt.Fprintln(stderr, "Skipped", printable.Line(apps.Explain(skipped)))
	}
	return err
}
