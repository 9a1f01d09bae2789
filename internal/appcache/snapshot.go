package appcache

import (
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/store"
	"github.com/sparklog/sparklog/status"
)

const (
	// saveDelay leaves the processor to the requests that follow an opening.
	saveDelay = time.Second
	// presumedDeadAfter is the silence after which a log in progress is worth a snapshot: a killed driver's stays so for ever.
	presumedDeadAfter = 10 * time.Minute
)

func (c *Cache) stamp(log *eventlog.Log) string { return log.Fingerprint() + "\n" + c.Redaction }

// loadSnapshot reads the damage, as JSON, and then the store.
func (c *Cache) loadSnapshot(log *eventlog.Log) (app App, ok bool) {
	if c.Store == nil {
		return app, false
	}
	err := c.Store.Load(log.Key(), c.stamp(log), func(r *io.SectionReader) error {
		head := json.NewDecoder(r)
		err := head.Decode(&app.Damage)
		if err == nil {
			size := r.Size() - head.InputOffset()
			app.Store, err = status.ReadSnapshot(io.NewSectionReader(r, head.InputOffset(), size), size)
		}
		return err
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, store.ErrStale) {
		c.Logger.Warn("replaying in place of a snapshot", "log", log.Path, "reason", err)
	}
	app.Final = !log.InProgress
	return app, err == nil
}

// saveLater writes a snapshot in a moment, or at once if the application is closed first.
func (c *Cache) saveLater(s *slot, r reading) {
	if c.Store == nil {
		return
	}
	changes := r.app.Store.Changes()
	c.work.Go(func() {
		select {
		case <-time.After(saveDelay):
		case <-s.ctx.Done():
		}
		c.Yield(s.ctx)
		c.mu.Lock()
		gone := s.gone
		c.mu.Unlock()
		if gone || r.app.Store.Changes() != changes {
			return
		}
		err := c.Store.Save(r.log.Key(), c.stamp(r.log), func(w io.Writer) error {
			head, err := json.Marshal(r.app.Damage)
			if err == nil {
				_, err = w.Write(head)
			}
			return errors.Join(err, r.app.Store.WriteSnapshot(w))
		})
		if err != nil {
			c.Logger.Warn("cannot save a snapshot", "log", r.log.Path, "error", err)
		}
	})
}
