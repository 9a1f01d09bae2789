package natsbus

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A reading passes a feed through a sequencer, and decides when a hole is a gap.
type reading struct {
	client *Client
	feed   *feed
	order  sequencer
	follow bool

	backlogEnd uint64    // the stream's last sequence when the reading began
	nextCheck  time.Time // for overdue holes
	reconnects uint64
	lastAcked  jetstream.Msg
}

func (c *Client) newReading(ctx context.Context, stream jetstream.Stream, follow bool) *reading {
	r := &reading{
		client: c, feed: c.newFeed(stream, nil, 0), follow: follow,
		backlogEnd: stream.CachedInfo().State.LastSeq, reconnects: c.conn.Stats().Reconnects,
	}
	r.feed.patience = c.patience(follow)
	r.order.startIsGone = func() bool { return r.startIsGone(ctx) }
	r.order.startOf = func(trackKey) (int64, error) { return 1, nil }
	return r
}

func (r *reading) run(ctx context.Context) error {
	defer r.feed.close()
	defer r.confirmAcks(ctx)
	start := r.feed.last
	r.order.startOf = func(key trackKey) (int64, error) { return r.numberAfter(ctx, key, start) }
	if !r.follow {
		if err := r.feed.endBy(ctx, noEnd); err != nil {
			return err
		}
	}
	var err error
	for err == nil {
		err = r.step(ctx)
	}
	if !errors.Is(err, errEnd) {
		return err
	}
	// A durable leaves a young hole for its next run, by when it may be filled.
	if err := r.order.giveUp(time.Now().Add(-r.client.gapWait), r.feed.durable == ""); err != nil {
		return err
	}
	return r.settle(ctx)
}

// step handles one message or one tick.
func (r *reading) step(ctx context.Context) error {
	m, err := r.feed.next(ctx)
	if err != nil {
		return err
	}
	if m != nil {
		if err := r.add(m); err != nil {
			return err
		}
	}
	if len(r.order.stalled) == 0 || !r.feed.caughtUp {
		return nil
	}
	now := time.Now()
	if reconnects := r.client.conn.Stats().Reconnects; reconnects != r.reconnects {
		// The publisher may have been cut off too, and needs its time again.
		r.reconnects, r.nextCheck = reconnects, now.Add(r.client.gapWait)
	}
	if now.Before(r.nextCheck) {
		return nil
	}
	r.nextCheck = now.Add(tick)
	return r.order.giveUp(now.Add(-r.client.gapWait), false)
}

func (r *reading) add(m *message) error {
	since := m.stored
	if m.seq > r.backlogEnd {
		since = time.Now() // the server's clock is trusted only where there is no other
	}
	err := r.order.add(m, since)
	if err == nil && m.receipt != nil && len(r.order.stalled) == 0 {
		r.lastAcked = m.receipt
	}
	return err
}

// startIsGone relies on a log's first message being stored before any other. The
// first of one type has no such promise where messages overtake each other, and
// neither has a log that was under way when its stream was replaced.
func (r *reading) startIsGone(ctx context.Context) bool {
	stream := r.feed.stream
	if r.order.byEvent && !keepsOrder(stream) {
		return false
	}
	if stream.CachedInfo().State.FirstSeq > 1 {
		return true
	}
	stream, err := r.client.openStream(ctx)
	return err == nil && stream.CachedInfo().State.FirstSeq > 1
}

// numberAfter returns the number that follows those of a track up to the sequence start.
func (r *reading) numberAfter(ctx context.Context, key trackKey, start uint64) (int64, error) {
	if start == 0 {
		return 1, nil
	}
	event := "*"
	if r.order.byEvent {
		event = escape(key.event)
	}
	scan := r.client.newFeed(r.feed.stream, []string{key.log.subject(r.client.prefix, event)}, 0)
	scan.headersOnly, scan.patience = true, r.feed.patience
	if err := scan.endBy(ctx, start); err != nil {
		return 0, err
	}
	var highest int64
	err := scan.each(ctx, func(m *message) error {
		highest = max(highest, r.order.number(m))
		return nil
	})
	return highest + 1, err
}
