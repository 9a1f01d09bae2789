package appcache

import (
	"context"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// After longestYield, background work runs for workBetweenYields, so that a stream of requests cannot stop it altogether.
const (
	longestYield      = 2 * time.Second
	workBetweenYields = 200 * time.Millisecond
)

// lastRead is what is remembered of a log whose application is not in memory. Most logs have none.
type lastRead struct {
	stored, size int64 // of a log in progress, at the last visit: its bytes, and its application's
	evictedAt    int64 // the size at which its reading was evicted
	tooLarge     *tooLargeRecord
}

// recordEviction records the size at which the reading of s was evicted, or 0 once one has succeeded. The caller holds mu.
func (c *Cache) recordEviction(s *slot, size int64) {
	last := c.lastRead[s.key]
	last.evictedAt = size
	c.lastRead[s.key] = last
	if last == (lastRead{}) {
		delete(c.lastRead, s.key)
	}
}

// reserveToStart reserves memory before a replay starts. After an eviction it asks for up to twice
// the size then reached, so that the replay starts again only a few times.
func (c *Cache) reserveToStart(s *slot) error {
	c.mu.Lock()
	had := c.lastRead[s.key].evictedAt
	c.mu.Unlock()
	return c.reserveUpTo(s, had, 2*had)
}

// Visit is the [apps.Visitor] for background work. It keeps a running application open, to continue from there
// the next time. It evicts nothing that people are looking at: if there is no room, the error is [apps.ErrBusy].
func (c *Cache) Visit(ctx context.Context, log *eventlog.Log, f func(*status.App, replay.Damage)) error {
	c.mu.Lock()
	last := c.lastRead[log.Key()]
	postponed := c.slots[log.Key()] == nil && !c.worthRereading(log, last)
	c.mu.Unlock()
	if postponed {
		return c.errBusy()
	}
	r := &request{background: true}
	defer c.end(r)
	app, err := c.open(ctx, r, log, time.Now())
	if err == nil {
		defer c.endVisit(r.slots[0], last)
		app.Store.Read(func(a *status.App) { f(a, app.Damage) })
	}
	return err
}

// worthRereading reports whether to read from its start a running log that was closed for lack of memory: only if it can
// now stay beside the other running ones, or has doubled. So the reading is at most a few times the log. The caller holds mu.
func (c *Cache) worthRereading(log *eventlog.Log, last lastRead) bool {
	if last.stored == 0 || !apps.MayGrow(log) || log.Size >= 2*last.stored {
		return true
	}
	followed := last.size
	for _, s := range c.slots {
		if s.replay != nil {
			followed += s.size
		}
	}
	return followed <= c.shared()/4*3
}

// endVisit records how far a visit has read, and closes a slot that no request has used unless its log is growing.
func (c *Cache) endVisit(s *slot, last lastRead) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.lastRead, s.key)
	if s.log.InProgress && !s.gone {
		c.lastRead[s.key] = lastRead{stored: s.log.Size, size: s.size}
	}
	// HDFS does not advance the modification time of a file that is being written.
	growing := apps.MayGrow(s.log) || s.log.InProgress && last.stored > 0 && s.log.Size > last.stored
	s.visited = s.visited || growing
	if !s.requested && (!s.visited || !s.log.InProgress) {
		c.drop(s, context.Canceled)
	}
}

// markAwaited makes background work yield while a request waits for the first reading of s. The caller holds mu.
func (c *Cache) markAwaited(s *slot) {
	if s.requested && !s.served && !s.awaited {
		s.awaited = true
		c.loading.Add(1)
	}
}

func (c *Cache) unmarkAwaited(s *slot) {
	if !s.awaited {
		return
	}
	s.awaited = false
	c.loading.Add(-1)
	if c.loading.Load() == 0 {
		close(c.idle)
		c.idle = make(chan struct{})
	}
}

// Yield waits, for a while at most, until nobody is waiting for an application to open.
func (c *Cache) Yield(ctx context.Context) {
	if c.loading.Load() == 0 {
		return
	}
	c.mu.Lock()
	idle, busy := c.idle, c.loading.Load() > 0 && time.Now().After(c.noYieldBefore)
	c.mu.Unlock()
	if busy {
		select {
		case <-idle:
		case <-time.After(longestYield):
			c.mu.Lock()
			c.noYieldBefore = time.Now().Add(workBetweenYields)
			c.mu.Unlock()
		case <-ctx.Done():
		}
	}
}
