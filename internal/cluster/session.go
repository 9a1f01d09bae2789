package cluster

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/internal/natsconn"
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

	control *nats.Conn
	js      jetstream.JetStream // on a second connection, so that no heartbeat waits behind a shuffle

	leases jetstream.KeyValue // a key for each living driver
	lease  time.Duration
}

// join connects to one of the servers, with the credentials in security, and finds or founds the pool that c names.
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
		err = s.openLeases(ctx)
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

func (s *session) openLeases(ctx context.Context) error {
	if limit := s.control.MaxPayload(); limit < 2*chunkSize {
		return fmt.Errorf("the server's max_payload is %d, and must be at least %d", limit, 2*chunkSize)
	}
	return s.create(ctx, func(ctx context.Context, replicas int) (err error) {
		if _, err = s.js.AccountInfo(ctx); err != nil { // says so if the account has no JetStream
			return err
		}
		if s.leases, err = s.js.KeyValue(ctx, s.pool.leases()); errors.Is(err, jetstream.ErrBucketNotFound) {
			s.leases, err = s.js.CreateKeyValue(ctx, jetstream.KeyValueConfig{Bucket: s.pool.leases(), TTL: s.lease, Replicas: replicas})
		}
		if errors.Is(err, jetstream.ErrBucketExists) {
			return errors.New("another process is founding the pool")
		} else if err != nil {
			return err
		}
		status, err := s.leases.Status(ctx)
		if err == nil && status.TTL() > 0 {
			s.lease = status.TTL()
		}
		return err
	})
}

// create makes a bucket with the replicas that the settings ask for, or else with up to three.
func (s *session) create(ctx context.Context, attempt func(ctx context.Context, replicas int) error) error {
	replicas := max(s.replicas, 1)
	if s.replicas == 0 && s.control.ConnectedClusterName() != "" {
		replicas = 3
	}
	for ; ; replicas-- {
		err := persist(ctx, s.patience, func(ctx context.Context) error { return attempt(ctx, replicas) })
		if refusal, ok := errors.AsType[*jetstream.APIError](err); !ok || refusal.ErrorCode != codeNoPeers || s.replicas > 0 || replicas == 1 {
			return err
		}
		s.logger.Warn("NATS has too few servers for a bucket's copies, so it will keep fewer", "copies", replicas-1)
	}
}

// renew keeps workers from taking a run's bucket for a dead driver's.
func (s *session) renew(ctx context.Context, app *application) error {
	return persist(ctx, s.patience, func(ctx context.Context) error {
		_, err := s.leases.PutString(ctx, app.Run, app.ID)
		return err
	})
}

// createBucket comes after the lease, so that the bucket is never without one.
func (s *session) createBucket(ctx context.Context, app *application) error {
	if err := s.renew(ctx, app); err != nil {
		return err
	}
	return s.create(ctx, func(ctx context.Context, replicas int) error {
		_, err := s.js.CreateObjectStore(ctx, jetstream.ObjectStoreConfig{Bucket: s.pool.bucket(app.Run), Description: app.ID, Replicas: replicas})
		return err
	})
}

func (s *session) deleteBucket(ctx context.Context, run string) error {
	return persist(ctx, s.patience, func(ctx context.Context) error {
		if err := s.js.DeleteObjectStore(ctx, s.pool.bucket(run)); !errors.Is(err, jetstream.ErrBucketNotFound) {
			return err
		}
		return nil
	})
}

// sweep deletes the buckets of dead drivers until ctx ends. It has to look, because a lease
// expires in silence. A bucket gets a second look, by which time a driver whose lease ran
// out while NATS was down has renewed it.
func (s *session) sweep(ctx context.Context) {
	var suspects map[string]bool
	every(ctx, s.lease/2, func() {
		earlier := suspects
		suspects = s.unleased(ctx)
		for run := range suspects {
			if !earlier[run] {
				continue
			}
			if err := s.deleteBucket(ctx, run); err != nil && ctx.Err() == nil {
				s.logger.Warn("a dead driver's data could not be removed", "bucket", s.pool.bucket(run), "error", err)
			} else if err == nil {
				s.logger.Info("removed a dead driver's data", "bucket", s.pool.bucket(run))
			}
		}
	})
}

// unleased leaves out whatever NATS cannot answer for at present.
func (s *session) unleased(ctx context.Context) map[string]bool {
	runs := map[string]bool{}
	for stream := range s.js.StreamNames(ctx).Name() {
		if run, ours := strings.CutPrefix(stream, objectStream(s.pool.bucket(""))); ours {
			if _, err := s.leases.Get(ctx, run); errors.Is(err, jetstream.ErrKeyNotFound) {
				runs[run] = true
			}
		}
	}
	return runs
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
