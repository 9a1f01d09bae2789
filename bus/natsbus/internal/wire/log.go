package wire

import (
	"crypto/sha256"
	"encoding/hex"
	"time"

	"github.com/sparklog/sparklog/events"
)

// A RunID tells apart logs that have the same ids. It is zero for a log with no start event.
type RunID struct {
	Started int64
	User    string // a digest of the name
}

// ParseStart returns what an application's start event says, or zero values for any other line.
func ParseStart(line []byte) (LogID, RunID) {
	e, _ := events.Decode(line)
	start, ok := e.(*events.ApplicationStart)
	if !ok {
		return LogID{}, RunID{}
	}
	user := sha256.Sum256([]byte(start.User))
	return LogID{start.AppID, start.AttemptID}, RunID{start.Time, hex.EncodeToString(user[:8])}
}

// LedgerInterval is how often a publisher renews the ledger entry of a growing log.
const LedgerInterval = time.Second

// A LedgerEntry is described in docs/nats-contract.md. Those of release 0.1.0 have no user, first or events.
type LedgerEntry struct {
	Started   int64                 `json:"started"`
	User      string                `json:"user,omitempty"`
	Compacted string                `json:"compacted,omitempty"`
	Lines     int64                 `json:"lines"`
	First     uint64                `json:"first"`    // the sequence of the log's first message, or a lower one
	Sequence  uint64                `json:"sequence"` // of the log's last message
	Stored    time.Time             `json:"stored"`   // and its time
	Events    map[string]EventCount `json:"events,omitempty"`
}

// An EventCount says that the stream had Count lines of some kind by the sequence Sequence.
type EventCount struct {
	Count    int64  `json:"count"`
	Sequence uint64 `json:"sequence"`
}

// Matches reports whether the entry can be that of a log with this start event.
func (e LedgerEntry) Matches(r RunID) bool {
	return e.Started == 0 && e.User == "" || e.Started == r.Started && (e.User == "" || e.User == r.User)
}

// The names of the events that begin and end an application.
var (
	ApplicationStart = (*events.ApplicationStart)(nil).EventName()
	ApplicationEnd   = (*events.ApplicationEnd)(nil).EventName()
)

// GapQueue names the source of the gap events that this package makes.
const GapQueue = "nats"

// Gap is a run of lines that will not be delivered. Package natsbus documents the fields.
type Gap struct {
	Log          LogID
	Event, Cause string
	First, Count int64
	Time         time.Time
}

// AsEvent returns the event that stands for the gap in a log.
func (g Gap) AsEvent() *events.Gap {
	if g.Log == (LogID{}) {
		g.Count = 0 // of events, unknown
	}
	return &events.Gap{Queue: GapQueue, Dropped: g.Count, Time: g.Time.UnixMilli()}
}

// LostBefore returns the gap that a message's publisher found before it, if any.
func LostBefore(m *Message) (Gap, bool) {
	return Gap{Log: m.Log, First: m.Line, Cause: m.Lost, Time: m.Stored}, m.Lost != ""
}

// GapLine returns the gap's event as a line of a log, with its line cursor.
func GapLine(gap Gap) []byte {
	line, _ := events.Append(nil, gap.AsEvent()) // this type always encodes
	return append(line, '\n')
}
