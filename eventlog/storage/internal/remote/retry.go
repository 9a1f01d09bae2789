package remote

import (
	"context"
	"errors"
	"time"

	"github.com/sparklog/sparklog/internal/retry"
)

// Retries is the retry policy of every remote store. Its delays add up to between six and ten seconds.
var Retries = retry.Policy{FirstDelay: 100 * time.Millisecond, MaxDelay: 10 * time.Second, MaxAttempts: 7}

// Retry calls op under [Retries]. op returns an error marked by [retry.Permanent] to stop at once.
func Retry[T any](ctx context.Context, op func() (T, error)) (T, error) {
	value, err := retry.Value(ctx, Retries, op)
	switch {
	case retry.IsPermanent(err):
		err = errors.Unwrap(err) // the mark must not stop a caller's own retries
	case err != nil && ctx.Err() != nil:
		err = context.Cause(ctx)
	}
	return value, err
}
