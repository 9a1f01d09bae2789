package remote

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// An operation is tried Attempts times. The pauses double from FirstPause, and
// come to between six and ten seconds.
const (
	Attempts   = 7
	FirstPause = 100 * time.Millisecond
)

// Pause returns how long to wait after the nth failure in a row.
func Pause(n int) time.Duration {
	least := FirstPause << (n - 1)
	return least + rand.N(least/2)
}

type pauses struct{ failures int }

func (p *pauses) Reset() { p.failures = 0 }

func (p *pauses) NextBackOff() time.Duration {
	p.failures++
	return Pause(p.failures)
}

// Retry calls op until it succeeds, returns an error wrapped by [Final], or has
// had all its attempts.
func Retry[T any](ctx context.Context, op func() (T, error)) (T, error) {
	return backoff.Retry(ctx, op, backoff.WithBackOff(&pauses{}), backoff.WithMaxTries(Attempts))
}

// Final marks an error that another try would not cure.
func Final(err error) error { return backoff.Permanent(err) }
