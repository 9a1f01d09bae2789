package eventlog

import (
	"cmp"
	"context"
	"errors"
	"time"
)

const (
	minPoll        = 100 * time.Millisecond
	defaultMaxPoll = 500 * time.Millisecond
)

// FollowOptions says how often [Follow] polls. The zero value suits a person who is watching one log.
type FollowOptions struct {
	// MaxPoll is the longest wait between two reads. The default is 500 ms.
	MaxPoll time.Duration
	// QuietSince is when the log last grew. The default is the time of the call.
	QuietSince time.Time
}

// Follow reads a log as it grows, like tail -f. It calls read, and waits and calls it again for as long
// as the error matches [ErrNoMoreYet]. It returns any other result of read, or the cause of ctx's end.
//
// read consumes what is there, with [LineReader.ForEach] for example, and returns how many bytes of the
// log it has read so far. While that number stays the same, the wait grows from 100 ms to MaxPoll: it is
// a twentieth of the time for which the log has been quiet.
func Follow(ctx context.Context, options FollowOptions, read func() (size int64, err error)) error {
	grew, maxPoll := cmp.Or(options.QuietSince, time.Now()), cmp.Or(options.MaxPoll, defaultMaxPoll)
	size, err := read()
	for errors.Is(err, ErrNoMoreYet) {
		select {
		case <-time.After(min(max(time.Since(grew)/20, minPoll), maxPoll)):
		case <-ctx.Done():
			return context.Cause(ctx)
		}
		before := size
		size, err = read()
		if size != before {
			grew = time.Now()
		}
	}
	return err
}
