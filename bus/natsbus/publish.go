package natsbus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

// A followed log is looked at less often the longer it is quiet, since a crashed
// application's stays in progress for ever.
const (
	minPoll = 100 * time.Millisecond
	maxPoll = 5 * time.Second
)

const maxProblems = 100

// Published says what [Client.Publish] did with a log.
type Published struct {
	Log   LogID `json:"log"`
	Lines int64 `json:"lines"` // the log's valid events
	Sent  int64 `json:"sent"`  // of those, the ones that the stream lacked
	// Problems are the first places where the log itself has lost something.
	Problems []eventlog.Problem `json:"problems,omitempty"`
}

// Publish sends the stream the lines of a log that it lacks, redacted, and leaves
// out any that is no valid event. It returns at the log's present end, or with
// follow when the log is finished. A log in progress that does not yet name its
// application gives [eventlog.ErrNoMoreYet].
func (c *Client) Publish(ctx context.Context, log *eventlog.Log, follow bool) (Published, error) {
	id, err := identify(ctx, log, follow)
	if err != nil {
		return Published{}, err
	}
	r := &relay{
		publisher: c.newPublisher(id, c.patience(follow)), numbering: c.newNumbering(id),
		result: Published{Log: id}, decoder: events.NewBorrowingDecoder(),
	}
	defer r.publisher.close()
	err = eachLine(ctx, log, follow, lineHandlers{
		line:    func(line eventlog.StoredLine) error { return r.addLine(ctx, line) },
		problem: r.addProblem,
		pause:   func() error { return r.flush(ctx) },
	})
	// What was read before a fault of the log is sent all the same.
	if r.failed == nil {
		err = errors.Join(err, r.flush(ctx))
	}
	r.result.Sent = r.publisher.sent
	if err != nil {
		return r.result, fmt.Errorf("publishing %s: %w", log.Path, err)
	}
	return r.result, nil
}

// A relay fills one batch from a log while its publisher sends the one before.
type relay struct {
	publisher *publisher
	numbering numbering
	decoder   *events.Decoder
	result    Published
	lost      string // for the next line
	open      *batch
	failed    error
}

func (r *relay) addLine(ctx context.Context, line eventlog.StoredLine) error {
	_, err := r.decoder.DecodeChecked(line.Text)
	if r.decoder.Release(); err != nil { // a fragment cannot be redacted
		return r.addProblem(eventlog.Problem{Kind: eventlog.BadLine, File: line.Part, Line: line.NumberInPart, Cause: err.Error()})
	}
	name, _ := events.Name(line.Text)
	r.result.Lines++
	numbered := r.numbering.next(r.result.Lines, name)
	numbered.lost, r.lost = r.lost, ""
	if r.open == nil {
		r.open = newBatch()
	}
	r.open.add(numbered, eventlog.RedactLine(line.Text, r.publisher.client.redactor))
	if r.open.full() {
		return r.dispatch(ctx)
	}
	return nil
}

func (r *relay) addProblem(problem eventlog.Problem) error {
	if problem.Kind == eventlog.Compacted {
		if r.result.Lines > 0 {
			return ErrCompacted
		}
		r.publisher.compacted = strconv.Itoa(eventlog.ParseName(problem.File).Index)
	}
	if problem.Kind != eventlog.MissingMarker { // which loses no line
		r.lost = string(problem.Kind)
	}
	if len(r.result.Problems) < maxProblems {
		r.result.Problems = append(r.result.Problems, problem)
	}
	return nil
}

func (r *relay) dispatch(ctx context.Context) error {
	if b := r.open; b != nil {
		r.open, r.failed = nil, r.publisher.add(ctx, b)
	}
	return r.failed
}

func (r *relay) flush(ctx context.Context) error {
	if r.dispatch(ctx) == nil {
		r.failed = r.publisher.flush(ctx)
	}
	return r.failed
}

// identify finds the ids in a log's start event. A finished log that has none goes by its name.
func identify(ctx context.Context, log *eventlog.Log, follow bool) (LogID, error) {
	var id LogID
	err := eachLine(ctx, log, follow, lineHandlers{
		line: func(line eventlog.StoredLine) error {
			if name, _ := events.Name(line.Text); name != applicationStart {
				return nil
			}
			e, _ := events.Decode(line.Text)
			if start, ok := e.(*events.ApplicationStart); ok {
				id = LogID{start.AppID, start.AttemptID}
			}
			return io.EOF
		},
		problem: func(eventlog.Problem) error { return nil },
		pause: func() error {
			if follow {
				return nil
			}
			return fmt.Errorf("%s does not name its application: %w", log.Path, eventlog.ErrNoMoreYet)
		},
	})
	if err != nil {
		return id, err
	}
	if id.App == "" {
		id.App = log.Name().Base
	}
	if err := id.check(); err != nil {
		return id, fmt.Errorf("%s: %w", log.Path, err)
	}
	return id, nil
}

type lineHandlers struct {
	line    func(eventlog.StoredLine) error // may return io.EOF to stop
	problem func(eventlog.Problem) error
	pause   func() error // called at the present end of a log in progress
}

func eachLine(ctx context.Context, log *eventlog.Log, follow bool, on lineHandlers) error {
	lines := log.NewLineReader(ctx)
	defer lines.Close()
	for grew := time.Now(); ; {
		line, err := lines.Next()
		problem, isProblem := errors.AsType[eventlog.Problem](err)
		switch {
		case err == nil && line.Number > 0:
			grew = time.Time{}
			err = on.line(line)
		case isProblem:
			err = on.problem(problem)
		case errors.Is(err, eventlog.ErrNoMoreYet):
			if err = on.pause(); err != nil || !follow {
				return err
			}
			if grew.IsZero() {
				grew = time.Now()
			}
			if !sleep(ctx, min(max(time.Since(grew)/20, minPoll), maxPoll)) {
				return context.Cause(ctx)
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
