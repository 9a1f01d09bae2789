package cluster

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sparklog/sparklog/internal/nats/natsconn"
	"github.com/sparklog/sparklog/internal/retry"
)

// leaseName names the consumer that serves as the lease on a run's stream. It gets no messages.
// NATS deletes it once the driver has not been subscribed for spark.cluster.lease. The server
// keeps that time, and only while it runs, so no clocks are compared and an outage ends no lease.
const leaseName = "lease"

// createStream makes a run's stream with the replicas that the settings ask for, or else with up to three, and leases it.
func (s *session) createStream(ctx context.Context, app *application) error {
	config := jetstream.StreamConfig{
		Name: s.pool.stream(app.Run), Description: app.ID, Subjects: []string{s.pool.blocks(app.Run) + ">"},
		MaxMsgsPerSubject: 1, AllowDirect: true, Replicas: max(s.replicas, 1),
	}
	if s.replicas == 0 && s.control.ConnectedClusterName() != "" {
		config.Replicas = 3
	}
	for {
		err := request(ctx, s.retryLimit, func(ctx context.Context) error {
			_, err := s.js.CreateStream(ctx, config)
			return err
		})
		if err == nil {
			break
		}
		answer, ok := errors.AsType[*jetstream.APIError](err)
		if !ok || answer.ErrorCode != natsconn.CodeNoPeers || s.replicas > 0 || config.Replicas == 1 {
			return err
		}
		config.Replicas--
		s.logger.Warn("NATS has too few servers for the copies of the application's data, so it will keep fewer", "copies", config.Replicas)
	}
	if _, err := s.control.Subscribe(s.pool.presence(app.Run), func(*nats.Msg) {}); err != nil {
		return err
	}
	return s.takeLease(ctx, app.Run)
}

// takeLease creates or renews the lease. It also restores one that expired while the driver was disconnected.
func (s *session) takeLease(ctx context.Context, run string) error {
	return request(ctx, s.retryLimit, func(ctx context.Context) error {
		_, err := s.js.CreateOrUpdatePushConsumer(ctx, s.pool.stream(run), jetstream.ConsumerConfig{
			Durable: leaseName, InactiveThreshold: s.lease, DeliverSubject: s.pool.presence(run),
			FilterSubject: s.pool.blocks(run) + leaseName, AckPolicy: jetstream.AckNonePolicy,
		})
		return err
	})
}

func (s *session) deleteStream(ctx context.Context, name string) error {
	return request(ctx, s.retryLimit, func(ctx context.Context) error {
		if err := s.js.DeleteStream(ctx, name); !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
		return nil
	})
}

// deleteAbandonedStreams deletes the streams of dead drivers, at once and then regularly until ctx ends. Every
// driver and worker does so, because NATS announces no expiry.
func (s *session) deleteAbandonedStreams(ctx context.Context) {
	look := func() {
		for name := range s.js.StreamNames(ctx).Name() {
			if !strings.HasPrefix(name, s.pool.stream("")) || !s.abandoned(ctx, name) {
				continue
			}
			if err := s.deleteStream(ctx, name); err == nil {
				s.logger.Info("removed a dead driver's data", "stream", name)
			} else if ctx.Err() == nil {
				s.logger.Warn("a dead driver's data could not be removed", "stream", name, "error", err)
			}
		}
	}
	look()
	retry.Every(ctx, s.lease/2, look)
}

// abandoned reports whether a stream's lease has expired. It is false if NATS cannot say, and for a stream too new to have a lease.
func (s *session) abandoned(ctx context.Context, name string) bool {
	stream, err := s.js.Stream(ctx, name)
	if err != nil || stream.CachedInfo().State.Consumers > 0 || time.Since(stream.CachedInfo().Created) < s.lease {
		return false
	}
	_, err = stream.PushConsumer(ctx, leaseName) // a server that has just started may not have counted it
	return errors.Is(err, jetstream.ErrConsumerNotFound)
}
