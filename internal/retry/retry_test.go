package retry_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sparklog/sparklog/internal/retry"
)

func TestDoStopsAtTheFirstLimit(t *testing.T) {
	for name, c := range map[string]struct {
		policy   retry.Policy
		fail     error
		attempts int
		want     error
	}{
		"success":       {attempts: 1},
		"attempts":      {retry.Policy{MaxAttempts: 3}, io.EOF, 3, io.EOF},
		"elapsed":       {retry.Policy{MaxElapsed: 3500 * time.Millisecond}, io.EOF, 5, io.EOF},
		"permanent":     {retry.Policy{}, fmt.Errorf("wrapped: %w", retry.Permanent(io.EOF)), 1, io.EOF},
		"not retryable": {retry.Policy{Retryable: func(error) bool { return false }}, io.EOF, 1, io.EOF},
		"context":       {retry.Policy{}, io.EOF, 10, context.DeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), 9500*time.Millisecond)
			defer cancel()
			c.policy.FirstDelay, c.policy.MaxDelay = time.Second, time.Second
			calls := 0
			last, err := retry.Value(ctx, c.policy, func() (int, error) {
				calls++
				return calls, c.fail
			})
			if last != c.attempts || !errors.Is(err, c.want) {
				t.Errorf("%s: %d attempts and %v, want %d and %v", name, last, err, c.attempts, c.want)
			}
		})
	}
}

func TestDelaysDoubleUpToTheMaximum(t *testing.T) {
	p := retry.Policy{FirstDelay: time.Second, MaxDelay: time.Minute}
	for n, least := range map[int]time.Duration{1: time.Second, 2: 2 * time.Second, 6: 32 * time.Second, 1000: time.Minute} {
		if got := p.Delay(n); got < least || got > min(least*3/2, time.Minute) {
			t.Errorf("delay %d is %v, want %v and up to half more", n, got, least)
		}
	}
}
