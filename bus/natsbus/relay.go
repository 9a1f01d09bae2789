package natsbus

import (
	"cmp"
	"context"
	"io"
	"strconv"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

const (
	maxProblems = 100
	// noteEvery is how often, at most, a growing log's entry in the ledger is renewed.
	noteEvery = 10 * time.Second
)

// A relay reads a log from its start, and hands its lines to a publisher.
type relay struct {
	client *Client
	log    *eventlog.Log
	follow bool
	grew   time.Time // when the log last did
	result Published

	endTurn   func()
	publisher *publisher
	numbering numbering
	decoder   *events.Decoder
	lost      string // for the next line
	open      *batch
	failed    error // of the publisher

	paused, noted int64 // the lines at the last pause, and in the ledger
	notedAt       time.Time
}

func (r *relay) run(ctx context.Context) (err error) {
	r.endTurn = func() {}
	if growing := r.follow && r.log.InProgress && time.Since(r.grew) < staleAfter; !growing {
		if r.endTurn, err = r.client.takeTurn(ctx); err != nil {
			return err
		}
	}
	defer r.endTurn()
	id, started, err := identify(ctx, r.log)
	if err != nil {
		return err
	}
	r.result.Log, r.numbering, r.decoder = id, r.client.newNumbering(id), events.NewBorrowingDecoder()
	p := r.client.newPublisher(id, r.client.patience(r.follow))
	r.publisher, p.started = p, started
	defer func() {
		r.result.Sent, r.result.Expired = p.sent, min(p.held.expired, r.result.Lines)
		p.close()
		r.publisher, r.decoder = nil, nil // the relay may be kept while its log is stale
	}()
	err = eachLine(ctx, r.log, lineHandlers{
		line:    func(line eventlog.StoredLine) error { return r.addLine(ctx, line) },
		problem: r.addProblem,
		pause:   func(size int64) error { return r.pause(ctx, size) },
	})
	// What was read before a fault of the log is sent all the same.
	if r.failed == nil && r.flush(ctx) == nil {
		r.note(ctx)
	}
	return cmp.Or(r.failed, err)
}

func (r *relay) pause(ctx context.Context, size int64) error {
	if !r.follow {
		return io.EOF
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	if r.paused > 0 && r.result.Lines > r.paused {
		r.grew = time.Now()
	}
	r.paused = r.result.Lines
	if time.Since(r.grew) > staleAfter {
		now, err := r.log.Refresh(ctx)
		if err != nil {
			return err
		}
		// A log that was compacted meanwhile could not be taken up again.
		if first := now.Parts[0]; now.InProgress && now.Size <= size && (!first.Compacted || first.Name == r.log.Parts[0].Name) {
			r.log = now
			return errStale
		}
	}
	if time.Since(r.notedAt) > noteEvery {
		r.note(ctx)
	}
	if r.failed != nil {
		return r.failed
	}
	r.endTurn()
	return awaitPoll(ctx, r.grew)
}

// note enters in the ledger that all lines so far were sent.
func (r *relay) note(ctx context.Context) {
	if r.result.Lines > r.noted {
		r.noted, r.notedAt, r.failed = r.result.Lines, time.Now(), r.publisher.noteSent(ctx, r.result.Lines)
	}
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
	r.open.add(numbered, eventlog.RedactLine(line.Text, r.client.redactor))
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
		r.failed = r.publisher.flush(ctx, nil)
	}
	return r.failed
}
