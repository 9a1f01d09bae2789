// Package apps turns event logs into applications, and defines how the API and the web pages get at them.
//
// [Describe] reads the two ends of a log for a list, and [Replay] reads all of it. A [Provider] supplies
// the applications of a history server, or the one of a live context, and [Resolve] finds one by the ids in a URL.
package apps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/analysis/facts"
	"github.com/sparklog/sparklog/replay"
	"github.com/sparklog/sparklog/status"
)

// A Provider lists applications and opens them. The context is the request's,
// and names the user. Nothing that a Provider returns changes afterwards, but for
// what is inside an opened store.
type Provider interface {
	// Applications lists them with the latest end first, and so the running last.
	Applications(ctx context.Context) iter.Seq[*Application]
	// Application finds one, even if its log has not been listed yet.
	// attemptID, which may be empty, only helps in looking for such a log.
	Application(ctx context.Context, id, attemptID string) (*Application, error)
	// Open waits until an attempt has been replayed. If ctx ends first, the replay goes on.
	// If another run with its ids has overwritten the log, that is the attempt opened.
	Open(ctx context.Context, attempt *Attempt) (*Opened, error)
	// Progress says how far the replay of an attempt has come, from 0 to 1.
	Progress(attempt *Attempt) float64
	// WriteLogs writes the attempts' files as a zip.
	WriteLogs(ctx context.Context, w io.Writer, attempts []*Attempt) error
	// Skipped lists the files that are not shown, each with its reason.
	Skipped(ctx context.Context) []eventlog.Skipped
}

// The errors of a [Provider] that have an HTTP status of their own.
var (
	ErrNotFound  = errors.New("no such app")
	ErrForbidden = errors.New("not authorized")
	ErrTooLarge  = errors.New("it does not fit in memory")
	ErrBusy      = errors.New("there is no memory for it now")
)

// Application is the attempts that share an application id.
type Application struct {
	ID       string
	Attempts []*Attempt // each user's together, the latest start first; never empty

	// Candidates has an attempt for every log with this id, in order of preference. It is nil if there is only one.
	Candidates []*Attempt
}

// Assemble makes an application of the first candidate with each attempt id.
// The first candidate's user comes first, so that an attempt which someone else adds is never the latest.
func Assemble(candidates []*Attempt) *Application {
	app, place := &Application{ID: candidates[0].ID, Candidates: candidates}, map[string]int{}
	taken := map[string]bool{}
	for _, attempt := range candidates {
		if _, ok := place[attempt.User]; !ok {
			place[attempt.User] = len(place)
		}
		if !taken[attempt.AttemptID] {
			taken[attempt.AttemptID] = true
			app.Attempts = append(app.Attempts, attempt)
		}
	}
	place[""] = 0 // a log without its start event names no user
	slices.SortStableFunc(app.Attempts, func(a, b *Attempt) int {
		return cmp.Or(cmp.Compare(place[a.User], place[b.User]), cmp.Compare(b.StartTime, a.StartTime))
	})
	return app
}

// InListOrder compares two applications' latest attempts: the later end comes first.
func InListOrder(a, b *Attempt) int {
	if order := cmp.Compare(b.EndTime, a.EndTime); order != 0 {
		return order
	}
	return cmp.Compare(b.ID, a.ID)
}

// Latest returns the attempt that started last.
func (a *Application) Latest() *Attempt { return a.Attempts[0] }

// Attempt returns the attempt with an id, which is empty for most applications, or nil.
func (a *Application) Attempt(id string) *Attempt {
	for _, attempt := range a.Attempts {
		if attempt.AttemptID == id {
			return attempt
		}
	}
	return nil
}

// Resolve returns the application and the attempt that the ids in a URL name. Every route looks them up here.
//
// An empty attemptID names the latest attempt. A number that no attempt has names the attempt without an id,
// because YARN's links number an attempt even if its log does not.
// If only the attempt is missing, the application is returned beside [ErrNotFound].
func Resolve(ctx context.Context, provider Provider, id, attemptID string) (*Application, *Attempt, error) {
	app, err := provider.Application(ctx, id, attemptID)
	if err != nil {
		return nil, nil, err
	}
	if attemptID == "" {
		return app, app.Latest(), nil
	}
	attempt := app.Attempt(attemptID)
	if _, err := strconv.Atoi(attemptID); attempt == nil && err == nil {
		attempt = app.Attempt("")
	}
	if attempt == nil {
		return app, nil, fmt.Errorf("%w: %s/%s", ErrNotFound, id, attemptID)
	}
	return app, attempt, nil
}

// Attempt is what is known of an attempt without replaying it.
type Attempt struct {
	status.Info

	// Summary takes a replay, so it is nil until one has been made in the background.
	Summary *facts.Summary
	// Problems counts the places where that replay found events missing.
	Problems int64
	// Failure says, in one line, why that replay could not be made.
	Failure string

	Completed   bool  // the log is finished, and has an end event
	LacksStart  bool  // the log has no start event, so Info is pieced together from others
	LastUpdated int64 // when the log last changed
	Viewers     Viewers
	Log         string // its path or URL; empty for a live application
	LogSize     int64
	Suffix      string // ends AttemptID only where it was added, to tell the attempt from another user's
	Note        string // anything odd about the log, such as where its id came from
}

// SameRun reports whether other, which may be nil, is this attempt at another moment.
// With spark.eventLog.overwrite, a new run takes the place of an old one's log.
func (a *Attempt) SameRun(other *Attempt) bool {
	return other != nil && a.ID == other.ID && a.AttemptID == other.AttemptID && a.User == other.User &&
		(a.StartTime == other.StartTime || a.LacksStart && other.LacksStart)
}

// Viewers is who may see an application, beside the user who ran it.
type Viewers struct {
	Users, Groups []string // "*" is everyone
}

// Opened is an attempt that has been replayed into a store.
type Opened struct {
	*Attempt
	Store  *status.AppStatusStore
	Damage replay.Damage
	Final  bool // no more events will come
	Live   bool // it runs in this process

	Derived       *Derived // lasts as long as Store; may be nil
	LogURLPattern string   // replaces executors' own log links; see [Opened.ExecutorLogs]
}

// AtPresent returns the attempt's summary as it stands now. One that runs in this process is never [facts.Silent].
func (o *Opened) AtPresent(summary facts.Summary) facts.Summary {
	if o.Live {
		return summary
	}
	return summary.At(time.Now())
}

// CountProblems counts the places where events are missing: those damaged in the log, and those that its writer dropped.
func CountProblems(app *status.App, damage replay.Damage) int64 {
	return damage.Count + int64(len(app.Gaps))
}
