// Package appcache holds the applications that are open: it replays a log once
// for all who ask, keeps up with it while it grows, and saves a snapshot of it.
package appcache

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/store"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

const (
	// followEvery is the oldest that an answer about a running application may be.
	// Logs are read on request, so one that nobody looks at costs nothing.
	followEvery = 200 * time.Millisecond
	// followPatience is how long a request waits for new events before it makes do with the old.
	followPatience = 500 * time.Millisecond
	// maxReplays bounds the memory of replays under way. The rest wait.
	maxReplays = 8
	// After longestYield, background work runs for workBetweenYields, so that a stream of requests cannot stop it altogether.
	longestYield      = 2 * time.Second
	workBetweenYields = 200 * time.Millisecond
)

// Config is what a [Cache] needs.
type Config struct {
	Store     *store.Dir // may be nil
	MaxApps   int
	MaxMemory int64
	Redactor  *conf.Redactor
	Redaction string                               // the pattern, since a snapshot made under another is stale
	Changed   func(context.Context, *eventlog.Log) // told when a log turns out to have finished or been replaced
	Logger    *slog.Logger
}

// App is an open application.
type App struct {
	Store  *status.AppStatusStore
	Damage replay.Damage
	Final  bool // no more events will come

	Derived *apps.Derived
}

// Stats is what a [Cache] holds and has done.
type Stats struct {
	Open                              int
	Memory                            int64
	Replays, SnapshotLoads, Evictions int64
	ReplayTime                        time.Duration
}

// Cache is safe for concurrent use.
type Cache struct {
	Config
	ctx     context.Context
	stop    context.CancelFunc
	work    sync.WaitGroup
	replays chan struct{}
	loading atomic.Int32

	mu    sync.Mutex
	slots map[string]*slot // by the log's key
	idle  chan struct{}    // closed when loading next reaches zero
	stats Stats

	noYieldBefore time.Time
}

// New returns an empty cache, which must be closed.
func New(config Config) *Cache {
	c := &Cache{Config: config, slots: map[string]*slot{}, replays: make(chan struct{}, maxReplays), idle: make(chan struct{})}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Close ends replays and finishes the snapshots that are due.
func (c *Cache) Close() {
	c.mu.Lock()
	c.stop()
	for _, s := range c.slots {
		c.drop(s)
	}
	c.mu.Unlock()
	c.work.Wait()
}

// Open returns log's application, as of no more than a moment ago.
// If ctx ends first, reading goes on for the next who asks.
func (c *Cache) Open(ctx context.Context, log *eventlog.Log) (App, error) {
	s, reading, err := c.touch(log)
	if err != nil {
		return App{}, err
	}
	if reading != nil {
		var patience <-chan time.Time
		if app, _ := c.result(s); app.Store != nil {
			patience = time.After(followPatience)
		}
		select {
		case <-reading:
		case <-patience:
		case <-ctx.Done():
			return App{}, ctx.Err()
		}
	}
	return c.result(s)
}

func (c *Cache) result(s *slot) (App, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return s.app, s.err
}

// touch returns log's slot and, if it is being read, a channel that is closed when that ends.
func (c *Cache) touch(log *eventlog.Log) (*slot, <-chan struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.ctx.Err(); err != nil {
		return nil, nil, err
	}
	s := c.slots[log.Key()]
	if s != nil && s.outdatedBy(log) {
		c.drop(s)
		s = nil
	}
	if s == nil {
		s = c.newSlot(log)
		c.slots[s.key] = s
	}
	s.usedAt = time.Now()
	if s.reading == nil && (s.app.Store == nil || s.log.InProgress && time.Since(s.readAt) > followEvery) {
		s.reading, s.readAt = make(chan struct{}), time.Now()
		if s.app.Store == nil {
			c.loading.Add(1)
		}
		c.work.Go(func() { c.read(s) })
	}
	return s, s.reading, nil
}

// Progress says how far log's first reading has come, from 0 to 1.
func (c *Cache) Progress(log *eventlog.Log) float64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch s := c.slots[log.Key()]; {
	case s != nil && s.app.Store != nil:
		return 1
	case s != nil && s.replay != nil:
		done, total := s.replay.Progress()
		return min(1, float64(done)/float64(max(total, 1)))
	}
	return 0
}

// Forget closes the application of a log that has gone, and deletes its snapshot.
func (c *Cache) Forget(log *eventlog.Log) {
	c.mu.Lock()
	if s := c.slots[log.Key()]; s != nil {
		s.gone = true
		c.drop(s)
	}
	c.mu.Unlock()
	if c.Store != nil {
		if err := c.Store.Remove(log.Key()); err != nil {
			c.Logger.Warn("cannot delete a snapshot", "log", log.Path, "error", err)
		}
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

// Stats returns the cache's figures.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	for _, s := range c.slots {
		stats.Open++
		stats.Memory += s.size
	}
	return stats
}

// drop takes a slot out of use. Whoever has its App can go on reading it. The caller holds mu.
func (c *Cache) drop(s *slot) {
	if c.slots[s.key] == s {
		delete(c.slots, s.key)
	}
	s.cancel()
	if s.reading == nil {
		s.closeReplay()
	}
}

// evict closes the applications used least recently, but never keep. The caller holds mu.
func (c *Cache) evict(keep *slot) {
	var candidates []*slot
	var memory int64
	for _, s := range c.slots {
		if memory += s.size; s != keep && s.reading == nil {
			candidates = append(candidates, s)
		}
	}
	slices.SortFunc(candidates, func(a, b *slot) int { return a.usedAt.Compare(b.usedAt) })
	for _, s := range candidates {
		if len(c.slots) <= c.MaxApps && memory <= c.MaxMemory {
			return
		}
		memory -= s.size
		c.drop(s)
		c.stats.Evictions++
	}
}
