// Package archive writes the stream's logs as files that Spark opens, and extends the files of an earlier run.
package archive

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/sparklog/sparklog/bus/natsbus/internal/consume"
	"github.com/sparklog/sparklog/bus/natsbus/internal/transport"
	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/retry"
)

const (
	// endWait is how long a log stays open after its application's end, since Spark
	// writes the ends of cancelled jobs after it.
	endWait = 2 * time.Second
	// manyCopies is how many logs are open before idle ones are closed early. Each takes megabytes.
	manyCopies = 32
	// maxFailures is how many errors an archive keeps to return. All are logged.
	maxFailures = 100
	// idleWait is how long the copy of a running application stays open without a new line.
	idleWait = 15 * time.Minute
	// rewriteFactor times a copy's length must have been read since its last line before it is closed early.
	rewriteFactor = 10
)

// Run writes a subscription's logs as files, where and as the spark.eventLog.* settings of target say.
func Run(ctx context.Context, c *transport.Client, s consume.Subscription, target *conf.SparkConf) error {
	if len(s.Events) > 0 || s.FromNow || s.Durable != "" {
		return errors.New("an archive needs each log whole, so it takes no event filter, no durable and no late start")
	}
	r := target.Reader()
	dir, overwrite := conf.EventLogDir.Read(r), conf.EventLogOverwrite.Read(r)
	if r.Err() != nil {
		return r.Err()
	}
	a := &archive{
		client: c, ledger: c.NewLedger(false), target: target.Clone().Set(conf.EventLogOverwrite.Key(), "true"),
		dir: dir, overwrite: overwrite, report: s.OnGap, copies: map[wire.LogID]*logCopy{},
	}
	sweeping, stop := context.WithCancel(ctx)
	var sweeper sync.WaitGroup
	sweeper.Go(func() { retry.Every(sweeping, transport.PollInterval/2, func() { a.closeQuiet(ctx) }) })
	err := a.run(ctx, s)
	stop()
	sweeper.Wait()

	for _, log := range a.copies {
		a.close(ctx, log)
	}
	if len(a.failures) > 0 && ctx.Err() != nil {
		err = nil // or a caller who expects it would overlook them
	}
	return errors.Join(append(a.failures, err)...)
}

type archive struct {
	client    *transport.Client
	ledger    *transport.Ledger
	target    *conf.SparkConf
	dir       string
	overwrite bool
	report    func(wire.Gap) error

	mu       sync.Mutex // shared with the goroutine that closes quiet logs
	copies   map[wire.LogID]*logCopy
	taken    int64 // lines, of all logs
	failures []error
}

func (a *archive) run(ctx context.Context, s consume.Subscription) error {
	s.OnGap = func(gap wire.Gap) error {
		if gap.Log == (wire.LogID{}) {
			return a.report(gap)
		}
		return a.add(ctx, gap.Log, func(c *logCopy) error { return c.addGap(ctx, gap) })
	}
	if err := a.reportExpired(ctx, s); err != nil {
		return err
	}
	return consume.SubscribeDecoded(ctx, a.client, s, func(line consume.Line, _ events.Event) error {
		if bytes.IndexByte(line.JSON, '\n') >= 0 {
			return s.OnGap(consume.DamagedLine(line))
		}
		return a.add(ctx, line.Log, func(c *logCopy) error { return c.addLine(ctx, line) })
	})
}

// reportExpired reports as gaps the logs that have left the stream whole since an earlier run: those with an unfinished
// copy, those that began after the last log that has a copy, and those that were sent after the last write.
func (a *archive) reportExpired(ctx context.Context, s consume.Subscription) error {
	stream, _, err := a.client.AwaitStream(ctx, s.Follow)
	if err != nil {
		return err
	}
	state := &stream.CachedInfo().State
	if state.FirstSeq <= 1 && transport.DeletedCount(state) == 0 {
		return nil
	}
	source, err := eventlog.OpenSource(ctx, a.dir, a.target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer source.Close()
	logs, _, err := source.List(ctx)
	if err != nil || len(logs) == 0 {
		return err
	}
	var written time.Time
	unfinished := map[string]bool{}
	for _, log := range logs {
		unfinished[log.Name().Base] = log.InProgress
		if log.ModTime.After(written) {
			written = log.ModTime
		}
	}
	return a.client.Retry(ctx, a.client.RetryTimeout(s.Follow), func() error {
		var newest uint64
		err := a.ledger.ForEach(ctx, stream, 0, func(log wire.LogID, entry wire.LedgerEntry, _ uint64) error {
			if _, copied := unfinished[eventlog.BaseName(log.App, log.Attempt)]; copied {
				newest = max(newest, cmp.Or(entry.First, entry.Sequence))
			}
			return nil
		})
		if err != nil {
			return err
		}
		return a.ledger.ForEach(ctx, stream, 0, func(log wire.LogID, entry wire.LedgerEntry, _ uint64) error {
			isNew := entry.Stored.After(written) || newest > 0 && cmp.Or(entry.First, entry.Sequence) > newest
			if !consume.Allows(s.Apps, log.App) || !isNew && !unfinished[eventlog.BaseName(log.App, log.Attempt)] {
				return nil
			}
			if entry.Sequence >= state.FirstSeq {
				last, err := transport.LastMessage(ctx, stream, log.Subject(a.client.Prefix, "*"))
				if err != nil || last.Sequence > 0 {
					return err
				}
			}
			return s.OnGap(wire.Gap{Log: log, First: 1, Count: entry.Lines, Time: entry.Stored})
		})
	})
}

// add calls change with a log's copy. A failure ends only that copy, unless it is the caller's own.
func (a *archive) add(ctx context.Context, log wire.LogID, change func(*logCopy) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	c := a.copies[log]
	if c == nil {
		a.makeRoom(ctx)
		c = &logCopy{archive: a, log: log}
		a.copies[log] = c
	}
	a.taken++
	c.touched, c.taken = time.Now(), a.taken
	if c.failed {
		return nil
	}
	err := panics.Catch("writing it", func() error { return change(c) })
	if own, ok := errors.AsType[callerError](err); ok {
		return own.error
	}
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil {
		c.failed = true
		a.fail(c, errors.Join(err, c.close(ctx)))
	}
	return nil
}

// callerError wraps an error from the subscription's OnGap.
type callerError struct{ error }

// makeRoom closes the copies that ended some lines ago. If many are open, it also closes
// those that would cost far less to write again than what was read since their last line.
func (a *archive) makeRoom(ctx context.Context) {
	for _, c := range a.copies {
		since := a.taken - c.taken
		if c.ended && since > 0 || len(a.copies) >= manyCopies && since > rewriteFactor*c.next {
			a.close(ctx, c)
		}
	}
}

func (a *archive) closeQuiet(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.copies {
		if quiet := time.Since(c.touched); c.ended && quiet > endWait || quiet > idleWait {
			a.close(ctx, c)
		}
	}
}

// close forgets a log. Should it go on, its copy is opened again.
func (a *archive) close(ctx context.Context, c *logCopy) {
	delete(a.copies, c.log)
	if err := c.close(ctx); err != nil {
		a.fail(c, err)
	}
}

func (a *archive) fail(c *logCopy, err error) {
	err = fmt.Errorf("%s: %w", c.log, err)
	a.client.Logger.Error("a log was not archived", "error", err)
	if len(a.failures) < maxFailures {
		a.failures = append(a.failures, err)
	}
}
