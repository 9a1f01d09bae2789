package appcache

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/diskcache"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// saveDelay leaves the processor to the requests that follow an opening.
const saveDelay = time.Second

// A snapshotHead comes first in a snapshot, as JSON. The store follows.
type snapshotHead struct {
	Damage replay.Damage
	Size   int64
}

func (c *Cache) stamp(log *eventlog.Log) string {
	return log.Fingerprint() + "\n" + c.Redactor.Fingerprint()
}

// loadSnapshot fills r if its log has a snapshot. The error is that of reserving memory for it.
func (c *Cache) loadSnapshot(s *slot, r *reading) (found bool, err error) {
	if c.Store == nil {
		return false, nil
	}
	var head snapshotHead
	var loaded *status.AppStatusStore
	load := func(file *io.SectionReader) (err error) {
		decoder := json.NewDecoder(file)
		if err := decoder.Decode(&head); err != nil {
			return err
		}
		if err := c.reserve(s, head.Size); err != nil {
			return err
		}
		size := file.Size() - decoder.InputOffset()
		loaded, err = status.ReadSnapshot(io.NewSectionReader(file, decoder.InputOffset(), size), size)
		return err
	}
	switch err := panics.Catch(r.log.Path, func() error { return c.Store.Load(s.key, c.stamp(r.log), load) }); {
	case s.ctx.Err() != nil:
		return false, s.ctx.Err()
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, diskcache.ErrStale):
		return false, nil
	case err != nil:
		c.Logger.Warn("replaying in place of a snapshot", "log", r.log.Path, "reason", err)
		return false, nil
	}
	r.app = apps.Opened{Store: loaded, Damage: head.Damage, Final: !r.log.InProgress}
	c.mu.Lock()
	c.stats.SnapshotLoads++
	c.mu.Unlock()
	return true, c.reserveExactly(s, r)
}

// saveIfDue writes a snapshot of an application that a request has opened: in a moment,
// or at once if it is closed first. The caller holds mu.
func (c *Cache) saveIfDue(s *slot) {
	if c.Store == nil || !s.requested || !s.unsaved || s.saving {
		return
	}
	s.unsaved, s.saving = false, true
	log, app, changes := s.log, s.app, s.app.Store.Changes()
	c.work.Go(func() {
		select {
		case <-time.After(saveDelay):
		case <-s.ctx.Done():
		}
		c.Yield(s.ctx)
		c.mu.Lock()
		gone := s.gone
		c.mu.Unlock()
		if !gone {
			if err := panics.Catch(log.Path, func() error { return c.save(log, app, changes) }); err != nil {
				c.Logger.Warn("cannot save a snapshot", "log", log.Path, "error", err)
			}
		}
		c.mu.Lock()
		defer c.mu.Unlock()
		s.saving = false
		if !s.dropped && s.reading == nil {
			c.saveIfDue(s)
		}
		c.releaseIfUnused(s)
	})
}

// save writes app as the snapshot of log, unless it has taken events since it had so many changes.
func (c *Cache) save(log *eventlog.Log, app apps.Opened, changes uint64) error {
	if app.Store.Changes() != changes {
		return nil
	}
	return c.Store.Save(log.Key(), c.stamp(log), func(w io.Writer) error {
		head, err := json.Marshal(snapshotHead{app.Damage, app.Store.Footprint()})
		if err == nil {
			_, err = w.Write(head)
		}
		return errors.Join(err, app.Store.WriteSnapshot(w))
	})
}
