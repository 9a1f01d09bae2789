package natsbus

import (
	"context"
	"fmt"
	"time"

	"github.com/sparklog/sparklog/bus/natsbus/internal/archive"
	"github.com/sparklog/sparklog/bus/natsbus/internal/consume"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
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
	// OnGap is called for missing lines, before the line that follows them, if one does.
	// An error ends the subscription. If it is nil, gaps are logged.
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
		return fmt.Sprintf("%s: the published log lacked events before line %d (%s)", g.Log, g.First, wire.Escape(g.Cause))
	case g.Cause != "":
		return fmt.Sprintf("%s: line %d is not a valid event", g.Log, g.First)
	case g.Event != "":
		return fmt.Sprintf("%s: the stream lacks %q events %d to %d", g.Log, g.Event, g.First, g.First+g.Count-1)
	}
	return fmt.Sprintf("%s: the stream lacks lines %d to %d", g.Log, g.First, g.First+g.Count-1)
}

// AsEvent returns the event that stands for the gap in a log.
func (g Gap) AsEvent() *events.Gap {
	return wire.Gap{Log: wire.LogID(g.Log), Count: g.Count, Time: g.Time}.AsEvent()
}

// Subscribe calls handle for each line, each log's in order. It returns nil at the
// stream's present end unless s.Follow is set, the first error from handle, or the
// cause of ctx's end.
func (c *Client) Subscribe(ctx context.Context, s Subscription, handle func(Line) error) error {
	return consume.Subscribe(ctx, c.conn, c.subscription(s), func(line consume.Line) error {
		return handle(Line{LogID(line.Log), line.Number, line.Event, line.JSON, line.Stored})
	})
}

// Listen hands a subscription's events to listeners, one call at a time. It asks
// listenerFor for the listener of each event's log. A gap, or a line that cannot
// be decoded, arrives as an [*events.Gap]; one that belongs to no known log goes to
// the listener of the zero LogID. It returns as [Client.Subscribe] does.
func (c *Client) Listen(ctx context.Context, s Subscription, listenerFor func(LogID) events.Listener) error {
	sub := c.subscription(s)
	report := sub.OnGap
	sub.OnGap = func(gap wire.Gap) error {
		listenerFor(LogID(gap.Log)).OnEvent(gap.AsEvent())
		return report(gap)
	}
	return consume.SubscribeDecoded(ctx, c.conn, sub, func(line consume.Line, e events.Event) error {
		listenerFor(LogID(line.Log)).OnEvent(e)
		return nil
	})
}

// Archive writes a subscription's logs where, and as, the spark.eventLog.* settings
// of target say. A gap event stands for missing or damaged lines. It returns as
// [Client.Subscribe] does, unless single logs failed: then it returns their errors.
//
// A copy that is there already is extended, also when the stream has lost its start,
// and lines that it has are no gap. A different log of the same name is replaced only
// if spark.eventLog.overwrite is set. So Archive can be run again.
func (c *Client) Archive(ctx context.Context, s Subscription, target *conf.SparkConf) error {
	return archive.Run(ctx, c.conn, c.subscription(s), target)
}

// subscription converts s to its internal form, which always has a gap handler.
func (c *Client) subscription(s Subscription) consume.Subscription {
	onGap := func(g wire.Gap) error {
		gap := Gap{LogID(g.Log), g.Event, g.First, g.Count, g.Cause, g.Time}
		if s.OnGap != nil {
			return s.OnGap(gap)
		}
		c.conn.Logger.Warn("events are missing", "gap", gap.String())
		return nil
	}
	return consume.Subscription{Apps: s.Apps, Events: s.Events, FromNow: s.FromNow, Follow: s.Follow, Durable: s.Durable, OnGap: onGap}
}
