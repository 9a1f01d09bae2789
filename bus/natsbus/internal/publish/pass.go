package publish

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"time"

	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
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

// A pass reads a log once from its start, and hands its lines to a publisher.
type pass struct {
	client       *Client
	log          *eventlog.Log
	follow       bool
	grew         time.Time     // when the log last grew
	growing      bool          // it was seen to grow
	missingSince time.Time     // since when lines have waited for missing ones
	took         time.Duration // spent reading and sending
	result       Result

	began       time.Time // of the present read
	releaseSlot func()
	publisher   *publisher
	numbering   numbering
	decoder     *events.Decoder
	lost        string // why lines were lost before the next one
	open        *batch
	failed      error // of the publisher
	size        int64 // of the log when it was last read to its end
}

func (r *pass) run(ctx context.Context) (err error) {
	r.result.Fingerprint = r.log.Fingerprint()
	r.releaseSlot, err = r.client.acquireSlot(ctx, r.follow && (r.growing || r.log.InProgress && time.Since(r.grew) < staleAfter))
	if err != nil {
		return err
	}
	defer r.releaseSlot()
	r.began, r.size = time.Now(), r.log.Size
	id, run, err := r.client.identify(ctx, r.log)
	if err != nil {
		return err
	}
	if run.User == "" && r.waitsForMissing() {
		return errIncomplete
	}
	r.result.Log, r.numbering, r.decoder = id, r.client.newNumbering(id), events.NewBorrowingDecoder()
	p := r.client.newPublisher(id, r.client.RetryTimeout(r.follow))
	r.publisher, p.run = p, run
	defer func() {
		r.result.Sent, r.result.Expired = r.result.Sent+p.sent, min(p.stored.expired, r.result.Lines)
		p.acks.close()
		r.took += time.Since(r.began)
		r.publisher, r.decoder, r.open, r.numbering = nil, nil, nil, numbering{} // the pass is kept while its log is stale
	}()
	lines := r.log.NewLineReader(ctx)
	defer lines.Close()
	err = eventlog.Follow(ctx, eventlog.FollowOptions{MaxPoll: maxPoll}, func() (int64, error) {
		r.began = time.Now()
		err := lines.ForEach(func(line eventlog.StoredLine) error { return r.addLine(ctx, line) }, r.addProblem)
		size, _ := lines.Progress()
		if err == nil {
			r.refreshListing(ctx, size)
		} else if errors.Is(err, eventlog.ErrNoMoreYet) {
			err = r.caughtUp(ctx, size)
		}
		return size, err
	})
	// What was read before a fault of the log is sent all the same.
	if r.failed == nil {
		r.saveProgress(ctx)
	}
	if r.failed != nil && ctx.Err() != nil {
		p.saveFinalEntry(ctx)
	}
	return cmp.Or(r.failed, err)
}

// waitsForMissing reports whether to keep waiting for lines that the log lacks. A line keeps the number that it was sent
// with, so those after a hole wait for spark.eventLog.nats.gapWait.
func (r *pass) waitsForMissing() bool {
	r.missingSince = cmp.Or(r.missingSince, time.Now())
	return r.follow && time.Since(r.missingSince) < r.client.GapWait
}

// refreshListing lists the log again, and adopts the new listing if its size is exactly what was read.
func (r *pass) refreshListing(ctx context.Context, size int64) (adopted bool) {
	if !r.log.InProgress {
		return false
	}
	now, err := r.log.Refresh(ctx)
	// A log that was compacted meanwhile could not be resumed.
	if err != nil || now.Size != size || now.Parts[0].Compacted && now.Parts[0].Name != r.log.Parts[0].Name {
		return false
	}
	r.log, r.result.Fingerprint = now, now.Fingerprint()
	return true
}

// caughtUp runs at the present end of a log in progress, and returns ErrNoMoreYet to go on following it. A quiet log ends
// the pass with errStale, since an open log takes megabytes and a crashed application's stays in progress for ever.
func (r *pass) caughtUp(ctx context.Context, size int64) error {
	if !r.follow {
		return nil
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	if size != r.size {
		r.size, r.grew, r.growing, r.missingSince = size, time.Now(), true, time.Time{}
		r.took += time.Since(r.began)
	}
	r.took = cmp.Or(r.took, time.Since(r.began))
	if !r.growing || time.Since(r.grew) > min(max(minKeepOpen, keepOpenFactor*r.took), staleAfter) {
		listed := r.log
		if r.refreshListing(ctx, size) && r.log.InProgress {
			return errStale
		}
		r.log, r.result.Fingerprint = listed, listed.Fingerprint()
	}
	if r.publisher.entryIsDue() {
		r.saveProgress(ctx)
	}
	r.releaseSlot()
	return cmp.Or(r.failed, eventlog.ErrNoMoreYet)
}

// saveProgress sends all lines so far, and records them in the ledger.
func (r *pass) saveProgress(ctx context.Context) {
	if r.flush(ctx) == nil {
		r.failed = r.client.Retry(ctx, r.publisher.retryTimeout, func() error { return r.publisher.saveEntry(ctx) })
	}
}

func (r *pass) addLine(ctx context.Context, line eventlog.StoredLine) error {
	if line.Number == 0 { // a blank line
		return nil
	}
	_, err := r.decoder.DecodeChecked(line.Text)
	r.decoder.Release()
	if err != nil { // a fragment cannot be redacted
		return r.addProblem(eventlog.Problem{Kind: eventlog.BadLine, File: line.Part, Line: line.NumberInPart, Cause: err.Error()})
	}
	if r.lost != "" && r.lost != string(eventlog.Compacted) {
		if err := r.checkLoss(ctx); err != nil {
			return err
		}
	}
	text := eventlog.RedactLine(line.Text, r.client.Redactor)
	name, _ := events.Name(text)
	r.result.Lines++
	r.result.Ended = r.result.Ended || name == wire.ApplicationEnd
	numbered := r.numbering.next(r.result.Lines, name)
	numbered.lost, r.lost = r.lost, ""
	if r.open == nil {
		r.open = newBatch()
	}
	r.open.add(numbered, text)
	if !r.open.full() {
		return nil
	}
	if r.dispatch(ctx) == nil && r.publisher.entryIsDue() {
		r.saveProgress(ctx)
	}
	return r.failed
}

// checkLoss returns errIncomplete if lost lines may still come, since the parts of a log may be copied in any order.
func (r *pass) checkLoss(ctx context.Context) error {
	if !r.follow || len(r.log.Parts) == 1 && r.lost != string(eventlog.MissingPart) {
		return nil
	}
	if err := r.flush(ctx); err != nil {
		return err
	}
	if !r.publisher.stored.hasLine(r.result.Lines+1) && r.waitsForMissing() {
		return errIncomplete
	}
	return nil
}

func (r *pass) addProblem(problem eventlog.Problem) error {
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

// dispatch hands the open batch to the publisher.
func (r *pass) dispatch(ctx context.Context) error {
	if b := r.open; b != nil {
		r.open, r.failed = nil, r.publisher.add(ctx, b)
	}
	return r.failed
}

func (r *pass) flush(ctx context.Context) error {
	if r.dispatch(ctx) == nil {
		r.failed = r.publisher.flush(ctx, nil)
	}
	return r.failed
}

// identify reads a log's ids from its start event. A finished log that has none is identified by its file name.
func (c *Client) identify(ctx context.Context, log *eventlog.Log) (id wire.LogID, run wire.RunID, err error) {
	lines := log.NewLineReader(ctx)
	defer lines.Close()
	err = lines.ForEach(func(line eventlog.StoredLine) error {
		if name, _ := events.Name(line.Text); name != wire.ApplicationStart {
			return nil
		}
		id, run = wire.ParseStart(eventlog.RedactLine(line.Text, c.Redactor))
		return io.EOF
	}, nil)
	if errors.Is(err, eventlog.ErrNoMoreYet) {
		return id, run, fmt.Errorf("it does not name its application: %w", err)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return id, run, err
	}
	if id.App == "" {
		id = c.redactID(wire.LogID{App: log.Name().Base, Attempt: id.Attempt})
	}
	return id, run, id.Validate()
}
