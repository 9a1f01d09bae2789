package natsbus

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
)

// A run tells apart logs that have the same ids. It is zero for a log with no start event.
type run struct {
	started int64
	user    string // a digest of the name
}

// parseStart returns what an application's start event says, or zero values for any other line.
func parseStart(line []byte) (LogID, run) {
	e, _ := events.Decode(line)
	start, ok := e.(*events.ApplicationStart)
	if !ok {
		return LogID{}, run{}
	}
	user := sha256.Sum256([]byte(start.User))
	return LogID{start.AppID, start.AttemptID}, run{start.Time, hex.EncodeToString(user[:8])}
}

// redactID returns the ids as a redacted start event has them.
func (c *Client) redactID(id LogID) LogID {
	line, _ := events.Append(nil, &events.ApplicationStart{AppID: id.App, AttemptID: id.Attempt}) // this type always encodes
	id, _ = parseStart(eventlog.RedactLine(line, c.redactor))
	return id
}

// identify reads a log's start event. A finished log that has none goes by its name.
func (c *Client) identify(ctx context.Context, log *eventlog.Log) (id LogID, r run, err error) {
	err = eachLine(ctx, log, lineHandlers{
		line: func(line eventlog.StoredLine) error {
			if name, _ := events.Name(line.Text); name != applicationStart {
				return nil
			}
			id, r = parseStart(eventlog.RedactLine(line.Text, c.redactor))
			return io.EOF
		},
		problem: func(eventlog.Problem) error { return nil },
		pause:   func(int64) error { return fmt.Errorf("it does not name its application: %w", eventlog.ErrNoMoreYet) },
	})
	if err != nil {
		return id, r, err
	}
	if id.App == "" {
		id = c.redactID(LogID{log.Name().Base, id.Attempt})
	}
	return id, r, id.check()
}
