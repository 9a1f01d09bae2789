package replay

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/panics"
)

// maxWorkers is about as many as one decompressor and one listener can keep busy.
const maxWorkers = 6

// hugeChunkSize is where one line is worked on at a time, so that memory does not multiply by the workers.
const hugeChunkSize = 16 << 20

// A pipeline is one Run. Each worker takes a chunk through all three steps, so
// that it stays in one core's cache: read (one worker at a time), decode (all at
// once) and deliver (in the order of reading).
type pipeline struct {
	*Replay
	workers  sync.WaitGroup
	panicked atomic.Bool

	reading  sync.Mutex
	idle     int           // workers that may yet be started
	chunks   int           // read so far
	lastTurn chan struct{} // closed once the last chunk read has been delivered
	err      error

	hugeChunk bool // the last that was read
}

func newPipeline(r *Replay) *pipeline {
	// One worker more than there are cores moves chunks between their caches, and is 15% slower.
	p := &pipeline{Replay: r, idle: min(runtime.GOMAXPROCS(0), runtime.NumCPU(), maxWorkers) - 1, lastTurn: make(chan struct{})}
	close(p.lastTurn)
	return p
}

func (p *pipeline) run() error {
	func() {
		defer p.workers.Wait() // even if the listener ends this goroutine: the others still use the reader
		p.work()
	}()
	return cmp.Or(p.broken, p.err)
}

func (p *pipeline) work() {
	b := takeBatch(borrows(p.listener))
	for {
		turn, done, ok := p.read(b)
		if !ok {
			b.giveBack()
			return
		}
		if b.err == nil {
			b.err = panics.Run(p.path, b.decode)
		}
		<-turn
		p.deliver(b, done)
		if b.err != nil { // its decoder cannot be trusted, so it is not given back
			return
		}
		b.release()
		b.Data = nil
	}
}

func (p *pipeline) read(b *batch) (turn <-chan struct{}, done chan<- struct{}, ok bool) {
	p.reading.Lock()
	defer p.reading.Unlock()
	if p.hugeChunk {
		<-p.lastTurn
	}
	p.err = cmp.Or(p.err, p.ctx.Err())
	if p.err != nil || p.panicked.Load() {
		return nil, nil, false
	}
	b.err = panics.Run(p.path, func() { p.err = b.read(p.reader) })
	if b.err != nil {
		p.panicked.Store(true) // no other worker may use the reader
	} else if p.err != nil {
		return nil, nil, false
	}
	p.hugeChunk = len(b.Data) > hugeChunkSize
	// A small log, or a look at a growing one, needs only the caller's goroutine.
	p.chunks++
	if p.chunks > 1 && p.idle > 0 {
		p.idle--
		p.workers.Go(p.work)
	}
	turn, p.lastTurn = p.lastTurn, make(chan struct{})
	return turn, p.lastTurn, true
}

func (p *pipeline) deliver(b *batch, done chan<- struct{}) {
	defer close(done)
	if p.broken != nil {
		return
	}
	if b.err != nil {
		p.broken = b.err
		p.panicked.Store(true)
		return
	}
	returned := false
	defer func() {
		if cause := recover(); !returned {
			if cause == nil {
				cause = "runtime.Goexit"
			}
			p.broken = fmt.Errorf("%s: line %d: the listener panicked: %v\n%s", p.at.Part, p.at.Line, cause, debug.Stack())
			p.panicked.Store(true)
		}
	}()
	for _, problem := range b.Problems {
		p.report(p.at.Place(problem))
	}
	p.at.Enter(b.Part)
	for i := range b.lines {
		p.at.Line++
		if line := &b.lines[i]; line.event != nil {
			p.listener.OnEvent(line.event)
		} else if line.err != nil {
			p.report(eventlog.Problem{Kind: eventlog.BadLine, File: p.at.Part, Line: p.at.Line, Cause: line.err.Error()})
		}
	}
	returned = true
}
