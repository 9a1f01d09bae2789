package natsbus

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sparklog/sparklog/eventlog"
)

// A followed log is looked at less often the longer it is quiet.
const (
	minPoll = 100 * time.Millisecond
	maxPoll = 5 * time.Second
)

// lineHandlers are given what a log holds. Each may return io.EOF to stop.
type lineHandlers struct {
	line    func(eventlog.StoredLine) error
	problem func(eventlog.Problem) error
	// pause is called at the present end of a log in progress, with the size that was read.
	pause func(size int64) error
	// end, which may be nil, is called likewise at the end of a finished log.
	end func(size int64)
}

func eachLine(ctx context.Context, log *eventlog.Log, on lineHandlers) error {
	lines := log.NewLineReader(ctx)
	defer lines.Close()
	for {
		line, err := lines.Next()
		problem, isProblem := errors.AsType[eventlog.Problem](err)
		switch {
		case err == nil && line.Number > 0:
			err = on.line(line)
		case isProblem:
			err = on.problem(problem)
		case errors.Is(err, eventlog.ErrNoMoreYet):
			_, size := lines.Progress()
			err = on.pause(size)
		case errors.Is(err, io.EOF) && on.end != nil:
			_, size := lines.Progress()
			on.end(size)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// awaitPoll waits until it is time to look at a log again.
func awaitPoll(ctx context.Context, grew time.Time) error {
	if !sleep(ctx, min(max(time.Since(grew)/20, minPoll), maxPoll)) {
		return context.Cause(ctx)
	}
	return nil
}

// awaitChange returns a log once it has changed, or once the deadline has passed, unless that is zero.
func awaitChange(ctx context.Context, log *eventlog.Log, grew, deadline time.Time) (*eventlog.Log, error) {
	for {
		if err := awaitPoll(ctx, grew); err != nil {
			return nil, err
		}
		now, err := log.Refresh(ctx)
		if err != nil || now.Fingerprint() != log.Fingerprint() || !deadline.IsZero() && time.Now().After(deadline) {
			return now, err
		}
	}
}
