package natsbus

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/nats/natsconn"
)

// gapQueue names the source of the gap events that this package makes.
const gapQueue = "nats"

// Subscription says what to read. The zero value reads all that the stream holds now.
type Subscription struct {
	// Apps and Events keep only these application ids, and only these values of
	// the "Event" key. Either may be empty, for all.
	Apps, Events []string
	// FromNow leaves out what the stream already holds. With Durable it counts
	// only the first time.
	FromNow bool
	// Follow waits for more lines, and for the stream if there is none yet.
	Follow bool
	// Durable names a position that JetStream keeps. A line is acknowledged after
	// it was handled, and the next subscription of this name goes on from there.
	// One subscription uses a name at a time, and always with the same filters.
	Durable string
	// OnGap hears of missing lines, before the line that follows them, if one does. An error
	// ends the subscription. If it is nil, gaps are logged.
	OnGap func(Gap) error
}

// Line is one line of one log.
type Line struct {
	Log    LogID
	Number int64 // in its log, from 1
	Event  string
	JSON   []byte // without a line feed; the handler may keep it
	Stored time.Time
}

// Gap is a run of lines that will not be delivered.
type Gap struct {
	// Log is zero if messages have left the stream unread and nothing tells whose
	// they were. First and Count then go by the stream's sequences.
	Log LogID
	// Event is set if the subscription reads only some types. First and Count then
	// go by the events of this type, and otherwise by lines.
	Event string
	// First is the number of the first that is missing.
	First int64
	// Count is 0 if the publisher could not read them from the log. They were
	// then never numbered, and First is the line that follows them.
	Count int64
	// Cause is the kind of [eventlog.Problem] that the published log has here. It
	// is empty if the fault is the stream's.
	Cause string
	// Time is when the message after the gap was stored, or for a log's last lines the last of them.
	Time time.Time
}

func (g Gap) String() string {
	switch {
	case g.Log == LogID{}:
		return fmt.Sprintf("messages %d to %d left the stream unread, and may have held wanted events", g.First, g.First+g.Count-1)
	case g.Count == 0:
		return fmt.Sprintf("%s: the published log lacked events before line %d (%s)", g.Log, g.First, escape(g.Cause))
	case g.Cause != "":
		return fmt.Sprintf("%s: line %d is not a valid event", g.Log, g.First)
	case g.Event != "":
		return fmt.Sprintf("%s: the stream lacks %q events %d to %d", g.Log, g.Event, g.First, g.First+g.Count-1)
	}
	return fmt.Sprintf("%s: the stream lacks lines %d to %d", g.Log, g.First, g.First+g.Count-1)
}

// AsEvent returns the event that stands for the gap in a log.
func (g Gap) AsEvent() *events.Gap {
	if g.Log == (LogID{}) {
		g.Count = 0 // of events, unknown
	}
	return &events.Gap{Queue: gapQueue, Dropped: g.Count, Time: g.Time.UnixMilli()}
}

// lostBefore returns the gap that a message's publisher found before it, if any.
func lostBefore(m *message) (Gap, bool) {
	return Gap{Log: m.log, First: m.line, Cause: m.lost, Time: m.stored}, m.lost != ""
}

func damagedLine(line Line) Gap {
	return Gap{Log: line.Log, First: line.Number, Count: 1, Cause: string(eventlog.BadLine), Time: line.Stored}
}

// Listen hands a subscription's events to listeners, one call at a time. It asks
// listenerFor for the listener of each event's log. A gap, or a line that cannot
// be decoded, arrives as an [*events.Gap]; one that belongs to no known log goes to
// the listener of the zero LogID. It returns as [Client.Subscribe] does.
func (c *Client) Listen(ctx context.Context, s Subscription, listenerFor func(LogID) events.Listener) error {
	report := c.gapHandler(s)
	s.OnGap = func(gap Gap) error {
		listenerFor(gap.Log).OnEvent(gap.AsEvent())
		return report(gap)
	}
	var decoder lineDecoder
	return c.Subscribe(ctx, s, func(line Line) error {
		e, err := decoder.decode(line.JSON)
		if err != nil {
			return s.OnGap(damagedLine(line))
		}
		listenerFor(line.Log).OnEvent(e)
		return nil
	})
}

// A lineDecoder decodes lines, and takes a panic for damage of that line alone.
type lineDecoder struct{ idle *events.Decoder }

func (d *lineDecoder) decode(line []byte) (e events.Event, err error) {
	defer catchPanic(&err)
	decoder := d.idle
	if decoder == nil {
		decoder = events.NewDecoder() // a borrowing one leaves plans unchecked
	}
	d.idle = nil
	e, err = decoder.Decode(line)
	d.idle = decoder
	return e, err
}

func (c *Client) gapHandler(s Subscription) func(Gap) error {
	if s.OnGap != nil {
		return s.OnGap
	}
	return func(gap Gap) error {
		c.logger.Warn("events are missing", "gap", gap.String())
		return nil
	}
}

// Subscribe calls handle for each line, each log's in order. It returns nil at the
// stream's present end unless s.Follow is set, the first error from handle, or the
// cause of ctx's end.
func (c *Client) Subscribe(ctx context.Context, s Subscription, handle func(Line) error) error {
	stream, waited, err := c.awaitStream(ctx, s.Follow)
	if err != nil {
		return err
	}
	return c.newSubscriber(ctx, stream, s, handle).run(ctx, waited)
}

func allows(filter []string, name string) bool {
	return len(filter) == 0 || slices.ContainsFunc(filter, func(wanted string) bool { return clipEvent(wanted) == name })
}

func join(parts []*message) []byte {
	if len(parts) == 1 {
		return parts[0].data
	}
	pieces := make([][]byte, len(parts))
	for i, part := range parts {
		pieces[i] = part.data
	}
	return slices.Concat(pieces...)
}

// awaitStream leaves creating the stream to a publisher, which knows its limits.
func (c *Client) awaitStream(ctx context.Context, follow bool) (stream jetstream.Stream, waited bool, err error) {
	err = c.persist(ctx, c.patience(follow), func() (err error) {
		stream, err = c.openStream(ctx)
		waited = waited || errors.Is(err, ErrNoStream)
		return err
	})
	return stream, waited, err
}

// filters returns the narrowest subjects that the server can filter by without
// spoiling the order. The subscriber drops whatever else they let through.
func (c *Client) filters(stream jetstream.Stream, s Subscription) (subjects []string, byEvent bool) {
	several := natsconn.ServerIsAtLeast(c.conn, 2, 10)
	// Where messages overtake each other, only the numbers of all lines give the
	// order of events of different types.
	apps, types := tokens(s.Apps, several), tokens(s.Events, keepsOrder(stream))
	for _, app := range apps {
		for _, event := range types {
			subjects = append(subjects, c.prefix+"."+app+".*."+event)
		}
	}
	return subjects, types[0] != "*"
}

func tokens(names []string, several bool) []string {
	var escaped []string
	for _, name := range names {
		escaped = append(escaped, escape(clipEvent(name)))
	}
	slices.Sort(escaped)
	escaped = slices.Compact(escaped)
	if len(escaped) == 0 || len(escaped) > 1 && !several {
		return []string{"*"}
	}
	return escaped
}
