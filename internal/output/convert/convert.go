// Package convert writes any log that we can read as one that Spark lists and opens.
package convert

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync/atomic"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/pipeline"
)

// The kinds of problem that lose no event. Every other kind is a loss.
const (
	ChangedLine eventlog.ProblemKind = "changedLine" // Spark could not read the line as it was
	BlankLine   eventlog.ProblemKind = "blankLine"   // Spark stops reading at one
	AddedLine   eventlog.ProblemKind = "addedLine"   // Spark needs an event that the log lacks
)

// gapQueue marks the gap events that stand where a conversion found events lost.
const gapQueue = "convert"

// Options says how to convert.
type Options struct {
	// Conf's spark.eventLog.* settings choose the directory, layout and codec.
	// Nothing is overwritten whatever they say, since it could be the log itself.
	Conf     *conf.SparkConf
	Redactor *conf.Redactor // nil leaves secrets as they are
	// Report is told of each line that is changed or left out, and of what the log had lost.
	Report   func(eventlog.Problem)
	Progress func(done, total int64) // may be nil
}

// Result describes the new log.
type Result struct {
	Log   string `json:"log"`
	Lines int64  `json:"lines"`
}

// Log converts log. The new one is in progress if log is. After an error there is none.
func Log(ctx context.Context, log *eventlog.Log, options Options) (Result, error) {
	attempt, err := apps.Describe(ctx, log, nil)
	if err != nil {
		return Result{}, err
	}
	settings := options.Conf.Clone().Set(conf.EventLogOverwrite.Key(), "false")
	// A writer that is interrupted as it starts cannot clean up.
	writer, err := eventlog.NewWriter(context.WithoutCancel(ctx), settings, attempt.ID, attempt.AttemptID)
	if errors.Is(err, fs.ErrExist) {
		return Result{}, fmt.Errorf("the directory has a log of %s already; remove it, or name another directory: %w",
			attempt.ID, fs.ErrExist)
	} else if err != nil {
		return Result{}, err
	}
	c := &conversion{Options: options, writer: writer, attempt: attempt, firstPart: log.Parts[0].Name}
	err = pipeline.Run(ctx, log, pipeline.Job{Filter: c.filter, Write: c.write, Report: c.report, Progress: options.Progress})
	if err == nil {
		err = errors.Join(c.markLoss(), c.addEnvironment())
	}
	location, end := writer.Location(), writer.Close
	if log.InProgress {
		location, end = writer.UnfinishedLocation(), writer.Abandon
	}
	if err == nil {
		err = end()
	}
	if err != nil {
		return Result{}, errors.Join(err, writer.Discard())
	}
	return Result{location, c.lines}, nil
}

type conversion struct {
	Options
	writer    *eventlog.Writer
	attempt   *apps.Attempt
	firstPart string

	hasEnvironment atomic.Bool

	lines int64 // written
	lost  int64 // places where events are missing, since the last line written
}

func (c *conversion) filter(line []byte, out *pipeline.Output) {
	if len(line) == 0 {
		out.Report(BlankLine, "left out: it is blank")
	}
	event := out.Event()
	if event == nil {
		return
	}
	r := repairer{line: line, event: event, out: out}
	if err := r.repair(c.attempt.ID); err != nil {
		out.Report(eventlog.BadLine, err.Error())
		return
	}
	if c.Redactor != nil {
		r.line = eventlog.RedactLine(r.line, c.Redactor)
	}
	if _, ok := event.(*events.EnvironmentUpdate); ok {
		c.hasEnvironment.Store(true)
	}
	out.Add(r.line)
}

func (c *conversion) report(problem eventlog.Problem) {
	switch problem.Kind {
	case ChangedLine, BlankLine, eventlog.MissingMarker:
	case eventlog.BadLine:
		problem.Cause = "left out: " + problem.Cause
		fallthrough
	default:
		c.lost++
	}
	c.Report(problem)
}

func (c *conversion) write(lines []byte) error {
	for line := range bytes.Lines(lines) {
		if err := c.writeLine(line[:len(line)-1]); err != nil {
			return err
		}
	}
	return nil
}

// writeLine writes one line, with any gap before it. Nothing is put before the first line, which normally gives
// Spark's version; a missing start event is added after it.
func (c *conversion) writeLine(line []byte) error {
	first := c.lines == 0
	if !first {
		if err := c.markLoss(); err != nil {
			return err
		}
	}
	c.lines++
	if err := c.writer.WriteLine(line); err != nil || !first || !c.attempt.LacksStart {
		return err
	}
	a := c.attempt
	c.Report(eventlog.Problem{Kind: AddedLine, File: c.firstPart, Cause: "added a start event. " + a.Note})
	return c.add(&events.ApplicationStart{AppName: a.Name, AppID: a.ID, Time: a.StartTime, User: a.User})
}

// markLoss writes a gap event if anything was lost since the last line. Each place counts as one
// event, since nobody knows how many it held.
func (c *conversion) markLoss() error {
	if c.lost == 0 {
		return nil
	}
	gap := &events.Gap{Queue: gapQueue, Dropped: c.lost}
	c.lost = 0
	return c.add(gap)
}

// addEnvironment adds an empty environment if the log has none. Without one, Spark's pages and API do not find the application.
func (c *conversion) addEnvironment() error {
	if c.hasEnvironment.Load() {
		return nil
	}
	c.Report(eventlog.Problem{Kind: AddedLine, File: c.firstPart, Cause: "added an empty environment, since the log has none"})
	return c.add(&events.EnvironmentUpdate{})
}

func (c *conversion) add(event events.Event) error {
	line, err := events.Append(nil, event)
	if err != nil {
		return err
	}
	c.lines++
	return c.writer.WriteLine(line)
}
