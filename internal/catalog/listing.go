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

// A pacedPublisher lets long work show what it has so far, for a tenth of its time at most.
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

	for _, entries := range groups {
		app, duplicates := assemble(entries)
		next.applications, next.skipped = append(next.applications, app), append(next.skipped, duplicates...)
	}
	slices.SortFunc(next.applications, func(a, b *apps.Application) int {
		if order := cmp.Compare(b.Latest().EndTime, a.Latest().EndTime); order != 0 {
			return order
		}
		return cmp.Compare(b.ID, a.ID)
	})
	pack(next.applications)
	slices.SortFunc(next.skipped, func(a, b eventlog.Skipped) int { return cmp.Compare(a.Path, b.Path) })
	c.listing.Store(next)
}

// pack lays the applications out in memory in the list's order, because a page of the list looks at every one.
// Attempts stay where they are: the pages tell by its address that one has not changed.
func pack(list []*apps.Application) {
	applications, attempts := make([]apps.Application, len(list)), make([]*apps.Attempt, 0, len(list))
	for i, app := range list {
		attempts = append(attempts, app.Attempts...)
		applications[i] = apps.Application{ID: app.ID, Attempts: slices.Clip(attempts[len(attempts)-len(app.Attempts):])}
		list[i] = &applications[i]
	}
}
