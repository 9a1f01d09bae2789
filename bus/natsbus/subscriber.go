package natsbus

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A subscriber keeps count of this many tracks, the most recent. For any other it asks the stream.
const (
	maxTracks      = 4096
	maxEndedTracks = 256
)

// idleSave is how often a durable that gets no lines saves its bookmark.
const idleSave = 30 * time.Second

// A subscriber is one call of [Client.Subscribe].
type subscriber struct {
	*reading
	Subscription
	bookmark
	losses
	handle func(Line) error
	// types counts the wanted events by type, where all lines have to be read to keep them in order.
	types *sequencer

	handled   uint64 // the sequence up to which messages were given to the sequencer
	uncounted uint64 // and up to which some may belong to tracks that it does not have
	checkAt   time.Time
	saveAt    time.Time
	failed    bool // a line or a gap could not be handed over, so no more are

	filters string                   // as a durable's description names them
	config  jetstream.ConsumerConfig // of the durable, as last saved
}

func (c *Client) newSubscriber(ctx context.Context, stream jetstream.Stream, sub Subscription, handle func(Line) error) *subscriber {
	s := &subscriber{reading: c.newReading(ctx, stream, sub.Follow), Subscription: sub, handle: handle}
	s.OnGap = c.gapHandler(sub)
	s.feed.subjects, s.order.byEvent = c.filters(stream, sub)
	s.ledger, s.stream, s.deleted = &ledger{client: c}, stream, deleted(&stream.CachedInfo().State)
	return s
}

// counter returns the sequencer whose tracks count the wanted lines.
func (s *subscriber) counter() *sequencer { return cmp.Or(s.types, &s.order) }

// start finds where to begin. waited says that the stream is newer than the subscription.
func (s *subscriber) start(ctx context.Context, waited bool) error {
	switch state := s.stream.CachedInfo().State; {
	case waited:
	case s.FromNow:
		s.checked, s.uncounted, s.forgotten = state.LastSeq, state.LastSeq, state.LastSeq
	default:
		s.checked = max(state.FirstSeq, 1) - 1
	}
	s.feed.last = s.checked
	if s.Durable != "" {
		if err := s.client.persist(ctx, s.feed.patience, func() error { return s.joinDurable(ctx) }); err != nil {
			return err
		}
	}
	s.handled, s.checkAt = s.checked, time.Now().Add(tick)
	s.see(s.stream)

	s.order.onLine, s.order.onGap = s.deliver, s.report
	s.order.isLost = func(t *track) bool { return s.hasLost(ctx) || t.next == 1 && s.startIsGone(ctx) }
	s.order.resume = func(t *track, n int64) error { return s.resume(ctx, t, n) }
	s.order.isSentAnew = func(t *track) (bool, error) {
		highest, _, err := s.highest(ctx, t.key, t.last)
		return t.last > 0 && highest == 0, err
	}
	if len(s.Events) > 0 && !s.order.byEvent {
		s.countByType(ctx)
	}
	if s.Follow {
		return nil
	}
	return s.feed.endBy(ctx, noEnd)
}

// countByType passes the ordered lines through a second sequencer, so that lines which
// have left the stream are a gap only if a wanted event was among them.
func (s *subscriber) countByType(ctx context.Context) {
	s.types = &sequencer{
		byEvent: true, resume: s.order.resume, isSentAnew: s.order.isSentAnew, isLost: func(*track) bool { return true },
		onLine: s.deliver, onGap: s.report,
	}
	s.order.onGap = func(gap Gap) error {
		if s.hasLost(ctx) || gap.First == 1 && s.startIsGone(ctx) {
			return nil
		}
		return s.report(gap)
	}
	s.order.onLine = func(parts []*message) error {
		if !allows(s.Events, parts[0].event) {
			return s.deliver(parts)
		}
		whole := *parts[0]
		whole.data, whole.parts, whole.receipt = join(parts), 1, nil
		return s.types.add(&whole, time.Time{})
	}
}

func (s *subscriber) run(ctx context.Context, waited bool) error {
	if err := s.start(ctx, waited); err != nil {
		return err
	}
	defer s.feed.close()
	defer s.confirmAcks(ctx)
	var err error
	for add := s.take; err == nil; {
		err = s.step(ctx, add)
		if err == nil && time.Now().After(s.checkAt) {
			err = s.checkNow(ctx)
		}
	}
	if errors.Is(err, errEnd) {
		err = s.finish(ctx)
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	if err != nil && s.client.conn.IsConnected() {
		_ = s.check(ctx, true) // err matters more, and a durable checks again at its next run
	}
	if s.Durable != "" && s.client.conn.IsConnected() {
		err = cmp.Or(err, s.saveBookmark(ctx))
	}
	return err
}

// finish ends a subscription that has read all that the stream held.
func (s *subscriber) finish(ctx context.Context) error {
	s.passTo(max(s.backlogEnd, s.feed.last))
	// A durable leaves a young hole for its next run, by when it may be filled.
	if err := s.order.giveUp(time.Now().Add(-s.client.gapWait), s.Durable == "" || s.hasLost(ctx)); err != nil {
		return err
	}
	err := s.client.persist(ctx, s.feed.patience, func() error { return s.check(ctx, true) })
	if err != nil {
		return err
	}
	return s.settle(ctx, s.take)
}

// take handles a message of the feed.
func (s *subscriber) take(m *message) error {
	if m.seq <= s.checked || !allows(s.Apps, m.log.App) {
		m.ack()
		if m.receipt != nil {
			s.lastAcked = m.receipt
		}
	} else if err := s.add(m); err != nil {
		s.failed = true
		return err
	}
	s.passTo(m.seq - 1)
	s.handled = max(s.handled, m.seq)
	return nil
}

func (s *subscriber) deliver(parts []*message) error {
	m := parts[0]
	if gap, ok := lostBefore(m); ok {
		if err := s.report(gap); err != nil {
			return err
		}
	}
	if !allows(s.Events, m.event) {
		return nil
	}
	err := s.handle(Line{Log: m.log, Number: m.line, Event: m.event, JSON: join(parts), Stored: m.stored})
	s.failed, s.saveAt = err != nil, time.Time{}
	return err
}

func (s *subscriber) report(gap Gap) error {
	err := s.OnGap(gap)
	s.failed, s.saveAt = err != nil, time.Time{}
	return err
}

// checkNow does what is due once a tick: it looks for losses, forgets old tracks and saves the bookmark.
func (s *subscriber) checkNow(ctx context.Context) error {
	began := time.Now()
	if !s.client.conn.IsConnected() {
		return nil
	}
	err := s.check(ctx, false)
	if _, final := errors.AsType[finalError](err); final || s.failed {
		return err
	}
	s.forgetOld(&s.order)
	if s.types != nil {
		s.forgetOld(s.types)
	}
	if s.Durable != "" && began.After(s.saveAt) && s.saveBookmark(ctx) == nil { // any other failure is left to the next tick
		s.saveAt = began.Add(idleSave)
	}
	s.checkAt = time.Now().Add(max(tick/2, min(rereadFactor*time.Since(began), requestTimeout)))
	return nil
}

// forgetOld drops the tracks beyond maxTracks and maxEndedTracks.
func (s *subscriber) forgetOld(order *sequencer) {
	if len(order.tracks) <= maxEndedTracks {
		return
	}
	var ended int
	for i, t := range slices.SortedFunc(maps.Values(order.tracks), byWorth) {
		if t.ended {
			ended++
		}
		if i < maxTracks && ended <= maxEndedTracks || t.last > s.checked || len(t.waiting) > 0 {
			continue
		}
		delete(order.tracks, t.key)
		s.uncounted = max(s.uncounted, t.last)
		if !t.ended {
			s.forgotten = max(s.forgotten, t.last)
		}
	}
}

// resume finds how far a track that has a line numbered n was read, in an earlier run or before it was forgotten.
func (s *subscriber) resume(ctx context.Context, t *track, n int64) error {
	if len(s.saved) > 0 {
		if saved := s.saved[t.key.hash()]; saved != nil {
			t.next, t.last, t.ended = saved.next, saved.last, saved.ended
			delete(s.saved, t.key.hash())
			return nil
		}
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
	return s.client.persist(ctx, s.feed.patience, func() error {
		entry, err := s.ledger.entry(ctx, s.stream, t.key.log)
		if first := s.stream.CachedInfo().State.FirstSeq; first > 1 && entry.First < first && entry.First <= s.forgotten {
			t.next = n
		}
		return err
	})
}

// highest returns the highest number, and the last sequence, that the stream holds of a track up to the sequence limit.
func (s *subscriber) highest(ctx context.Context, key trackKey, limit uint64) (number int64, last uint64, err error) {
	if limit < max(1, s.stream.CachedInfo().State.FirstSeq) {
		return 0, 0, nil
	}
	event := "*"
	if key.event != "" {
		event = escape(key.event)
	}
	scan := s.client.newFeed(s.stream, []string{key.log.subject(s.client.prefix, event)}, 0)
	scan.headersOnly, scan.patience = true, s.feed.patience
	if err := scan.endBy(ctx, limit); err != nil {
		return 0, 0, err
	}
	err = scan.each(ctx, func(m *message) error {
		n := m.line
		if key.event != "" {
			n = m.eventNumber
		}
		number, last = max(number, n), m.seq
		return nil
	})
	return number, last, err
}
