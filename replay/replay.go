package replay

import (
	"context"
	"errors"
	"reflect"
	"sync"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/pipeline"
)

// A Borrower is a listener that keeps no event, and no slice or [events.Text]
// of one, once OnEvent has returned. Strings may be kept. A replay to a
// Borrower reuses its events' memory, which makes it about twice as fast.
type Borrower interface {
	events.Listener
	// BorrowsEvents returns its receiver. A type that only inherits the method,
	// by embedding a Borrower, has promised nothing and gets events of its own.
	BorrowsEvents() events.Listener
}

func borrows(l events.Listener) bool {
	borrower, ok := l.(Borrower)
	return ok && reflect.TypeOf(borrower.BorrowsEvents()) == reflect.TypeOf(l)
}

// A CompactionListener is a listener that wants to know when Spark has compacted the log, dropping
// the events of finished jobs, queries and executors. No event says so.
type CompactionListener interface {
	events.Listener
	// OnCompacted is called before the events that follow the loss.
	OnCompacted()
}

// MaxProblems is how many problems a [Damage] describes. It counts them all.
const MaxProblems = 1000

// Damage lists what is missing from a log.
type Damage struct {
	Problems []eventlog.Problem `json:"problems"` // the first MaxProblems, in order
	Count    int64              `json:"count"`
}

// Log delivers all that log holds now, even if it is still in progress.
func Log(ctx context.Context, log *eventlog.Log, listener events.Listener) (Damage, error) {
	r := New(ctx, log, listener)
	defer r.Close()
	err := r.Run()
	if errors.Is(err, eventlog.ErrNoMoreYet) {
		err = nil
	}
	return r.Damage(), err
}

// A Replay delivers a log's events and remembers its position, so that it can go on as the log grows.
type Replay struct {
	ctx      context.Context
	reader   *eventlog.Reader
	listener events.Listener
	pipeline pipeline.Pipeline

	mu     sync.Mutex
	damage Damage
}

// New returns a Replay at the start of log. ctx covers its whole life.
func New(ctx context.Context, log *eventlog.Log, listener events.Listener) *Replay {
	r := &Replay{ctx: ctx, reader: log.NewReader(ctx), listener: listener}
	r.pipeline = pipeline.Pipeline{Reader: r.reader, NewWorker: r.newWorker, Report: r.report}
	return r
}

// Run delivers every event that is there to be read. It returns nil at the end
// of a finished log, and [eventlog.ErrNoMoreYet] at the end of one in progress.
// After that, or an error from storage, Run goes on from where it stopped.
// A panic in reading, decoding or the listener is returned as an error, and ends the Replay for good.
func (r *Replay) Run() error { return r.pipeline.Run(r.ctx) }

// Log returns the log as Run last saw it.
func (r *Replay) Log() *eventlog.Log { return r.reader.Log() }

// Progress returns how many stored bytes have been read, and how many there are.
// It may be called during Run.
func (r *Replay) Progress() (done, total int64) { return r.reader.Progress() }

// Damage returns what has been found missing so far. It may be called during Run.
func (r *Replay) Damage() Damage {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.damage
}

// Close releases the log's open file.
func (r *Replay) Close() error { return r.reader.Close() }

func (r *Replay) report(problem eventlog.Problem) {
	if l, ok := r.listener.(CompactionListener); ok && problem.Kind == eventlog.Compacted {
		l.OnCompacted()
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.damage.Count++
	if r.damage.Count <= MaxProblems {
		r.damage.Problems = append(r.damage.Problems, problem)
	}
}
