// Package transport is the JetStream connection that publishers and consumers share. [Client] opens the stream and
// retries requests, [Cursor] reads messages in stream order, and [Ledger] records how much of each log was sent.
package transport

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/nats/natsconn"
	"github.com/sparklog/sparklog/internal/retry"
)

// Package natsbus documents these.
var (
	ErrUnavailable = errors.New("cannot use NATS")
	ErrNoStream    = errors.New("there is no such stream")
)

// Client is a connection to the stream of events. It is safe for concurrent use.
type Client struct {
	Dialer *natsconn.Dialer
	Logger *slog.Logger
	Conn   *nats.Conn
	js     jetstream.JetStream

	StreamName, Prefix string
	replicas           int
	maxAge             time.Duration
	maxBytes           int64
	Backlog            int64
	StopTimeout        time.Duration
	Timeout            time.Duration
	GapWait            time.Duration
	Redactor           *conf.Redactor
}

// NewClient reads the settings and does not connect. logger may be nil.
func NewClient(c *conf.SparkConf, logger *slog.Logger) (*Client, error) {
	r := c.Reader()
	client := &Client{
		Logger:      cmp.Or(logger, slog.Default()),
		StreamName:  conf.NATSStream.Read(r),
		Prefix:      conf.NATSSubjectPrefix.Read(r),
		replicas:    conf.NATSReplicas.Read(r),
		maxAge:      conf.NATSMaxAge.Read(r),
		maxBytes:    conf.NATSMaxBytes.Read(r),
		Backlog:     conf.NATSBacklog.Read(r),
		StopTimeout: conf.NATSStopTimeout.Read(r),
		Timeout:     conf.NATSTimeout.Read(r),
		GapWait:     conf.NATSGapWait.Read(r),
		Redactor:    conf.RedactionRegex.Read(r),
	}
	urls := conf.NATSURL.Read(r)
	if r.Err() != nil {
		return nil, r.Err()
	}
	if urls == "" {
		return nil, errors.New(conf.NATSURL.Key() + " is not set")
	}
	var err error
	// No reconnect buffer: messages kept through an outage would overtake those that the outage lost.
	client.Dialer, err = natsconn.NewDialer(urls, c, client.Logger, nats.ReconnectBufSize(-1))
	return client, err
}

// Dial tries each server once.
func (c *Client) Dial() (err error) {
	if c.Conn, err = c.Dialer.Dial(); err != nil {
		return err
	}
	c.js, err = jetstream.New(c.Conn)
	return err
}

// Close ends the connection. Call it when the client's other calls have returned.
func (c *Client) Close() {
	if c.Conn != nil {
		c.Conn.Close()
	}
}

const (
	RequestTimeout = 5 * time.Second
	Forever        = time.Duration(0) // as a timeout for Retry
)

// RetryTimeout returns how long to retry: for ever when following, and otherwise spark.eventLog.nats.timeout.
func (c *Client) RetryTimeout(follow bool) time.Duration {
	if follow {
		return Forever
	}
	return c.Timeout
}

// Retry calls op until it succeeds or returns a [retry.Permanent] error. Unless timeout is [Forever], it gives up
// with [ErrUnavailable] after that long, or at once if only an operator can help.
func (c *Client) Retry(ctx context.Context, timeout time.Duration, op func() error) error {
	policy := retry.Policy{FirstDelay: 10 * time.Millisecond, MaxDelay: time.Second, MaxElapsed: timeout}
	warnAt := time.Now().Add(time.Second) // most elections are over sooner
	policy.Retryable = func(err error) bool {
		needsOperator := errors.Is(err, nats.ErrPermissionViolation) || errors.Is(err, errCannotCreate) || errors.Is(err, ErrNoStream)
		if ctx.Err() != nil || timeout != Forever && (needsOperator || errors.Is(err, ErrUnavailable)) {
			return false
		}
		if time.Now().After(warnAt) {
			warnAt = time.Now().Add(30 * time.Second)
			c.Logger.Warn("NATS is not available; still trying", "nats", c.Dialer.Address(), "stream", c.StreamName, "error", err)
		}
		return true
	}
	err := policy.Do(ctx, func() error {
		err := op()
		if err == nil || retry.IsPermanent(err) {
			return err
		}
		return cmp.Or(context.Cause(ctx), c.withPermissionError(err))
	})
	if err == nil || retry.IsPermanent(err) || ctx.Err() != nil || errors.Is(err, ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w at %s: stream %s: %w", ErrUnavailable, c.Dialer.Address(), c.StreamName, err)
}

// withPermissionError adds the connection's permission error to err. The server does not answer a forbidden request; it
// reports the violation on the connection.
func (c *Client) withPermissionError(err error) error {
	if c.Conn != nil && errors.Is(c.Conn.LastError(), nats.ErrPermissionViolation) && c.ledgerPermissionError() == nil {
		return fmt.Errorf("%w, after %w", err, c.Conn.LastError())
	}
	return err
}
