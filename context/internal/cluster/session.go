package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/nats/natsconn"
	"github.com/sparklog/sparklog/internal/retry"
)

// minRetryLimit is long enough for a NATS cluster to elect a leader, however short the wait for workers is.
const minRetryLimit = 30 * time.Second

// session is a driver's or a worker's connection to a pool.
type session struct {
	pool       pool
	address    string
	logger     *slog.Logger
	replicas   int // 0 for as many as fit
	retryLimit time.Duration
	lease      time.Duration

	control *nats.Conn
	js      jetstream.JetStream // on a second connection, so that no heartbeat waits behind a shuffle
}

// join connects to one of the servers, with the credentials in security, for the pool that c names.
func join(ctx context.Context, servers string, security, c *conf.SparkConf, logger *slog.Logger) (_ *session, err error) {
	r := c.Reader()
	s := &session{
		pool: pool(conf.ClusterPool.Read(r)), logger: logger, replicas: conf.ClusterReplicas.Read(r),
		retryLimit: max(conf.RegisteredWait.Read(r), minRetryLimit), lease: conf.ClusterLease.Read(r),
	}
	dialer, err := natsconn.NewDialer(servers, security, logger)
	if err = errors.Join(err, r.Err()); err != nil {
		return nil, err
	}
	s.address = dialer.Address()
	if s.control, err = dialer.Dial(); err != nil {
		return nil, err
	}
	data, err := dialer.Dial()
	if err == nil {
		s.js, err = jetstream.New(data)
	}
	if err == nil {
		err = s.checkServer(ctx)
	}
	if err != nil {
		s.control.Close()
		data.Close()
		return nil, fmt.Errorf("joining the pool %q at %s: %w", s.pool, s.address, err)
	}
	return s, nil
}

func (s *session) close() {
	s.control.Close()
	s.js.Conn().Close()
}

func (s *session) checkServer(ctx context.Context) error {
	if limit := s.control.MaxPayload(); limit < 2*chunkSize {
		return fmt.Errorf("the server's max_payload is %d, and must be at least %d", limit, 2*chunkSize)
	}
	return request(ctx, s.retryLimit, func(ctx context.Context) error {
		_, err := s.js.AccountInfo(ctx) // fails if the account has no JetStream
		return err
	})
}

// operatorErrors come as "service unavailable", but last until an operator acts. A job fails on them at once.
var operatorErrors = []jetstream.ErrorCode{
	jetstream.JSErrCodeJetStreamNotEnabled, jetstream.JSErrCodeJetStreamNotEnabledForAccount, 10023, // insufficient resources
}

// request calls attempt until it succeeds, fails for good or has been tried for about limit. That outlasts the loss of a server
// or the election of a leader. An attempt gets a second, and twice as long after each that has timed out, up to eight seconds.
func request(ctx context.Context, limit time.Duration, attempt func(context.Context) error) error {
	policy := retry.Policy{
		FirstDelay: 25 * time.Millisecond, MaxDelay: 250 * time.Millisecond, MaxElapsed: limit, Retryable: natsconn.IsTemporary,
	}
	timeout := time.Second
	return policy.Do(ctx, func() error {
		limited, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		err := attempt(limited)
		if limited.Err() != nil {
			timeout = min(2*timeout, 8*time.Second)
		}
		if answer, ok := errors.AsType[*jetstream.APIError](err); ok && slices.Contains(operatorErrors, answer.ErrorCode) {
			return retry.Permanent(err)
		}
		return err
	})
}
