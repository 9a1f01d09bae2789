// Package cleaner deletes old event logs: nothing else, and none that is still growing.
package cleaner

import (
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// A Candidate is a log that is known to hold an application.
type Candidate struct {
	Log       *eventlog.Log
	Completed bool
}

// A Cleaner applies the spark.history.fs.cleaner settings.
type Cleaner struct {
	interval, maxAge time.Duration
	maxNum           int // 0 is no limit
	logger           *slog.Logger
	visit            apps.Visitor

	Deleted, Failed atomic.Int64
}

// New returns nil if the cleaner is not enabled.
func New(c *conf.SparkConf, logger *slog.Logger) (*Cleaner, error) {
	r := c.Reader()
	if !conf.HistoryCleanerEnabled.Read(r) {
		return nil, r.Err()
	}
	return &Cleaner{
		interval: conf.HistoryCleanerInterval.Read(r), maxAge: conf.HistoryCleanerMaxAge.Read(r),
		maxNum: conf.HistoryCleanerMaxNum.Read(r), logger: logger,
	}, r.Err()
}

// Run makes a pass now and after each interval, until ctx ends. It replays unfinished logs with visit.
func (c *Cleaner) Run(ctx context.Context, visit apps.Visitor, candidates func() []Candidate) {
	c.visit = visit
	for {
		c.pass(ctx, candidates())
		select {
		case <-ctx.Done():
			return
		case <-time.After(c.interval):
		}
	}
}

func (c *Cleaner) pass(ctx context.Context, all []Candidate) {
	slices.SortFunc(all, func(a, b Candidate) int { return a.Log.ModTime.Compare(b.Log.ModTime) })
	cutoff, left := time.Now().Add(-c.maxAge), len(all)
	for _, candidate := range all {
		var reason string
		switch log := candidate.Log; {
		case ctx.Err() != nil:
			return
		case log.MayGrowUnseen():
			continue
		case log.ModTime.Before(cutoff) && (candidate.Completed || c.isSilentSince(ctx, log, cutoff)):
			reason = conf.HistoryCleanerMaxAge.Key()
		case c.maxNum > 0 && left > c.maxNum && candidate.Completed:
			reason = conf.HistoryCleanerMaxNum.Key()
		default:
			continue
		}
		c.delete(ctx, candidate.Log, reason)
		left-- // even after a failure, or a newer log would be deleted in its place
	}
}

// isSilentSince reports whether an unfinished log has no event after cutoff.
// It reads them because HDFS does not advance the modification time of a file that is being written.
func (c *Cleaner) isSilentSince(ctx context.Context, log *eventlog.Log, cutoff time.Time) (silent bool) {
	check := func(app *status.App, _ replay.Damage) { silent = app.LastEventTime < cutoff.UnixMilli() }
	if err := panics.Catch(log.Path, func() error { return c.visit(ctx, log, check) }); err != nil {
		c.fail(ctx, log, err)
		return false
	}
	return silent
}

func (c *Cleaner) delete(ctx context.Context, log *eventlog.Log, reason string) {
	if err := panics.Catch(log.Path, func() error { return log.Delete(ctx) }); err != nil {
		c.fail(ctx, log, err)
		return
	}
	c.Deleted.Add(1)
	c.logger.Info("deleted a log", "path", log.Path, "past", reason)
}

// fail counts and logs err, unless the log has grown since it was listed or another server has deleted it.
func (c *Cleaner) fail(ctx context.Context, log *eventlog.Log, err error) {
	if ctx.Err() == nil && !errors.Is(err, eventlog.ErrChanged) && !errors.Is(err, fs.ErrNotExist) {
		c.Failed.Add(1)
		c.logger.Warn("cannot clean a log", "path", log.Path, "error", err)
	}
}
