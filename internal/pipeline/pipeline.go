// Package pipeline processes a log's lines on all cores, and delivers the results in the log's order.
// Its memory does not grow with the log.
//
// A [Pipeline] does the reading and the ordering. Package replay uses one to decode events,
// and [Run] uses one to filter lines for the cat, verify and convert commands.
package pipeline

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"sync"
	"sync/atomic"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/panics"
)

const (
	// chunkSize is large enough that handing over between workers costs little,
	// and that nearly every frame of Spark's is decompressed in place.
	chunkSize = 2 << 20
	// maxKeptBuffer is the largest buffer that is reused after a long line has grown it.
	maxKeptBuffer = 4 * chunkSize
	// Nothing more is read while a chunk over hugeChunkSize is in use, so that its memory is not multiplied by the workers.
	hugeChunkSize = 16 << 20
	// maxWorkers is about as many as one decompressor and one consumer can keep busy.
	maxWorkers = 6
)

// MaxPendingProblems is how many problems a [Worker] should hold before it reports that it is full.
// The error for a damaged line can take far more memory than the line.
const MaxPendingProblems = 1000

var buffers = sync.Pool{New: func() any { return new(make([]byte, chunkSize)) }}

// A Worker processes lines on one goroutine, and holds the results until it is their turn.
type Worker interface {
	// Process takes one line, with its ending, while other Workers process theirs. The line
	// is valid until Deliver returns. After a result of true, Deliver is called before the next line.
	Process(line []byte) (full bool)
	// Deliver hands on what was processed since the last call. Only one Worker delivers at a time.
	// at is the position just before the first of those lines. An error ends the Pipeline for good.
	Deliver(at eventlog.Position) error
	// Close is called at the end of a run, unless this Worker failed and its state cannot be trusted.
	Close()
}

// A Pipeline passes the lines of a Reader to Workers. Set its exported fields before the first Run.
type Pipeline struct {
	Reader    *eventlog.Reader
	NewWorker func() Worker
	// Report takes the problems that the Reader finds, in their place between deliveries.
	Report func(eventlog.Problem)

	at     eventlog.Position // of the last line delivered
	broken error             // the first panic or failed delivery
}

// Run processes every line that can be read now. It returns nil at the end of a finished log, and
// [eventlog.ErrNoMoreYet] at the end of one in progress. After that, or an error from storage, the next Run
// goes on from there. A panic is returned as an error, by this Run and every later one.
//
// Each worker takes a chunk of lines through all three steps, so that the chunk stays in one core's cache:
//
//  1. Read it, one worker at a time, and take the next place in the order of delivery.
//  2. Process its lines, all workers at once.
//  3. Wait until the chunk before it is delivered, and deliver it.
func (p *Pipeline) Run(ctx context.Context) error {
	if p.broken != nil {
		return p.broken
	}
	// One worker more than there are cores moves chunks between their caches, and is 15% slower.
	workers := min(runtime.GOMAXPROCS(0), runtime.NumCPU(), maxWorkers)
	r := &run{Pipeline: p, ctx: ctx, path: p.Reader.Log().Path, unstarted: workers - 1, lastDelivered: make(chan struct{})}
	close(r.lastDelivered)
	func() {
		defer r.workers.Wait() // even if Deliver ends this goroutine: the others still use the reader
		r.work()
	}()
	if p.broken == nil && errors.Is(r.readErr, io.EOF) {
		return nil
	}
	return cmp.Or(p.broken, r.readErr)
}

// A run is the state of one call of [Pipeline.Run].
type run struct {
	*Pipeline
	ctx     context.Context
	path    string
	workers sync.WaitGroup
	stopped atomic.Bool // broken is set

	reading       sync.Mutex    // guards the Reader and the fields below
	unstarted     int           // workers that may yet be started
	chunks        int           // read so far
	lastDelivered chan struct{} // closed once the last chunk read has been delivered
	lastWasHuge   bool
	readErr       error
}

// A task is a chunk and its place in the order of delivery.
type task struct {
	eventlog.Chunk
	lines     int64           // processed, and waiting to be delivered
	previous  <-chan struct{} // closed once the chunk before it has been delivered
	delivered chan struct{}
}

func (r *run) work() {
	buffer, worker := buffers.Get().(*[]byte), r.NewWorker()
	defer buffers.Put(buffer)
	for {
		t, ok := r.read(buffer)
		if !ok {
			worker.Close()
			return
		}
		if !r.complete(t, worker) {
			return
		}
	}
}

// read is step 1. It returns false when there is nothing more to do.
func (r *run) read(buffer *[]byte) (t task, ok bool) {
	r.reading.Lock()
	defer r.reading.Unlock()
	if r.lastWasHuge {
		<-r.lastDelivered
	}
	r.readErr = cmp.Or(r.readErr, r.ctx.Err())
	if r.readErr != nil || r.stopped.Load() {
		return t, false
	}
	t.Chunk, r.readErr = r.Reader.Read(*buffer) // it turns its own panic into a lasting error
	if r.readErr != nil {
		return t, false
	}
	// Where one line outgrew the buffer, more like it tend to follow.
	if grown := cap(t.Data); cap(*buffer) < grown && grown <= maxKeptBuffer {
		*buffer = t.Data
	}
	r.lastWasHuge = len(t.Data) > hugeChunkSize
	// A small log, or one poll of a growing one, needs only the caller's goroutine.
	r.chunks++
	if r.chunks > 1 && r.unstarted > 0 {
		r.unstarted--
		r.workers.Go(r.work)
	}
	t.previous, t.delivered = r.lastDelivered, make(chan struct{})
	r.lastDelivered = t.delivered
	return t, true
}

// complete is steps 2 and 3, which it repeats if the worker gets full. It returns false if the Pipeline is broken.
func (r *run) complete(t task, worker Worker) (ok bool) {
	var err error
	defer func() { // also after runtime.Goexit, which t.Fatal calls in a listener
		<-t.previous
		if !ok && r.broken == nil {
			r.broken = cmp.Or(err, fmt.Errorf("%s: stopped by runtime.Goexit", r.path))
			r.stopped.Store(true)
		}
		close(t.delivered)
	}()
	for {
		panicked := panics.Run(r.path, func() { t.process(worker) })
		<-t.previous
		if r.broken != nil {
			return false
		}
		err = panics.Catch(r.path, func() error { return r.deliver(&t, worker, panicked) })
		if err != nil || len(t.Data) == 0 {
			return err == nil
		}
	}
}

// process takes lines off the chunk until it is empty or the worker is full.
func (t *task) process(worker Worker) {
	t.lines = 0
	for full := false; !full && len(t.Data) > 0; {
		end := bytes.IndexByte(t.Data, '\n') + 1
		t.lines++
		full = worker.Process(t.Data[:end:end])
		t.Data = t.Data[end:]
	}
}

// deliver reports the chunk's problems, and then delivers the processed lines unless processing panicked.
func (r *run) deliver(t *task, worker Worker, panicked error) error {
	for _, problem := range t.Problems {
		r.Report(r.at.Place(problem))
	}
	t.Problems = nil
	r.at.Enter(t.Part)
	before := r.at
	r.at.Line += t.lines
	if panicked != nil {
		return fmt.Errorf("%w, at line %d of %s", panicked, r.at.Line, t.Part)
	}
	return worker.Deliver(before)
}
