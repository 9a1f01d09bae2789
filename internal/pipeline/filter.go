package pipeline

import (
	"bytes"
	"context"
	"errors"
	"sync"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

// A Job says how to filter a log. Write, Report and Progress are called in the log's order, one call at a time.
type Job struct {
	// Filter is called for each line, without its ending, on many goroutines at once. A blank line is empty.
	Filter func(line []byte, out *Output)
	// Write takes whole lines of Filter's output. It may be nil if there is none.
	Write func(lines []byte) error
	// Report takes the log's own problems, and those that Filter finds.
	Report func(eventlog.Problem)
	// Progress, which may be nil, is told how many of the stored bytes have been read.
	Progress func(done, total int64)
	// Follow makes Run wait for a log in progress to finish.
	Follow bool
}

// Run filters every line of log. A panic in reading it, or in one of job's functions, is returned as an error.
func Run(ctx context.Context, log *eventlog.Log, job Job) error {
	reader := log.NewReader(ctx)
	defer reader.Close()
	idle := &sync.Pool{} // of workers, between the polls of a followed log
	idle.New = func() any {
		return &filterWorker{job: job, reader: reader, pool: idle, out: Output{decoder: events.NewBorrowingDecoder()}}
	}
	p := Pipeline{Reader: reader, Report: job.Report, NewWorker: func() Worker { return idle.Get().(Worker) }}
	return eventlog.Follow(ctx, eventlog.FollowOptions{}, func() (int64, error) {
		err := p.Run(ctx)
		if !job.Follow && errors.Is(err, eventlog.ErrNoMoreYet) {
			err = nil
		}
		size, _ := reader.Progress()
		return size, err
	})
}

// Output collects what a filter makes of its lines.
type Output struct {
	// Lines is what will be written. A filter appends whole lines to it.
	Lines []byte

	raw, text []byte // the current line, with its ending and without
	number    int64  // of the current line, counting from 1 since the last delivery
	problems  []pendingProblem
	decoder   *events.Decoder
}

type pendingProblem struct {
	eventlog.Problem     // its Line counts as Output.number does
	after            int // how many bytes of Output.Lines come before it
}

// Add appends one line, given without its line feed.
func (o *Output) Add(line []byte) { o.Lines = append(append(o.Lines, line...), '\n') }

// Keep appends the current line exactly as it is stored.
func (o *Output) Keep() { o.Lines = append(o.Lines, o.raw...) }

// Report records a problem with the current line.
func (o *Output) Report(kind eventlog.ProblemKind, cause string) {
	o.problems = append(o.problems, pendingProblem{eventlog.Problem{Kind: kind, Line: o.number, Cause: cause}, len(o.Lines)})
}

// Event decodes the current line. It returns nil for a blank line, and for a damaged one, which it
// reports. The event is valid until the filter returns; see [events.NewBorrowingDecoder].
func (o *Output) Event() events.Event {
	if len(o.text) == 0 {
		return nil
	}
	o.decoder.Release()
	event, err := o.decoder.DecodeChecked(o.text)
	if err != nil {
		o.Report(eventlog.BadLine, err.Error())
		return nil
	}
	return event
}

// A filterWorker is the [Worker] of a [Job].
type filterWorker struct {
	job    Job
	reader *eventlog.Reader
	pool   *sync.Pool
	out    Output
}

func (w *filterWorker) Process(line []byte) (full bool) {
	w.out.raw, w.out.text = line, nil
	if len(bytes.TrimSpace(line)) > 0 {
		w.out.text = bytes.TrimRight(line, "\r\n")
	}
	w.out.number++
	w.job.Filter(w.out.text, &w.out)
	return len(w.out.problems) >= MaxPendingProblems
}

func (w *filterWorker) Deliver(at eventlog.Position) error {
	out := w.out
	out.decoder.Release()
	w.out = Output{problems: out.problems[:0], decoder: out.decoder}
	if cap(out.Lines) <= maxKeptBuffer {
		w.out.Lines = out.Lines[:0]
	}
	written := 0
	for _, p := range out.problems {
		if err := w.write(out.Lines[written:p.after]); err != nil {
			return err
		}
		written = p.after
		p.File, p.Line = at.Part, at.Line+p.Line
		w.job.Report(p.Problem)
	}
	if w.job.Progress != nil {
		w.job.Progress(w.reader.Progress())
	}
	return w.write(out.Lines[written:])
}

func (w *filterWorker) write(lines []byte) error {
	if len(lines) == 0 {
		return nil
	}
	return w.job.Write(lines)
}

func (w *filterWorker) Close() { w.pool.Put(w) }
