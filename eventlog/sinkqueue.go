package eventlog

import (
	"bytes"
	"context"
	"fmt"
	"time"

	"github.com/sparklog/sparklog/conf"
)

// sinkQueueLines is how far a sink may fall behind before the listener waits for it.
const sinkQueueLines = 256

// queuedSink calls a sink on a goroutine of its own, so that one which never returns cannot hold up the file.
type queuedSink struct {
	sink         recoveringSink
	timeout      time.Duration // for one call of WriteLine or Flush
	closeTimeout time.Duration

	calls   chan Line     // an empty line asks for a flush
	drained chan struct{} // closed once calls is closed and empty
	stuck   error
}

func newQueuedSink(sink recoveringSink, r *conf.Reader, report func(error)) *queuedSink {
	timeout := conf.BusStuckTimeout.Read(r)
	q := &queuedSink{
		sink: sink, timeout: timeout, closeTimeout: timeout + conf.NATSStopTimeout.Read(r),
		calls: make(chan Line, sinkQueueLines), drained: make(chan struct{}),
	}
	go q.run(report)
	return q
}

// run makes the calls until one fails, and discards the rest.
func (q *queuedSink) run(report func(error)) {
	defer close(q.drained)
	var err error
	for line := range q.calls {
		if err != nil {
			continue
		}
		if line.JSON == nil {
			err = q.sink.Flush()
		} else {
			err = q.sink.WriteLine(line)
		}
		if err != nil {
			report(err)
		}
	}
}

func (q *queuedSink) WriteLine(line Line) error {
	line.JSON = bytes.Clone(line.JSON)
	return q.add(line)
}

func (q *queuedSink) Flush() error { return q.add(Line{}) }

func (q *queuedSink) add(line Line) error {
	select {
	case q.calls <- line:
		return nil
	default:
	}
	select {
	case q.calls <- line:
	case <-time.After(q.timeout):
		q.stuck = q.stuckFor(q.timeout)
	}
	return q.stuck
}

func (q *queuedSink) stuckFor(limit time.Duration) error {
	return fmt.Errorf("%s did not return within %v (%s)", q.sink.name, limit, conf.BusStuckTimeout.Key())
}

// Close waits for as long as the sink makes progress. A stuck sink is closed if it ever returns.
func (q *queuedSink) Close(ctx context.Context, complete bool) error {
	close(q.calls)
	q.awaitDrain()
	closed := make(chan error, 1)
	go func() {
		<-q.drained
		closed <- q.sink.Close(ctx, complete && q.stuck == nil)
	}()
	if q.stuck != nil {
		return q.stuck
	}
	select {
	case err := <-closed:
		return err
	case <-time.After(q.closeTimeout):
		return q.stuckFor(q.closeTimeout)
	}
}

func (q *queuedSink) awaitDrain() {
	for q.stuck == nil {
		left := len(q.calls)
		select {
		case <-q.drained:
			return
		case <-time.After(q.timeout):
			if len(q.calls) == left {
				q.stuck = q.stuckFor(q.timeout)
			}
		}
	}
}
