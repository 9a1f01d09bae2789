package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/pipeline"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/internal/text/printable"
)

// A linePrinter prints a log's lines.
type linePrinter struct {
	names    []string       // of the events to print; empty for every line
	redactor *conf.Redactor // may be nil
	follow   bool
	terminal bool
}

func newCat(s *session) *cobra.Command {
	var c linePrinter
	var redact bool
	command := &cobra.Command{
		Use:   "cat LOG",
		Short: "Print a log's lines, whatever its codec and layout",
		Example: "  sparklog cat /tmp/spark-events/eventlog_v2_app-1 --event JobEnd\n" +
			"  sparklog cat app-1.zstd.inprogress --follow --redact",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if c.redactor, err = s.redactorIf(redact); err != nil {
				return err
			}
			log, err := eventlog.OpenLog(command.Context(), args[0], s.conf)
			if err != nil {
				return err
			}
			defer log.Close()
			return c.print(command.Context(), log, s.stdout, s.stderr)
		},
	}
	command.Flags().StringSliceVar(&c.names, "event", nil,
		"print only events of this `name`, such as TaskEnd or SparkListenerTaskEnd; may be repeated")
	command.Flags().BoolVarP(&c.follow, "follow", "f", false, "go on printing until the log is finished")
	command.Flags().BoolVar(&redact, "redact", false, "hide secrets, and leave out lines that are not events")
	return command
}

// redactorIf returns nil unless redaction is wanted.
func (s *session) redactorIf(wanted bool) (*conf.Redactor, error) {
	if !wanted {
		return nil, nil
	}
	redactor, err := conf.RedactionRegex.Get(s.conf)
	if err != nil {
		return nil, usageError{err}
	}
	return redactor, nil
}

func (c linePrinter) print(ctx context.Context, log *eventlog.Log, stdout, stderr io.Writer) error {
	var bar progress
	c.terminal = isTerminal(stdout)
	if !c.terminal && !c.follow {
		bar = newProgress(stderr, "Reading")
	}
	defer bar.clear()
	problems := 0
	err := pipeline.Run(ctx, log, pipeline.Job{
		Filter: c.filter, Follow: c.follow, Progress: bar.set,
		Write:  func(lines []byte) error { _, err := stdout.Write(lines); return err },
		Report: func(p eventlog.Problem) { problems++; bar.println(stderr, p) },
	})
	if c.follow && (errors.Is(err, context.Canceled) || errors.Is(err, context.Cause(ctx))) { // the usual way to stop following
		err = nil
	}
	if err == nil && problems > 0 {
		return fmt.Errorf("%s is not whole: %s", log.Path, format.Counted(problems, "problem"))
	}
	return err
}

func (c linePrinter) filter(line []byte, out *pipeline.Output) {
	if len(c.names) > 0 {
		name, err := events.Name(line)
		if err != nil {
			out.Event() // reports it, since it may have been one that is wanted
			return
		}
		if !slices.ContainsFunc(c.names, func(wanted string) bool { return isNamed(name, wanted) }) {
			return
		}
	}
	if c.redactor != nil {
		if out.Event() == nil { // in a fragment, keys cannot be told from values
			return
		}
		line = eventlog.RedactLine(line, c.redactor)
	}
	switch {
	case c.terminal:
		out.Lines = append(printable.Append(out.Lines, line), '\n')
	case c.redactor != nil:
		out.Add(line)
	default:
		out.Keep()
	}
}

// isNamed accepts an event's full name, its class's, or that without "SparkListener", in any letter case.
func isNamed(event, name string) bool {
	class := className(event)
	return strings.EqualFold(name, event) || strings.EqualFold(name, class) ||
		strings.EqualFold(name, strings.TrimPrefix(class, "SparkListener"))
}

func className(event string) string { return event[strings.LastIndexAny(event, ".$")+1:] }
