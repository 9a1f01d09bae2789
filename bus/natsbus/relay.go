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
	// A log that has grown is kept open while it is quiet for minKeepOpen, or for
	// keepOpenFactor times as long as reading it again would take.
	minKeepOpen    = 30 * time.Second
	keepOpenFactor = 500
)

// A relay makes one pass over a log from its start, and hands its lines to a publisher.
type relay struct {
	client  *Client
	log     *eventlog.Log
	follow  bool
	grew    time.Time     // when the log last did
	growing bool          // it was seen to grow
	lacking time.Time     // since when lines have waited for missing ones
	took    time.Duration // spent reading and sending
	result  Published

	began     time.Time // the present stretch of reading
	endTurn   func()
	publisher *publisher
	numbering numbering
	decoder   *events.Decoder
	lost      string // for the next line
	open      *batch
	failed    error // of the publisher
	size      int64 // of the log at the last pause
}

func (r *relay) run(ctx context.Context) (err error) {
	defer catchPanic(&err)
	r.result.Fingerprint = r.log.Fingerprint()
	r.endTurn, err = r.client.takeTurn(ctx, r.follow && (r.growing || r.log.InProgress && time.Since(r.grew) < staleAfter))
	if err != nil {
		return err
	}
	defer r.endTurn()
	r.began, r.size = time.Now(), r.log.Size
	id, run, err := r.client.identify(ctx, r.log)
	if err != nil {
		return err
	}
	if run.user == "" && r.waitsForMissing() {
		return errIncomplete
	}
	r.result.Log, r.numbering, r.decoder = id, r.client.newNumbering(id), events.NewBorrowingDecoder()
	p := r.client.newPublisher(id, r.client.patience(r.follow))
	r.publisher, p.run = p, run
	defer func() {
		r.result.Sent, r.result.Expired = r.result.Sent+p.sent, min(p.held.expired, r.result.Lines)
		p.close()
		r.took += time.Since(r.began)
		r.publisher, r.decoder, r.open, r.numbering = nil, nil, nil, numbering{} // the relay is kept while its log is stale
	}()
	err = eachLine(ctx, r.log, lineHandlers{
		line:    func(line eventlog.StoredLine) error { return r.addLine(ctx, line) },
		problem: r.addProblem,
		pause:   func(size int64) error { return r.pause(ctx, size) },
		end:     func(size int64) { r.renewListing(ctx, size) },
	})
	// What was read before a fault of the log is sent all the same.
	if r.failed == nil {
		r.note(ctx)
	}
	if r.failed != nil && ctx.Err() != nil {
		p.noteAtEnd(ctx)
	}
	return cmp.Or(r.failed, err)
}

// waitsForMissing reports whether lines that the log lacks may still come. A line keeps the
// number that it was sent with, so those after them wait for spark.eventLog.nats.gapWait.
func (r *relay) waitsForMissing() bool {
	r.lacking = cmp.Or(r.lacking, time.Now())
	return r.follow && time.Since(r.lacking) < r.client.gapWait
}

// renewListing takes the log as it is now for what was read, if it has just the size that was.
func (r *relay) renewListing(ctx context.Context, size int64) (renewed bool) {
	if !r.log.InProgress {
		return false
	}
	now, err := r.log.Refresh(ctx)
	// A log that was compacted meanwhile could not be taken up again.
	if err != nil || now.Size != size || now.Parts[0].Compacted && now.Parts[0].Name != r.log.Parts[0].Name {
		return false
	}
	r.log, r.result.Fingerprint = now, now.Fingerprint()
	return true
}

// pause waits at the present end of a log in progress. An open log takes megabytes, and
// a crashed application's stays in progress for ever, so a quiet one ends the pass.
func (r *relay) pause(ctx context.Context, size int64) error {
	if !r.follow {
		return io.EOF
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	if size != r.size {
		r.size, r.grew, r.growing, r.lacking = size, time.Now(), true, time.Time{}
		r.took += time.Since(r.began)
	}
	r.took = cmp.Or(r.took, time.Since(r.began))
	if !r.growing || time.Since(r.grew) > min(max(minKeepOpen, keepOpenFactor*r.took), staleAfter) {
		listed := r.log
		if r.renewListing(ctx, size) && r.log.InProgress {
			return errStale
		}
		r.log, r.result.Fingerprint = listed, listed.Fingerprint()
	}
	if r.publisher.noteIsDue() {
		r.note(ctx)
	}
	if r.failed != nil {
		return r.failed
	}
	r.endTurn()
	err := awaitPoll(ctx, r.grew)
	r.began = time.Now()
	return err
}

// note sends all lines so far, and enters them in the ledger.
func (r *relay) note(ctx context.Context) {
	if p := r.publisher; r.flush(ctx) == nil {
		r.failed = r.client.persist(ctx, p.patience, func() error { return p.note(ctx) })
	}
}

func (r *relay) addLine(ctx context.Context, line eventlog.StoredLine) error {
	_, err := r.decoder.DecodeChecked(line.Text)
	r.decoder.Release()
	if err != nil { // a fragment cannot be redacted
		return r.addProblem(eventlog.Problem{Kind: eventlog.BadLine, File: line.Part, Line: line.NumberInPart, Cause: err.Error()})
	}
	if r.lost != "" && r.lost != string(eventlog.Compacted) {
		if err := r.passLoss(ctx); err != nil {
			return err
		}
	}
	text := eventlog.RedactLine(line.Text, r.client.redactor)
	name, _ := events.Name(text)
	r.result.Lines++
	r.result.Ended = r.result.Ended || name == applicationEnd
	numbered := r.numbering.next(r.result.Lines, name)
	numbered.lost, r.lost = r.lost, ""
	if r.open == nil {
		r.open = newBatch()
	}
	r.open.add(numbered, text)
	if !r.open.full() {
		return nil
	}
	if r.dispatch(ctx) == nil && r.publisher.noteIsDue() {
		r.note(ctx)
	}
	return r.failed
}

// passLoss decides whether to go on after lost lines. The parts of a log may be copied in any order.
func (r *relay) passLoss(ctx context.Context) error {
	if !r.follow || len(r.log.Parts) == 1 && r.lost != string(eventlog.MissingPart) {
		return nil
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	if !r.publisher.held.hasLine(r.result.Lines+1) && r.waitsForMissing() {
		return errIncomplete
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
