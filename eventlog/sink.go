package eventlog

import (
	"context"
	"fmt"

	"github.com/sparklog/sparklog/internal/panics"
)

// Line is one redacted line of an application's log.
type Line struct {
	Number int64  // its place in the log, from 1, which is the LogStart line
	Event  string // the value of its "Event" key
	JSON   []byte // without a line feed; read-only, and valid only during the call
}

// Sink takes the lines of an [EventLoggingListener], in order and one call at a
// time. The bus waits for a sink that is 256 lines behind, so one that can be slow
// keeps a backlog of its own. A call that outlasts the bus's stuckTimeout setting
// is an error. After its first error a sink is only closed; the others go on.
type Sink interface {
	// WriteLine takes the next line. The sink passes it on within a second, even
	// if no Flush follows.
	WriteLine(Line) error

	// Flush follows each line after which Spark flushes.
	Flush() error

	// Close delivers what is left, for as long as ctx allows, and reports what was
	// not delivered. complete is false if events of the application are missing
	// from the end.
	Close(ctx context.Context, complete bool) error
}

// recoveringSink turns a panic in a sink into its error.
type recoveringSink struct {
	sink Sink
	name string
}

func newRecoveringSink(sink Sink) recoveringSink {
	return recoveringSink{sink, fmt.Sprintf("the event log's sink %T", sink)}
}

func (s recoveringSink) WriteLine(line Line) error {
	return panics.Catch(s.name, func() error { return s.sink.WriteLine(line) })
}

func (s recoveringSink) Flush() error { return panics.Catch(s.name, s.sink.Flush) }

func (s recoveringSink) Close(ctx context.Context, complete bool) error {
	return panics.Catch(s.name, func() error { return s.sink.Close(ctx, complete) })
}

// fileSink is the Sink that spark.eventLog.enabled turns on.
type fileSink struct{ *Writer }

func (s fileSink) WriteLine(line Line) error { return s.writeLine(line.JSON) }

func (s fileSink) Close(_ context.Context, complete bool) error { return s.end(complete) }
