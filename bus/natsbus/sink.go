package natsbus

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

// linger is how long a batch stays open for more lines. A server allows only so many at once.
const linger = 20 * time.Millisecond

// notePause is how long a sink leaves a ledger that has failed.
const notePause = 30 * time.Second

// Sink publishes the lines of a running application. Give it to an
// [eventlog.EventLoggingListener], which closes it.
type Sink struct {
	client    *Client
	log       LogID
	numbering numbering
	wake      chan struct{}
	giveUp    context.CancelCauseFunc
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

var _ eventlog.Sink = (*Sink)(nil)

// NewSink returns a sink to spark.eventLog.nats.url. It connects in the
// background, and fails only for a mistake in the settings. logger may be nil.
func NewSink(c *conf.SparkConf, log LogID, logger *slog.Logger) (*Sink, error) {
	if err := log.check(); err != nil {
		return nil, err
	}
	client, err := newClient(c, logger)
	if err != nil {
		return nil, err
	}
	log = client.redactID(log)
	s := &Sink{
		client: client, log: log, numbering: client.newNumbering(log),
		wake: make(chan struct{}, 1), done: make(chan struct{}), open: newBatch(),
	}
	var ctx context.Context
	ctx, s.giveUp = context.WithCancelCause(context.Background())
	go func() {
		defer close(s.done)
		defer client.Close()
		err := s.run(ctx)
		s.mu.Lock()
		defer s.mu.Unlock()
		s.err, s.sealed = err, nil
		if err != nil && !s.closing {
			client.logger.Error("no more events will reach NATS", "log", log, "error", err)
		}
	}()
	return s, nil
}

// WriteLine adds a line to the backlog, or counts it as lost if that is full. It
// never waits for NATS and never fails: Close reports what was not delivered.
func (s *Sink) WriteLine(line eventlog.Line) error {
	event := line.Event
	if !bytes.HasPrefix(bytes.TrimPrefix(line.JSON, []byte(`{"Event":"`)), []byte(event)) {
		event, _ = events.Name(line.JSON) // the subject must not show what the line hides
	}
	numbered := s.numbering.next(line.Number, event)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.written++
	if s.err != nil || !s.admits(line) {
		return nil
	}
	s.memory -= s.open.memory()
	s.open.add(numbered, line.JSON)
	s.memory += s.open.memory()
	if b := s.open; b.full() {
		// Compressing slows the logger, so it is left until the room is needed.
		s.open = newBatch()
		if s.memory > s.client.backlog/4 {
			s.memory -= b.memory()
			s.mu.Unlock() // or the sender would seldom get it during a burst
			b = b.pack()
			s.mu.Lock()
			s.memory += b.memory()
		}
		s.sealed = append(s.sealed, b)
	}
	s.signal()
	return nil
}

// admits waits, once the backlog has been full, until it is half empty. That
// makes one long gap of what would be many short ones.
func (s *Sink) admits(line eventlog.Line) bool {
	if s.memory < s.client.backlog && (!s.dropping || s.memory <= s.client.backlog/2) {
		s.dropping = false
		return true
	}
	if !s.dropping {
		s.client.logger.Error("the backlog for NATS is full, so the stream will have a gap",
			"log", s.log, "line", line.Number, conf.NATSBacklog.Key(), s.client.backlog)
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

func (s *Sink) run(ctx context.Context) (err error) {
	defer catchPanic(&err)
	if err := s.client.persist(ctx, forever, s.dial); err != nil {
		return err
	}
	p := s.client.newPublisher(s.log, forever)
	p.live = true
	defer p.close()
	defer p.noteAtEnd(ctx)
	for {
		b, more, closing := s.take()
		var err error
		switch {
		case b != nil:
			if b, err = b.unpack(); err == nil {
				err = p.add(ctx, b)
			}
		case len(p.pending) > 0:
		case p.link.fast.id != "":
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
		if err == nil && p.noteIsDue() {
			err = s.note(ctx, p)
		}
		s.confirmed.Store(p.confirmed)
		if err != nil {
			return err
		}
	}
}

// note renews the log's entry in the ledger. Lines must not wait for a ledger that fails, so it is then left for a while.
func (s *Sink) note(ctx context.Context, p *publisher) error {
	if err := p.flush(ctx, nil); err != nil {
		return err
	}
	if p.note(ctx) != nil {
		p.progress.due = time.Now().Add(notePause)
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

// dial does not keep a stopping application waiting for a NATS that it never reached.
func (s *Sink) dial() error {
	s.mu.Lock()
	lastTry := s.closing
	s.mu.Unlock()
	err := s.client.dial()
	if err != nil && lastTry {
		return finalError{err}
	}
	return err
}

// Location names the stream and its servers, without credentials.
func (s *Sink) Location() string {
	return "stream " + s.client.stream + " at " + s.client.dialer.Address()
}

// Flush does nothing: every line is sent as soon as it can be.
func (s *Sink) Flush() error { return nil }

// Close waits for the stream to take the backlog, for at most
// spark.eventLog.nats.stopTimeout. If any line was not delivered, it returns an
// [*UndeliveredError].
func (s *Sink) Close(ctx context.Context, _ bool) error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.signal()

	ctx, cancel := context.WithTimeoutCause(ctx, s.client.stopTimeout, fmt.Errorf("%s passed", conf.NATSStopTimeout.Key()))
	defer cancel()
	select {
	case <-s.done:
	case <-ctx.Done():
	}
	s.giveUp(context.Cause(ctx))
	// The sender needs a moment to say what held it up, and may be stuck for longer.
	lastWord, cancel := context.WithTimeout(context.Background(), tick)
	defer cancel()
	select {
	case <-s.done:
	case <-lastWord.Done():
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	confirmed := s.confirmed.Load()
	if confirmed == s.written {
		return nil
	}
	cause := s.err
	if cause == nil && confirmed+s.dropped < s.written {
		cause = context.Cause(ctx)
	}
	if s.dropped > 0 {
		cause = errors.Join(fmt.Errorf("%d did not fit in %s", s.dropped, conf.NATSBacklog.Key()), cause)
	}
	return &UndeliveredError{Log: s.log, Lines: s.written - confirmed, Total: s.written, Cause: cause}
}

// UndeliveredError counts the lines that NATS did not confirm. If the application
// also wrote a file, [Client.Publish] fills them in.
type UndeliveredError struct {
	Log          LogID
	Lines, Total int64
	Cause        error
}

func (e *UndeliveredError) Error() string {
	return fmt.Sprintf("%d of the %d lines of %s were not delivered to NATS: %v", e.Lines, e.Total, e.Log, e.Cause)
}

func (e *UndeliveredError) Unwrap() error { return e.Cause }
