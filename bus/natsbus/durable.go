package natsbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// redeliveryWait is short because a repeat costs little: the sequencer drops it.
const redeliveryWait = 5 * time.Second

// joinDurable creates the durable if it is absent, and moves the feed to where it stands.
func (r *reading) joinDurable(ctx context.Context, s Subscription) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	description := fmt.Sprintf("sparklog: applications %s, events %s", tokens(s.Apps, true), tokens(s.Events, true))
	consumer, err := r.feed.stream.Consumer(ctx, s.Durable)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		config := r.feed.consumerConfig()
		config.Durable, config.Description = s.Durable, description
		config.AckPolicy, config.AckWait, config.MaxAckPending = jetstream.AckExplicitPolicy, redeliveryWait, -1
		consumer, err = r.feed.stream.CreateConsumer(ctx, config)
	}
	if errors.Is(err, jetstream.ErrInvalidConsumerName) {
		return finalError{err}
	}
	if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	if info.Config.Description != description {
		return finalError{fmt.Errorf("durable %s exists as %q, not %q; choose another name", s.Durable, info.Config.Description, description)}
	}
	// Its own filters hold, even if a newer server would now allow narrower ones.
	r.feed.subjects = slices.DeleteFunc(append(info.Config.FilterSubjects, info.Config.FilterSubject), func(s string) bool { return s == "" })
	r.order.byEvent = !strings.HasSuffix(r.feed.subjects[0], ".*")
	r.feed.durable = s.Durable
	r.feed.last = max(info.AckFloor.Stream, info.Config.OptStartSeq-1)
	return nil
}

// settle acknowledges what was handled on a detour, which is possible only when
// the durable sends it again. Otherwise every run would repeat it.
func (r *reading) settle(ctx context.Context) error {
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
			if err := r.add(m); err != nil {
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
