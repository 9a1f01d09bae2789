package natsbus

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/sparklog/sparklog/bus/natsbus/internal/publish"
	"github.com/sparklog/sparklog/bus/natsbus/internal/streamfs"
	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
)

func init() { storage.Register("nats", streamfs.Open) }

var (
	// ErrUnavailable means that NATS refused, or failed for all of spark.eventLog.nats.timeout.
	ErrUnavailable = transport.ErrUnavailable
	// ErrNoStream means that nothing has been published yet, or that spark.eventLog.nats.stream names the wrong stream.
	ErrNoStream = transport.ErrNoStream
	// ErrCompacted means that Spark compacted a log after some of it was published,
	// so that its lines no longer have the numbers that the stream knows.
	ErrCompacted = publish.ErrCompacted
	// ErrDifferentLog means that the stream holds other lines under the same ids.
	ErrDifferentLog = publish.ErrDifferentLog
)

// LogID names the log of one attempt of an application.
type LogID struct {
	App     string `json:"app"`
	Attempt string `json:"attempt,omitempty"` // empty if the application has no attempts
}

// String returns the ids as they stand in a subject, which is safe to print.
func (id LogID) String() string { return wire.LogID(id).String() }

// Client is a connection to the stream of events. It is safe for concurrent use.
type Client struct {
	conn      *transport.Client
	publisher *publish.Client
}

// Connect connects to spark.eventLog.nats.url, with the other settings of c. It
// fails if no server answers now; later outages are waited out. logger may be nil.
func Connect(c *conf.SparkConf, logger *slog.Logger) (*Client, error) {
	conn, err := transport.NewClient(c, logger)
	if err == nil {
		err = conn.Dial()
	}
	if err != nil {
		return nil, err
	}
	return &Client{conn, publish.NewClient(conn)}, nil
}

// Close ends the connection. Call it when the client's other calls have returned.
func (c *Client) Close() { c.conn.Close() }

// Published says what [Client.Publish] did with a log.
type Published struct {
	Log   LogID `json:"log"`
	Lines int64 `json:"lines"` // the log's valid events
	Sent  int64 `json:"sent"`  // of those, the ones that the stream lacked
	// Expired counts the first lines, which were sent before and have left the stream.
	Expired int64 `json:"expired,omitempty"`
	// Problems are the first places where the log itself has lost something.
	Problems []eventlog.Problem `json:"problems,omitempty"`
	// Ended says that the log has its application's end.
	Ended bool `json:"-"`
	// Fingerprint is the [eventlog.Log.Fingerprint] of what was read. A log that has another now may have more lines.
	Fingerprint string `json:"-"`
}

// Publish sends the stream the lines of a log that it has never had, redacted, and
// leaves out any that is no valid event. Without follow it returns at the log's
// present end, and a log in progress that does not yet name its application gives
// [eventlog.ErrNoMoreYet]. With follow it returns when the log is named as finished,
// and either has its application's end or has not changed for 15 minutes.
//
// It may be called for any number of logs at once: a few are read at a time. A panic
// while it reads the log is returned as an error.
func (c *Client) Publish(ctx context.Context, log *eventlog.Log, follow bool) (Published, error) {
	r, err := c.publisher.Publish(ctx, log, follow)
	return Published{LogID(r.Log), r.Lines, r.Sent, r.Expired, r.Problems, r.Ended, r.Fingerprint}, err
}

// AwaitStreamLoss returns nil once the stream was deleted or replaced, or its server has
// lost the newest messages. Logs that were published before then need publishing again.
// It waits out outages, and its only error is the cause of ctx's end.
func (c *Client) AwaitStreamLoss(ctx context.Context) error { return c.publisher.AwaitStreamLoss(ctx) }

// Sink publishes the lines of a running application. Give it to an
// [eventlog.EventLoggingListener], which closes it.
type Sink struct{ sink *publish.Sink }

var _ eventlog.Sink = (*Sink)(nil)

// NewSink returns a sink to spark.eventLog.nats.url. It connects in the
// background, and fails only for a mistake in the settings. logger may be nil.
func NewSink(c *conf.SparkConf, log LogID, logger *slog.Logger) (*Sink, error) {
	sink, err := publish.NewSink(c, wire.LogID(log), logger)
	if err != nil {
		return nil, err
	}
	return &Sink{sink}, nil
}

// WriteLine adds a line to the backlog, or counts it as lost if that is full. It
// never waits for NATS and never fails: Close reports what was not delivered.
func (s *Sink) WriteLine(line eventlog.Line) error {
	s.sink.WriteLine(line)
	return nil
}

// Location names the stream and its servers, without credentials.
func (s *Sink) Location() string { return s.sink.Location() }

// Flush does nothing: every line is sent as soon as it can be.
func (s *Sink) Flush() error { return nil }

// Close waits for the stream to take the backlog, for at most
// spark.eventLog.nats.stopTimeout. If any line was not delivered, it returns an
// [*UndeliveredError].
func (s *Sink) Close(ctx context.Context, _ bool) error {
	lines, total, cause := s.sink.Close(ctx)
	if lines == 0 {
		return nil
	}
	return &UndeliveredError{Log: LogID(s.sink.Log), Lines: lines, Total: total, Cause: cause}
}

// UndeliveredError counts the lines that NATS did not confirm. If the application
// also wrote a file, [Client.Publish] fills them in.
type UndeliveredError struct {
	Log          LogID
	Lines, Total int64
	Cause        error
}

func (e *UndeliveredError) Error() string {
	return fmt.Sprintf("%d of the %d lines of %s were not delivered to NATS: %v", e.Lines, e.Total, e.Log, e.Cause)
}

func (e *UndeliveredError) Unwrap() error { return e.Cause }
