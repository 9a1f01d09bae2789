// Package consume reads event logs from the stream, each log's lines in order and once.
//
// An [OrderedReader] passes a cursor's messages through a sequencer, which joins and orders them (sequencer.go).
// [Subscribe] adds filters, a position that outlasts the process (durable.go), and a check for lines that left the
// stream before they were read (losses.go).
package consume

import (
	"context"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/nats/natsconn"
	"github.com/sparklog/sparklog/internal/panics"
)

// Subscription says what to read. Package natsbus documents the fields.
type Subscription struct {
	Apps, Events    []string
	FromNow, Follow bool
	Durable         string
	OnGap           func(wire.Gap) error // required
}

// Line is one line of one log, with its parts joined.
type Line struct {
	Log    wire.LogID
	Number int64
	Event  string
	JSON   []byte
	Stored time.Time
}

// DamagedLine returns the gap that stands for a line that is not a valid event.
func DamagedLine(line Line) wire.Gap {
	return wire.Gap{Log: line.Log, First: line.Number, Count: 1, Cause: string(eventlog.BadLine), Time: line.Stored}
}

// Subscribe calls handle for each wanted line, each log's in order.
func Subscribe(ctx context.Context, c *transport.Client, sub Subscription, handle func(Line) error) error {
	stream, waited, err := c.AwaitStream(ctx, sub.Follow)
	if err != nil {
		return err
	}
	s := &subscriber{OrderedReader: NewOrderedReader(ctx, c, stream, sub.Follow), Subscription: sub, handle: handle}
	s.Cursor.Subjects, s.Sequencer.byEvent = filterSubjects(c, stream, sub)
	s.ledger, s.stream, s.deleted = c.NewLedger(false), stream, transport.DeletedCount(&stream.CachedInfo().State)
	return s.run(ctx, waited)
}

// SubscribeDecoded is like [Subscribe], and also gives each line's event. A line that cannot be decoded, even if it causes
// a panic, is a gap.
func SubscribeDecoded(ctx context.Context, c *transport.Client, sub Subscription, handle func(Line, events.Event) error) error {
	decoder := events.NewDecoder() // a borrowing one leaves plans unchecked
	return Subscribe(ctx, c, sub, func(line Line) error {
		var e events.Event
		panicked := true
		err := panics.Catch("decoding a line", func() (err error) {
			e, err = decoder.Decode(line.JSON)
			panicked = false
			return err
		})
		if panicked { // which may have left the decoder in any state
			decoder = events.NewDecoder()
		}
		if err != nil {
			return sub.OnGap(DamagedLine(line))
		}
		return handle(line, e)
	})
}

// Allows reports whether a filter, which is empty for all names, has the name.
func Allows(filter []string, name string) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, func(wanted string) bool { return wire.TruncateEvent(wanted) == name })
}

func join(parts []*wire.Message) []byte {
	if len(parts) == 1 {
		return parts[0].Data
	}
	pieces := make([][]byte, len(parts))
	for i, part := range parts {
		pieces[i] = part.Data
	}
	return slices.Concat(pieces...)
}

// filterSubjects returns the narrowest subjects that the server can filter by without
// spoiling the order. The subscriber drops whatever else they let through.
func filterSubjects(c *transport.Client, stream jetstream.Stream, s Subscription) (subjects []string, byEvent bool) {
	several := natsconn.ServerIsAtLeast(c.Conn, 2, 10)
	// Where messages overtake each other, only the numbers of all lines give the
	// order of events of different types.
	apps, types := tokens(s.Apps, several), tokens(s.Events, transport.KeepsOrder(stream))
	for _, app := range apps {
		for _, event := range types {
			subjects = append(subjects, c.Prefix+"."+app+".*."+event)
		}
	}
	return subjects, types[0] != "*"
}

func tokens(names []string, several bool) []string {
	var escaped []string
	for _, name := range names {
		escaped = append(escaped, wire.Escape(wire.TruncateEvent(name)))
	}
	slices.Sort(escaped)
	escaped = slices.Compact(escaped)
	if len(escaped) == 0 || len(escaped) > 1 && !several {
		return []string{"*"}
	}
	return escaped
}

// An OrderedReader passes a cursor's messages through a sequencer, and decides when a missing line becomes a gap.
type OrderedReader struct {
	client    *transport.Client
	Cursor    *transport.Cursor
	Sequencer sequencer

	backlogEnd uint64    // the stream's last sequence when the reading began
	nextCheck  time.Time // for overdue holes
	reconnects uint64
	lastAcked  jetstream.Msg
}

// NewOrderedReader returns a reader of no subjects. The caller sets those, and the sequencer's handlers.
func NewOrderedReader(ctx context.Context, c *transport.Client, stream jetstream.Stream, follow bool) *OrderedReader {
	r := &OrderedReader{
		client: c, Cursor: c.NewCursor(stream, nil, 0),
		backlogEnd: stream.CachedInfo().State.LastSeq, reconnects: c.Conn.Stats().Reconnects,
	}
	r.Cursor.RetryTimeout = c.RetryTimeout(follow)
	r.Sequencer.isLost = func(t *tracker) bool { return t.next == 1 && r.startIsGone(ctx) }
	return r
}

// Step passes the next message to add, or returns after a short wait if there is none. It then reports the overdue gaps.
func (r *OrderedReader) Step(ctx context.Context, add func(*wire.Message) error) error {
	m, err := r.Cursor.Next(ctx)
	if err != nil {
		return err
	}
	if m != nil {
		if err := add(m); err != nil {
			return err
		}
	}
	if len(r.Sequencer.Stalled) == 0 || !r.Cursor.CaughtUp {
		return nil
	}
	now := time.Now()
	if reconnects := r.client.Conn.Stats().Reconnects; reconnects != r.reconnects {
		// The publisher may have been cut off too, and needs its time again.
		r.reconnects, r.nextCheck = reconnects, now.Add(r.client.GapWait)
	}
	if now.Before(r.nextCheck) {
		return nil
	}
	r.nextCheck = now.Add(transport.PollInterval)
	return r.Sequencer.SkipOverdue(now.Add(-r.client.GapWait), false)
}

// Add gives a message to the sequencer.
func (r *OrderedReader) Add(m *wire.Message) error {
	since := m.Stored
	if m.Seq > r.backlogEnd {
		since = time.Now() // the server's clock is trusted only where there is no other
	}
	err := r.Sequencer.add(m, since)
	if err == nil && m.Delivery != nil && len(r.Sequencer.Stalled) == 0 {
		r.lastAcked = m.Delivery
	}
	return err
}

// startIsGone reports whether a log whose first line has not come has lost it to the stream's limits. It relies on a log's
// first message being stored before any other. That does not hold for the first event of one type where messages overtake
// each other, nor for a log that was running when its stream was replaced.
func (r *OrderedReader) startIsGone(ctx context.Context) bool {
	stream := r.Cursor.Stream
	if r.Sequencer.byEvent && !transport.KeepsOrder(stream) {
		return false
	}
	if stream.CachedInfo().State.FirstSeq > 1 {
		return true
	}
	stream, err := r.client.OpenStream(ctx)
	return err == nil && stream.CachedInfo().State.FirstSeq > 1
}
