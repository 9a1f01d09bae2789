// Package publish sends event logs to the stream, each line once.
//
// Lines come from a [Sink], for a running application, or from a pass over a stored log ([Client.Publish]). Both number
// them, collect them in batches, and hand those to a publisher. The publisher finds out what the stream already has
// (resume.go), sends the rest in groups (send.go), awaits their acknowledgements (acks.go), and records its progress
// in the ledger (progress.go).
package publish

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/retry"
)

const (
	// publishAtOnce is how many logs a client reads from their start, of old ones and of recent ones each.
	publishAtOnce = 4
	// staleAfter is the longest that a quiet log is taken to be still growing.
	staleAfter = 15 * time.Minute
	// rereadFactor times the duration of a pass is waited before the next.
	rereadFactor = 10
	// A followed log is polled less often the longer it is quiet.
	minPoll, maxPoll = 100 * time.Millisecond, 5 * time.Second
)

// These end a pass over a followed log.
var (
	errStale      = errors.New("the log has stopped growing")
	errIncomplete = errors.New("the log may be still being copied")
)

// Result says what Publish did with a log. natsbus.Published documents the fields.
type Result struct {
	Log                  wire.LogID
	Lines, Sent, Expired int64
	Problems             []eventlog.Problem
	Ended                bool
	Fingerprint          string
}

// Client is a connection with the state that its publishers share.
type Client struct {
	*transport.Client
	ledger             *transport.Ledger
	slots, recentSlots chan struct{} // semaphores; see acquireSlot
}

// NewClient returns a client that publishes through c.
func NewClient(c *transport.Client) *Client {
	return &Client{c, c.NewLedger(true), make(chan struct{}, publishAtOnce), make(chan struct{}, publishAtOnce)}
}

// Publish sends the lines of a stored log that the stream has never had. It makes one pass over the log, and another
// whenever the stream or the log has changed in a way that the pass could not follow.
func (c *Client) Publish(ctx context.Context, log *eventlog.Log, follow bool) (Result, error) {
	r := &pass{client: c, log: log, follow: follow, grew: log.ModTime}
	for {
		err := panics.Catch("reading it", func() error { return r.run(ctx) })
		next := &pass{client: c, follow: follow, grew: time.Now(), growing: true, missingSince: r.missingSince}
		switch {
		case errors.Is(err, transport.ErrStreamReplaced), errors.Is(err, errStreamWentBack), errors.Is(err, eventlog.ErrChanged):
			c.Logger.Warn("the log is read again, to send what the stream lacks", "stream", c.StreamName, "log", r.result.Log, "cause", err)
			next.log, err = r.log.Refresh(ctx)
		case !follow:
		case errors.Is(err, errStale), errors.Is(err, eventlog.ErrNoMoreYet):
			next.log, err = awaitChange(ctx, r.log, r.grew, time.Time{})
		case errors.Is(err, errIncomplete):
			next.log, err = awaitChange(ctx, r.log, time.Now(), r.missingSince.Add(c.GapWait))
		case err == nil && !r.result.Ended && time.Since(r.grew) < staleAfter:
			// A file that is being copied, or a Databricks directory, grows under a finished name.
			retry.Sleep(ctx, rereadFactor*r.took)
			next.log, err = awaitChange(ctx, r.log, r.grew, r.grew.Add(staleAfter))
			if errors.Is(err, fs.ErrNotExist) || err == nil && next.log.Fingerprint() == r.log.Fingerprint() {
				return r.result, nil
			}
		}
		if err != nil {
			return r.result, fmt.Errorf("publishing %s: %w", r.log.Path, err)
		}
		if next.log == nil {
			return r.result, nil
		}
		next.result.Sent = r.result.Sent
		r = next
	}
}

// acquireSlot waits until fewer than publishAtOnce logs are being read. Recent logs have slots of their own, so that a
// directory of old logs does not hold them up.
func (c *Client) acquireSlot(ctx context.Context, recent bool) (release func(), err error) {
	slots := c.slots
	if recent {
		slots = c.recentSlots
	}
	select {
	case slots <- struct{}{}:
		return sync.OnceFunc(func() { <-slots }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// AwaitStreamLoss polls the stream until it is deleted or replaced, or loses its newest messages.
func (c *Client) AwaitStreamLoss(ctx context.Context) error {
	var before jetstream.Stream
	for {
		now, err := c.OpenStream(ctx)
		switch {
		case before != nil && errors.Is(err, transport.ErrNoStream):
			return nil
		case err != nil:
		case before != nil && (!transport.SameStream(now, before) || now.CachedInfo().State.LastSeq < before.CachedInfo().State.LastSeq):
			return nil
		default:
			before = now
		}
		pause := transport.PollInterval
		if before == nil {
			pause = minPoll
		}
		if !retry.Sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// awaitChange returns a log once it has changed, or once the deadline has passed, unless that is zero.
func awaitChange(ctx context.Context, log *eventlog.Log, grew, deadline time.Time) (now *eventlog.Log, err error) {
	retry.Sleep(ctx, minPoll) // or a log that changes all the time would be read without a break
	err = eventlog.Follow(ctx, eventlog.FollowOptions{MaxPoll: maxPoll, QuietSince: grew}, func() (size int64, err error) {
		now, err = log.Refresh(ctx)
		if err == nil && now.Fingerprint() == log.Fingerprint() && (deadline.IsZero() || time.Now().Before(deadline)) {
			err = eventlog.ErrNoMoreYet
		}
		return log.Size, err
	})
	return now, err
}

// redactID returns the ids as a redacted start event has them.
func (c *Client) redactID(id wire.LogID) wire.LogID {
	line, _ := events.Append(nil, &events.ApplicationStart{AppID: id.App, AttemptID: id.Attempt}) // this type always encodes
	id, _ = wire.ParseStart(eventlog.RedactLine(line, c.Redactor))
	return id
}
