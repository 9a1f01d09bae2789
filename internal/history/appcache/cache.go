// Package appcache keeps a history server's open applications in memory, within one limit.
//
// It replays a log once for all requests, follows it while it grows, and saves a snapshot of it. Every application
// that a server has in memory counts here, also while it is being read, summarized, saved or sent.
//
// A request goes through these steps:
//  1. [Cache.Limit] admits it once the other requests leave it working memory (requests.go).
//  2. [Cache.Open] finds or makes the log's slot, and starts a reading unless the slot is up to date (cache.go).
//  3. The reading loads a snapshot or replays the log, in a goroutine of its own (slot.go, snapshot.go).
//  4. As the application grows, the reading reserves memory, and evicts other slots or waits for them (memory.go).
//  5. An evicted slot keeps its memory until the last request that reads it has ended.
//
// Background work enters through [Cache.Visit], and yields to requests (visit.go).
package appcache

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/diskcache"
)

const (
	// followEvery is the oldest that an answer about a running application may be.
	followEvery = 200 * time.Millisecond
	// followTimeout is how long a request waits for new events before it answers from the old.
	followTimeout = 500 * time.Millisecond
	// A replay's buffers are not part of its application. One may run for each memoryPerReplay of the limit.
	memoryPerReplay        = 256 << 20
	minReplays, maxReplays = 2, 8
	// maxRestarts is how often one request starts again on a log that has been replaced.
	maxRestarts = 3
)

// Config is what a [Cache] needs.
type Config struct {
	Store     *diskcache.Dir // may be nil
	MaxApps   int
	MaxMemory int64
	Redactor  *conf.Redactor
	Changed   func(context.Context, *eventlog.Log) // told when a log turns out to have finished or been replaced
	Logger    *slog.Logger
}

// Stats is what a [Cache] holds and has done.
type Stats struct {
	Open                              int // not counting those that only background work has asked for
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
	loading atomic.Int32 // slots that someone waits for

	mu       sync.Mutex
	slots    map[string]*slot // by the log's key
	held     map[*slot]bool   // those, and the dropped ones that are still in use
	memory   int64            // the sum of their sizes
	lastRead map[string]lastRead
	stats    Stats

	sending map[*request]bool // the requests that are waiting for their clients
	working int64             // the sum of all requests' weights

	freed      chan struct{} // closed when memory may next have become available
	progressAt time.Time     // when memory was last given or freed

	idle          chan struct{} // closed when loading next reaches zero
	noYieldBefore time.Time
}

// New returns an empty cache, which must be closed.
func New(config Config) *Cache {
	c := &Cache{
		Config: config, slots: map[string]*slot{}, held: map[*slot]bool{}, lastRead: map[string]lastRead{}, sending: map[*request]bool{},
		replays: make(chan struct{}, min(max(config.MaxMemory/memoryPerReplay, minReplays), maxReplays)),
		freed:   make(chan struct{}), idle: make(chan struct{}),
	}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// Close ends replays and finishes the snapshots that are due.
func (c *Cache) Close() {
	c.mu.Lock()
	c.stop()
	for _, s := range c.slots {
		c.drop(s, context.Canceled)
	}
	c.mu.Unlock()
	c.work.Wait()
}

// Open returns log's application as of a moment ago, without its Attempt. If ctx ends first, reading goes on for the
// next request. If ctx is that of a request under [Cache.Limit], the application's memory counts until that ends.
func (c *Cache) Open(ctx context.Context, log *eventlog.Log) (apps.Opened, error) {
	r := requestOf(ctx)
	if r == nil {
		r = &request{}
		defer c.end(r)
	}
	since := time.Now()
	if log.InProgress {
		since = since.Add(-followEvery)
	}
	app, err := c.open(ctx, r, log, since)
	if err != nil {
		return apps.Opened{}, err
	}
	return app, c.admit(ctx, r)
}

// open waits until log has been read as it was at since or later, and leaves its slot among r's.
func (c *Cache) open(ctx context.Context, r *request, log *eventlog.Log, since time.Time) (apps.Opened, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setWeight(r, 0) // a request that waits for a replay must not keep others waiting
	for restarts := 0; c.ctx.Err() == nil; {
		s := c.slotFor(log, r.background)
		r.slots = append(r.slots, s)
		s.requests++
		err := c.await(ctx, r, s, log, since)
		if err == nil {
			return s.app, nil
		}
		r.slots = r.slots[:len(r.slots)-1]
		s.requests--
		c.releaseIfUnused(s)
		switch {
		case errors.Is(err, errEvicted) && !r.background:
		case errors.Is(err, eventlog.ErrChanged) && restarts < maxRestarts:
			log = s.log
			restarts++
		default:
			return apps.Opened{}, err
		}
	}
	return apps.Opened{}, c.ctx.Err()
}

// await starts a reading of s if one is due, and waits for it. The caller holds mu, which is released meanwhile.
func (c *Cache) await(ctx context.Context, r *request, s *slot, log *eventlog.Log, since time.Time) error {
	var timeout <-chan time.Time
	if s.served && log.InProgress && !r.background {
		timeout = time.After(followTimeout)
	}
	for waiting := true; waiting && s.err == nil; {
		if s.reading == nil {
			if s.app.Store != nil && (s.dropped || !s.log.InProgress || !s.readAt.Before(since)) {
				break
			}
			c.startReading(s)
		}
		if err := c.checkBothFit(r, s); err != nil {
			return err
		}
		reading, freed := s.reading, c.freed
		c.mu.Unlock()
		select {
		case <-reading:
		case <-freed:
		case <-timeout:
			waiting = false
		case <-ctx.Done():
			waiting = false
		}
		c.mu.Lock()
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case s.err != nil:
		return s.err
	case r.background:
		return s.followErr
	}
	s.served = true
	return nil
}

// slotFor returns log's slot, and notes that it is in use. The caller holds mu.
func (c *Cache) slotFor(log *eventlog.Log, background bool) *slot {
	s := c.slots[log.Key()]
	if s != nil && s.outdatedBy(log) {
		c.drop(s, eventlog.ErrChanged)
		s = nil
	}
	if s == nil {
		s = c.newSlot(log)
	}
	if !background {
		s.usedAt = time.Now()
		if !s.requested {
			c.promote(s)
		}
	}
	return s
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

// Forget closes the application of a log that has gone, and deletes what is saved of it.
func (c *Cache) Forget(log *eventlog.Log) {
	c.mu.Lock()
	for s := range c.held {
		if s.key == log.Key() {
			s.gone = true
			c.drop(s, eventlog.ErrChanged)
		}
	}
	delete(c.lastRead, log.Key())
	c.mu.Unlock()
	if c.Store != nil {
		if err := errors.Join(c.Store.Remove(log.Key()), c.Store.Remove(tooLargeName(log))); err != nil {
			c.Logger.Warn("cannot delete a snapshot", "log", log.Path, "error", err)
		}
	}
}

// Stats returns the cache's figures.
func (c *Cache) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Open, stats.Memory = c.countOpen(), c.memory
	return stats
}
