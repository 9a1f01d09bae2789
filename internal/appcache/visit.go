package appcache

import (
	"context"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// Visit shows log's application and damage to f, for work in the background. It uses what is
// open or saved, but keeps nothing and closes nothing that people are looking at.
func (c *Cache) Visit(ctx context.Context, log *eventlog.Log, f func(*status.App, replay.Damage)) error {
	c.mu.Lock()
	open := c.slots[log.Key()] != nil
	c.mu.Unlock()

	var app App
	var err error
	if open {
		app, err = c.Open(ctx, log)
	} else if saved, ok := c.loadSnapshot(log); ok {
		app = saved
	} else {
		app.Store = status.NewStore()
		app.Damage, err = replay.Log(ctx, log, yielding{status.NewListener(app.Store).RedactWith(c.Redactor), ctx, c})
	}
	if err == nil {
		app.Store.Read(func(a *status.App) { f(a, app.Damage) })
	}
	return err
}

// yielding pauses a replay while someone waits for another.
type yielding struct {
	*status.AppStatusListener
	ctx   context.Context
	cache *Cache
}

func (y yielding) OnEvent(e events.Event) {
	y.cache.Yield(y.ctx)
	y.AppStatusListener.OnEvent(e)
}

func (y yielding) BorrowsEvents() events.Listener { return y }
