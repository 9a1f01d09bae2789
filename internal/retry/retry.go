// Package retry repeats an operation that fails, with exponential backoff.
package retry

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"
)

// Policy says how often and for how long to retry. With neither limit, retries end only with the context.
type Policy struct {
	FirstDelay  time.Duration    // after the first failure; each later delay is twice the last
	MaxDelay    time.Duration    // where the doubling stops; required
	MaxAttempts int              // 0 means no limit
	MaxElapsed  time.Duration    // a failure later than this after the start is the last; 0 means no limit
	Retryable   func(error) bool // nil means every error that is not marked by [Permanent]
}

// Delay returns how long to wait after the nth failure in a row, counting from 1.
// It adds up to half at random, so that clients that failed together do not retry together.
func (p Policy) Delay(n int) time.Duration {
	delay := p.FirstDelay
	for ; n > 1 && delay < p.MaxDelay; n-- {
		delay *= 2
	}
	return min(delay+rand.N(delay/2+1), p.MaxDelay)
}

// Do calls op until it succeeds, fails with an error that is not retryable, or reaches a limit, and returns op's last error.
// If ctx ends first, the error wraps both the context's cause and op's last error.
func (p Policy) Do(ctx context.Context, op func() error) error {
	start := time.Now()
	for attempt := 1; ; attempt++ {
		err := op()
		if err == nil || IsPermanent(err) || p.Retryable != nil && !p.Retryable(err) {
			return err
		}
		if attempt == p.MaxAttempts || p.MaxElapsed > 0 && time.Since(start) > p.MaxElapsed {
			return err
		}
		if !Sleep(ctx, p.Delay(attempt)) {
			if errors.Is(err, context.Cause(ctx)) {
				return err
			}
			return fmt.Errorf("%w; before that: %w", context.Cause(ctx), err)
		}
	}
}

// Value is [Policy.Do] for an operation with a result. It returns the result of the last attempt.
func Value[T any](ctx context.Context, p Policy, op func() (T, error)) (value T, err error) {
	err = p.Do(ctx, func() (err error) {
		value, err = op()
		return err
	})
	return value, err
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// Permanent marks err as not worth retrying, and returns nil for nil. The mark stays on the error that Do returns,
// so an enclosing retry loop stops too. Compare such an error with [errors.Is].
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

// IsPermanent reports whether err, or an error that it wraps, was marked by [Permanent].
func IsPermanent(err error) bool {
	_, ok := errors.AsType[permanentError](err)
	return ok
}

// Sleep waits for d, and returns false at once if ctx ends first.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// Every calls f after each pause until ctx ends.
func Every(ctx context.Context, pause time.Duration, f func()) {
	for Sleep(ctx, pause) {
		f()
	}
}
