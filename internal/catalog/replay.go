package catalog

import (
	"context"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// Replay opens one log as it is now, outside any catalog, under the id that a catalog would list it by.
func Replay(ctx context.Context, log *eventlog.Log, redactor *conf.Redactor) (*apps.Opened, error) {
	attempt, err := Describe(ctx, log)
	if err != nil {
		return nil, err
	}
	opened := &apps.Opened{Attempt: attempt, Store: status.NewStore(), Final: true}
	opened.Damage, err = replay.Log(ctx, log, status.NewListener(opened.Store).RedactWith(redactor))
	return opened, err
}
