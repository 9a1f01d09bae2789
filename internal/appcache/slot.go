package appcache

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// unreadable is the kind of problem of a running application whose newest events cannot be read for now.
const unreadable eventlog.ProblemKind = "unreadable"

// A slot is one open application. The cache's mutex guards it, and only one goroutine reads its log at a time.
type slot struct {
	key    string
	ctx    context.Context
	cancel context.CancelFunc

	listed  string        // the fingerprint that it was opened for
	log     *eventlog.Log // as last read
	replay  *replay.Replay
	app     App
	err     error
	size    int64
	gone    bool
	reading chan struct{}

	readAt, usedAt time.Time
}

func (c *Cache) newSlot(log *eventlog.Log) *slot {
	s := &slot{key: log.Key(), log: log, listed: log.Fingerprint()}
	s.ctx, s.cancel = context.WithCancel(c.ctx)
	return s
}

// outdatedBy reports whether a finished log has changed. One in progress is followed instead.
func (s *slot) outdatedBy(log *eventlog.Log) bool {
	fingerprint := log.Fingerprint()
	return s.reading == nil && !s.log.InProgress && fingerprint != s.listed && fingerprint != s.log.Fingerprint()
}

func (s *slot) closeReplay() {
	if s.replay != nil {
		_ = s.replay.Close() // it only read
		s.replay = nil
	}
}

// reading is the state of a slot while its log is being read, away from the mutex.
type reading struct {
	log    *eventlog.Log
	replay *replay.Replay
	app    App
}

// read brings a slot up to date and wakes those who wait for it.
func (c *Cache) read(s *slot) {
	c.mu.Lock()
	before := reading{s.log, s.replay, s.app}
	c.mu.Unlock()

	after, err := c.advance(s, before)
	if err == nil && (after.log.InProgress != before.log.InProgress || before.app.Store != nil && after.app.Store != before.app.Store) {
		c.Changed(s.ctx, after.log)
	}
	var size int64
	if err == nil {
		after.app.Store.Read(func(app *status.App) { size = app.Footprint() })
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	close(s.reading)
	s.reading = nil
	if before.app.Store == nil && c.loading.Add(-1) == 0 {
		close(c.idle)
		c.idle = make(chan struct{})
	}
	switch {
	case err == nil:
		s.log, s.app, s.size = after.log, after.app, size
		s.app.Derived = new(apps.Derived)
	case before.app.Store != nil && after.app.Store == before.app.Store && s.replay != nil:
		s.app.Damage = s.replay.Damage()
		s.app.Damage.Count++
		s.app.Damage.Problems = append(slices.Clip(s.app.Damage.Problems), eventlog.Problem{Kind: unreadable, File: s.log.Name().String(), Cause: err.Error()})
	default:
		s.app, s.err = App{}, err
		c.drop(s)
	}
	if s.ctx.Err() != nil || !s.log.InProgress {
		s.closeReplay()
	}
	c.evict(s)
}

// advance goes on with a replay if there is one, and otherwise starts afresh if the log has changed.
func (c *Cache) advance(s *slot, r reading) (reading, error) {
	if r.replay != nil {
		next, err := c.run(s, r)
		if !errors.Is(err, eventlog.ErrChanged) {
			return next, err
		}
	}
	if r.app.Store != nil {
		log, err := r.log.Refresh(s.ctx)
		if err != nil || r.replay == nil && log.Fingerprint() == r.log.Fingerprint() {
			return r, err
		}
		r.log = log
	}
	next, err := c.load(s, r.log)
	if errors.Is(err, eventlog.ErrChanged) { // since it was listed
		if r.log, err = r.log.Refresh(s.ctx); err == nil {
			return c.load(s, r.log)
		}
	}
	return next, err
}

func (c *Cache) load(s *slot, log *eventlog.Log) (reading, error) {
	if app, ok := c.loadSnapshot(log); ok {
		c.begin(s, nil, &c.stats.SnapshotLoads)
		r := reading{log: log, app: app}
		if log.InProgress { // it may have grown since it was listed
			return c.advance(s, r)
		}
		return r, nil
	}
	select {
	case c.replays <- struct{}{}:
		defer func() { <-c.replays }()
	case <-s.ctx.Done():
		return reading{}, s.ctx.Err()
	}
	store := status.NewStore()
	r := reading{log, replay.New(s.ctx, log, status.NewListener(store).RedactWith(c.Redactor)), App{Store: store}}
	c.begin(s, r.replay, &c.stats.Replays)
	r, err := c.run(s, r)
	if err == nil && r.log.InProgress && time.Since(r.log.ModTime) > presumedDeadAfter {
		c.saveLater(s, r)
	}
	return r, err
}

func (c *Cache) begin(s *slot, r *replay.Replay, counter *int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	s.closeReplay()
	s.replay = r
	*counter++
}

func (c *Cache) run(s *slot, r reading) (reading, error) {
	start := time.Now()
	err := r.replay.Run()
	r.log, r.app.Damage, r.app.Final = r.replay.Log(), r.replay.Damage(), err == nil
	c.mu.Lock()
	c.stats.ReplayTime += time.Since(start)
	c.mu.Unlock()
	if err == nil {
		c.saveLater(s, r)
	} else if errors.Is(err, eventlog.ErrNoMoreYet) {
		err = nil
	}
	return r, err
}
