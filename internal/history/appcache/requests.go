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
	// A request takes up about its applications' size while it sorts and sums their rows, and this part of it while it sends them.
	sendingPart = 8

	// A client is slow if it takes stalledAfter over one piece, or slowAfter longer over all than slowRate bytes a second would.
	pieceSize               = 512 << 10
	stalledAfter, slowAfter = 2 * time.Second, 5 * time.Second
	slowRate                = 1 << 20
)

// A request is what one answer, or one visit, holds in memory. The cache's mutex guards it.
type request struct {
	background bool
	slots      []*slot
	buffers    int64
	weight     int64

	response     *http.ResponseController
	writingSince time.Time
	behind       time.Duration // how much longer than at slowRate the writes before took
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

// Reserve waits until there is room for the request of ctx to hold size bytes more, until it ends.
// It waits while half of the room is in use, so that long requests leave some to the others.
func (c *Cache) Reserve(ctx context.Context, size int64) error {
	r := requestOf(ctx)
	if r == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.setWeight(r, 0) // or requests that wait could fill all the room
	if err := c.awaitRoom(ctx, c.room()/2); err != nil {
		return err
	}
	r.buffers += size
	c.setWeight(r, r.buffers)
	return nil
}

func (c *Cache) room() int64 { return max(c.MaxMemory/4, leastWorkingMemory) }

// awaitRoom waits until requests take up less than limit. The caller holds mu.
func (c *Cache) awaitRoom(ctx context.Context, limit int64) error {
	for c.working >= limit {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c.cutOffSlowClients(func(*request) bool { return true })
		c.waitForMemory(ctx)
	}
	return nil
}

// admit waits until there is room for r to work on the applications that it holds.
func (c *Cache) admit(ctx context.Context, r *request) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.awaitRoom(ctx, c.room()); err != nil {
		return err
	}
	weight := r.buffers
	if len(r.slots) > 0 {
		// A few work at once, since a small application may unpack a large plan.
		weight += max(r.held(), c.room()/8)
	}
	c.setWeight(r, weight)
	return nil
}

func (r *request) held() (size int64) {
	for _, s := range r.slots {
		size += s.size
	}
	return size
}

// setWeight sets how much working memory r counts for. The caller holds mu.
func (c *Cache) setWeight(r *request, weight int64) {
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
	c.setWeight(r, 0)
	delete(c.sending, r)
	for _, s := range r.slots {
		s.requests--
		c.releaseIfUnused(s)
	}
}

// cutOffSlowClients ends the answers, among those that hold what is needed, whose clients are slow. The caller holds mu.
func (c *Cache) cutOffSlowClients(holds func(*request) bool) {
	for r := range c.sending {
		if blocked := time.Since(r.writingSince); holds(r) && (blocked > stalledAfter || r.behind+blocked > slowAfter) {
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

func (w *meteredWriter) Write(p []byte) (written int, err error) {
	c, r := w.c, w.r
	c.mu.Lock()
	defer c.mu.Unlock()
	r.buffers = max(r.buffers, 2*int64(len(p))) // a buffer that has grown stays so
	c.setWeight(r, r.buffers+r.held()/sendingPart)
	for written < len(p) && err == nil {
		var n int
		n, err = w.writePiece(p[written:min(len(p), written+pieceSize)])
		written += n
	}
	return written, err
}

// writePiece releases the cache's mutex while it writes.
func (w *meteredWriter) writePiece(p []byte) (int, error) {
	c, r := w.c, w.r
	r.writingSince, c.sending[r] = time.Now(), true
	c.mu.Unlock()
	defer func() {
		c.mu.Lock()
		r.behind += time.Since(r.writingSince) - time.Duration(len(p))*time.Second/slowRate
		delete(c.sending, r)
	}()
	return w.ResponseWriter.Write(p)
}
