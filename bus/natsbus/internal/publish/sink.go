package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/retry"
)

// linger is how long a batch stays open for more lines. A server allows only so many at once.
const linger = 20 * time.Millisecond

// ledgerBackoff is how long a sink waits before it writes to a ledger that has failed.
const ledgerBackoff = 30 * time.Second

// Sink publishes the lines of a running application from a bounded backlog, on a goroutine of its own.
type Sink struct {
	client    *Client
	Log       wire.LogID // as redacted
	numbering numbering
	wake      chan struct{}
	cancel    context.CancelCauseFunc
	done      chan struct{}
	confirmed atomic.Int64 // lines

	mu       sync.Mutex
	sealed   []*batch // oldest first
	open     *batch   // takes the next line
	memory   int64    // of sealed and open
	closing  bool
	written  int64 // lines
	dropping bool
	dropped  int64
	err      error // that ended publishing
}

// NewSink starts a sink, which connects in the background.
func NewSink(c *conf.SparkConf, log wire.LogID, logger *slog.Logger) (*Sink, error) {
	if err := log.Validate(); err != nil {
		return nil, err
	}
	connection, err := transport.NewClient(c, logger)
	if err != nil {
		return nil, err
	}
	client := NewClient(connection)
	log = client.redactID(log)
	s := &Sink{
		client: client, Log: log, numbering: client.newNumbering(log),
		wake: make(chan struct{}, 1), done: make(chan struct{}), open: newBatch(),
	}
	var ctx context.Context
	ctx, s.cancel = context.WithCancelCause(context.Background())
	go func() {
		defer close(s.done)
		defer client.Close()
		err := panics.Catch(log.String(), func() error { return s.run(ctx) })
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err, s.sealed = err, nil
		if err != nil && !s.closing {
			client.Logger.Error("no more events will reach NATS", "log", log, "error", err)
		}
	}()
	return s, nil
}

// WriteLine adds a line to the backlog, or counts it as dropped if that is full.
func (s *Sink) WriteLine(line eventlog.Line) {
	event := line.Event
	if !bytes.HasPrefix(bytes.TrimPrefix(line.JSON, []byte(`{"Event":"`)), []byte(event)) {
		event, _ = events.Name(line.JSON) // the name was redacted, and the subject must not reveal it
	}
	numbered := s.numbering.next(line.Number, event)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written++
	if s.err != nil || !s.hasRoom(line) {
		return
	}
	s.memory -= s.open.memory()
	s.open.add(numbered, line.JSON)
	s.memory += s.open.memory()
	if b := s.open; b.full() {
		// Compressing slows the logger, so it is left until the room is needed.
		s.open = newBatch()
		if s.memory > s.client.Backlog/4 {
			s.memory -= b.memory()
			s.mu.Unlock() // or the sender would seldom get it during a burst
			b = b.compress()
			s.mu.Lock()
			s.memory += b.memory()
		}
		s.sealed = append(s.sealed, b)
	}
	s.signal()
}

// hasRoom reports whether the backlog takes the line. Once full, it takes none until it is half empty, which makes one
// long gap in place of many short ones.
func (s *Sink) hasRoom(line eventlog.Line) bool {
	if s.memory < s.client.Backlog && (!s.dropping || s.memory <= s.client.Backlog/2) {
		s.dropping = false
		return true
	}
	if !s.dropping {
		s.client.Logger.Error("the backlog for NATS is full, so the stream will have a gap",
			"log", s.Log, "line", line.Number, conf.NATSBacklog.Key(), s.client.Backlog)
	}
	s.dropping = true
	s.dropped++
	return false
}

func (s *Sink) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// take returns the oldest lines that wait, if any do, and whether a full batch is behind them.
func (s *Sink) take() (next *batch, more, closing bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.sealed) == 0 && len(s.open.lines) > 0 {
		s.sealed, s.open = append(s.sealed, s.open), newBatch()
	}
	if len(s.sealed) > 0 {
		next, s.sealed[0], s.sealed = s.sealed[0], nil, s.sealed[1:]
		s.memory -= next.memory()
	}
	return next, len(s.sealed) > 0, s.closing
}

func (s *Sink) run(ctx context.Context) error {
	if err := s.client.Retry(ctx, transport.Forever, s.dial); err != nil {
		return err
	}
	p := s.client.newPublisher(s.Log, transport.Forever)
	p.live = true
	defer p.acks.close()
	defer p.saveFinalEntry(ctx)
	for {
		b, more, closing := s.take()
		var err error
		switch {
		case b != nil:
			b, err = b.decompress()
			if err == nil {
				err = p.add(ctx, b)
			}
		case len(p.pending) > 0:
		case p.acks.fast.id != "":
			if closing || !s.wakesWithin(linger) {
				p.closeBatch(ctx)
			}
		case closing:
			return nil
		case p.progress.changed:
			s.wakesWithin(time.Until(p.progress.due))
		default:
			<-s.wake
		}
		if err == nil && !more {
			err = p.flush(ctx, s.wake)
		}
		if err == nil && p.entryIsDue() {
			err = s.saveEntry(ctx, p)
		}
		s.confirmed.Store(p.confirmed)
		if err != nil {
			return err
		}
	}
}

// saveEntry renews the log's ledger entry. Lines must not wait for a failing ledger, so a failure only delays the next
// attempt.
func (s *Sink) saveEntry(ctx context.Context, p *publisher) error {
	if err := p.flush(ctx, nil); err != nil {
		return err
	}
	if p.saveEntry(ctx) != nil {
		p.progress.due = time.Now().Add(ledgerBackoff)
	}
	return nil
}

func (s *Sink) wakesWithin(d time.Duration) bool {
	select {
	case <-s.wake:
		return true
	case <-time.After(d):
		return false
	}
}

// dial connects once. After Close a failure is permanent, so that a stopping application does not wait for a NATS that it
// never reached.
func (s *Sink) dial() error {
	s.mu.Lock()
	lastTry := s.closing
	s.mu.Unlock()
	err := s.client.Dial()
	if err != nil && lastTry {
		return retry.Permanent(err)
	}
	return err
}

// Location names the stream and its servers, without credentials.
func (s *Sink) Location() string {
	return "stream " + s.client.StreamName + " at " + s.client.Dialer.Address()
}

// Close waits for the backlog to be stored, for at most spark.eventLog.nats.stopTimeout. It returns how many lines were
// not, of how many, and why.
func (s *Sink) Close(ctx context.Context) (undelivered, total int64, cause error) {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.signal()

	ctx, cancel := context.WithTimeoutCause(ctx, s.client.StopTimeout, fmt.Errorf("%s passed", conf.NATSStopTimeout.Key()))
	defer cancel()
	select {
	case <-s.done:
	case <-ctx.Done():
	}
	s.cancel(context.Cause(ctx))
	// The sender needs a moment to report why it stopped, and may be stuck for longer.
	select {
	case <-s.done:
	case <-time.After(transport.PollInterval):
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	confirmed := s.confirmed.Load()
	cause = s.err
	if cause == nil && confirmed+s.dropped < s.written {
		cause = context.Cause(ctx)
	}
	if s.dropped > 0 {
		cause = errors.Join(fmt.Errorf("%d did not fit in %s", s.dropped, conf.NATSBacklog.Key()), cause)
	}
	return s.written - confirmed, s.written, cause
}
