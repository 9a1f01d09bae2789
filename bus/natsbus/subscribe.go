package natsbus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/natsconn"
)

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
	// OnGap hears of missing lines, before the line that follows them. An error
	// ends the subscription. If it is nil, gaps are logged.
	OnGap func(Gap) error
}

// Line is one line of one log.
type Line struct {
	Log    LogID
	Number int64  // in its log, from 1
	Event  string // empty for a damaged line
	JSON   []byte // without a line feed; the handler may keep it
}

// Gap is a run of lines that will not be delivered.
type Gap struct {
	Log LogID
	// Event is set if the subscription reads only some types. First and Count then
	// go by the events of this type, and otherwise by lines.
	Event string
	// First is the number of the first that is missing.
	First int64
	// Count is 0 if the publisher could not read them from the log. They were
	// then never numbered, and First is the line that follows them.
	Count int64
	// Cause is the kind of [eventlog.Problem] that the publisher met, if Count is 0.
	Cause string
	// Time is when the message after the gap was stored.
	Time time.Time
}

func (g Gap) String() string {
	switch {
	case g.Count == 0:
		return fmt.Sprintf("%s: the published log lacked events before line %d (%s)", g.Log, g.First, escape(g.Cause))
	case g.Event != "":
		return fmt.Sprintf("%s: the stream lacks %q events %d to %d", g.Log, g.Event, g.First, g.First+g.Count-1)
	}
	return fmt.Sprintf("%s: the stream lacks lines %d to %d", g.Log, g.First, g.First+g.Count-1)
}

// AsEvent returns the event that stands for the gap in a log.
func (g Gap) AsEvent() *events.Gap {
	return &events.Gap{Queue: "nats", Dropped: g.Count, Time: g.Time.UnixMilli()}
}

// lostBefore returns the gap that a message's publisher found before it, if any.
func lostBefore(m *message) (Gap, bool) {
	return Gap{Log: m.log, First: m.line, Cause: m.lost, Time: m.stored}, m.lost != ""
}

// Listen hands a subscription's events to listeners, one call at a time. It asks
// listenerFor for the listener of each event's log. A gap, or a line that cannot
// be decoded, arrives as an [*events.Gap]. It returns as [Client.Subscribe] does.
func (c *Client) Listen(ctx context.Context, s Subscription, listenerFor func(LogID) events.Listener) error {
	report := c.gapHandler(s)
	s.OnGap = func(gap Gap) error {
		listenerFor(gap.Log).OnEvent(gap.AsEvent())
		return report(gap)
	}
	decoder := events.NewDecoder()
	return c.Subscribe(ctx, s, func(line Line) error {
		e, err := decoder.Decode(line.JSON)
		if err != nil {
			c.logger.Warn("a line is not an event", "log", line.Log, "line", line.Number, "error", err)
			return s.OnGap(Gap{Log: line.Log, First: line.Number, Count: 1, Time: time.Now()})
		}
		listenerFor(line.Log).OnEvent(e)
		return nil
	})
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
	r := c.newReading(stream, s.Follow)
	r.feed.subjects, r.order.byEvent = c.filters(stream, s)
	if s.FromNow && !waited {
		r.feed.last = stream.CachedInfo().State.LastSeq
	}
	if s.Durable != "" {
		if err := c.persist(ctx, r.feed.patience, func() error { return r.joinDurable(ctx, s) }); err != nil {
			return err
		}
	}
	onGap := c.gapHandler(s)
	r.order.onGap = func(gap Gap) error {
		if !allows(s.Apps, gap.Log.App) {
			return nil
		}
		return onGap(gap)
	}
	r.order.onLine = func(parts []*message) error {
		m := parts[0]
		if gap, ok := lostBefore(m); ok {
			if err := r.order.onGap(gap); err != nil {
				return err
			}
		}
		if !allows(s.Apps, m.log.App) || !allows(s.Events, m.event) {
			return nil
		}
		return handle(Line{Log: m.log, Number: m.line, Event: m.event, JSON: join(parts)})
	}
	return r.run(ctx)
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
	if escaped = slices.Compact(escaped); len(escaped) == 0 || len(escaped) > 1 && !several {
		return []string{"*"}
	}
	return escaped
}

// A reading passes a feed through a sequencer, and decides when a hole is a gap.
type reading struct {
	client *Client
	feed   *feed
	order  sequencer
	follow bool

	backlogEnd uint64    // the stream's last sequence when the reading began
	nextCheck  time.Time // for overdue holes
	reconnects uint64
	lastAcked  jetstream.Msg
}

func (c *Client) newReading(stream jetstream.Stream, follow bool) *reading {
	r := &reading{
		client: c, feed: c.newFeed(stream, nil, 0), follow: follow,
		backlogEnd: stream.CachedInfo().State.LastSeq, reconnects: c.conn.Stats().Reconnects,
	}
	r.feed.patience = c.patience(follow)
	r.order.firstIsFirst = true
	r.order.startOf = func(trackKey) (int64, error) { return 1, nil }
	return r
}

func (r *reading) run(ctx context.Context) error {
	defer r.feed.close()
	defer r.confirmAcks(ctx)
	start := r.feed.last
	r.order.firstIsFirst = !r.order.byEvent || keepsOrder(r.feed.stream)
	r.order.startOf = func(key trackKey) (int64, error) { return r.numberAfter(ctx, key, start) }
	if !r.follow {
		if err := r.feed.endBy(ctx, noEnd); err != nil {
			return err
		}
	}
	var err error
	for err == nil {
		err = r.step(ctx)
	}
	if r.follow || r.feed.last < r.feed.until || !errors.Is(err, errEnd) {
		return err
	}
	// A durable leaves a young hole for its next run, by when it may be filled.
	if err := r.order.giveUp(time.Now().Add(-r.client.gapWait), r.feed.durable == ""); err != nil {
		return err
	}
	return r.settle(ctx)
}

// errEnd is the feed's end, as against an io.EOF from a handler.
var errEnd = errors.New("the end of the stream")

// step handles one message or one tick.
func (r *reading) step(ctx context.Context) error {
	m, err := r.feed.next(ctx)
	if err == io.EOF {
		return errEnd
	}
	if err != nil {
		return err
	}
	if m != nil {
		if err := r.add(m); err != nil {
			return err
		}
	}
	if len(r.order.stalled) == 0 || !r.feed.caughtUp {
		return nil
	}
	now := time.Now()
	if reconnects := r.client.conn.Stats().Reconnects; reconnects != r.reconnects {
		// The publisher may have been cut off too, and needs its time again.
		r.reconnects, r.nextCheck = reconnects, now.Add(r.client.gapWait)
	}
	if now.Before(r.nextCheck) {
		return nil
	}
	r.nextCheck = now.Add(tick)
	return r.order.giveUp(now.Add(-r.client.gapWait), false)
}

func (r *reading) add(m *message) error {
	since := m.stored
	if m.seq > r.backlogEnd {
		since = time.Now() // the server's clock is trusted only where there is no other
	}
	err := r.order.add(m, since)
	if err == nil && m.receipt != nil && len(r.order.stalled) == 0 {
		r.lastAcked = m.receipt
	}
	return err
}

// numberAfter returns the number that follows those of a track up to the sequence start.
func (r *reading) numberAfter(ctx context.Context, key trackKey, start uint64) (int64, error) {
	if start == 0 {
		return 1, nil
	}
	event := "*"
	if r.order.byEvent {
		event = escape(key.event)
	}
	scan := r.client.newFeed(r.feed.stream, []string{key.log.subject(r.client.prefix, event)}, 0)
	scan.headersOnly, scan.patience = true, r.feed.patience
	if err := scan.endBy(ctx, start); err != nil {
		return 0, err
	}
	var highest int64
	err := scan.each(ctx, func(m *message) error {
		highest = max(highest, r.order.number(m))
		return nil
	})
	return highest + 1, err
}
