package appcache

import (
	"context"
	"net/http"
	"strings"
	"time"
)

const (
	// Requests share a quarter of the memory limit, beside the applications, and at least leastWorkingMemory.
	leastWorkingMemory = 16 << 20
	// Every request takes up about bufferSize, and gzipSize more if its answer is compressed.
	bufferSize, gzipSize = 640 << 10, 1 << 20
	// A request takes up a part of its applications' size while it sorts and sums their rows, and a smaller one while it sends them.
	computingPart, sendingPart = 2, 32
	// slowAfter is how long a client may keep its answer waiting, in all, while others wait for its memory.
	slowAfter = 5 * time.Second
)

// A request is what one answer, or one visit, holds in memory. The cache's mutex guards it.
type request struct {
	background bool
	slots      []*slot
	buffers    int64
	weight     int64

	response     *http.ResponseController
	writingSince time.Time
	blocked      time.Duration // in the writes before
}

type requestKey struct{}

func requestOf(ctx context.Context) *request {
	r, _ := ctx.Value(requestKey{}).(*request)
	return r
}

// Limit bounds the memory of the requests that next answers. One that finds no room waits for it.
func (c *Cache) Limit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, hr *http.Request) {
		r := &request{buffers: bufferSize, response: http.NewResponseController(w)}
		if strings.Contains(hr.Header.Get("Accept-Encoding"), "gzip") {
			r.buffers += gzipSize
		}
		defer c.end(r)
		if err := c.admit(hr.Context(), r); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		next.ServeHTTP(&meteredWriter{w, c, r}, hr.WithContext(context.WithValue(hr.Context(), requestKey{}, r)))
	})
}

// admit waits until there is room for r to work on the applications that it holds.
func (c *Cache) admit(ctx context.Context, r *request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	room := max(c.MaxMemory/4, leastWorkingMemory)
	for c.working >= room {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c.cutOffSlowClients(func(*request) bool { return true })
		c.waitForMemory(ctx)
	}
	weight := r.buffers
	if len(r.slots) > 0 {
		// A few work at once, since a small application may unpack a large plan. The largest leaves room for others.
		weight += min(max(r.held()/computingPart, room/8), room/4*3)
	}
	c.weigh(r, weight)
	return nil
}

func (r *request) held() (size int64) {
	for _, s := range r.slots {
		size += s.size
	}
	return size
}

// weigh sets how much working memory r counts for. The caller holds mu.
func (c *Cache) weigh(r *request, weight int64) {
	if weight < r.weight {
		c.wake()
	}
	c.working += weight - r.weight
	r.weight = weight
}

// end releases what r holds.
func (c *Cache) end(r *request) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.weigh(r, 0)
	delete(c.sending, r)
	for _, s := range r.slots {
		s.requests--
		c.releaseIfUnused(s)
	}
}

// cutOffSlowClients ends the answers, among those that hold what is needed, whose clients are slow. The caller holds mu.
func (c *Cache) cutOffSlowClients(holds func(*request) bool) {
	for r := range c.sending {
		if holds(r) && r.blocked+time.Since(r.writingSince) > slowAfter {
			delete(c.sending, r)
			if r.response.SetWriteDeadline(time.Now()) == nil {
				c.Logger.Warn("cutting off a slow client, since others wait for memory", "limit", c.limit())
			}
		}
	}
}

// A meteredWriter notes how long a client takes, and how much is held for it meanwhile.
type meteredWriter struct {
	http.ResponseWriter
	c *Cache
	r *request
}

func (w *meteredWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *meteredWriter) Write(p []byte) (int, error) {
	c, r := w.c, w.r
	c.mu.Lock()
	r.writingSince, c.sending[r] = time.Now(), true
	r.buffers = max(r.buffers, 2*int64(len(p))) // a buffer that has grown stays so
	c.weigh(r, r.buffers+r.held()/sendingPart)
	c.mu.Unlock()

	n, err := w.ResponseWriter.Write(p)

	c.mu.Lock()
	defer c.mu.Unlock()
	r.blocked += time.Since(r.writingSince)
	delete(c.sending, r)
	return n, err
}
