package natsbus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	requestTimeout = 5 * time.Second
	forever        = time.Duration(0) // as a patience
)

func (c *Client) patience(follow bool) time.Duration {
	if follow {
		return forever
	}
	return c.timeout
}

// finalError is one that trying again cannot mend.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// persist calls try until it succeeds, or has failed for the length of patience.
func (c *Client) persist(ctx context.Context, patience time.Duration, try func() error) error {
	start, pause := time.Now(), 10*time.Millisecond
	warnAt := start.Add(time.Second) // most elections are over sooner
	for {
		err := try()
		if _, final := errors.AsType[finalError](err); err == nil || final {
			return err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		err = c.withDenial(err)
		if patience != forever && errors.Is(err, ErrUnavailable) { // try has persisted itself
			return err
		}
		if patience != forever && (time.Since(start) > patience || needsAnOperator(err)) {
			return fmt.Errorf("%w at %s: stream %s: %w", ErrUnavailable, c.dialer.Address(), c.stream, err)
		}
		if time.Now().After(warnAt) {
			warnAt = time.Now().Add(30 * time.Second)
			c.logger.Warn("NATS is not available; still trying", "nats", c.dialer.Address(), "stream", c.stream, "error", err)
		}
		if !sleep(ctx, pause) {
			return fmt.Errorf("%w; before that: %w", context.Cause(ctx), err)
		}
		pause = min(2*pause, time.Second)
	}
}

// withDenial adds the likely cause to err. The server answers a forbidden request
// with silence, and says why apart.
func (c *Client) withDenial(err error) error {
	if c.conn != nil && errors.Is(c.conn.LastError(), nats.ErrPermissionViolation) && c.ledgerDenial() == nil {
		return fmt.Errorf("%w, after %w", err, c.conn.LastError())
	}
	return err
}

// isRefusal tells a server's considered answer from a passing fault.
func isRefusal(err error) bool {
	refusal, ok := errors.AsType[*jetstream.APIError](err)
	return ok && refusal.Code != 503
}

// errCannotCreate marks a server's considered refusal to create the stream.
var errCannotCreate = errors.New("cannot create the stream")

func needsAnOperator(err error) bool {
	return errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, errCannotCreate) || errors.Is(err, ErrNoStream)
}

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
