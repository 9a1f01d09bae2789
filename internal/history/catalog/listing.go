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

	type group struct {
		latest  *apps.Attempt
		several *apps.Application // nil if there is only one log, as for most
	}
	sorted := make([]group, len(groups))
	for i, entries := range groups {
		sorted[i].latest = entries[0].Attempt
		if len(entries) > 1 {
			app := assemble(entries)
			sorted[i], next.skipped = group{app.Latest(), app}, append(next.skipped, passedOver(app)...)
		}
	}
	slices.SortFunc(sorted, func(a, b group) int { return apps.InListOrder(a.latest, b.latest) })
	applications, attempts := make([]apps.Application, len(sorted)), make([]*apps.Attempt, len(sorted))
	next.applications = make([]*apps.Application, len(sorted))
	for i, g := range sorted {
		attempts[i], applications[i] = g.latest, apps.Application{ID: g.latest.ID, Attempts: attempts[i : i+1 : i+1]}
		next.applications[i] = cmp.Or(g.several, &applications[i])
	}
	slices.SortFunc(next.skipped, func(a, b eventlog.Skipped) int { return cmp.Compare(a.Path, b.Path) })
	c.listing.Store(next)
}
