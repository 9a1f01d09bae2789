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

// awaitChange returns a log in progress once it is finished or has another size.
func awaitChange(ctx context.Context, log *eventlog.Log, grew time.Time) (*eventlog.Log, error) {
	for {
		if err := awaitPoll(ctx, grew); err != nil {
			return nil, err
		}
		if now, err := log.Refresh(ctx); err != nil || !now.InProgress || now.Size != log.Size {
			return now, err
		}
	}
}
