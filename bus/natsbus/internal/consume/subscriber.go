package consume

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/internal/retry"
)

// A subscriber keeps this many trackers, the most recent. For any other log it asks the stream.
const (
	maxTrackers      = 4096
	maxEndedTrackers = 256
)

// idleSave is how often a durable that gets no lines saves its checkpoint.
const idleSave = 30 * time.Second

// A subscriber is one call of [Subscribe].
type subscriber struct {
	*OrderedReader
	Subscription
	checkpoint
	losses
	handle func(Line) error
	// types counts the wanted events by type, where all lines have to be read to keep them in order.
	types *sequencer

	handled   uint64 // the sequence up to which messages were given to the sequencer
	uncounted uint64 // and up to which some may belong to trackers that it does not have
	checkAt   time.Time
	saveAt    time.Time
	failed    bool // a line or a gap could not be handed over, so no more are

	filters string                   // as a durable's description names them
	config  jetstream.ConsumerConfig // of the durable, as last saved
}

// counter returns the sequencer whose trackers count the wanted lines.
func (s *subscriber) counter() *sequencer { return cmp.Or(s.types, &s.Sequencer) }

// start finds where to begin. waited says that the stream is newer than the subscription.
func (s *subscriber) start(ctx context.Context, waited bool) error {
	switch state := s.stream.CachedInfo().State; {
	case waited:
	case s.FromNow:
		s.checked, s.uncounted, s.forgotten = state.LastSeq, state.LastSeq, state.LastSeq
	default:
		s.checked = max(state.FirstSeq, 1) - 1
	}
	s.Cursor.Last = s.checked
	if s.Durable != "" {
		if err := s.client.Retry(ctx, s.Cursor.RetryTimeout, func() error { return s.joinDurable(ctx) }); err != nil {
			return err
		}
	}
	s.handled, s.checkAt = s.checked, time.Now().Add(transport.PollInterval)
	s.observe(s.stream)

	s.Sequencer.OnLine, s.Sequencer.OnGap = s.deliver, s.report
	s.Sequencer.isLost = func(t *tracker) bool { return s.hasLost(ctx) || t.next == 1 && s.startIsGone(ctx) }
	s.Sequencer.resume = func(t *tracker, n int64) error { return s.resume(ctx, t, n) }
	s.Sequencer.isRepublished = func(t *tracker) (bool, error) {
		highest, _, err := s.highest(ctx, t.key, t.last)
		return t.last > 0 && highest == 0, err
	}
	if len(s.Events) > 0 && !s.Sequencer.byEvent {
		s.countByType(ctx)
	}
	if s.Follow {
		return nil
	}
	return s.Cursor.EndBy(ctx, transport.NoEnd)
}

// countByType passes the ordered lines through a second sequencer, so that lines which
// have left the stream are a gap only if a wanted event was among them.
func (s *subscriber) countByType(ctx context.Context) {
	s.types = &sequencer{
		byEvent: true, resume: s.Sequencer.resume, isRepublished: s.Sequencer.isRepublished, isLost: func(*tracker) bool { return true },
		OnLine: s.deliver, OnGap: s.report,
	}
	s.Sequencer.OnGap = func(gap wire.Gap) error {
		if s.hasLost(ctx) || gap.First == 1 && s.startIsGone(ctx) {
			return nil
		}
		return s.report(gap)
	}
	s.Sequencer.OnLine = func(parts []*wire.Message) error {
		if !Allows(s.Events, parts[0].Event) {
			return s.deliver(parts)
		}
		whole := *parts[0]
		whole.Data, whole.Parts, whole.Delivery = join(parts), 1, nil
		return s.types.add(&whole, time.Time{})
	}
}

func (s *subscriber) run(ctx context.Context, waited bool) error {
	if err := s.start(ctx, waited); err != nil {
		return err
	}
	defer s.Cursor.Close()
	defer s.confirmAcks(ctx)
	var err error
	for add := s.accept; err == nil; {
		err = s.Step(ctx, add)
		if err == nil && time.Now().After(s.checkAt) {
			err = s.periodicCheck(ctx)
		}
	}
	if errors.Is(err, transport.ErrEnd) {
		err = s.finish(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transport.RequestTimeout)
	defer cancel()
	if err != nil && s.client.Conn.IsConnected() {
		_ = s.checkLosses(ctx, true) // err matters more, and a durable checks again at its next run
	}
	if s.Durable != "" && s.client.Conn.IsConnected() {
		err = cmp.Or(err, s.saveCheckpoint(ctx))
	}
	return err
}

// finish ends a subscription that has read all that the stream held.
func (s *subscriber) finish(ctx context.Context) error {
	s.skipTo(max(s.backlogEnd, s.Cursor.Last))
	// A durable leaves a young hole for its next run, by when it may be filled.
	if err := s.Sequencer.SkipOverdue(time.Now().Add(-s.client.GapWait), s.Durable == "" || s.hasLost(ctx)); err != nil {
		return err
	}
	err := s.client.Retry(ctx, s.Cursor.RetryTimeout, func() error { return s.checkLosses(ctx, true) })
	if err != nil {
		return err
	}
	return s.ackBackfilled(ctx, s.accept)
}

// accept handles a message of the cursor.
func (s *subscriber) accept(m *wire.Message) error {
	if m.Seq <= s.checked || !Allows(s.Apps, m.Log.App) {
		m.Ack()
		if m.Delivery != nil {
			s.lastAcked = m.Delivery
		}
	} else if err := s.Add(m); err != nil {
		s.failed = true
		return err
	}
	s.skipTo(m.Seq - 1)
	s.handled = max(s.handled, m.Seq)
	return nil
}

func (s *subscriber) deliver(parts []*wire.Message) error {
	m := parts[0]
	if gap, ok := wire.LostBefore(m); ok {
		if err := s.report(gap); err != nil {
			return err
		}
	}
	if !Allows(s.Events, m.Event) {
		return nil
	}
	err := s.handle(Line{Log: m.Log, Number: m.Line, Event: m.Event, JSON: join(parts), Stored: m.Stored})
	s.failed, s.saveAt = err != nil, time.Time{}
	return err
}

func (s *subscriber) report(gap wire.Gap) error {
	err := s.OnGap(gap)
	s.failed, s.saveAt = err != nil, time.Time{}
	return err
}

// periodicCheck looks for losses, drops old trackers and saves the checkpoint.
func (s *subscriber) periodicCheck(ctx context.Context) error {
	began := time.Now()
	if !s.client.Conn.IsConnected() {
		return nil
	}
	err := s.checkLosses(ctx, false)
	if retry.IsPermanent(err) || s.failed {
		return err
	}
	s.forgetOld(&s.Sequencer)
	if s.types != nil {
		s.forgetOld(s.types)
	}
	if s.Durable != "" && began.After(s.saveAt) {
		if err := s.saveCheckpoint(ctx); err == nil { // otherwise the next check tries again
			s.saveAt = began.Add(idleSave)
		}
	}
	// Checks take at most about a tenth of the time.
	s.checkAt = time.Now().Add(max(transport.PollInterval/2, min(10*time.Since(began), transport.RequestTimeout)))
	return nil
}

// forgetOld drops the trackers beyond maxTrackers and maxEndedTrackers.
func (s *subscriber) forgetOld(order *sequencer) {
	if len(order.trackers) <= maxEndedTrackers {
		return
	}
	var ended int
	for i, t := range slices.SortedFunc(maps.Values(order.trackers), byLikelyToContinue) {
		if t.ended {
			ended++
		}
		if i < maxTrackers && ended <= maxEndedTrackers || t.last > s.checked || len(t.waiting) > 0 {
			continue
		}
		delete(order.trackers, t.key)
		s.uncounted = max(s.uncounted, t.last)
		if !t.ended {
			s.forgotten = max(s.forgotten, t.last)
		}
	}
}

// resume restores a tracker that meets line n: it finds how far the log was read in an earlier run, or before its tracker
// was dropped.
func (s *subscriber) resume(ctx context.Context, t *tracker, n int64) error {
	if saved := s.saved[t.key.hash()]; saved != nil {
		t.next, t.last, t.ended = saved.next, saved.last, saved.ended
		delete(s.saved, t.key.hash())
		return nil
	}
	if n == 1 {
		return nil
	}
	highest, last, err := s.highest(ctx, t.key, s.uncounted)
	t.next, t.last = highest+1, last
	if err != nil || highest > 0 || s.forgotten == 0 || s.hasLost(ctx) {
		return err
	}
	// Nothing has left the stream unread, so if the log's start has left, it was read or was not wanted.
	return s.client.Retry(ctx, s.Cursor.RetryTimeout, func() error {
		entry, err := s.ledger.Entry(ctx, s.stream, t.key.Log)
		if first := s.stream.CachedInfo().State.FirstSeq; first > 1 && entry.First < first && entry.First <= s.forgotten {
			t.next = n
		}
		return err
	})
}

// highest returns the highest number, and the last sequence, that the stream holds of a tracker up to the sequence limit.
func (s *subscriber) highest(ctx context.Context, key TrackerKey, limit uint64) (number int64, last uint64, err error) {
	if limit < max(1, s.stream.CachedInfo().State.FirstSeq) {
		return 0, 0, nil
	}
	event := "*"
	if key.event != "" {
		event = wire.Escape(key.event)
	}
	scan := s.client.NewCursor(s.stream, []string{key.Log.Subject(s.client.Prefix, event)}, 0)
	scan.RetryTimeout = s.Cursor.RetryTimeout
	err = scan.ScanHeaders(ctx, limit, func(m *wire.Message) error {
		n := m.Line
		if key.event != "" {
			n = m.EventNumber
		}
		number, last = max(number, n), m.Seq
		return nil
	})
	return number, last, err
}
