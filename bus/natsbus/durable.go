package natsbus

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// redeliveryWait is short because a repeat costs little: the sequencer drops it.
const redeliveryWait = 5 * time.Second

// joinDurable creates the durable if it is absent, and moves the subscriber to where it stands.
func (s *subscriber) joinDurable(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	s.filters = fmt.Sprintf("sparklog: applications %s, events %s", tokens(s.Apps, true), tokens(s.Events, true))
	consumer, err := s.feed.stream.Consumer(ctx, s.Durable)
	isNew := errors.Is(err, jetstream.ErrConsumerNotFound)
	if isNew {
		config := s.feed.consumerConfig()
		config.Durable, config.Description = s.Durable, s.bookmark.describe(s.filters, nil)
		config.AckPolicy, config.AckWait, config.MaxAckPending = jetstream.AckExplicitPolicy, redeliveryWait, -1
		consumer, err = s.feed.stream.CreateConsumer(ctx, config)
	}
	if errors.Is(err, jetstream.ErrInvalidConsumerName) {
		return finalError{err}
	}
	if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	filters, mark, found := parseDescription(info.Config.Description)
	if filters != s.filters {
		return finalError{fmt.Errorf("durable %s exists as %q, not %q; choose another name", s.Durable, filters, s.filters)}
	}
	// Its own filters hold, even if a newer server would now allow narrower ones.
	s.feed.subjects = info.Config.FilterSubjects
	if len(s.feed.subjects) == 0 {
		s.feed.subjects = []string{info.Config.FilterSubject}
	}
	s.order.byEvent = !strings.HasSuffix(s.feed.subjects[0], ".*")
	s.feed.durable, s.config = s.Durable, info.Config
	if isNew {
		return nil
	}
	if !found {
		read, err := s.positionOf(ctx, info)
		if err != nil {
			return err
		}
		mark = bookmark{checked: read, forgotten: read}
	}
	s.bookmark, s.feed.last, s.uncounted, s.deleted = mark, mark.checked, mark.checked, 0
	return nil
}

// positionOf returns how far a durable without a bookmark, as release 0.1.0 made them, has read.
// A purge may have moved its acknowledgements past logs that were stored after its last delivery.
func (s *subscriber) positionOf(ctx context.Context, info *jetstream.ConsumerInfo) (uint64, error) {
	read := max(info.Config.OptStartSeq, 1) - 1
	floor, active := max(info.AckFloor.Stream, read), info.Delivered.Last
	if info.Delivered.Consumer == 0 {
		active = &info.Created
	}
	switch {
	case floor >= s.stream.CachedInfo().State.FirstSeq:
		return floor, nil
	case len(s.Apps) == 0 && len(s.Events) == 0: // it was given every message
		return min(floor, read+info.Delivered.Consumer), nil
	case active == nil:
		return floor, nil
	}
	var passed bool
	err := s.ledger.each(ctx, s.stream, 0, func(_ LogID, entry ledgerEntry, _ uint64) error {
		if entry.Stored.After(*active) {
			passed = passed || entry.Sequence <= floor
		} else {
			read = max(read, entry.Sequence)
		}
		return nil
	})
	if !passed {
		return floor, err
	}
	return min(read, floor), err
}

// saveBookmark stores the subscriber's position in its durable. The server's own will
// not do: a purge or an expiry moves it past what was never delivered.
func (s *subscriber) saveBookmark(ctx context.Context) error {
	config := s.config
	config.Description = s.bookmark.describe(s.filters, s.counter().tracks)
	if config.Description == s.config.Description {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if _, err := s.feed.stream.UpdateConsumer(ctx, config); err != nil {
		return fmt.Errorf("saving the position of durable %s: %w", s.Durable, err)
	}
	s.config = config
	return nil
}

// settle acknowledges what was handled on a detour, which is possible only when
// the durable sends it again. Otherwise every run would repeat it.
func (r *reading) settle(ctx context.Context, add func(*message) error) error {
	if !r.feed.detoured {
		return nil
	}
	handled := r.feed.until
	r.feed.close()
	r.feed.until = noEnd
	for deadline, check := time.Now().Add(3*redeliveryWait), time.Now(); time.Now().Before(deadline); {
		m, err := r.feed.next(ctx)
		if err != nil {
			return err
		}
		if m != nil && m.seq <= handled {
			if err := add(m); err != nil {
				return err
			}
		}
		if time.Now().After(check) {
			check = time.Now().Add(tick)
			if info, err := r.feed.consumerInfo(ctx); err == nil && (info.NumAckPending == 0 || info.AckFloor.Stream >= handled) {
				break
			}
		}
	}
	return nil
}

// confirmAcks waits until the server has the acknowledgements, which it takes in order.
func (r *reading) confirmAcks(ctx context.Context) {
	if r.lastAcked == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), requestTimeout)
	defer cancel()
	// The library will not acknowledge twice. If this fails, some lines come again.
	_, _ = r.client.conn.RequestWithContext(ctx, r.lastAcked.Reply(), []byte("+ACK"))
}
