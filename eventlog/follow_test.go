package eventlog_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/testkit"
)

func TestFollowPollsAQuietLogLessOften(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sizes := []int64{1, 1, 2, 2}
		var waits []time.Duration
		last := time.Now()
		options := eventlog.FollowOptions{MaxPoll: 5 * time.Second, QuietSince: last.Add(-98 * time.Second)}
		testkit.Check(t, eventlog.Follow(t.Context(), options, func() (int64, error) {
			waits, last = append(waits, time.Since(last)), time.Now()
			if len(waits) == len(sizes) {
				return 0, nil
			}
			return sizes[len(waits)-1], eventlog.ErrNoMoreYet
		}))
		if want := []time.Duration{0, 4900 * time.Millisecond, 5 * time.Second, 100 * time.Millisecond}; !slices.Equal(waits, want) {
			t.Errorf("waited %v, want %v", waits, want)
		}
	})
}

func TestFollowEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancelCause(t.Context())
	cause := errors.New("interrupted")
	cancel(cause)
	err := eventlog.Follow(ctx, eventlog.FollowOptions{}, func() (int64, error) { return 0, eventlog.ErrNoMoreYet })
	if !errors.Is(err, cause) {
		t.Errorf("got %v", err)
	}
}
