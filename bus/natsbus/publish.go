package natsbus

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

const (
	// publishAtOnce is how many logs a client reads, beside those that are growing.
	publishAtOnce = 4
	// staleAfter is how long a followed log is quiet before its memory is let go. A
	// crashed application's log stays in progress for ever.
	staleAfter = 15 * time.Minute
)

var errStale = errors.New("the log has stopped growing")

// Published says what [Client.Publish] did with a log.
type Published struct {
	Log   LogID `json:"log"`
	Lines int64 `json:"lines"` // the log's valid events
	Sent  int64 `json:"sent"`  // of those, the ones that the stream lacked
	// Expired counts the first lines, which were sent before and have left the stream.
	Expired int64 `json:"expired,omitempty"`
	// Problems are the first places where the log itself has lost something.
	Problems []eventlog.Problem `json:"problems,omitempty"`
}

// Publish sends the stream the lines of a log that it has never had, redacted, and
// leaves out any that is no valid event. It returns at the log's present end, or
// with follow when the log is finished. Without follow, a log in progress that does
// not yet name its application gives [eventlog.ErrNoMoreYet].
//
// It may be called for any number of logs at once: they take turns.
func (c *Client) Publish(ctx context.Context, log *eventlog.Log, follow bool) (Published, error) {
	var sent int64
	for grew := log.ModTime; ; {
		r := &relay{client: c, log: log, follow: follow, grew: grew}
		err := r.run(ctx)
		r.result.Sent += sent
		sent = r.result.Sent
		switch {
		case errors.Is(err, errStreamReplaced), errors.Is(err, errStreamWentBack):
			c.logger.Warn("the log is read again, to send what the stream lacks", "stream", c.stream, "log", r.result.Log, "cause", err)
			log, err = log.Refresh(ctx)
		case follow && (errors.Is(err, errStale) || errors.Is(err, eventlog.ErrNoMoreYet)):
			log, err = awaitChange(ctx, r.log, r.grew)
			grew = time.Now()
		case err == nil:
			return r.result, nil
		}
		if err != nil {
			return r.result, fmt.Errorf("publishing %s: %w", r.log.Path, err)
		}
	}
}

// takeTurn waits until fewer than publishAtOnce logs are being read.
func (c *Client) takeTurn(ctx context.Context) (end func(), err error) {
	select {
	case c.turns <- struct{}{}:
		return sync.OnceFunc(func() { <-c.turns }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// identify finds the ids and the time in a log's start event. A finished log that has none goes by its name.
func identify(ctx context.Context, log *eventlog.Log) (id LogID, started int64, err error) {
	err = eachLine(ctx, log, lineHandlers{
		line: func(line eventlog.StoredLine) error {
			if name, _ := events.Name(line.Text); name != applicationStart {
				return nil
			}
			e, _ := events.Decode(line.Text)
			if start, ok := e.(*events.ApplicationStart); ok {
				id, started = LogID{start.AppID, start.AttemptID}, start.Time
			}
			return io.EOF
		},
		problem: func(eventlog.Problem) error { return nil },
		pause:   func(int64) error { return fmt.Errorf("it does not name its application: %w", eventlog.ErrNoMoreYet) },
	})
	if err != nil {
		return id, 0, err
	}
	if id.App == "" {
		id.App = log.Name().Base
	}
	return id, started, id.check()
}
