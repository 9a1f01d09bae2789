package catalog

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

const (
	// roundLength is how soon a new log gets its turn during a long backlog.
	roundLength = 10 * time.Second
	// A growing log is summarized again only after backoffFactor times as long as the last summary took.
	backoffFactor              = 20
	retryAfter, retryBusyAfter = 10 * time.Minute, 5 * time.Second
)

// Summarize gives each attempt its Summary, newest first, until ctx ends. It looks for more work at each interval.
func (c *Catalog) Summarize(ctx context.Context, visit apps.Visitor, interval time.Duration) {
	for pause := interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
		pause = interval
		start, publisher := time.Now(), pacedPublisher{c: c}
		for _, e := range c.unsummarized() {
			c.Yield(ctx)
			if ctx.Err() != nil || time.Since(start) > roundLength {
				pause = 0
				break
			}
			c.summarize(ctx, visit, e)
			publisher.publishIfDue()
		}
		c.publish()
	}
}

func (c *Catalog) unsummarized() (pending []*entry) {
	now := time.Now()
	c.mu.Lock()
	for _, e := range c.pending {
		if !now.Before(e.notBefore) {
			pending = append(pending, e)
		}
	}
	c.mu.Unlock()
	slices.SortFunc(pending, func(a, b *entry) int { return b.log.ModTime.Compare(a.log.ModTime) })
	return pending
}

func (c *Catalog) summarize(ctx context.Context, visit apps.Visitor, e *entry) {
	start := time.Now()
	var summary facts.Summary
	var problems int64
	err := panics.Catch(e.log.Path, func() error {
		return visit(ctx, e.log, func(app *status.App, damage replay.Damage) {
			summary, problems = facts.Summarize(app), apps.CountProblems(app, damage)
		})
	})
	if ctx.Err() != nil {
		return
	}
	busy := errors.Is(err, apps.ErrBusy)
	if err != nil && !busy && firstLine(err) != e.Attempt.Failure {
		c.Logger.Warn("cannot summarize a log", "path", e.log.Path, "application", e.Attempt.ID, "error", err)
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	now := c.entries[e.Key]
	if now == nil || !e.Attempt.SameRun(now.Attempt) || now.Fingerprint != e.Fingerprint && !now.log.InProgress {
		return
	}
	next := *now
	next.Attempt = new(*now.Attempt)
	delay := backoffFactor * time.Since(start)
	switch a := next.Attempt; {
	case err == nil:
		a.Summary, a.Problems, a.Failure, next.Summarized = &summary, problems, "", now.Fingerprint == e.Fingerprint
	case !busy:
		a.Summary, a.Failure, delay = nil, firstLine(err), retryAfter
	default:
		delay = retryBusyAfter + time.Since(start)
		if a.Summary != nil && a.Summary.LastEventTime < a.LastUpdated { // it has grown, and so is not silent
			a.Summary = new(*a.Summary)
			a.Summary.LastEventTime = a.LastUpdated
		}
	}
	next.notBefore = time.Now().Add(delay)
	c.replace(e.Key, &next)
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}
