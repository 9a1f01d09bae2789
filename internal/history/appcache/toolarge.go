package appcache

import (
	"encoding/json"
	"fmt"
	"io"
	"strconv"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
)

// A tooLargeRecord records the state in which a log was too large for the memory limit, so that it is not replayed again.
type tooLargeRecord struct {
	Fingerprint string
	InProgress  bool
	Size        int64
}

// covers reports whether log is as it was, or has only gone on growing.
func (r *tooLargeRecord) covers(log *eventlog.Log) bool {
	return r != nil && (r.Fingerprint == log.Fingerprint() || r.InProgress && log.InProgress && log.Size > r.Size)
}

func tooLargeName(log *eventlog.Log) string { return "refused\n" + log.Key() }

func (c *Cache) tooLargeStamp() string { return strconv.FormatInt(c.MaxMemory, 10) }

func (c *Cache) errTooLarge() error { return fmt.Errorf("%w within %s", apps.ErrTooLarge, c.limit()) }

// knownTooLarge reports whether log has been found too large for this limit, by this process or an earlier one.
func (c *Cache) knownTooLarge(log *eventlog.Log) bool {
	c.mu.Lock()
	r := c.lastRead[log.Key()].tooLarge
	c.mu.Unlock()
	if r == nil && c.Store != nil {
		// Without a readable record, the log is tried again.
		decode := func(file *io.SectionReader) error { return json.NewDecoder(file).Decode(&r) }
		_ = c.Store.Load(tooLargeName(log), c.tooLargeStamp(), decode)
	}
	return r.covers(log)
}

// recordTooLarge records that log is too large, unless that is known.
func (c *Cache) recordTooLarge(log *eventlog.Log) {
	if c.knownTooLarge(log) {
		return
	}
	r := &tooLargeRecord{log.Fingerprint(), log.InProgress, log.Size}
	c.mu.Lock()
	c.lastRead[log.Key()] = lastRead{tooLarge: r}
	c.mu.Unlock()
	if c.Store == nil {
		return
	}
	err := c.Store.Save(tooLargeName(log), c.tooLargeStamp(), func(w io.Writer) error { return json.NewEncoder(w).Encode(r) })
	if err != nil {
		c.Logger.Warn("cannot record that a log is too large", "log", log.Path, "error", err)
	}
}
