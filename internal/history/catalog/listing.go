package catalog

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
)

// A listing is the catalog at one moment, sorted ahead of the requests for it.
type listing struct {
	version      uint64
	applications []*apps.Application
	skipped      []eventlog.Skipped
}

// Applications returns every application, the latest end first. The caller must not change it.
func (c *Catalog) Applications() []*apps.Application { return c.listing.Load().applications }

// Skipped returns the files that are not shown, by path. The caller must not change it.
func (c *Catalog) Skipped() []eventlog.Skipped { return c.listing.Load().skipped }

const publishEvery = 250 * time.Millisecond

// A pacedPublisher rebuilds the listing during long work, and spends at most a tenth of the time on that.
type pacedPublisher struct {
	c   *Catalog
	due time.Time
}

func (p *pacedPublisher) publishIfDue() {
	if start := time.Now(); start.After(p.due) {
		p.c.publish()
		p.due = start.Add(max(publishEvery, 10*time.Since(start)))
	}
}

// publish rebuilds the listing that requests read, if the catalog has changed.
func (c *Catalog) publish() {
	c.publishing.Lock()
	defer c.publishing.Unlock()

	c.mu.Lock()
	if c.version == c.listing.Load().version {
		c.mu.Unlock()
		return
	}
	next := &listing{version: c.version, skipped: slices.Concat(c.unlisted...)}
	groups := slices.AppendSeq(make([][]*entry, 0, len(c.byApp)), maps.Values(c.byApp))
	for _, e := range c.entries {
		if e.Attempt == nil {
			next.skipped = append(next.skipped, eventlog.Skipped{Path: e.log.Path, Reason: e.Reason})
		}
	}
	c.mu.Unlock()

	next.applications = make([]*apps.Application, len(groups))
	for i, entries := range groups {
		next.applications[i] = assemble(entries)
		for _, passed := range passedOver(next.applications[i]) {
			next.skipped = append(next.skipped, passed.Skipped)
		}
	}
	slices.SortFunc(next.applications, func(a, b *apps.Application) int { return apps.InListOrder(a.Latest(), b.Latest()) })
	slices.SortFunc(next.skipped, func(a, b eventlog.Skipped) int { return cmp.Compare(a.Path, b.Path) })
	c.listing.Store(next)
}
