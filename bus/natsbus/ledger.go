package natsbus

import (
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ledgerBytes holds the entries of about 150,000 logs.
	ledgerBytes = 256 << 20
	// denialCheck is how often a request to the ledger looks whether it was forbidden.
	denialCheck = 50 * time.Millisecond
)

// A ledger is a small stream beside that of events, with an entry for each log that
// says how much of it was sent. Nothing else is left of a log that has expired.
type ledger struct {
	client *Client
	writes bool // so it creates the stream if that is absent

	mu      sync.Mutex
	stream  jetstream.Stream
	refused bool
}

// A ledgerEntry is described in docs/nats-contract.md. Those of release 0.1.0 have no user, first or events.
type ledgerEntry struct {
	Started   int64           `json:"started"`
	User      string          `json:"user,omitempty"`
	Compacted string          `json:"compacted,omitempty"`
	Lines     int64           `json:"lines"`
	First     uint64          `json:"first"`    // the sequence of the log's first message, or a lower one
	Sequence  uint64          `json:"sequence"` // of the log's last message
	Stored    time.Time       `json:"stored"`   // and its time
	Events    map[string]mark `json:"events,omitempty"`
}

// A mark says that the stream had Count lines of some kind by the sequence Sequence.
type mark struct {
	Count    int64  `json:"count"`
	Sequence uint64 `json:"sequence"`
}

// describes reports whether the entry is about this stream, and not an earlier one of its name.
func (e ledgerEntry) describes(stream *jetstream.StreamInfo) bool {
	return e.Sequence > 0 && (e.Stored.After(stream.Created) || predatesItsCreation(stream))
}

// isOf reports whether the entry can be that of a log with this start event.
func (e ledgerEntry) isOf(r run) bool {
	return e.Started == 0 && e.User == "" || e.Started == r.started && (e.User == "" || e.User == r.user)
}

func (c *Client) ledgerName() string   { return c.stream + "_SENT" }
func (c *Client) ledgerPrefix() string { return "sparklog.sent." + c.stream }

func (c *Client) ledgerSubject(log LogID) string {
	return c.ledgerPrefix() + "." + escape(log.App) + "." + escape(log.Attempt)
}

// ledgerDenial returns the connection's last error, if that forbade a use of the ledger.
func (c *Client) ledgerDenial() error {
	err := c.conn.LastError()
	if !errors.Is(err, nats.ErrPermissionViolation) {
		return nil
	}
	if !strings.Contains(err.Error(), "."+c.ledgerName()) && !strings.Contains(err.Error(), `"`+c.ledgerPrefix()) {
		return nil
	}
	return err
}

// request returns the context for a request to the ledger. The server never answers
// a forbidden request, so the context also ends when the connection reports one.
func (l *ledger) request(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	before := l.client.ledgerDenial()
	go func() {
		for sleep(ctx, denialCheck) {
			if l.client.ledgerDenial() != before { //nolint:errorlint // each denial is a new value
				cancel()
			}
		}
	}()
	return ctx, cancel
}

// use calls call with the ledger's stream. It does nothing if there is none, or if NATS refuses it.
func (l *ledger) use(ctx context.Context, events jetstream.Stream, call func(context.Context, jetstream.Stream) error) (err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.refused {
		return nil
	}
	c, before := l.client, l.client.ledgerDenial()
	ctx, cancel := l.request(ctx)
	defer cancel()
	if l.stream == nil {
		l.stream, err = c.js.Stream(ctx, c.ledgerName())
	}
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		if !l.writes {
			return nil
		}
		l.stream, err = c.js.CreateStream(ctx, jetstream.StreamConfig{
			Name: c.ledgerName(), Description: "How much of each log sparklog has published", Subjects: []string{c.ledgerPrefix() + ".>"},
			MaxMsgsPerSubject: 1, MaxBytes: ledgerBytes, Replicas: events.CachedInfo().Config.Replicas,
		})
	}
	if err == nil {
		err = call(ctx, l.stream)
	}
	if err == nil {
		return nil
	}
	l.refused = l.stream == nil && isRefusal(err) && !errors.Is(err, jetstream.ErrStreamNameAlreadyInUse)
	l.stream = nil
	if denial := c.ledgerDenial(); denial != nil && denial != before { //nolint:errorlint // as above
		l.refused, err = true, denial
	}
	if !l.refused {
		return err
	}
	c.logger.Warn("without the stream "+c.ledgerName()+", nothing tells which logs have left the stream of events", "error", err)
	return nil
}

// entry returns the entry of a log, or the zero value.
func (l *ledger) entry(ctx context.Context, events jetstream.Stream, log LogID) (entry ledgerEntry, err error) {
	err = l.use(ctx, events, func(ctx context.Context, stream jetstream.Stream) error {
		msg, err := lastMessage(ctx, stream, l.client.ledgerSubject(log))
		if err == nil {
			entry, _ = parseEntry(msg.Data, events)
		}
		return err
	})
	return entry, err
}

func parseEntry(data []byte, events jetstream.Stream) (entry ledgerEntry, ok bool) {
	if json.Unmarshal(data, &entry) != nil || !entry.describes(events.CachedInfo()) {
		return ledgerEntry{}, false
	}
	return entry, true
}

func (l *ledger) put(ctx context.Context, events jetstream.Stream, log LogID, entry ledgerEntry) error {
	data, err := json.Marshal(entry)
	if err != nil {
		return finalError{err}
	}
	return l.use(ctx, events, func(ctx context.Context, _ jetstream.Stream) error {
		_, err := l.client.js.Publish(ctx, l.client.ledgerSubject(log), data)
		return err
	})
}

// each visits the entries that follow the ledger's own sequence after, oldest first.
func (l *ledger) each(ctx context.Context, events jetstream.Stream, after uint64, visit func(LogID, ledgerEntry, uint64) error) error {
	var consumer jetstream.Consumer
	err := l.use(ctx, events, func(ctx context.Context, stream jetstream.Stream) (err error) {
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: after + 1, FilterSubject: l.client.ledgerPrefix() + ".*.*",
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: idleTimeout,
		})
		return err
	})
	if consumer == nil {
		return err
	}
	defer l.client.deleteConsumer(consumer)
	pull, err := startPull(consumer, l.client.conn.MaxPayload())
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
		log, _, err := parseSubject(l.client.ledgerPrefix(), msg.Subject())
		entry, ok := parseEntry(msg.Data(), events)
		if err != nil || !ok {
			continue
		}
		if err := visit(log, entry, meta.Sequence.Stream); err != nil {
			return finalError{err}
		}
	}
	return nil
}
