package appcache

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
)

// A refusal records the state in which a log was too large.
type refusal struct {
	Fingerprint string
	InProgress  bool
	Size        int64
}

// covers reports whether log is as it was, or has only gone on growing.
func (r *refusal) covers(log *eventlog.Log) bool {
	return r != nil && (r.Fingerprint == log.Fingerprint() || r.InProgress && log.InProgress && log.Size > r.Size)
}

func refusalName(log *eventlog.Log) string { return "refused\n" + log.Key() }

func (c *Cache) refusalStamp() string { return strconv.FormatInt(c.MaxMemory, 10) }

func (c *Cache) tooLarge() error { return fmt.Errorf("%w within %s", apps.ErrTooLarge, c.limit()) }

// isRefused reports whether log has been found too large for this limit, by this process or an earlier one.
func (c *Cache) isRefused(log *eventlog.Log) bool {
	c.mu.Lock()
	r := c.lastRead[log.Key()].refusal
	c.mu.Unlock()
	if r == nil && c.Store != nil {
		// Without a readable record, the log is tried again.
		_ = c.Store.Load(refusalName(log), c.refusalStamp(), func(file *io.SectionReader) error { return json.NewDecoder(file).Decode(&r) })
	}
	return r.covers(log)
}

// refuse records that log is too large, unless that is known.
func (c *Cache) refuse(log *eventlog.Log) {
	if c.isRefused(log) {
		return
	}
	r := &refusal{log.Fingerprint(), log.InProgress, log.Size}
	c.mu.Lock()
	c.lastRead[log.Key()] = lastRead{refusal: r}
	c.mu.Unlock()
	if c.Store == nil {
		return
	}
	if err := c.Store.Save(refusalName(log), c.refusalStamp(), func(w io.Writer) error { return json.NewEncoder(w).Encode(r) }); err != nil {
		c.Logger.Warn("cannot record that a log is too large", "log", log.Path, "error", err)
	}
}
