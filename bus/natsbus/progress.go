package natsbus

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// noteEvery is how often a growing log's entry in the ledger is renewed.
	noteEvery = time.Second
	// maxMarks keeps an entry within a server's payload limit. No real log has so many types of event.
	maxMarks = 500
)

// progress is what a publisher knows the stream to have had of its log.
type progress struct {
	first uint64
	lines int64
	// marks are by event. A sequence is 0 while the batch that holds the line is open.
	marks map[string]mark

	recalled bool
	earlier  ledgerEntry // the entry that was found, if the stream still holds its log
	changed  bool        // since the last entry
	due      time.Time   // for the next entry
}

func newProgress() progress {
	return progress{marks: map[string]mark{}, due: time.Now().Add(noteEvery)}
}

func (p *progress) add(event string, e envelope, seq uint64) {
	p.lines = max(p.lines, e.line)
	p.marks[event] = mark{max(p.marks[event].Count, e.eventNumber), seq}
}

// closeMarks gives the marks of the open batch the sequence at which it has ended.
func (p *progress) closeMarks(seq uint64) {
	for event, m := range p.marks {
		p.marks[event] = mark{m.Count, cmp.Or(m.Sequence, seq)}
	}
}

// recall reads what the ledger says of the log, after the first scan of the stream.
func (p *publisher) recall(ctx context.Context) error {
	entry, err := p.client.ledger.entry(ctx, p.stream, p.log)
	if err != nil && !p.live {
		return err
	}
	held := p.last > 0 && entry.Sequence >= p.origin
	var expired bool
	if p.last == 0 && entry.Sequence > 0 && !p.live {
		expired, err = p.hasExpired(ctx, entry)
		if err != nil {
			return err
		}
	}
	switch same := entry.isOf(p.run); {
	case held && !same && !p.live:
		return finalError{errOtherStart}
	case expired && entry.User != "" && entry.User != p.run.user:
		return finalError{fmt.Errorf("%w: another user's, which has expired", ErrDifferentLog)}
	case expired && entry.Started != p.run.started:
		expired = false // a new run
	case expired && entry.Compacted != p.compacted:
		return finalError{ErrCompacted}
	case expired:
		p.held.expired = max(p.held.expired, entry.Lines)
	}
	progress := &p.progress
	progress.recalled, progress.first = true, entry.First
	if p.last == 0 { // an open batch does not tell where it began
		progress.first = cmp.Or(entry.First, p.stream.CachedInfo().State.LastSeq+1)
	}
	progress.changed = p.last > 0 && !p.live && (progress.lines > entry.Lines || entry.First == 0)
	if !held && !expired {
		return nil
	}
	progress.earlier, progress.lines = entry, max(progress.lines, entry.Lines)
	for token, m := range entry.Events {
		if event, _ := unescape(token); m.Count > progress.marks[event].Count {
			progress.marks[event] = m
		}
	}
	return nil
}

// hasExpired tells the work of a stream's limits from a purge, which asks for the log to be sent again.
func (p *publisher) hasExpired(ctx context.Context, e ledgerEntry) (bool, error) {
	info := p.stream.CachedInfo()
	config, state := &info.Config, &info.State
	if e.Sequence >= state.FirstSeq {
		return false, nil
	}
	// A stream removes only enough for the next message, so it stays within one of its limit.
	full := config.MaxBytes > 0 && config.MaxBytes-int64(state.Bytes) < min(2*p.client.conn.MaxPayload(), config.MaxBytes/2)
	if full || config.MaxMsgs > 0 && int64(state.Msgs) >= config.MaxMsgs {
		return true, nil
	}
	now := cmp.Or(info.TimeStamp, time.Now())
	if info.TimeStamp.IsZero() && (now.Sub(e.Stored)-config.MaxAge).Abs() < config.MaxAge/10 {
		// Clocks differ, and NATS 2.9 tells its time only as that of a new consumer.
		feed := p.client.newFeed(p.stream, []string{p.wildcard}, state.LastSeq)
		consumer, err := feed.attach(ctx)
		if err != nil {
			return false, err
		}
		p.client.deleteConsumer(consumer)
		now = consumer.CachedInfo().Created
	}
	return config.MaxAge > 0 && now.Sub(e.Stored) >= config.MaxAge, nil
}

// noteIsDue reports whether it is time to renew the ledger's entry.
func (p *publisher) noteIsDue() bool { return p.progress.changed && !time.Now().Before(p.progress.due) }

// note enters the publisher's progress in the ledger. No message may be in flight.
func (p *publisher) note(ctx context.Context) error {
	progress := &p.progress
	if !progress.changed {
		return nil
	}
	last, err := lastMessage(ctx, p.stream, p.wildcard)
	if err != nil {
		return err
	}
	if last.Sequence == 0 { // it has gone already
		last = &jetstream.RawStreamMsg{Sequence: p.last, Time: time.Now()}
	}
	progress.first = cmp.Or(progress.first, p.origin)
	entry := ledgerEntry{
		Started: p.run.started, User: p.run.user, Compacted: p.compacted,
		Lines: progress.lines, First: progress.first, Sequence: last.Sequence, Stored: last.Time, Events: map[string]mark{},
	}
	for event, m := range progress.marks {
		entry.Events[escape(event)] = mark{m.Count, cmp.Or(m.Sequence, last.Sequence)}
	}
	if len(entry.Events) > maxMarks {
		entry.Events = nil
	}
	err = p.client.ledger.put(ctx, p.stream, p.log, entry)
	progress.changed, progress.due = err != nil, time.Now().Add(noteEvery)
	return err
}

// noteAtEnd makes one attempt to enter what an interrupted or failed publisher has stored.
func (p *publisher) noteAtEnd(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), tick)
	defer cancel()
	if len(p.link.flights) > 0 && p.client.conn.IsConnected() {
		p.progress.changed = p.sync(ctx) == nil
	}
	if p.client.conn.IsConnected() {
		_ = p.note(ctx) // the next run makes up for it
	}
}
