package pipeline

import (
	"errors"
	"fmt"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/panics"
)

// Output takes what a filter makes of a line.
type Output struct {
	// Lines is what will be written. A filter appends whole lines to it.
	Lines []byte

	line    *eventlog.StoredLine
	notes   []note
	decoder *events.Decoder
}

// A note is a problem, and how much output comes before it.
type note struct {
	eventlog.Problem
	after int
}

// Add appends one line, given without its line feed.
func (o *Output) Add(line []byte) { o.Lines = append(append(o.Lines, line...), '\n') }

// Note reports something about the line at hand.
func (o *Output) Note(kind eventlog.ProblemKind, cause string) {
	o.add(eventlog.Problem{Kind: kind, File: o.line.Part, Line: o.line.NumberInPart, Cause: cause})
}

func (o *Output) add(problem eventlog.Problem) {
	o.notes = append(o.notes, note{problem, len(o.Lines)})
}

// Event decodes the line at hand. It returns nil for a blank line, and for a
// damaged one, which it reports. The event is on loan until the filter returns;
// see [events.NewBorrowingDecoder].
func (o *Output) Event() events.Event {
	if len(o.line.Text) == 0 {
		return nil
	}
	o.decoder.Release()
	event, err := o.decoder.DecodeChecked(o.line.Text)
	if err != nil {
		o.Note(eventlog.BadLine, err.Error())
		return nil
	}
	return event
}

// A batch is a run of lines, up to a place where something is lost if there is one.
type batch struct {
	data        []byte
	lines       []eventlog.StoredLine // their bytes are in data
	huge        bool                  // but for the last line's, which are still the reader's
	loss        *eventlog.Problem
	done, total int64
	output      Output
	filtered    chan error // a panic of the filter, or nil
}

func newBatch() *batch {
	return &batch{output: Output{decoder: events.NewBorrowingDecoder()}, filtered: make(chan error, 1)}
}

func (b *batch) fill(reader *eventlog.LineReader) error {
	defer func() { b.done, b.total = reader.Progress() }()
	const mostLines = 4096 // bounds a batch of very short ones
	clear(b.lines)
	b.data, b.lines, b.loss = b.data[:0], b.lines[:0], nil
	for len(b.data) < batchSize && len(b.lines) < mostLines {
		line, err := reader.Next()
		if problem, ok := errors.AsType[eventlog.Problem](err); ok {
			b.loss = new(problem)
			return nil
		} else if err != nil {
			return err
		}
		if b.huge = len(line.Raw) > hugeLine; b.huge {
			b.lines = append(b.lines, line)
			return nil
		}
		b.data = append(b.data, line.Raw...)
		line.Raw = b.data[len(b.data)-len(line.Raw) : len(b.data) : len(b.data)]
		line.Text = line.Raw[:len(line.Text):len(line.Text)]
		b.lines = append(b.lines, line)
	}
	return nil
}

func (b *batch) filter(filter func(eventlog.StoredLine, *Output)) {
	out := &b.output
	out.Lines, out.notes = out.Lines[:0], out.notes[:0]
	for i := range b.lines {
		out.line = &b.lines[i]
		err := panics.Run(out.line.Part, func() { filter(b.lines[i], out) })
		if err != nil {
			b.filtered <- fmt.Errorf("%w, at line %d", err, out.line.NumberInPart)
			return
		}
	}
	if b.loss != nil {
		out.add(*b.loss)
	}
	b.filtered <- nil
}

func (b *batch) deliver(job Job) error {
	written := 0
	writeUpTo := func(end int) error {
		lines := b.output.Lines[written:end]
		if written = end; len(lines) == 0 {
			return nil
		}
		return job.Write(lines)
	}
	for _, n := range b.output.notes {
		if err := writeUpTo(n.after); err != nil {
			return err
		}
		job.Report(n.Problem)
	}
	if job.Progress != nil {
		job.Progress(b.done, b.total)
	}
	return writeUpTo(len(b.output.Lines))
}
