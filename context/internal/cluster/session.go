package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/nats/natsconn"
)

// leastPatience lets a cluster elect a leader, however short the wait for workers is.
const leastPatience = 30 * time.Second

// session is a driver's or a worker's presence in a pool.
type session struct {
	pool     pool
	address  string
	logger   *slog.Logger
	replicas int // 0 for as many as fit
	patience time.Duration
	lease    time.Duration

	control *nats.Conn
	js      jetstream.JetStream // on a second connection, so that no heartbeat waits behind a shuffle
}

// join connects to one of the servers, with the credentials in security, for the pool that c names.
func join(ctx context.Context, servers string, security, c *conf.SparkConf, logger *slog.Logger) (_ *session, err error) {
	r := c.Reader()
	s := &session{
		pool: pool(conf.ClusterPool.Read(r)), logger: logger, replicas: conf.ClusterReplicas.Read(r),
		patience: max(conf.RegisteredWait.Read(r), leastPatience), lease: conf.ClusterLease.Read(r),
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
	return persist(ctx, s.patience, func(ctx context.Context) error {
		_, err := s.js.AccountInfo(ctx) // says so if the account has no JetStream
		return err
	})
}

// every calls f after each pause until ctx ends.
func every(ctx context.Context, pause time.Duration, f func()) {
	for {
		select {
		case <-time.After(pause):
			f()
		case <-ctx.Done():
			return
		}
	}
}
