package catalog

import (
	"context"
	"errors"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// Replay opens one log as it is now, outside any catalog, under the id that a catalog would list it by.
// It calls progress now and then, with how many stored bytes it has read.
func Replay(ctx context.Context, log *eventlog.Log, redactor *conf.Redactor, progress func(done, total int64)) (*apps.Opened, error) {
	attempt, err := Describe(ctx, log, redactor)
	if err != nil {
		return nil, err
	}
	opened := &apps.Opened{Attempt: attempt, Store: status.NewStore(), Final: true}
	r := replay.New(ctx, log, status.NewListener(opened.Store).RedactWith(redactor))
	defer r.Close()
	finished := make(chan error)
	go func() { finished <- panics.Catch(log.Path, r.Run) }()
	for ticks := time.Tick(100 * time.Millisecond); ; {
		select {
		case <-ticks:
			progress(r.Progress())
		case err := <-finished:
			if opened.Damage = r.Damage(); errors.Is(err, eventlog.ErrNoMoreYet) {
				err = nil
			}
			return opened, err
		}
	}
}
