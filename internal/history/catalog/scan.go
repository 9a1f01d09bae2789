package catalog

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/binenc"
	"github.com/sparklog/sparklog/internal/history/diskcache"
	"github.com/sparklog/sparklog/internal/panics"
)

// saveEvery keeps running applications from having the catalog written at each scan.
const saveEvery = time.Minute

// Scan brings the catalog up to date, and opens only logs that have changed.
// A source that cannot be listed keeps what it had, and is named in the error and among the skipped.
func (c *Catalog) Scan(ctx context.Context) error {
	var saved map[string]record
	c.loading.Do(func() { saved = c.load() })
	failures := make([]error, len(c.Sources))
	var scans sync.WaitGroup
	for i := range c.Sources {
		scans.Go(func() {
			failures[i] = panics.Catch(c.Sources[i].Location(), func() error { return c.scanSource(ctx, i, saved) })
			c.publish()
		})
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		scans.Wait()
		c.countCopies(ctx)
	}()
	for publisher := (pacedPublisher{c: c}); ; {
		select {
		case <-done:
			c.publish()
			return errors.Join(failures...)
		case <-time.After(publishEvery):
			publisher.publishIfDue()
		}
	}
}

func (c *Catalog) scanSource(ctx context.Context, source int, saved map[string]record) error {
	start := time.Now()
	logs, skipped, err := c.Sources[source].List(ctx)
	if err != nil {
		skipped = []eventlog.Skipped{{Path: c.Sources[source].Location(), Reason: err.Error()}}
	}
	c.mu.Lock()
	if !slices.Equal(c.unlisted[source], skipped) {
		c.unlisted[source] = skipped
		c.version++
	}
	c.mu.Unlock()
	if err != nil {
		return err
	}
	return c.describeAll(ctx, source, c.reconcile(source, logs, start, saved))
}

// describeAll updates the entries of one batch of changed logs, newest first.
func (c *Catalog) describeAll(ctx context.Context, source int, changed []*eventlog.Log) error {
	slices.SortFunc(changed, func(a, b *eventlog.Log) int { return b.ModTime.Compare(a.ModTime) })
	if c.BatchSize > 0 && len(changed) > c.BatchSize {
		changed = c.longestWaitingFirst(changed)[:c.BatchSize]
	}
	var workers errgroup.Group
	workers.SetLimit(c.Workers)
	for _, log := range changed {
		c.Yield(ctx)
		if ctx.Err() != nil {
			break
		}
		workers.Go(func() error { c.update(ctx, source, log); return nil })
	}
	return errors.Join(workers.Wait(), ctx.Err())
}

// longestWaitingFirst sorts logs by when they were last read, so that those that always grow or fail do not fill every batch.
func (c *Catalog) longestWaitingFirst(logs []*eventlog.Log) []*eventlog.Log {
	readAt := make(map[*eventlog.Log]time.Time, len(logs))
	for _, log := range logs {
		if e := c.entry(log.Key()); e != nil {
			readAt[log] = e.found
		}
	}
	slices.SortStableFunc(logs, func(a, b *eventlog.Log) int { return readAt[a].Compare(readAt[b]) })
	return logs
}

// reconcile drops the entries whose logs have gone, and returns the logs that must be read.
func (c *Catalog) reconcile(source int, logs []*eventlog.Log, listedAt time.Time, saved map[string]record) (changed []*eventlog.Log) {
	present := make(map[string]bool, len(logs))
	for _, log := range logs {
		key := log.Key()
		present[key] = true
		c.mu.Lock()
		e := c.entries[key]
		if r, ok := saved[key]; ok && e == nil {
			e = &entry{record: r, log: log, source: source}
			c.replace(key, e)
		}
		c.mu.Unlock()
		if !e.current(log) && (e == nil || e.found.Before(listedAt)) {
			changed = append(changed, log)
		}
	}

	var gone []*eventlog.Log
	c.mu.Lock()
	for key, e := range c.entries {
		if e.source == source && !present[key] && e.found.Before(listedAt) {
			c.replace(key, nil)
			gone = append(gone, e.log)
		}
	}
	c.mu.Unlock()
	for _, log := range gone {
		c.Forget(log)
	}
	return changed
}

func (c *Catalog) storeName() string {
	name := []string{"catalog"}
	for _, source := range c.Sources {
		name = append(name, source.Location())
	}
	return strings.Join(name, "\n")
}

func (c *Catalog) load() map[string]record {
	if c.Store == nil {
		return nil
	}
	byKey := map[string]record{}
	err := c.Store.Load(c.storeName(), c.Redactor.Fingerprint(), func(r *io.SectionReader) error {
		return panics.Catch("the catalog", func() error {
			records, err := binenc.Read[[]record](r, r.Size())
			if err != nil {
				return err
			}
			for _, r := range *records {
				byKey[r.Key] = r
			}
			return nil
		})
	})
	if err != nil && !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, diskcache.ErrStale) {
		c.Logger.Warn("rebuilding the catalog from the logs", "reason", err)
	}
	return byKey
}

// Save writes the catalog to the store if it has changed and, unless now is set, was not written lately.
func (c *Catalog) Save(now bool) error {
	c.mu.Lock()
	if c.Store == nil || c.version == c.savedAt || !now && time.Now().Before(c.saveAfter) {
		c.mu.Unlock()
		return nil
	}
	version := c.version
	c.saveAfter = time.Now().Add(saveEvery)
	records := make([]record, 0, len(c.entries))
	for _, e := range c.entries {
		records = append(records, e.record)
	}
	c.mu.Unlock()
	write := func(w io.Writer) error { return binenc.Write(w, &records) }
	err := panics.Catch("the catalog", func() error { return c.Store.Save(c.storeName(), c.Redactor.Fingerprint(), write) })
	if err == nil {
		c.mu.Lock()
		c.savedAt = version
		c.mu.Unlock()
	}
	return err
}
