package apps

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/redact"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// Replay reads the whole of a log as it is now, and returns it under the id that a history server would list it by.
// A nil redactor is the default one. progress, which may be nil, is told now and then how many stored bytes have been read.
// Errors and panics are as for [Describe].
func Replay(ctx context.Context, log *eventlog.Log, redactor *conf.Redactor, progress func(done, total int64)) (*Opened, error) {
	attempt, err := Describe(ctx, log, redactor)
	if err != nil {
		return nil, err
	}
	r := NewReplayer(ctx, log, redactor, nil)
	defer r.Close()
	finished := make(chan error)
	go func() { finished <- panics.Catch(log.Path, r.CatchUp) }()
	var ticks <-chan time.Time
	if progress != nil {
		ticks = time.Tick(100 * time.Millisecond)
	}
	for {
		select {
		case <-ticks:
			progress(r.Progress())
		case err := <-finished:
			return &Opened{Attempt: attempt, Store: r.Store, Damage: r.Damage(), Final: true}, err
		}
	}
}

// A Replayer fills a store from a log, and can go on as the log grows. It is the only way from a log to an application.
type Replayer struct {
	*replay.Replay
	Store    *status.AppStatusStore
	Finished bool // the last CatchUp reached the end of a finished log
}

// NewReplayer returns a Replayer at the start of log. The caller closes it.
// afterEvent, which may be nil, is called after each event. Once it returns false, the store takes no more events.
func NewReplayer(ctx context.Context, log *eventlog.Log, redactor *conf.Redactor, afterEvent func(*status.AppStatusStore) bool) *Replayer {
	store := status.NewStore()
	plain := status.NewListener(store).RedactWith(cmp.Or(redactor, redact.Default()))
	var listener events.Listener = plain
	if afterEvent != nil {
		listener = &watchedListener{AppStatusListener: plain, store: store, afterEvent: afterEvent}
	}
	return &Replayer{Replay: replay.New(ctx, log, listener), Store: store}
}

// CatchUp applies the events that the log has gained. The present end of a log in progress is no error.
func (r *Replayer) CatchUp() error {
	err := r.Run()
	r.Finished = err == nil
	if errors.Is(err, eventlog.ErrNoMoreYet) {
		return nil
	}
	return err
}

type watchedListener struct {
	*status.AppStatusListener
	store      *status.AppStatusStore
	afterEvent func(*status.AppStatusStore) bool
	stopped    bool
}

var _ replay.Borrower = (*watchedListener)(nil)

func (l *watchedListener) BorrowsEvents() events.Listener { return l }

func (l *watchedListener) OnEvent(e events.Event) {
	if !l.stopped {
		l.AppStatusListener.OnEvent(e)
		l.stopped = !l.afterEvent(l.store)
	}
}

// A Visitor replays a log for background work, and calls f with the application while that is locked for reading.
type Visitor func(ctx context.Context, log *eventlog.Log, f func(*status.App, replay.Damage)) error

// presumedDeadAfter is how long a log in progress may go unchanged before it counts as that of a killed driver.
const presumedDeadAfter = 10 * time.Minute

// MayGrow reports whether log is in progress and has changed lately.
func MayGrow(log *eventlog.Log) bool {
	return log.InProgress && time.Since(log.ModTime) < presumedDeadAfter
}
