package catalog

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/insight"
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

	attempts := 0
	for _, entries := range groups {
		attempts += len(entries)
		app, duplicates := assemble(entries)
		next.applications, next.skipped = append(next.applications, app), append(next.skipped, duplicates...)
	}
	slices.SortFunc(next.applications, func(a, b *apps.Application) int {
		if order := cmp.Compare(b.Latest().EndTime, a.Latest().EndTime); order != 0 {
			return order
		}
		return cmp.Compare(b.ID, a.ID)
	})
	pack(next.applications, attempts)
	slices.SortFunc(next.skipped, func(a, b eventlog.Skipped) int { return cmp.Compare(a.Path, b.Path) })
	c.listing.Store(next)
}

// pack replaces the applications with copies that lie in memory in the list's order.
// A page of the list looks at every one, and took five times as long when each was a cache miss.
func pack(list []*apps.Application, attempts int) {
	applications := make([]apps.Application, 0, len(list))
	pointers := make([]*apps.Attempt, 0, attempts)
	copies := make([]apps.Attempt, 0, attempts)
	summaries := make([]insight.Summary, 0, attempts)
	var texts strings.Builder
	for i, app := range list {
		for _, attempt := range app.Attempts {
			a := keep(&copies, *attempt)
			for _, text := range []*string{&a.Name, &a.ID, &a.User, &a.SparkVersion} {
				if texts.Cap()-texts.Len() < len(*text) {
					texts.Reset()
					texts.Grow(64 << 10)
				}
				texts.WriteString(*text)
				*text = texts.String()[texts.Len()-len(*text):]
			}
			if a.Summary != nil {
				a.Summary = keep(&summaries, *a.Summary)
			}
			pointers = append(pointers, a)
		}
		own := slices.Clip(pointers[len(pointers)-len(app.Attempts):])
		list[i] = keep(&applications, apps.Application{ID: own[0].ID, Attempts: own})
	}
}

func keep[T any](in *[]T, v T) *T {
	*in = append(*in, v)
	return &(*in)[len(*in)-1]
}
