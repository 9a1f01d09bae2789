package natsbus

import (
	"context"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A reading passes a feed through a sequencer, and decides when a hole is a gap.
type reading struct {
	client *Client
	feed   *feed
	order  sequencer

	backlogEnd uint64    // the stream's last sequence when the reading began
	nextCheck  time.Time // for overdue holes
	reconnects uint64
	lastAcked  jetstream.Msg
}

func (c *Client) newReading(ctx context.Context, stream jetstream.Stream, follow bool) *reading {
	r := &reading{
		client: c, feed: c.newFeed(stream, nil, 0),
		backlogEnd: stream.CachedInfo().State.LastSeq, reconnects: c.conn.Stats().Reconnects,
	}
	r.feed.patience = c.patience(follow)
	r.order.isLost = func(t *track) bool { return t.next == 1 && r.startIsGone(ctx) }
	return r
}

// step handles one message, with add, or one tick.
func (r *reading) step(ctx context.Context, add func(*message) error) error {
	m, err := r.feed.next(ctx)
	if err != nil {
		return err
	}
	if m != nil {
		if err := add(m); err != nil {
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
