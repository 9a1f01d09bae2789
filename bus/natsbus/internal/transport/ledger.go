package transport

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/internal/nats/natsconn"
	"github.com/sparklog/sparklog/internal/retry"
)

const (
	// ledgerBytes holds the entries of about 150,000 logs.
	ledgerBytes = 256 << 20
	// permissionPoll is how often a request to the ledger checks whether it was forbidden.
	permissionPoll = 50 * time.Millisecond
)

// A Ledger is a small stream beside that of events, with an entry for each log that
// says how much of it was sent. Nothing else is left of a log that has expired.
type Ledger struct {
	client *Client
	create bool

	mu       sync.Mutex
	stream   jetstream.Stream
	disabled bool // NATS has refused it
}

// NewLedger returns the ledger of the client's stream. With create, its first use creates it if it is absent.
func (c *Client) NewLedger(create bool) *Ledger { return &Ledger{client: c, create: create} }

func (c *Client) ledgerName() string { return c.StreamName + "_SENT" }

func (c *Client) ledgerPrefix() string { return "sparklog.sent." + c.StreamName }

func (c *Client) ledgerSubject(log wire.LogID) string {
	return c.ledgerPrefix() + "." + wire.Escape(log.App) + "." + wire.Escape(log.Attempt)
}

// ledgerPermissionError returns the connection's last error, if that forbade a use of the ledger.
// The NATS protocol names the forbidden subject only in the text of its -ERR message.
func (c *Client) ledgerPermissionError() error {
	err := c.Conn.LastError()
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return nil
	}
	if !strings.Contains(err.Error(), "."+c.ledgerName()) && !strings.Contains(err.Error(), `"`+c.ledgerPrefix()) {
		return nil
	}
	return err
}

// requestContext returns the context for a request to the ledger. The server never answers
// a forbidden request, so the context also ends when the connection reports one.
func (l *Ledger) requestContext(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	before := l.client.ledgerPermissionError()
	go func() {
		for retry.Sleep(ctx, permissionPoll) {
			if l.client.ledgerPermissionError() != before { //nolint:errorlint // each denial is a new value
				cancel()
			}
		}
	}()
	return ctx, cancel
}

// use calls call with the ledger's stream. It does nothing if there is none, or if NATS refuses it.
func (l *Ledger) use(ctx context.Context, eventStream jetstream.Stream, call func(context.Context, jetstream.Stream) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.disabled {
		return nil
	}
	c, before := l.client, l.client.ledgerPermissionError()
	ctx, cancel := l.requestContext(ctx)
	defer cancel()
	if l.stream == nil {
		l.stream, err = c.js.Stream(ctx, c.ledgerName())
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if !l.create {
			return nil
		}
		l.stream, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: c.ledgerName(), Description: "How much of each log sparklog has published", Subjects: []string{c.ledgerPrefix() + ".>"},
			MaxMsgsPerSubject: 1, MaxBytes: ledgerBytes, Replicas: eventStream.CachedInfo().Config.Replicas,
		})
	}
	if err == nil {
		err = call(ctx, l.stream)
	}
	if err == nil {
		return nil
	}
	l.disabled = l.stream == nil && !natsconn.IsTemporary(err) && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse)
	l.stream = nil
	if denial := c.ledgerPermissionError(); denial != nil && denial != before { //nolint:errorlint // as above
		l.disabled, err = true, denial
	}
	if !l.disabled {
		return err
	}
	c.Logger.Warn("without the stream "+c.ledgerName()+", nothing tells which logs have left the stream of events", "error", err)
	return nil
}

// Entry returns the entry of a log, or the zero value.
func (l *Ledger) Entry(ctx context.Context, eventStream jetstream.Stream, log wire.LogID) (entry wire.LedgerEntry, err error) {
	err = l.use(ctx, eventStream, func(ctx context.Context, stream jetstream.Stream) error {
		msg, err := LastMessage(ctx, stream, l.client.ledgerSubject(log))
		if err == nil {
			entry, _ = parseEntry(msg.Data, eventStream)
		}
		return err
	})
	return entry, err
}

// parseEntry decodes an entry, and rejects one about an earlier stream of the same name.
func parseEntry(data []byte, eventStream jetstream.Stream) (entry wire.LedgerEntry, ok bool) {
	err, info := json.Unmarshal(data, &entry), eventStream.CachedInfo()
	if err != nil || entry.Sequence == 0 || !entry.Stored.After(info.Created) && !creationTimeWasReset(info) {
		return wire.LedgerEntry{}, false
	}
	return entry, true
}

// Put replaces a log's entry.
func (l *Ledger) Put(ctx context.Context, eventStream jetstream.Stream, log wire.LogID, entry wire.LedgerEntry) error {
	data, err := json.Marshal(entry)
	if err != nil {
		return retry.Permanent(err)
	}
	return l.use(ctx, eventStream, func(ctx context.Context, _ jetstream.Stream) error {
		_, err := l.client.js.Publish(ctx, l.client.ledgerSubject(log), data)
		return err
	})
}

// ForEach visits the entries that follow the ledger's own sequence after, oldest first.
func (l *Ledger) ForEach(ctx context.Context, eventStream jetstream.Stream, after uint64,
	visit func(log wire.LogID, entry wire.LedgerEntry, seq uint64) error,
) error {
	var consumer jetstream.Consumer
	err := l.use(ctx, eventStream, func(ctx context.Context, stream jetstream.Stream) (err error) {
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1, FilterSubject: l.client.ledgerPrefix() + ".*.*",
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: idleTimeout,
		})
		return err
	})
	if consumer == nil {
		return err
	}
	defer l.client.DeleteConsumer(consumer)
	pull, err := newPuller(consumer, l.client.Conn.MaxPayload())
	if err != nil {
		return err
	}
	defer pull.stop()
	for delivered, pending := uint64(1), consumer.CachedInfo().NumPending; pending > 0; delivered++ {
		msg, err := pull.next(ctx)
		if err != nil {
			return err
		}
		meta, err := msg.Metadata()
		if err != nil || meta.Sequence.Consumer != delivered {
			return errors.New("entries of the ledger were lost on the way")
		}
		pending = meta.NumPending
		log, _, err := wire.ParseSubject(l.client.ledgerPrefix(), msg.Subject())
		entry, ok := parseEntry(msg.Data(), eventStream)
		if err != nil || !ok {
			continue
		}
		if err := visit(log, entry, meta.Sequence.Stream); err != nil {
			return retry.Permanent(err)
		}
	}
	return nil
}
