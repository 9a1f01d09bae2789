package appcache

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// unreadable is the kind of problem of a running application whose newest events cannot be read for now.
const unreadable eventlog.ProblemKind = "unreadable"

// A slot is one application in memory. The cache's mutex guards it, and only one goroutine reads its log at a time.
// It has one store for life: a log that must be read from its start again gets a new slot.
type slot struct {
	key    string
	ctx    context.Context // ends when the slot is dropped
	cancel context.CancelCauseFunc

	unwanted context.Context // ends then too, or when a request first asks for the slot
	want     context.CancelFunc

	listed    string        // the fingerprint that it was opened for
	log       *eventlog.Log // as last read
	replay    *replay.Replay
	app       App
	err       error // why there is no app
	followErr error // why app lacks the newest events

	size     int64
	waitsFor int64 // the size that its reading is waiting to be given
	beside   int64 // what the requests that wait for it hold already
	visited  bool  // background work has asked for it
	wanted   bool  // a request has asked for it, and not only background work
	requests int   // that wait for it or read it
	saving   bool  // a snapshot is about to be written
	unsaved  bool  // it is worth one
	shown    bool  // a request has had it
	dropped  bool
	gone     bool // its log has

	reading        chan struct{} // closed when the reading under way ends
	awaited        bool          // that reading counts in the cache's loading
	readAt, usedAt time.Time
	queuedAt       time.Time // when that reading first needed memory; the earlier has the right to it
}

// newSlot adds a slot that only background work wants so far. The caller holds mu.
func (c *Cache) newSlot(log *eventlog.Log) *slot {
	s := &slot{key: log.Key(), log: log, listed: log.Fingerprint()}
	s.ctx, s.cancel = context.WithCancelCause(c.ctx)
	s.unwanted, s.want = context.WithCancel(s.ctx)
	c.slots[s.key], c.held[s] = s, true
	return s
}

// promote makes s a slot that requests have asked for. The caller holds mu.
func (c *Cache) promote(s *slot) {
	s.wanted = true
	s.want()
	if s.reading != nil {
		c.markAwaited(s)
	}
	c.saveIfDue(s)
	c.trim(s)
}

// outdatedBy reports whether a finished log has changed. One in progress is followed instead.
func (s *slot) outdatedBy(log *eventlog.Log) bool {
	fingerprint := log.Fingerprint()
	return s.reading == nil && !s.log.InProgress && fingerprint != s.listed && fingerprint != s.log.Fingerprint()
}

func (s *slot) closeReplay() {
	if s.replay != nil {
		_ = panics.Catch(s.key, s.replay.Close) // it only read
		s.replay = nil
	}
}

// reading is the state of a slot while its log is being read, away from the mutex.
type reading struct {
	log     *eventlog.Log
	replay  *replay.Replay
	app     App
	unsaved bool
}

// startReading brings a slot up to date in a goroutine of its own. The caller holds mu.
func (c *Cache) startReading(s *slot) {
	s.reading, s.readAt, s.queuedAt = make(chan struct{}), time.Now(), time.Time{}
	c.markAwaited(s)
	before := reading{log: s.log, replay: s.replay, app: s.app}
	c.work.Go(func() {
		r := before
		err := panics.Catch(r.log.Path, func() error { return c.read(s, &r) })
		if err != nil && s.ctx.Err() != nil {
			err = context.Cause(s.ctx)
		}
		if errors.Is(err, apps.ErrTooLarge) {
			c.refuse(r.log)
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		c.endReading(s, r, err)
	})
}

// endReading puts the result of a reading in its slot, and wakes those who wait for it. The caller holds mu.
func (c *Cache) endReading(s *slot, r reading, err error) {
	switch {
	case err == nil:
		s.log, s.app, s.unsaved, s.followErr = r.log, r.app, r.unsaved || s.unsaved && r.log.Fingerprint() == s.log.Fingerprint(), nil
		s.app.Derived = new(apps.Derived)
		c.saveIfDue(s)
	case s.app.Store != nil && s.replay != nil && !s.dropped && !errors.Is(err, eventlog.ErrChanged):
		problem := eventlog.Problem{Kind: unreadable, File: s.log.Name().String(), Cause: err.Error()}
		s.app.Damage, s.followErr = s.replay.Damage(), err
		s.app.Damage.Count++
		s.app.Damage.Problems = append(slices.Clip(s.app.Damage.Problems), problem)
	default:
		s.log, s.err = r.log, err
		c.drop(s, err)
	}
	close(s.reading)
	s.reading = nil
	c.unmarkAwaited(s)
	if s.dropped || !s.log.InProgress {
		s.closeReplay()
	}
	c.releaseIfUnused(s)
	c.trim(s)
	c.wake()
}

// read brings r up to date. If the log has been replaced, r has it as it is now, and the error is [eventlog.ErrChanged].
func (c *Cache) read(s *slot, r *reading) (err error) {
	wasInProgress := r.log.InProgress
	switch {
	case r.app.Store == nil:
		err = c.load(s, r)
	case r.replay != nil:
		err = c.run(s, r)
	}
	if err == nil && r.replay == nil && r.log.InProgress { // a snapshot cannot take more events
		err = unchanged(s.ctx, r.log)
	}
	if errors.Is(err, eventlog.ErrChanged) {
		now, refreshErr := r.log.Refresh(c.ctx)
		if refreshErr != nil {
			return refreshErr
		}
		r.log = now
	}
	if errors.Is(err, eventlog.ErrChanged) || err == nil && r.log.InProgress != wasInProgress {
		c.Changed(c.ctx, r.log)
	}
	return err
}

func unchanged(ctx context.Context, log *eventlog.Log) error {
	now, err := log.Refresh(ctx)
	if err == nil && now.Fingerprint() != log.Fingerprint() {
		return eventlog.ErrChanged
	}
	return err
}

// load fills r from a snapshot, or else from the start of the log.
func (c *Cache) load(s *slot, r *reading) error {
	if c.isRefused(r.log) {
		return c.tooLarge()
	}
	if found, err := c.loadSnapshot(s, r); found || err != nil {
		return err
	}
	if s.unwanted.Err() != nil { // background work has few replays of its own, and pauses them
		select {
		case c.replays <- struct{}{}:
			defer func() { <-c.replays }()
		case <-s.ctx.Done():
			return s.ctx.Err()
		}
	}
	if err := c.reserveToStart(s); err != nil {
		return err
	}
	r.app.Store = status.NewStore()
	listener := &meteredListener{AppStatusListener: status.NewListener(r.app.Store).RedactWith(c.Redactor), c: c, s: s, store: r.app.Store}
	listener.wanted = s.unwanted.Err() != nil
	r.replay = replay.New(s.ctx, r.log, listener)
	c.mu.Lock()
	s.replay = r.replay
	c.stats.Replays++
	c.mu.Unlock()
	err := c.run(s, r)
	r.unsaved = r.unsaved || !apps.MayGrow(r.log)
	return err
}

// run delivers the events that the log has gained.
func (c *Cache) run(s *slot, r *reading) error {
	start := time.Now()
	err := r.replay.Run()
	r.log, r.app.Damage, r.app.Final, r.unsaved = r.replay.Log(), r.replay.Damage(), err == nil, err == nil
	c.mu.Lock()
	c.stats.ReplayTime += time.Since(start)
	c.mu.Unlock()
	if errors.Is(err, eventlog.ErrNoMoreYet) {
		err = nil
	}
	if err != nil {
		return err
	}
	return c.settle(s, r)
}
