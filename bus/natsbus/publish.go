package natsbus

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/eventlog"
)

const (
	// publishAtOnce is how many logs a client reads from their start, of old ones and of recent ones each.
	publishAtOnce = 4
	// staleAfter is the longest that a quiet log is taken to be still growing.
	staleAfter = 15 * time.Minute
	// rereadFactor is how many times as long as it took to read a log is waited before reading it again.
	rereadFactor = 10
)

// These end a pass over a followed log.
var (
	errStale      = errors.New("the log has stopped growing")
	errIncomplete = errors.New("the log may be still being copied")
)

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
// It may be called for any number of logs at once: they take turns. A panic while
// it reads the log is returned as an error.
func (c *Client) Publish(ctx context.Context, log *eventlog.Log, follow bool) (Published, error) {
	r := &relay{client: c, log: log, follow: follow, grew: log.ModTime}
	for {
		err := r.run(ctx)
		next := &relay{client: c, follow: follow, grew: time.Now(), growing: true, lacking: r.lacking}
		switch {
		case errors.Is(err, errStreamReplaced), errors.Is(err, errStreamWentBack), errors.Is(err, eventlog.ErrChanged):
			c.logger.Warn("the log is read again, to send what the stream lacks", "stream", c.stream, "log", r.result.Log, "cause", err)
			next.log, err = r.log.Refresh(ctx)
		case !follow:
		case errors.Is(err, errStale), errors.Is(err, eventlog.ErrNoMoreYet):
			next.log, err = awaitChange(ctx, r.log, r.grew, time.Time{})
		case errors.Is(err, errIncomplete):
			next.log, err = awaitChange(ctx, r.log, time.Now(), r.lacking.Add(c.gapWait))
		case err == nil && !r.result.Ended && time.Since(r.grew) < staleAfter:
			// A file that is being copied, or a Databricks directory, grows under a finished name.
			sleep(ctx, rereadFactor*r.took)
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

// takeTurn waits until fewer than publishAtOnce logs are being read. Recent logs
// have turns of their own, so that a directory of old ones does not hold them up.
func (c *Client) takeTurn(ctx context.Context, recent bool) (end func(), err error) {
	turns := c.turns
	if recent {
		turns = c.recentTurns
	}
	select {
	case turns <- struct{}{}:
		return sync.OnceFunc(func() { <-turns }), nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// AwaitStreamLoss returns nil once the stream was deleted or replaced, or its server has
// lost the newest messages. Logs that were published before then need publishing again.
// It waits out outages, and its only error is the cause of ctx's end.
func (c *Client) AwaitStreamLoss(ctx context.Context) error {
	var before jetstream.Stream
	for {
		now, err := c.openStream(ctx)
		switch {
		case before != nil && errors.Is(err, ErrNoStream):
			return nil
		case err != nil:
		case before != nil && (!sameStream(now, before) || now.CachedInfo().State.LastSeq < before.CachedInfo().State.LastSeq):
			return nil
		default:
			before = now
		}
		pause := tick
		if before == nil {
			pause = minPoll
		}
		if !sleep(ctx, pause) {
			return context.Cause(ctx)
		}
	}
}

// catchPanic, when deferred, turns a panic into an error.
func catchPanic(err *error) {
	if cause := recover(); cause != nil {
		*err = fmt.Errorf("internal error: %v", cause)
	}
}
