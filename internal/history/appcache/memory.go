package appcache

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/text/format"
	"github.com/sparklog/sparklog/status"
)

const (
	// reserveStep is how far an application may outgrow its reservation.
	reserveStep = 256 << 10
	// A log that is followed keeps its reader, and a compressed one the decompressor's window.
	plainReaderSize, compressedReaderSize = 256 << 10, 4 << 20
	// inUseFor is how long after a request background work leaves its application open.
	inUseFor = 10 * time.Second
	// followedFor is how long after a request a running application that nobody looks at is kept in preference to it.
	followedFor = time.Minute
	// longestWait is how long a reading waits for memory while none is given or freed.
	longestWait = 30 * time.Second
)

// errEvicted ends a reading whose memory another needs.
var errEvicted = fmt.Errorf("%w: another application needs the memory", apps.ErrBusy)

// shared returns the memory that several applications may take up together. One alone may take all of MaxMemory.
// The difference makes up for what a process needs whatever its limit, which matters under a small one.
func (c *Cache) shared() int64 { return max(c.MaxMemory-48<<20, min(c.MaxMemory, 64<<20)) }

func (c *Cache) limit() string {
	return fmt.Sprintf("%s (%s)", conf.HistoryMaxMemory.Key(), format.Size(c.MaxMemory))
}

func (c *Cache) errBusy() error {
	return fmt.Errorf("%w: other applications take up %s", apps.ErrBusy, c.limit())
}

// meter returns the function that the replay of s calls after each event. It reserves memory as the application grows,
// and pauses background work while a request waits for another log.
func (c *Cache) meter(s *slot) func(*status.AppStatusStore) bool {
	var reserved int64
	requested := s.untilRequested.Err() != nil // asking the slot at each event took 4% of a replay
	return func(store *status.AppStatusStore) bool {
		if size := store.Footprint(); size > reserved+reserveStep {
			reserved = size
			if c.reserve(s, size) != nil {
				return false
			}
		}
		if !requested && c.loading.Load() > 0 {
			c.Yield(s.untilRequested)
			requested = s.untilRequested.Err() != nil
		}
		return true
	}
}

// reserveExactly sets the reservation of s to exactly what a reading has left in memory.
// It fails if the slot has been dropped, and so may lack events.
func (c *Cache) reserveExactly(s *slot, r *reading) error {
	size := r.app.Store.Footprint()
	if r.replay != nil && r.log.InProgress && size <= c.MaxMemory {
		reader := int64(compressedReaderSize)
		if eventlog.ParseName(r.log.Parts[len(r.log.Parts)-1].Name).Codec == "" {
			reader = plainReaderSize
		}
		size = min(size+min(reader, c.MaxMemory/16), c.MaxMemory)
	}
	if err := c.reserve(s, size); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.resize(s, size)
	c.recordEviction(s, 0)
	return nil
}

// reserve gives s, which is being read, at least size bytes. It closes other applications for that, or waits until
// they are no longer in use. If it fails, s has been dropped.
func (c *Cache) reserve(s *slot, size int64) error { return c.reserveUpTo(s, size, size) }

// reserveUpTo is reserve for at least need bytes, and as many up to want as fit beside what its requests hold. Each turn:
//  1. If the size fits, s gets it.
//  2. If it could never fit, s is dropped as too large.
//  3. If another slot may be evicted, it is.
//  4. Otherwise background work gives up. A request waits, and gives up once no memory has moved for longestWait.
func (c *Cache) reserveUpTo(s *slot, need, want int64) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s.queuedAt.IsZero() {
		s.queuedAt = time.Now()
	}
	for start := time.Now(); !s.dropped; {
		size := max(need, min(want, c.shared()-s.heldByRequests))
		excess := c.memory - s.size + size - min(max(size+s.heldByRequests, c.shared()), c.MaxMemory)
		if size <= s.size || excess <= 0 {
			c.resize(s, max(size, s.size))
			return nil
		}
		freeing, stillInUse := c.droppedMemory()
		var victim *slot
		if excess > freeing {
			victim = c.victimFor(s, excess > freeing+stillInUse)
		}
		switch {
		case size > c.MaxMemory:
			c.drop(s, c.errTooLarge())
		case victim != nil:
			c.evict(victim)
		case !s.requested && excess > freeing:
			c.recordEviction(s, need)
			c.drop(s, c.errBusy())
		case time.Since(start) > longestWait && time.Since(c.progressAt) > longestWait:
			c.drop(s, c.errBusy())
		default:
			if s.requested && excess > freeing {
				c.cutOffSlowClients(func(r *request) bool { return len(r.slots) > 0 })
			}
			if s.waitsFor != need {
				s.waitsFor = need
				c.wake() // for checkBothFit
			}
			c.waitForMemory(s.ctx)
		}
	}
	return context.Cause(s.ctx)
}

// checkBothFit prevents a deadlock in a request that needs two applications. It fails if r, which waits for s, holds one
// that s cannot fit beside, or one whose memory a third is waiting for. The caller holds mu.
func (c *Cache) checkBothFit(r *request, s *slot) error {
	var beside int64
	var evicted bool
	for _, other := range r.slots {
		if other != s {
			beside, evicted = beside+other.size, evicted || other.dropped
		}
	}
	s.heldByRequests = max(s.heldByRequests, beside)
	if s.waitsFor+beside > c.MaxMemory {
		return fmt.Errorf("%w beside the other one within %s", apps.ErrTooLarge, c.limit())
	}
	if evicted {
		for _, third := range c.slots {
			if third != s && third.waitsFor > 0 {
				return c.errBusy()
			}
		}
	}
	return nil
}

// droppedMemory returns how much of the dropped slots' memory is about to be freed, and how much requests still hold.
func (c *Cache) droppedMemory() (freeing, stillInUse int64) {
	for s := range c.held {
		switch {
		case !s.dropped:
		case s.requests == 0 || s.reading != nil:
			freeing += s.size
		default:
			stillInUse += s.size
		}
	}
	return freeing, stillInUse
}

// victimFor returns the slot to evict for the sake of s, or nil. Idle ones go first, the least recently used before
// the others; then readings that began after that of s; and last, if inUse is set, applications that requests are reading.
func (c *Cache) victimFor(s *slot, inUse bool) (victim *slot) {
	const idle, later, serving = 0, 1, 2
	var best int
	for _, other := range c.slots {
		var class int
		switch {
		case other == s || other.size == 0:
			continue
		case !s.requested && (other.reading != nil || other.requests > 0 || time.Since(other.usedAt) < inUseFor):
			continue
		case other.reading != nil && (!other.requested || other.queuedAt.After(s.queuedAt)):
			class = later
		case other.reading == nil && other.requests == 0:
			class = idle
		case other.reading == nil && inUse:
			class = serving
		default:
			continue
		}
		if victim == nil || cmp.Or(cmp.Compare(class, best), other.lastUse().Compare(victim.lastUse())) < 0 {
			victim, best = other, class
		}
	}
	return victim
}

// lastUse is the time by which slots are evicted. Following a running log counts as a use, though an older one.
func (s *slot) lastUse() time.Time {
	if followed := s.readAt.Add(-followedFor); s.log.InProgress && followed.After(s.usedAt) {
		return followed
	}
	return s.usedAt
}

// trim evicts the applications used least recently, but never keep, until no more than MaxApps are open.
// One that is running stays for background work, which would otherwise read it from its start. The caller holds mu.
func (c *Cache) trim(keep *slot) {
	for c.countOpen() > c.MaxApps {
		var oldest *slot
		for _, s := range c.slots {
			if s != keep && s.requested && s.reading == nil && (oldest == nil || s.usedAt.Before(oldest.usedAt)) {
				oldest = s
			}
		}
		switch {
		case oldest == nil:
			return
		case oldest.visited && oldest.replay != nil && apps.MayGrow(oldest.log):
			oldest.requested = false
		default:
			c.evict(oldest)
		}
	}
}

func (c *Cache) countOpen() (open int) {
	for _, s := range c.slots {
		if s.requested {
			open++
		}
	}
	return open
}

func (c *Cache) evict(s *slot) {
	if s.reading != nil {
		c.recordEviction(s, max(s.size, s.waitsFor))
	}
	c.stats.Evictions++
	c.drop(s, errEvicted)
	c.wake() // for checkBothFit
}

// drop takes a slot out of use, and ends its reading with cause. Whoever has its application can go on reading it. The caller holds mu.
func (c *Cache) drop(s *slot, cause error) {
	if c.slots[s.key] == s {
		delete(c.slots, s.key)
	}
	s.dropped = true
	s.cancel(cause)
	c.releaseIfUnused(s)
}

// releaseIfUnused frees the memory of a dropped slot once nothing refers to it. The caller holds mu.
func (c *Cache) releaseIfUnused(s *slot) {
	if s.requests > 0 || s.reading != nil {
		return
	}
	if s.dropped && !s.saving {
		s.closeReplay()
		s.app = apps.Opened{}
		c.resize(s, 0)
		delete(c.held, s)
	}
	c.wake()
}

func (c *Cache) resize(s *slot, size int64) {
	if size != s.size {
		c.memory += size - s.size
		s.size, c.progressAt = size, time.Now()
	}
	s.waitsFor = 0
}

// wake tells all who wait for memory to look again.
func (c *Cache) wake() {
	close(c.freed)
	c.freed = make(chan struct{})
}

// waitForMemory releases mu until memory may have become available, or for a moment.
func (c *Cache) waitForMemory(ctx context.Context) {
	freed := c.freed
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-freed:
	case <-time.After(stalledAfter / 8):
	case <-ctx.Done():
	}
}
