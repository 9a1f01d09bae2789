// Package pipeline passes a log's lines through a filter on all cores, and hands on
// what comes out in the log's order. Its memory does not grow with the log.
package pipeline

import (
	"cmp"
	"context"
	"errors"
	"io"
	"runtime"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/panics"
)

const (
	batchSize  = 512 << 10
	maxBatches = 8 // about as many as one decompressor can fill
	// A line past hugeLine is not copied, and nothing more is read until it is delivered.
	hugeLine = 16 << 20

	// A followed log is looked at less often the longer it is quiet.
	minPoll, maxPoll = 50 * time.Millisecond, 500 * time.Millisecond
)

// A Job says what to do with a log. Write and Report are called in the log's
// order, on the goroutine that called [Run].
type Job struct {
	// Filter is called for each line, blank ones too, on many goroutines at once.
	Filter func(eventlog.StoredLine, *Output)
	// Write takes whole lines of Filter's output. It may be nil if there is none.
	Write func(lines []byte) error
	// Report takes the log's own problems, and Filter's notes.
	Report func(eventlog.Problem)
	// Progress, which may be nil, is told how many of the stored bytes are done.
	Progress func(done, total int64)
	// Follow makes Run wait for a log in progress to finish.
	Follow bool
}

// Run does job with every line of log. A panic in reading it, or in one of job's functions, is returned as an error.
func Run(ctx context.Context, log *eventlog.Log, job Job) error {
	reading, stop := context.WithCancel(ctx)
	defer stop()
	free := make(chan *batch, min(runtime.GOMAXPROCS(0)+2, maxBatches))
	stock(free)
	inOrder := make(chan *batch, cap(free))
	var readErr, writeErr error
	go func() {
		defer close(inOrder)
		readErr = panics.Catch(log.Path, func() error { return job.read(reading, log, free, inOrder) })
	}()
	for b := range inOrder {
		writeErr = cmp.Or(writeErr, <-b.filtered)
		if writeErr == nil {
			writeErr = panics.Catch(log.Path, func() error { return b.deliver(job) })
		}
		if writeErr != nil {
			stop()
		}
		free <- b
	}
	if writeErr != nil {
		return writeErr
	}
	return readErr
}

func stock(free chan<- *batch) {
	for range cap(free) {
		free <- newBatch()
	}
}

func (job Job) read(ctx context.Context, log *eventlog.Log, free chan *batch, inOrder chan<- *batch) error {
	lines := log.NewLineReader(ctx)
	defer lines.Close()
	for pause := minPoll; ctx.Err() == nil; {
		b := <-free
		err := b.fill(lines)
		if pause = min(pause+minPoll, maxPoll); len(b.lines) > 0 {
			pause = minPoll
		}
		go b.filter(job.Filter)
		if inOrder <- b; b.huge {
			for range cap(free) {
				<-free
			}
			stock(free) // the old ones have grown to the line's size
		}
		switch waiting := errors.Is(err, eventlog.ErrNoMoreYet); {
		case waiting && job.Follow:
			select {
			case <-time.After(pause):
			case <-ctx.Done():
			}
		case waiting || errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return err
		}
	}
	return ctx.Err()
}
