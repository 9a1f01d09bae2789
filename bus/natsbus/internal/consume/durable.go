package consume

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/internal/retry"
)

// redeliveryWait is how soon a durable repeats an unacknowledged message. It is short because the sequencer drops repeats
// cheaply.
const redeliveryWait = 5 * time.Second

// joinDurable creates the durable if it is absent, and moves the subscriber to where it stands.
func (s *subscriber) joinDurable(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, transport.RequestTimeout)
	defer cancel()
	s.filters = fmt.Sprintf("sparklog: applications %s, events %s", tokens(s.Apps, true), tokens(s.Events, true))
	consumer, err := s.Cursor.Stream.Consumer(ctx, s.Durable)
	isNew := errors.Is(err, jetstream.ErrConsumerNotFound)
	if isNew {
		config := s.Cursor.ConsumerConfig()
		config.Durable, config.Description = s.Durable, s.describe(s.filters, nil)
		config.AckPolicy, config.AckWait, config.MaxAckPending = jetstream.AckExplicitPolicy, redeliveryWait, -1
		consumer, err = s.Cursor.Stream.CreateConsumer(ctx, config)
	}
	if errors.Is(err, jetstream.ErrInvalidConsumerName) {
		return retry.Permanent(err)
	}
	if err != nil {
		return err
	}
	info := consumer.CachedInfo()
	filters, saved, found := parseDescription(info.Config.Description)
	if filters != s.filters {
		return retry.Permanent(fmt.Errorf("durable %s exists as %q, not %q; choose another name", s.Durable, filters, s.filters))
	}
	// Its own filters hold, even if a newer server would now allow narrower ones.
	s.Cursor.Subjects = info.Config.FilterSubjects
	if len(s.Cursor.Subjects) == 0 {
		s.Cursor.Subjects = []string{info.Config.FilterSubject}
	}
	s.Sequencer.byEvent = !strings.HasSuffix(s.Cursor.Subjects[0], ".*")
	s.Cursor.Durable, s.config = s.Durable, info.Config
	if isNew {
		return nil
	}
	if !found {
		read, err := s.positionOf(ctx, info)
		if err != nil {
			return err
		}
		saved = checkpoint{checked: read, forgotten: read}
	}
	s.checkpoint, s.Cursor.Last, s.uncounted, s.deleted = saved, saved.checked, saved.checked, 0
	return nil
}

// positionOf returns how far a durable without a checkpoint, as release 0.1.0 made them, has read.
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
	err := s.ledger.ForEach(ctx, s.stream, 0, func(_ wire.LogID, entry wire.LedgerEntry, _ uint64) error {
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

// saveCheckpoint stores the subscriber's position in its durable. The server's own position is not enough: a purge or an
// expiry moves it past messages that were never delivered.
func (s *subscriber) saveCheckpoint(ctx context.Context) error {
	config := s.config
	config.Description = s.describe(s.filters, s.counter().trackers)
	if config.Description == s.config.Description {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, transport.RequestTimeout)
	defer cancel()
	if _, err := s.Cursor.Stream.UpdateConsumer(ctx, config); err != nil {
		return fmt.Errorf("saving the position of durable %s: %w", s.Durable, err)
	}
	s.config = config
	return nil
}

// ackBackfilled acknowledges the messages that were read by backfill, which is possible only when the durable sends them
// again. Otherwise every run would repeat them.
func (r *OrderedReader) ackBackfilled(ctx context.Context, add func(*wire.Message) error) error {
	if !r.Cursor.Backfilled {
		return nil
	}
	handled := r.Cursor.Until
	r.Cursor.Close()
	r.Cursor.Until = transport.NoEnd
	for deadline, check := time.Now().Add(3*redeliveryWait), time.Now(); time.Now().Before(deadline); {
		m, err := r.Cursor.Next(ctx)
		if err != nil {
			return err
		}
		if m != nil && m.Seq <= handled {
			if err := add(m); err != nil {
				return err
			}
		}
		if time.Now().After(check) {
			check = time.Now().Add(transport.PollInterval)
			if info, err := r.Cursor.ConsumerInfo(ctx); err == nil && (info.NumAckPending == 0 || info.AckFloor.Stream >= handled) {
				break
			}
		}
	}
	return nil
}

// confirmAcks waits until the server has the acknowledgements, which it takes in order.
func (r *OrderedReader) confirmAcks(ctx context.Context) {
	if r.lastAcked == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transport.RequestTimeout)
	defer cancel()
	// The library will not acknowledge twice. If this fails, some lines come again.
	_, _ = r.client.Conn.RequestWithContext(ctx, r.lastAcked.Reply(), []byte("+ACK"))
}

const (
	maxDescription   = 4 << 10 // the server's limit for a consumer
	checkpointPrefix = "; read to "
)

// A checkpoint is a subscriber's position. A durable consumer stores it in its description.
type checkpoint struct {
	// checked is the sequence up to which every wanted line was delivered or reported as a gap.
	checked uint64
	// lossUntil is the stream's last sequence when it was last seen to have lost messages after checked.
	lossUntil uint64
	// forgotten is the sequence up to which lines of unfinished logs may have gone by with no count kept.
	forgotten uint64
	// saved holds the trackers of earlier runs that this one has not met, by the hash of their key.
	saved map[uint64]*tracker
}

func (k TrackerKey) hash() uint64 {
	h := fnv.New64a()
	fmt.Fprint(h, k.Log, " ", k.event)
	return h.Sum64() >> 16
}

// byLikelyToContinue orders trackers: those of running applications first, then the most recent.
func byLikelyToContinue(a, b *tracker) int {
	if a.ended == b.ended {
		return cmp.Compare(b.last, a.last)
	}
	if a.ended {
		return 1
	}
	return -1
}

// describe returns a durable's description: its filters, the checkpoint, and as many trackers as fit.
func (b checkpoint) describe(filters string, trackers map[TrackerKey]*tracker) string {
	all := map[uint64]*tracker{}
	maps.Copy(all, b.saved)
	for key, t := range trackers {
		all[key.hash()] = t
	}
	const numbers = 3 * 21 // the most that the checkpoint's take
	room := maxDescription - len(filters) - len(checkpointPrefix) - numbers
	var counts strings.Builder
	hashes := slices.Sorted(maps.Keys(all))
	slices.SortStableFunc(hashes, func(x, y uint64) int { return byLikelyToContinue(all[x], all[y]) })
	for _, hash := range hashes {
		t, state := all[hash], '+'
		if t.ended {
			state = '.'
		}
		count := fmt.Sprintf(" %x:%x:%x%c", hash, t.next, t.last, state)
		if counts.Len()+len(count) <= room {
			counts.WriteString(count)
		} else if !t.ended {
			b.forgotten = max(b.forgotten, t.last)
		}
	}
	return fmt.Sprintf("%s%s%d/%d/%d%s", filters, checkpointPrefix, b.checked, b.lossUntil, b.forgotten, &counts)
}

func parseDescription(description string) (filters string, b checkpoint, found bool) {
	filters, rest, _ := strings.Cut(description, checkpointPrefix)
	fields := strings.Split(rest, " ")
	if _, err := fmt.Sscanf(fields[0], "%d/%d/%d", &b.checked, &b.lossUntil, &b.forgotten); err != nil {
		return filters, checkpoint{}, false
	}
	b.saved = map[uint64]*tracker{}
	for _, field := range fields[1:] {
		var hash uint64
		t := &tracker{ended: strings.HasSuffix(field, ".")}
		if _, err := fmt.Sscanf(field, "%x:%x:%x", &hash, &t.next, &t.last); err == nil {
			b.saved[hash] = t
		}
	}
	return filters, b, true
}
