package catalog

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/panics"
)

// content is how much a log holds, whatever its layout and codec.
type content struct {
	Fingerprint      string // of the log when it was counted
	Events, Problems int64
	EndTime          int64
}

// A counter counts a log's content, and can go on as the log grows.
type counter struct {
	content
	run    *apps.Attempt
	reader *eventlog.Reader
	buffer []byte
}

// countCopies brings up to date the content of every log that has a copy.
func (c *Catalog) countCopies(ctx context.Context) {
	growing := map[string]bool{}
	for _, entries := range c.sharingAnID() {
		for _, e := range entries {
			if !slices.ContainsFunc(entries, func(other *entry) bool { return other != e && mayBeCopies(e.Attempt, other.Attempt) }) {
				continue
			}
			if e.Content.Fingerprint != e.Fingerprint {
				c.count(ctx, e)
			}
			growing[e.Key] = apps.MayGrow(e.log)
			if !growing[e.Key] {
				c.closeCounter(e.Key)
			}
		}
	}
	for key := range c.counters {
		if !growing[key] {
			c.closeCounter(key)
		}
	}
}

// Close releases the copies that are kept open because they are growing. No Scan may be under way.
func (c *Catalog) Close() {
	for key := range c.counters {
		c.closeCounter(key)
	}
}

func (c *Catalog) closeCounter(key string) {
	if n := c.counters[key]; n != nil {
		_ = panics.Catch(key, n.reader.Close) // it only read
		delete(c.counters, key)
	}
}

// count counts the new lines of e's log, or starts again if the log has been replaced.
func (c *Catalog) count(ctx context.Context, e *entry) {
	n := c.counters[e.Key]
	if n == nil || !n.run.SameRun(e.Attempt) || panics.Catch(e.log.Path, n.countNewLines) != nil {
		c.closeCounter(e.Key)
		n = &counter{run: e.Attempt, reader: e.log.NewReader(ctx), buffer: c.buffer()}
		c.counters[e.Key] = n
		if err := panics.Catch(e.log.Path, n.countNewLines); err != nil {
			c.closeCounter(e.Key)
			c.Logger.Debug("cannot compare a log with its copy", "path", e.log.Path, "error", err)
			return
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if now := c.entries[e.Key]; now != nil && now.Fingerprint == e.Fingerprint {
		next := *now
		next.Content, next.Content.Fingerprint = n.content, e.Fingerprint
		c.replace(e.Key, &next)
	}
}

// countNewLines reads to the present end of the log.
func (n *counter) countNewLines() error {
	for {
		chunk, err := n.reader.Read(n.buffer)
		if errors.Is(err, io.EOF) || errors.Is(err, eventlog.ErrNoMoreYet) {
			return nil
		} else if err != nil {
			return err
		}
		n.Problems += int64(len(chunk.Problems))
		for line := range bytes.Lines(chunk.Data) {
			name, _ := events.Name(line)
			if name == "" || !jsontext.Value(line).IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
				continue
			}
			if name != "SparkListenerLogStart" { // some writers repeat it in each part
				n.Events++
			}
			if name == "SparkListenerApplicationEnd" {
				event, _ := events.Decode(line)
				if end, ok := event.(*events.ApplicationEnd); ok {
					n.EndTime = end.Time
				}
			}
		}
	}
}
