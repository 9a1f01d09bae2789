package publish

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/internal/retry"
)

// maxEventCounts keeps an entry within a server's payload limit. No real log has so many types of event.
const maxEventCounts = 500

// progress is what a publisher knows the stream to have had of its log.
type progress struct {
	first uint64
	lines int64
	// counts are by event. A sequence is 0 while the batch that holds the line is open.
	counts map[string]wire.EventCount

	loaded  bool
	earlier wire.LedgerEntry // the entry that was found, if the stream still holds its log
	changed bool             // since the last entry
	due     time.Time        // for the next entry
}

func newProgress() progress {
	return progress{counts: map[string]wire.EventCount{}, due: time.Now().Add(wire.LedgerInterval)}
}

func (p *progress) add(event string, e wire.Envelope, seq uint64) {
	p.lines = max(p.lines, e.Line)
	p.counts[event] = wire.EventCount{Count: max(p.counts[event].Count, e.EventNumber), Sequence: seq}
}

// closeCounts gives the counts of the open batch the sequence at which it has ended.
func (p *progress) closeCounts(seq uint64) {
	for event, m := range p.counts {
		p.counts[event] = wire.EventCount{Count: m.Count, Sequence: cmp.Or(m.Sequence, seq)}
	}
}

// loadEntry reads the log's ledger entry after the first scan. It refuses a different log with the same ids, marks expired
// lines as sent, and takes over the entry's counts.
func (p *publisher) loadEntry(ctx context.Context) error {
	entry, err := p.client.ledger.Entry(ctx, p.stream, p.log)
	if err != nil && !p.live {
		return err
	}
	held := p.last > 0 && entry.Sequence >= p.first
	var expired bool
	if p.last == 0 && entry.Sequence > 0 && !p.live {
		expired, err = p.hasExpired(ctx, entry)
		if err != nil {
			return err
		}
	}
	switch same := entry.Matches(p.run); {
	case held && !same && !p.live:
		return retry.Permanent(errOtherStart)
	case expired && entry.User != "" && entry.User != p.run.User:
		return retry.Permanent(fmt.Errorf("%w: another user's, which has expired", ErrDifferentLog))
	case expired && entry.Started != p.run.Started:
		expired = false // a new run
	case expired && entry.Compacted != p.compacted:
		return retry.Permanent(ErrCompacted)
	case expired:
		p.stored.expired = max(p.stored.expired, entry.Lines)
	}
	progress := &p.progress
	progress.loaded, progress.first = true, entry.First
	if p.last == 0 { // an open batch does not tell where it began
		progress.first = cmp.Or(entry.First, p.stream.CachedInfo().State.LastSeq+1)
	}
	progress.changed = p.last > 0 && !p.live && (progress.lines > entry.Lines || entry.First == 0)
	if !held && !expired {
		return nil
	}
	progress.earlier, progress.lines = entry, max(progress.lines, entry.Lines)
	for token, m := range entry.Events {
		if event, _ := wire.Unescape(token); m.Count > progress.counts[event].Count {
			progress.counts[event] = m
		}
	}
	return nil
}

// hasExpired reports whether the stream's limits removed the log. If not, it was purged, and is sent again.
func (p *publisher) hasExpired(ctx context.Context, e wire.LedgerEntry) (bool, error) {
	info := p.stream.CachedInfo()
	config, state := &info.Config, &info.State
	if e.Sequence >= state.FirstSeq {
		return false, nil
	}
	// A stream removes only enough for the next message, so it stays within one of its limit.
	full := config.MaxBytes > 0 && config.MaxBytes-int64(state.Bytes) < min(2*p.client.Conn.MaxPayload(), config.MaxBytes/2)
	if full || config.MaxMsgs > 0 && int64(state.Msgs) >= config.MaxMsgs {
		return true, nil
	}
	now := cmp.Or(info.TimeStamp, time.Now())
	if info.TimeStamp.IsZero() && (now.Sub(e.Stored)-config.MaxAge).Abs() < config.MaxAge/10 {
		// Clocks differ, and NATS 2.9 tells its time only as that of a new consumer.
		cursor := p.client.NewCursor(p.stream, []string{p.wildcard}, state.LastSeq)
		consumer, err := cursor.Attach(ctx)
		if err != nil {
			return false, err
		}
		p.client.DeleteConsumer(consumer)
		now = consumer.CachedInfo().Created
	}
	return config.MaxAge > 0 && now.Sub(e.Stored) >= config.MaxAge, nil
}

// entryIsDue reports whether it is time to renew the ledger's entry.
func (p *publisher) entryIsDue() bool {
	return p.progress.changed && !time.Now().Before(p.progress.due)
}

// saveEntry writes the publisher's progress to the ledger. No message may be in flight.
func (p *publisher) saveEntry(ctx context.Context) error {
	progress := &p.progress
	if !progress.changed {
		return nil
	}
	last, err := transport.LastMessage(ctx, p.stream, p.wildcard)
	if err != nil {
		return err
	}
	if last.Sequence == 0 { // it has gone already
		last = &jetstream.RawStreamMsg{Sequence: p.last, Time: time.Now()}
	}
	progress.first = cmp.Or(progress.first, p.first)
	entry := wire.LedgerEntry{
		Started: p.run.Started, User: p.run.User, Compacted: p.compacted,
		Lines: progress.lines, First: progress.first, Sequence: last.Sequence, Stored: last.Time, Events: map[string]wire.EventCount{},
	}
	for event, m := range progress.counts {
		entry.Events[wire.Escape(event)] = wire.EventCount{Count: m.Count, Sequence: cmp.Or(m.Sequence, last.Sequence)}
	}
	if len(entry.Events) > maxEventCounts {
		entry.Events = nil
	}
	err = p.client.ledger.Put(ctx, p.stream, p.log, entry)
	progress.changed, progress.due = err != nil, time.Now().Add(wire.LedgerInterval)
	return err
}

// saveFinalEntry makes one attempt to record what an interrupted or failed publisher has stored.
func (p *publisher) saveFinalEntry(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), transport.PollInterval)
	defer cancel()
	if len(p.acks.inFlight) > 0 && p.client.Conn.IsConnected() {
		p.progress.changed = p.resume(ctx) == nil
	}
	if p.client.Conn.IsConnected() {
		_ = p.saveEntry(ctx) // the next run makes up for it
	}
}
