package natsbus

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ledgerLag is how long after a message its log's entry is sure to be in the ledger.
	ledgerLag = 3 * noteEvery
	// maxSkipped bounds the spans that a subscriber keeps while it cannot check them.
	maxSkipped = 1 << 16
)

// losses is what a subscriber needs to find lines that have left the stream unread. A hole in a
// log's numbers shows only those that a later line follows, so the ledger is asked for the rest.
type losses struct {
	ledger      *ledger
	ledgerAfter uint64           // the ledger's own sequence, up to which its entries are behind the bookmark
	stream      jetstream.Stream // as last seen
	deleted     uint64           // from inside it
	skipped     []span           // the sequences after the bookmark that the feed did not give, in order

	// After a loss, the bookmark moves to target at settleAt, when the ledger has caught up.
	target   uint64
	settleAt time.Time
}

// A span is the sequences from first to last.
type span struct{ first, last uint64 }

// passTo notes that the feed has no more to give up to seq.
func (s *subscriber) passTo(seq uint64) {
	if seq <= s.handled {
		return
	}
	if len(s.skipped) < maxSkipped {
		s.skipped = append(s.skipped, span{first: s.handled + 1})
	}
	s.skipped[len(s.skipped)-1].last, s.handled = seq, seq
}

// see takes note of the stream's state, and of whether it has lost messages after the bookmark.
func (s *subscriber) see(stream jetstream.Stream) {
	state := &stream.CachedInfo().State
	if state.FirstSeq > s.checked+1 || deleted(state) != s.deleted {
		s.lossUntil = state.LastSeq
	}
	s.stream, s.deleted = stream, deleted(state)
}

func (s *subscriber) look(ctx context.Context) error {
	stream, err := s.client.openStream(ctx)
	if err != nil {
		return err
	}
	if !sameStream(stream, s.stream) {
		return finalError{fmt.Errorf("%s: %w", s.client.stream, errStreamReplaced)}
	}
	s.see(stream)
	return nil
}

// hasLost reports whether messages after the bookmark may have left the stream.
func (s *subscriber) hasLost(ctx context.Context) bool {
	if s.lossUntil <= s.checked {
		_ = s.look(ctx) // if this fails, the next check looks again
	}
	return s.lossUntil > s.checked
}

// check reports the wanted lines that have left the stream unread, and moves the bookmark past what is accounted for.
func (s *subscriber) check(ctx context.Context, final bool) error {
	if err := s.passUnwanted(ctx, final); err != nil {
		return err
	}
	if err := s.look(ctx); err != nil {
		return err
	}
	if s.lossUntil <= s.checked {
		s.moveBookmark(s.handled)
		return nil
	}
	if s.failed {
		return nil
	}
	if s.target <= s.checked {
		s.target, s.settleAt = s.handled, time.Now().Add(ledgerLag)
	}
	if final {
		s.target = s.handled
	}
	unexplained, err := s.audit(ctx)
	if err == nil && final && len(unexplained) > 0 && s.stream.CachedInfo().State.LastTime.After(time.Now().Add(-ledgerLag)) {
		sleep(ctx, ledgerLag)
		unexplained, err = s.audit(ctx)
	}
	if err != nil || !final && time.Now().Before(s.settleAt) {
		return err
	}
	if len(unexplained) > 0 {
		first, last := unexplained[0].first, unexplained[len(unexplained)-1].last
		if err := s.report(Gap{First: int64(first), Count: int64(last - first + 1), Time: time.Now()}); err != nil {
			return finalError{err}
		}
	}
	s.dropSkipped(s.target)
	s.moveBookmark(s.target)
	s.target = 0
	return nil
}

// passUnwanted moves a follower to the end of the stream as last seen, if nothing before that is left for it.
func (s *subscriber) passUnwanted(ctx context.Context, final bool) error {
	if !s.Follow || s.failed || !s.feed.caughtUp && !final {
		return nil
	}
	if err := s.look(ctx); err != nil {
		return err
	}
	end := s.stream.CachedInfo().State.LastSeq
	s.passTo(s.feed.last)
	if end <= s.handled {
		return nil
	}
	for _, subject := range s.feed.subjects {
		last, err := lastMessage(ctx, s.stream, subject)
		if err != nil || last.Sequence > s.handled {
			return err
		}
	}
	s.passTo(end)
	return nil
}

// moveBookmark moves it to seq, but not past a line that waits for an earlier one.
func (s *subscriber) moveBookmark(seq uint64) {
	s.checked = max(s.checked, min(seq, s.order.firstHeld()-1))
	s.dropSkipped(s.checked)
}

func (s *subscriber) dropSkipped(last uint64) { s.skipped = without(s.skipped, []span{{0, last}}) }

// audit compares the ledger with what was read, and reports the lines that never came. It
// returns the messages up to the target that are gone and of which the ledger knows nothing.
func (s *subscriber) audit(ctx context.Context) (unexplained []span, err error) {
	var explained []span
	behind := true
	err = s.ledger.each(ctx, s.stream, s.ledgerAfter, func(log LogID, entry ledgerEntry, seq uint64) error {
		if entry.Sequence <= s.checked {
			if behind {
				s.ledgerAfter = seq
			}
			return nil
		}
		behind = false
		wanted := allows(s.Apps, log.App)
		if !wanted || len(s.Events) == 0 || entry.Events != nil {
			explained = append(explained, span{entry.First, entry.Sequence})
		}
		switch {
		case !wanted:
			return nil
		case len(s.Events) == 0:
			return s.expect(trackKey{log: log}, mark{entry.Lines, entry.Sequence}, entry.Stored)
		}
		for _, event := range s.Events {
			if err := s.expect(trackKey{log, clipEvent(event)}, entry.Events[escape(clipEvent(event))], entry.Stored); err != nil {
				return err
			}
		}
		return nil
	})
	// A filter skips messages too, so of those that it skipped only the ones before the stream's first are known to be gone.
	last := s.target
	if len(s.Apps) > 0 || len(s.Events) > 0 {
		last = min(last, max(s.stream.CachedInfo().State.FirstSeq, 1)-1)
	}
	return without(s.skipped, append(explained, span{last + 1, noEnd})), err
}

// expect reports the lines up to a mark that a track lacks, if the feed has passed the mark.
func (s *subscriber) expect(key trackKey, sent mark, stored time.Time) error {
	if sent.Sequence <= s.checked || sent.Sequence > s.handled {
		return nil
	}
	// Lines that wait behind a hole come first.
	if t := s.order.stalled[trackKey{log: key.log}]; t != nil && s.types != nil {
		if err := s.order.skipHoles(t, time.Time{}, true); err != nil {
			return err
		}
	}
	counter := s.counter()
	t, err := counter.trackOf(key, sent.Count+1)
	if err != nil || t.next > sent.Count {
		return err
	}
	if len(t.waiting) > 0 && slices.Max(slices.Collect(maps.Keys(t.waiting))) > sent.Count {
		return nil // the hole is reported in its turn
	}
	if err := counter.skipHoles(t, time.Now().Add(time.Hour), true); err != nil {
		return err
	}
	t.last = max(t.last, sent.Sequence)
	return counter.skipTo(t, sent.Count+1, stored)
}

// without returns the parts of spans, which are in order, that none of others covers.
func without(spans, others []span) (left []span) {
	slices.SortFunc(others, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	var covered uint64 // by the others so far
	for _, s := range spans {
		s.first = max(s.first, min(covered, s.last)+1)
		for ; len(others) > 0 && others[0].first <= s.last; others = others[1:] {
			if other := others[0]; other.first > s.first {
				left = append(left, span{s.first, other.first - 1})
			}
			covered = max(covered, others[0].last)
			s.first = max(s.first, min(covered, s.last)+1)
		}
		if s.first <= s.last {
			left = append(left, s)
		}
	}
	return left
}
