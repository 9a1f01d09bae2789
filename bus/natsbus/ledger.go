package natsbus

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go/jetstream"
)

// ledgerBytes holds the entries of about 300,000 logs.
const ledgerBytes = 64 << 20

// A ledger is a small stream beside that of events, which says how much of each
// stored log was sent. Nothing else tells a log that has expired from a new one.
type ledger struct {
	mu      sync.Mutex
	stream  jetstream.Stream
	refused bool
}

type ledgerEntry struct {
	Started   int64     `json:"started"` // tells runs with the same ids apart
	Compacted string    `json:"compacted,omitempty"`
	Lines     int64     `json:"lines"`
	Sequence  uint64    `json:"sequence"` // of the log's last message
	Stored    time.Time `json:"stored"`   // and its time
}

// expiredFrom tells the work of a stream's limits from a purge, which asks for the log to be sent again.
func (e ledgerEntry) expiredFrom(stream *jetstream.StreamInfo, maxPayload int64) bool {
	config, state := &stream.Config, &stream.State
	old := config.MaxAge > 0 && time.Since(e.Stored) > config.MaxAge/10*9 // clocks differ
	// A stream removes only enough for the next message, so it stays within one of its limit.
	room := config.MaxBytes - int64(state.Bytes)
	full := config.MaxBytes > 0 && room < min(2*maxPayload, config.MaxBytes/2) || config.MaxMsgs > 0 && int64(state.Msgs) >= config.MaxMsgs
	return e.Stored.After(stream.Created) && (old || full && e.Sequence < state.FirstSeq)
}

func (c *Client) ledgerPrefix() string { return "sparklog.sent." + c.stream }

// useLedger calls use with the ledger, which it creates if it is absent. Where NATS
// refuses one, logs are published without it.
func (p *publisher) useLedger(ctx context.Context, use func(ctx context.Context, ledger jetstream.Stream, subject string) error) (err error) {
	c, l := p.client, &p.client.ledger
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refused {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	config := jetstream.StreamConfig{
		Name: c.stream + "_SENT", Description: "How much of each log sparklog has published", Subjects: []string{c.ledgerPrefix() + ".>"},
		MaxMsgsPerSubject: 1, MaxBytes: ledgerBytes, Replicas: p.stream.CachedInfo().Config.Replicas,
	}
	if l.stream == nil {
		if l.stream, err = c.js.Stream(ctx, config.Name); errors.Is(err, jetstream.ErrStreamNotFound) {
			l.stream, err = c.js.CreateStream(ctx, config)
		}
	}
	if err == nil {
		err = use(ctx, l.stream, c.ledgerPrefix()+"."+escape(p.log.App)+"."+escape(p.log.Attempt))
	}
	if err == nil {
		return nil
	}
	if err = c.withDenial(err); l.stream == nil && isRefusal(err) || needsAnOperator(err) {
		c.logger.Warn("without the stream "+config.Name+", a log whose messages have all expired is sent again", "error", err)
		l.refused, err = true, nil
	}
	l.stream = nil
	return err
}

// noteSent enters that the stream has had the log's first lines.
func (p *publisher) noteSent(ctx context.Context, lines int64) error {
	return p.client.persist(ctx, p.patience, func() error {
		last, err := lastMessage(ctx, p.stream, p.wildcard)
		if err != nil || last.Sequence == 0 {
			return err
		}
		entry, err := json.Marshal(ledgerEntry{p.started, p.compacted, lines, last.Sequence, last.Time})
		if err != nil {
			return err
		}
		return p.useLedger(ctx, func(ctx context.Context, _ jetstream.Stream, subject string) error {
			_, err := p.client.js.Publish(ctx, subject, entry)
			return err
		})
	})
}

// recallExpired asks the ledger about a log of which the stream holds nothing.
func (p *publisher) recallExpired(ctx context.Context) error {
	var entry ledgerEntry
	err := p.useLedger(ctx, func(ctx context.Context, ledger jetstream.Stream, subject string) error {
		msg, err := lastMessage(ctx, ledger, subject)
		if err == nil && json.Unmarshal(msg.Data, &entry) != nil {
			entry = ledgerEntry{}
		}
		return err
	})
	if err != nil || entry.Started != p.started || !entry.expiredFrom(p.stream.CachedInfo(), p.client.conn.MaxPayload()) {
		return err
	}
	if entry.Compacted != p.compacted {
		return finalError{ErrCompacted}
	}
	p.held.expired = max(p.held.expired, entry.Lines)
	return nil
}
