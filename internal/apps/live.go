package apps

import (
	"archive/zip"
	"context"
	"io"
	"iter"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/status"
)

// Live provides the one application whose events are filling store.
func Live(store *status.AppStatusStore) Provider { return live{store} }

type live struct{ store *status.AppStatusStore }

// application returns nil until the start event has come.
func (l live) application() *Application {
	attempt := &Attempt{LastUpdated: time.Now().UnixMilli()}
	l.store.Read(func(app *status.App) { attempt.Info, attempt.Completed = app.Info, app.EndTime > 0 })
	if attempt.ID == "" {
		return nil
	}
	return &Application{ID: attempt.ID, Attempts: []*Attempt{attempt}}
}

func (l live) Applications(context.Context) iter.Seq[*Application] {
	return func(yield func(*Application) bool) {
		if app := l.application(); app != nil {
			yield(app)
		}
	}
}

func (l live) Application(_ context.Context, id, _ string) (*Application, error) {
	if app := l.application(); app != nil && app.ID == id {
		return app, nil
	}
	return nil, ErrNotFound
}

func (l live) Open(_ context.Context, attempt *Attempt) (*Opened, error) {
	return &Opened{Attempt: attempt, Store: l.store, Live: true}, nil
}

func (live) Progress(*Attempt) float64                  { return 1 }
func (live) Skipped(context.Context) []eventlog.Skipped { return nil }

// WriteLogs writes an empty archive, as a live Spark driver does.
func (live) WriteLogs(_ context.Context, w io.Writer, _ []*Attempt) error {
	return zip.NewWriter(w).Close()
}
