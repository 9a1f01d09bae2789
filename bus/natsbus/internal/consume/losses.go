package consume

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/internal/retry"
)

const (
	// ledgerLag is how long after a message its log's entry is sure to be in the ledger.
	ledgerLag = 3 * wire.LedgerInterval
	// maxSkipped bounds the spans that a subscriber keeps while it cannot check them.
	maxSkipped = 1 << 16
)

// losses is what a subscriber needs to find lines that have left the stream unread. A gap in line numbers
// shows a loss only when a later line arrives. Losses at a log's end are found in the ledger, where publishers record
// how many lines they sent.
type losses struct {
	ledger      *transport.Ledger
	ledgerAfter uint64           // the ledger's own sequence, up to which its entries are behind the checkpoint
	stream      jetstream.Stream // as last seen
	deleted     uint64           // how many messages were deleted from inside it
	skipped     []span           // the sequences after the checkpoint that the cursor did not give, in order

	// After a loss, the checkpoint moves to target at ledgerCurrentAt, when the ledger has caught up.
	target          uint64
	ledgerCurrentAt time.Time
}

// A span is the sequences from first to last.
type span struct{ first, last uint64 }

// skipTo records that the cursor has no more messages up to seq.
func (s *subscriber) skipTo(seq uint64) {
	if seq <= s.handled {
		return
	}
	if len(s.skipped) < maxSkipped {
		s.skipped = append(s.skipped, span{first: s.handled + 1})
	}
	s.skipped[len(s.skipped)-1].last, s.handled = seq, seq
}

// observe records the stream's state, and whether it has lost messages after the checkpoint.
func (s *subscriber) observe(stream jetstream.Stream) {
	state := &stream.CachedInfo().State
	if state.FirstSeq > s.checked+1 || transport.DeletedCount(state) != s.deleted {
		s.lossUntil = state.LastSeq
	}
	s.stream, s.deleted = stream, transport.DeletedCount(state)
}

func (s *subscriber) refreshStream(ctx context.Context) error {
	stream, err := s.client.Reopen(ctx, s.stream)
	if err == nil {
		s.observe(stream)
	}
	return err
}

// hasLost reports whether messages after the checkpoint may have left the stream.
func (s *subscriber) hasLost(ctx context.Context) bool {
	if s.lossUntil <= s.checked {
		_ = s.refreshStream(ctx) // if this fails, the next check looks again
	}
	return s.lossUntil > s.checked
}

// checkLosses reports the wanted lines that have left the stream unread, and moves the checkpoint past all that is
// accounted for. final says that the subscription is ending, so nothing can be left to a later check.
//
//  1. Skip to the stream's end if only unwanted messages lie before it.
//  2. Get the stream's state. If nothing after the checkpoint was removed, move the checkpoint and return.
//  3. Otherwise fix a target, the sequence handled so far, and compare each ledger entry after the checkpoint with the
//     lines that were read. Report what each log lacks (compareLedger).
//  4. Publishers write the ledger up to ledgerLag after their messages, so repeat step 3 until that time has passed.
//  5. Report the removed sequences that no entry covers as one gap of an unknown log, and move the checkpoint to the
//     target.
func (s *subscriber) checkLosses(ctx context.Context, final bool) error {
	if err := s.skipUnwanted(ctx, final); err != nil {
		return err
	}
	if err := s.refreshStream(ctx); err != nil {
		return err
	}
	if s.lossUntil <= s.checked {
		s.moveCheckpoint(s.handled)
		return nil
	}
	if s.failed {
		return nil
	}
	if s.target <= s.checked {
		s.target, s.ledgerCurrentAt = s.handled, time.Now().Add(ledgerLag)
	}
	if final {
		s.target = s.handled
	}
	unexplained, err := s.compareLedger(ctx)
	if err == nil && final && len(unexplained) > 0 && s.stream.CachedInfo().State.LastTime.After(time.Now().Add(-ledgerLag)) {
		retry.Sleep(ctx, ledgerLag)
		unexplained, err = s.compareLedger(ctx)
	}
	if err != nil || !final && time.Now().Before(s.ledgerCurrentAt) {
		return err
	}
	if len(unexplained) > 0 {
		first, last := unexplained[0].first, unexplained[len(unexplained)-1].last
		if err := s.report(wire.Gap{First: int64(first), Count: int64(last - first + 1), Time: time.Now()}); err != nil {
			return retry.Permanent(err)
		}
	}
	s.dropSkipped(s.target)
	s.moveCheckpoint(s.target)
	s.target = 0
	return nil
}

// skipUnwanted moves a follower to the end of the stream as last seen, if nothing before that is left for it.
func (s *subscriber) skipUnwanted(ctx context.Context, final bool) error {
	if !s.Follow || s.failed || !s.Cursor.CaughtUp && !final {
		return nil
	}
	if err := s.refreshStream(ctx); err != nil {
		return err
	}
	end := s.stream.CachedInfo().State.LastSeq
	s.skipTo(s.Cursor.Last)
	if end <= s.handled {
		return nil
	}
	for _, subject := range s.Cursor.Subjects {
		last, err := transport.LastMessage(ctx, s.stream, subject)
		if err != nil || last.Sequence > s.handled {
			return err
		}
	}
	s.skipTo(end)
	return nil
}

// moveCheckpoint moves the checkpoint to seq, but not past a line that waits for an earlier one.
func (s *subscriber) moveCheckpoint(seq uint64) {
	s.checked = max(s.checked, min(seq, s.Sequencer.firstHeld()-1))
	s.dropSkipped(s.checked)
}

func (s *subscriber) dropSkipped(last uint64) { s.skipped = without(s.skipped, []span{{0, last}}) }

// compareLedger compares the ledger with what was read, and reports the lines that never came. It
// returns the messages up to the target that are gone and of which the ledger knows nothing.
func (s *subscriber) compareLedger(ctx context.Context) (unexplained []span, err error) {
	var explained []span
	behind := true
	err = s.ledger.ForEach(ctx, s.stream, s.ledgerAfter, func(log wire.LogID, entry wire.LedgerEntry, seq uint64) error {
		if entry.Sequence <= s.checked {
			if behind {
				s.ledgerAfter = seq
			}
			return nil
		}
		behind = false
		wanted := Allows(s.Apps, log.App)
		if !wanted || len(s.Events) == 0 || entry.Events != nil {
			explained = append(explained, span{entry.First, entry.Sequence})
		}
		switch {
		case !wanted:
			return nil
		case len(s.Events) == 0:
			return s.reportMissing(TrackerKey{Log: log}, wire.EventCount{Count: entry.Lines, Sequence: entry.Sequence}, entry.Stored)
		}
		for _, event := range s.Events {
			event = wire.TruncateEvent(event)
			if err := s.reportMissing(TrackerKey{log, event}, entry.Events[wire.Escape(event)], entry.Stored); err != nil {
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
	return without(s.skipped, append(explained, span{last + 1, transport.NoEnd})), err
}

// reportMissing reports the lines that the ledger counts and a tracker lacks, if the cursor has passed them.
func (s *subscriber) reportMissing(key TrackerKey, sent wire.EventCount, stored time.Time) error {
	if sent.Sequence <= s.checked || sent.Sequence > s.handled {
		return nil
	}
	// Lines that wait behind a hole come first.
	if t := s.Sequencer.Stalled[TrackerKey{Log: key.Log}]; t != nil && s.types != nil {
		if err := s.Sequencer.skipHoles(t, time.Time{}, true); err != nil {
			return err
		}
	}
	counter := s.counter()
	t, err := counter.trackerFor(key, sent.Count+1)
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
