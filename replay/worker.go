package replay

import (
	"bytes"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/pipeline"
)

// A worker is the [pipeline.Worker] that decodes lines and gives their events to the listener.
type worker struct {
	replay  *Replay
	decoder *events.Decoder
	lines   []decoded
	damaged int // of lines
	pool    *sync.Pool
}

// decoded has neither field for a blank line.
type decoded struct {
	event events.Event
	err   error
}

var owningWorkers, borrowingWorkers sync.Pool

func (r *Replay) newWorker() pipeline.Worker {
	pool, newDecoder := &owningWorkers, events.NewDecoder
	if borrows(r.listener) {
		pool, newDecoder = &borrowingWorkers, events.NewBorrowingDecoder
	}
	w, ok := pool.Get().(*worker)
	if !ok {
		w = &worker{decoder: newDecoder(), pool: pool}
	}
	w.replay = r
	return w
}

func (w *worker) Process(line []byte) (full bool) {
	var d decoded
	if line[0] == '{' || len(bytes.TrimSpace(line)) > 0 {
		d.event, d.err = w.decoder.Decode(line)
	}
	if d.err != nil {
		w.damaged++
	}
	w.lines = append(w.lines, d)
	return w.damaged >= pipeline.MaxPendingProblems
}

func (w *worker) Deliver(at eventlog.Position) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s: line %d: the listener panicked: %v\n%s", at.Part, at.Line, cause, debug.Stack())
		}
	}()
	for _, line := range w.lines {
		at.Line++
		if line.event != nil {
			w.replay.listener.OnEvent(line.event)
		} else if line.err != nil {
			w.replay.report(eventlog.Problem{Kind: eventlog.BadLine, File: at.Part, Line: at.Line, Cause: line.err.Error()})
		}
	}
	w.decoder.Release()
	clear(w.lines)
	w.lines, w.damaged = w.lines[:0], 0
	return nil
}

func (w *worker) Close() {
	w.replay = nil
	w.pool.Put(w)
}
