package cluster

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	firstTimeout = time.Second
	retryPause   = 25 * time.Millisecond
	longestPause = 250 * time.Millisecond
)

// JetStream's codes for what package jetstream has no name for.
const (
	codeNoPeers         jetstream.ErrorCode = 10005
	codeNotAvailable    jetstream.ErrorCode = 10008
	codeNotLeader       jetstream.ErrorCode = 10009
	codeStreamOffline   jetstream.ErrorCode = 10118
	codeTooManyRequests                     = http.StatusTooManyRequests
)

// final marks an error that another attempt would only repeat.
type final struct{ error }

func (f final) Unwrap() error { return f.error }

// persist repeats an attempt through the loss of a server or the election of a leader, for
// about patience. Each attempt that runs out of time doubles the time for the next.
func persist(ctx context.Context, patience time.Duration, attempt func(context.Context) error) error {
	began, timeout, pause := time.Now(), firstTimeout, retryPause
	for {
		limited, cancel := context.WithTimeout(ctx, timeout)
		err := attempt(limited)
		if err != nil && limited.Err() != nil {
			timeout = min(2*timeout, 8*firstTimeout)
		}
		cancel()
		if err == nil || !mayPass(err) || time.Since(began) > patience {
			return err
		}
		select {
		case <-time.After(pause):
			pause = min(2*pause, longestPause)
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func mayPass(err error) bool {
	if _, ok := errors.AsType[final](err); ok || errors.Is(err, nats.ErrConnectionClosed) {
		return false
	}
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return !ok || refusal.Code == codeTooManyRequests ||
		slices.Contains([]jetstream.ErrorCode{codeNotAvailable, codeNotLeader, codeStreamOffline, jetstream.JSErrCodeStreamNotFound}, refusal.ErrorCode)
}
