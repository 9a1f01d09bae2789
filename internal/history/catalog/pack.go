package catalog

import (
	"maps"
	"slices"
	"strings"
	"unique"

	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/internal/apps"
)

// packRun is how many attempts share an allocation. Their old places can be freed while the next are filled.
const packRun = 1024

// pack moves the attempts into memory that lies in the list's order, once an eighth of them do not.
// A page of the list looks at every one, and spent most of its time on cache misses.
func (c *Catalog) pack() {
	c.mu.Lock()
	var entries []*entry
	if c.loose > len(c.entries)/8 {
		entries, c.loose = slices.AppendSeq(make([]*entry, 0, len(c.entries)), maps.Values(c.entries)), 0
	}
	c.mu.Unlock()

	entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.Attempt == nil })
	slices.SortFunc(entries, func(a, b *entry) int { return apps.InListOrder(a.Attempt, b.Attempt) })
	for run := range slices.Chunk(entries, packRun) {
		attempts := sideBySide(run)
		c.mu.Lock()
		for i, e := range run {
			if c.entries[e.Key] == e {
				moved := *e
				moved.Attempt = &attempts[i]
				c.replace(e.Key, &moved)
				c.loose--
			}
		}
		c.mu.Unlock()
		clear(run)
	}
}

// sideBySide copies the entries' attempts, with their summaries and the texts that the list searches.
func sideBySide(entries []*entry) []apps.Attempt {
	attempts, summaries := make([]apps.Attempt, len(entries)), make([]facts.Summary, len(entries))
	var length int
	for _, e := range entries {
		length += len(e.Attempt.Name) + len(e.Attempt.ID)
	}
	var texts strings.Builder
	texts.Grow(length)
	place := func(text string) string {
		texts.WriteString(text)
		return texts.String()[texts.Len()-len(text):]
	}
	for i, e := range entries {
		a := &attempts[i]
		*a = *e.Attempt
		a.Name, a.ID, a.User, a.SparkVersion = place(a.Name), place(a.ID), unique.Make(a.User).Value(), unique.Make(a.SparkVersion).Value()
		if a.Log == e.log.Path {
			a.Log = e.log.Path // one copy of the text, not two
		}
		if a.Summary != nil {
			summaries[i], a.Summary = *a.Summary, &summaries[i]
		}
	}
	return attempts
}
