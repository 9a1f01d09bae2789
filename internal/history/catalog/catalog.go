// Package catalog lists the applications in a history server's sources, without replaying their logs.
//
// [Catalog.Scan] describes the logs that have changed, and [Catalog.Summarize] adds each one's outcome in the background.
// Requests read a sorted listing, which is rebuilt after changes. [Choose] picks among logs that have the same id.
package catalog

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/history/diskcache"
	"github.com/sparklog/sparklog/internal/redact"
)

// Config is what a [Catalog] needs. Store, Redactor, Yield, Forget and Logger may be nil.
type Config struct {
	Sources   []*eventlog.Source
	Store     *diskcache.Dir
	Redactor  *conf.Redactor
	Workers   int                   // logs read at once
	BatchSize int                   // logs read in one scan of a source; 0 for no limit
	Yield     func(context.Context) // called before each log, to let requests go first
	Forget    func(*eventlog.Log)   // told of each log that has gone, or that another run has overwritten
	Logger    *slog.Logger
}

// Catalog is safe for concurrent use, but for Scan, which one goroutine calls.
type Catalog struct {
	Config

	mu        sync.Mutex
	entries   map[string]*entry    // by the log's key
	byApp     map[string][]*entry  // by application id
	pending   map[string]*entry    // those that lack a summary of their log as it is
	unlisted  [][]eventlog.Skipped // by source: the files that are no logs
	version   uint64               // counts changes
	savedAt   uint64
	saveAfter time.Time

	listing    atomic.Pointer[listing]
	publishing sync.Mutex
	loading    sync.Once
	counters   map[string]*counter // of the copies that are growing, by key; only Scan uses them
	buffer     func() []byte       // the one that all counters read into; most catalogs never need it
}

// An entry is what is known of one log. It is replaced, never changed.
type entry struct {
	record
	log       *eventlog.Log
	source    int
	found     time.Time
	notBefore time.Time // when it may be summarized again
}

// A record is the part of an entry that outlasts a restart.
type record struct {
	Key, Fingerprint string
	Attempt          *apps.Attempt // nil if the log is skipped
	Reason           string        // why it is
	Retry            bool          // the reason may be temporary
	Summarized       bool          // Attempt.Summary is of this fingerprint
	Content          content       // counted only if the log has a copy
}

// New returns a catalog that is empty until its first Scan.
func New(config Config) *Catalog {
	c := &Catalog{Config: config, entries: map[string]*entry{}, byApp: map[string][]*entry{}, pending: map[string]*entry{}}
	if c.Yield == nil {
		c.Yield = func(context.Context) {}
	}
	if c.Forget == nil {
		c.Forget = func(*eventlog.Log) {}
	}
	c.Redactor = cmp.Or(c.Redactor, redact.Default())
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.unlisted = make([][]eventlog.Skipped, len(config.Sources))
	c.counters = map[string]*counter{}
	c.buffer = sync.OnceValue(func() []byte { return make([]byte, 1<<20) })
	c.listing.Store(&listing{})
	return c
}

// replace puts e, which may be nil, in place of whatever has key. The caller holds mu.
func (c *Catalog) replace(key string, e *entry) {
	c.version++
	if old := c.entries[key]; old != nil && old.Attempt != nil {
		id := old.Attempt.ID
		c.byApp[id] = slices.DeleteFunc(slices.Clone(c.byApp[id]), func(other *entry) bool { return other == old })
		if len(c.byApp[id]) == 0 {
			delete(c.byApp, id)
		}
	}
	delete(c.pending, key)
	if e == nil {
		delete(c.entries, key)
		return
	}
	c.entries[key] = e
	if e.Attempt == nil {
		return
	}
	c.byApp[e.Attempt.ID] = append(slices.Clip(c.byApp[e.Attempt.ID]), e)
	if !e.Summarized {
		c.pending[key] = e
	}
}

// Application returns the listed application with an id, or nil.
func (c *Catalog) Application(id string) *apps.Application {
	c.mu.Lock()
	entries := c.byApp[id]
	c.mu.Unlock()
	return assemble(entries)
}

// Log returns the files of an attempt, or nil if they have gone.
func (c *Catalog) Log(attempt *apps.Attempt) *eventlog.Log {
	c.mu.Lock()
	defer c.mu.Unlock()
	entries := c.byApp[attempt.ID]
	// By path, since another file with the same id may have other ACLs. The log may have been renamed since.
	for _, path := range []string{attempt.Log, strings.TrimSuffix(attempt.Log, ".inprogress")} {
		if i := slices.IndexFunc(entries, func(e *entry) bool { return e.Attempt.Log == path }); i >= 0 {
			return entries[i].log
		}
	}
	return nil
}

// ListsUnderSparksName reports whether one of an application's listed logs has the name that Spark gives it.
func (c *Catalog) ListsUnderSparksName(id string) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.ContainsFunc(c.byApp[id], (*entry).hasSparksName)
}

// Find looks for a log that no scan has seen yet, and lists it.
func (c *Catalog) Find(ctx context.Context, id, attemptID string) {
	for i, source := range c.Sources {
		log, err := source.Find(ctx, id, attemptID)
		if err == nil && c.update(ctx, i, log) {
			c.publish()
		} else if err != nil && !errors.Is(err, fs.ErrNotExist) && ctx.Err() == nil {
			c.Logger.Debug("cannot look for an application", "id", id, "error", err)
		}
	}
}

// Refresh describes a listed log again, ahead of the next scan. It returns
// the attempt that the log holds, or [apps.ErrNotFound] if it has gone or holds none.
func (c *Catalog) Refresh(ctx context.Context, log *eventlog.Log) (*apps.Attempt, error) {
	listed := c.entry(log.Key())
	now, err := log.Refresh(ctx)
	if listed == nil || errors.Is(err, fs.ErrNotExist) {
		return nil, apps.ErrNotFound
	} else if err != nil {
		return nil, err
	}
	if c.update(ctx, listed.source, now) {
		c.publish()
	}
	switch e := c.entry(log.Key()); {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case e != nil && e.Retry:
		return nil, errors.New(e.Reason)
	case e == nil || e.Attempt == nil:
		return nil, apps.ErrNotFound
	default:
		return e.Attempt, nil
	}
}

// Unusable returns an error if the only source is a single file that is no event log.
// Someone who names one file wants to hear that, rather than see an empty list.
func (c *Catalog) Unusable() error {
	if len(c.Sources) != 1 {
		return nil
	}
	e := c.entry(c.Sources[0].Location())
	if e == nil || e.Attempt != nil || e.Retry || e.log.InProgress {
		return nil
	}
	return errors.New(apps.Explain(eventlog.Skipped{Path: e.log.Path, Reason: e.Reason}))
}

func (c *Catalog) entry(key string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.entries[key]
}

func (e *entry) current(log *eventlog.Log) bool {
	return e != nil && !e.Retry && e.Fingerprint == log.Fingerprint()
}

// update describes a log if it has changed, and reports whether it had. One that has
// only grown is described again too: a size cannot tell growth from a new run with other ACLs.
func (c *Catalog) update(ctx context.Context, source int, log *eventlog.Log) bool {
	key := log.Key()
	old := c.entry(key)
	if old.current(log) {
		return false
	}
	e := &entry{record: record{Key: key, Fingerprint: log.Fingerprint()}, log: log, source: source, found: time.Now()}
	var err error
	e.Attempt, err = apps.Describe(ctx, log, c.Redactor)
	if err != nil {
		if ctx.Err() != nil {
			return false
		}
		e.Reason, e.Retry = apps.Reason(err), !errors.Is(err, eventlog.ErrNotALog) && !errors.Is(err, apps.ErrNotStarted)
		if (old == nil || old.Reason != e.Reason) && !errors.Is(err, apps.ErrNotStarted) {
			c.Logger.Warn("cannot list a log", "path", log.Path, "reason", e.Reason)
		}
	}
	switch {
	case old == nil || old.Attempt == nil:
	case e.Retry:
		e.Attempt, e.Content = old.Attempt, old.Content // a temporary storage error must not hide what was listed
	case !old.Attempt.SameRun(e.Attempt):
		c.Forget(old.log)
	case log.InProgress:
		e.Attempt.Summary, e.Attempt.Problems, e.Attempt.Failure = old.Attempt.Summary, old.Attempt.Problems, old.Attempt.Failure
		if old.log.Size <= log.Size {
			e.notBefore = old.notBefore
		}
		fallthrough
	default:
		e.Content = old.Content // until it is counted again
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.replace(key, e)
	return true
}
