package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/nats/natsserver"
)

// startDemoNATS runs an embedded server for the demo's events, unless the settings name one.
func (s *session) startDemoNATS() (stop func(), err error) {
	if conf.NATSURL.IsSet(s.conf) {
		return func() {}, nil
	}
	dir, err := os.MkdirTemp("", "sparklog-demo-nats-")
	if err != nil {
		return nil, err
	}
	server, err := natsserver.Start(dir)
	if err != nil {
		return nil, errors.Join(err, os.RemoveAll(dir))
	}
	s.conf.Set(conf.NATSURL.Key(), server.ClientURL()).SetIfMissing(conf.NATSMaxBytes.Key(), "64m")
	fmt.Fprintf(s.stderr, "While the demo runs, its events are in NATS: sparklog subscribe --nats %s\n", server.ClientURL())
	return func() {
		server.Close()
		os.RemoveAll(dir)
	}, nil
}

// watchJobs is the demo's consumer. It reports an application's jobs until that ends.
func (s *session) watchJobs(ctx context.Context, c *conf.SparkConf, appID string) error {
	client, err := natsbus.Connect(c, s.logger)
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	report := events.ListenerFunc(func(e events.Event) {
		switch e := e.(type) {
		case *events.JobEnd:
			s.logger.Info("a NATS consumer saw a job end", "job", e.JobID, "result", e.Result.Result)
		case *events.ApplicationEnd:
			stop(io.EOF)
		}
	})
	subscription := natsbus.Subscription{Apps: []string{appID}, Events: fullEventNames([]string{"JobEnd", "ApplicationEnd"}), Follow: true}
	err = client.Listen(ctx, subscription, func(natsbus.LogID) events.Listener { return report })
	if errors.Is(err, io.EOF) {
		return nil
	}
	return err
}
