package api

import (
	"iter"
	"slices"

	"github.com/sparklog/sparklog/status"
)

// stream runs answer with the store held, and sends it in pieces. While events may still come, it releases
// the store for each piece that it sends, so the listener never waits for a client.
func (c *call) stream(answer func(*call)) {
	if c.opened.Final {
		c.streaming = true
		c.opened.Store.Read(func(app *status.App) {
			c.app = app
			answer(c)
		})
		return
	}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		c.pause = func() { c.gone = !yield(struct{}{}) || c.gone }
		answer(c)
	})
	// The answer reads the store until it returns, also when it is ended early.
	defer c.opened.Store.Read(func(*status.App) { stop() })
	for {
		var paused bool
		c.opened.Store.Read(func(app *status.App) {
			c.app = app
			_, paused = next()
		})
		if !paused {
			return
		}
		c.send()
	}
}

// rows calls write for the items of a long list in an order, such as [slices.All], until the client has gone.
// Events may be applied between two rows: the list keeps the items that it began with, and each is written as it is by then.
func rows[T any](c *call, order func([]T) iter.Seq2[int, T], items []T, write func(T)) {
	if c.pause != nil {
		items = slices.Clone(items)
	}
	for _, item := range order(items) {
		if c.pause != nil && len(c.buffer) > flushSize {
			c.pause()
		}
		if c.gone {
			return
		}
		write(item)
	}
}

// eachRow is [each] for a long list; see [rows].
func eachRow[T any](c *call, order func([]T) iter.Seq2[int, T], items []T, write func(T)) {
	c.list(func() { rows(c, order, items, write) })
}
