package natsbus

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
)

const (
	// endWait is how long a log stays open after its application's end, since Spark
	// writes the ends of cancelled jobs after it.
	endWait = 2 * time.Second
	// manyCopies is how many logs are open before idle ones are closed early. Each takes megabytes.
	manyCopies = 32
	// maxFailures is how many errors an archive keeps to return. All are logged.
	maxFailures = 100
)

// Archive writes a subscription's logs where, and as, the spark.eventLog.* settings
// of target say. A gap event stands for missing or damaged lines. It returns as
// [Client.Subscribe] does, unless single logs failed: then it returns their errors.
//
// A copy that is there already is extended, also when the stream has lost its start,
// and lines that it has are no gap. A different log of the same name is replaced only
// if spark.eventLog.overwrite is set. So Archive can be run again.
func (c *Client) Archive(ctx context.Context, s Subscription, target *conf.SparkConf) error {
	if len(s.Events) > 0 || s.FromNow || s.Durable != "" {
		return errors.New("an archive needs each log whole, so it takes no event filter, no durable and no late start")
	}
	r := target.Reader()
	dir, overwrite := conf.EventLogDir.Read(r), conf.EventLogOverwrite.Read(r)
	if r.Err() != nil {
		return r.Err()
	}
	a := &archive{
		client: c, ledger: &ledger{client: c}, target: target.Clone().Set(conf.EventLogOverwrite.Key(), "true"),
		dir: dir, overwrite: overwrite, report: c.gapHandler(s), copies: map[LogID]*logCopy{},
	}
	sweeping, stop := context.WithCancel(ctx)
	var sweeper sync.WaitGroup
	sweeper.Go(func() {
		for sleep(sweeping, tick/2) {
			a.closeQuiet(ctx)
		}
	})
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
	client    *Client
	ledger    *ledger
	target    *conf.SparkConf
	dir       string
	overwrite bool
	report    func(Gap) error

	mu       sync.Mutex // shared with the goroutine that closes quiet logs
	copies   map[LogID]*logCopy
	taken    int64 // lines, of all logs
	failures []error
}

func (a *archive) run(ctx context.Context, s Subscription) error {
	s.OnGap = func(gap Gap) error {
		if gap.Log == (LogID{}) {
			return a.report(gap)
		}
		return a.add(ctx, gap.Log, func(c *logCopy) error { return c.addGap(ctx, gap) })
	}
	if err := a.catchUp(ctx, s); err != nil {
		return err
	}
	var decoder lineDecoder
	return a.client.Subscribe(ctx, s, func(line Line) error {
		if _, err := decoder.decode(line.JSON); err != nil || bytes.IndexByte(line.JSON, '\n') >= 0 {
			return s.OnGap(damagedLine(line))
		}
		return a.add(ctx, line.Log, func(c *logCopy) error { return c.addLine(ctx, line) })
	})
}

// catchUp declares the logs that have left the stream whole since an earlier run: those with an unfinished
// copy, those that began after the last that has a copy, and those that were sent after the last write.
func (a *archive) catchUp(ctx context.Context, s Subscription) error {
	stream, _, err := a.client.awaitStream(ctx, s.Follow)
	if err != nil {
		return err
	}
	state := &stream.CachedInfo().State
	if state.FirstSeq <= 1 && deleted(state) == 0 {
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
	return a.client.persist(ctx, a.client.patience(s.Follow), func() error {
		var newest uint64
		err := a.ledger.each(ctx, stream, 0, func(log LogID, entry ledgerEntry, _ uint64) error {
			if _, copied := unfinished[eventlog.BaseName(log.App, log.Attempt)]; copied {
				newest = max(newest, cmp.Or(entry.First, entry.Sequence))
			}
			return nil
		})
		if err != nil {
			return err
		}
		return a.ledger.each(ctx, stream, 0, func(log LogID, entry ledgerEntry, _ uint64) error {
			isNew := entry.Stored.After(written) || newest > 0 && cmp.Or(entry.First, entry.Sequence) > newest
			if !allows(s.Apps, log.App) || !isNew && !unfinished[eventlog.BaseName(log.App, log.Attempt)] {
				return nil
			}
			if entry.Sequence >= state.FirstSeq {
				last, err := lastMessage(ctx, stream, log.subject(a.client.prefix, "*"))
				if err != nil || last.Sequence > 0 {
					return err
				}
			}
			return s.OnGap(Gap{Log: log, First: 1, Count: entry.Lines, Time: entry.Stored})
		})
	})
}

// add calls change with a log's copy. A failure ends only that copy, unless it is the caller's own.
func (a *archive) add(ctx context.Context, log LogID, change func(*logCopy) error) error {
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
	err := func() (err error) {
		defer catchPanic(&err)
		return change(c)
	}()
	if own, ok := errors.AsType[callersError](err); ok {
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

// callersError is one from [Subscription.OnGap].
type callersError struct{ error }

// makeRoom closes the copies that ended some lines ago. If many are open, it also closes
// those that would cost far less to write again than what was read since their last line.
func (a *archive) makeRoom(ctx context.Context) {
	for _, c := range a.copies {
		since := a.taken - c.taken
		if c.ended && since > 0 || len(a.copies) >= manyCopies && since > rereadFactor*c.next {
			a.close(ctx, c)
		}
	}
}

func (a *archive) closeQuiet(ctx context.Context) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, c := range a.copies {
		if quiet := time.Since(c.touched); c.ended && quiet > endWait || quiet > staleAfter {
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
	a.client.logger.Error("a log was not archived", "error", err)
	if len(a.failures) < maxFailures {
		a.failures = append(a.failures, err)
	}
}
