package events

// SparkVersion is the Spark release whose format [Append] writes.
const SparkVersion = "4.1.2"

// An Event is something that happened in an application.
type Event interface {
	// EventName returns the value of the line's "Event" key.
	EventName() string
}

// A Listener receives events one at a time, in order.
type Listener interface {
	OnEvent(Event)
}

// ListenerFunc makes a function a [Listener].
type ListenerFunc func(Event)

// OnEvent calls f.
func (f ListenerFunc) OnEvent(e Event) { f(e) }

// Unknown is an event whose type is neither built in nor registered.
type Unknown struct {
	Name string
	JSON []byte // the whole line, without its line ending
}

func (e *Unknown) EventName() string { return e.Name }

// Gap stands where a queue that is allowed to drop events dropped some.
// Dropped is 0 if nobody knows how many. Spark has no such event, and skips it in a log.
type Gap struct {
	Queue   string `json:"queue"`
	Dropped int64  `json:"dropped" spark:"required"`
	Time    int64  `json:"time"`
}

func (*Gap) EventName() string { return "sparklog.Gap" }
