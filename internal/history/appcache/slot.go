package appcache

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/panics"
)

// unreadable is the kind of problem of a running application whose newest events cannot be read for now.
const unreadable eventlog.ProblemKind = "unreadable"

// A slot is one application in memory. The cache's mutex guards it, and only one goroutine reads its log at a time.
// It has one store for life: a log that must be read from its start again gets a new slot.
type slot struct {
	key    string
	ctx    context.Context // ends when the slot is dropped
	cancel context.CancelCauseFunc

	untilRequested context.Context // ends then too, or when a request first asks for the slot
	markRequested  context.CancelFunc

	listed    string        // the fingerprint that it was opened for
	log       *eventlog.Log // as last read
	replay    *apps.Replayer
	app       apps.Opened
	err       error // why there is no app
	followErr error // why app lacks the newest events

	size           int64
	waitsFor       int64 // the size that its reading is waiting to be given
	heldByRequests int64 // what the requests that wait for it hold already
	visited        bool  // background work has asked for it
	requested      bool  // a request has asked for it, and not only background work
	requests       int   // how many wait for it or read it
	saving         bool  // a snapshot is about to be written
	unsaved        bool  // it needs a snapshot
	served         bool  // it has been returned to a request
	dropped        bool  // it is out of the cache, though requests may still read it
	gone           bool  // its log was deleted or overwritten

	reading        chan struct{} // closed when the reading under way ends
	awaited        bool          // that reading counts in the cache's loading
	readAt, usedAt time.Time
	queuedAt       time.Time // when that reading first needed memory; an earlier one may evict a later
}

// newSlot adds a slot that only background work wants so far. The caller holds mu.
func (c *Cache) newSlot(log *eventlog.Log) *slot {
	s := &slot{key: log.Key(), log: log, listed: log.Fingerprint()}
	s.ctx, s.cancel = context.WithCancelCause(c.ctx)
	s.untilRequested, s.markRequested = context.WithCancel(s.ctx)
	c.slots[s.key], c.held[s] = s, true
	return s
}

// promote makes s a slot that requests have asked for. The caller holds mu.
func (c *Cache) promote(s *slot) {
	s.requested = true
	s.markRequested()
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
	replay  *apps.Replayer
	app     apps.Opened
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
			c.recordTooLarge(r.log)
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
		s.unsaved = r.unsaved || s.unsaved && r.log.Fingerprint() == s.log.Fingerprint()
		s.log, s.app, s.followErr = r.log, r.app, nil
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
	if c.knownTooLarge(r.log) {
		return c.errTooLarge()
	}
	if found, err := c.loadSnapshot(s, r); found || err != nil {
		return err
	}
	if s.untilRequested.Err() != nil { // background work has few replays of its own, and pauses them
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
	r.replay = apps.NewReplayer(s.ctx, r.log, c.Redactor, c.meter(s))
	r.app.Store = r.replay.Store
	c.mu.Lock()
	s.replay = r.replay
	c.stats.Replays++
	c.mu.Unlock()
	err := c.run(s, r)
	r.unsaved = r.unsaved || !apps.MayGrow(r.log)
	return err
}

// run applies the events that the log has gained.
func (c *Cache) run(s *slot, r *reading) error {
	start := time.Now()
	err := r.replay.CatchUp()
	r.log, r.app.Damage = r.replay.Log(), r.replay.Damage()
	r.app.Final, r.unsaved = r.replay.Finished, r.replay.Finished
	c.mu.Lock()
	c.stats.ReplayTime += time.Since(start)
	c.mu.Unlock()
	if err != nil {
		return err
	}
	return c.reserveExactly(s, r)
}
