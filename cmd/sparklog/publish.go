package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
)

const (
	publishRescan = time.Second
	publishRetry  = time.Minute
)

func newPublish(s *session) *cobra.Command {
	var url string
	p := &publishing{logs: map[string]*publishState{}}
	command := &cobra.Command{
		Use:     "publish SOURCE --nats URL",
		Short:   "Send logs to NATS JetStream, redacted",
		Long:    "Send logs to NATS JetStream, redacted. Only the lines that the stream lacks are sent, so it is safe to run again.",
		Example: "  sparklog publish /tmp/spark-events --nats nats://127.0.0.1:4222 --follow",
		Args:    cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) (err error) {
			if p.client, err = s.connectNATS(url); err != nil {
				return err
			}
			defer p.client.Close()
			source, err := eventlog.OpenSource(command.Context(), args[0], s.conf)
			if err != nil {
				return err
			}
			defer source.Close()
			p.out, p.logger = command.OutOrStdout(), s.logger
			return p.run(command.Context(), source)
		},
	}
	addNATSFlag(command, &url)
	command.Flags().BoolVar(&p.follow, "follow", false, "go on as logs grow and new ones appear")
	command.Flags().BoolVar(&p.json, "json", false, "report each log as a line of JSON")
	return command
}

func addNATSFlag(command *cobra.Command, url *string) {
	command.Flags().StringVar(url, "nats", "", "the NATS servers, as `URL`s separated by commas (default: "+conf.NATSURL.Key()+")")
}

func (s *session) connectNATS(url string) (*natsbus.Client, error) {
	if url != "" {
		s.conf.Set(conf.NATSURL.Key(), url)
	}
	if !conf.NATSURL.IsSet(s.conf) {
		return nil, usageError{errors.New("--nats is required")}
	}
	return natsbus.Connect(s.conf, s.logger)
}

// publishing is one run of the command.
type publishing struct {
	follow, json bool
	client       *natsbus.Client
	out          io.Writer
	logger       *slog.Logger
	workers      sync.WaitGroup

	mu     sync.Mutex
	logs   map[string]*publishState // by key
	faults int
}

type publishState struct {
	retryAt time.Time // zero while it is published, and once there is no more to do
}

func (p *publishing) run(interrupt context.Context, source *eventlog.Source) error {
	ctx, abort := context.WithCancelCause(interrupt)
	defer abort(nil)
	logs, skipped, err := source.List(ctx)
	if err != nil {
		return err
	}
	for _, file := range skipped {
		p.logger.Info("skipped", "path", file.Path, "reason", file.Reason)
	}
	p.startNew(ctx, abort, logs)
	isOneLog := len(logs) == 1 && logs[0].Key() == strings.TrimSuffix(source.Location(), ".inprogress")
	for rescan := time.Tick(publishRescan); p.follow && !isOneLog && ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case <-rescan:
			if logs, _, err = source.List(ctx); err == nil {
				p.startNew(ctx, abort, logs)
			} else if ctx.Err() == nil {
				p.logger.Warn("cannot list the logs; still trying", "error", err)
			}
		}
	}
	p.workers.Wait()
	switch stopped := p.follow && interrupt.Err() != nil; {
	case ctx.Err() != nil && !stopped:
		return context.Cause(ctx)
	case p.faults > 0:
		return fmt.Errorf("%d of the logs could not be published whole", p.faults)
	}
	return nil
}

func (p *publishing) startNew(ctx context.Context, abort func(error), logs []*eventlog.Log) {
	p.mu.Lock()
	defer p.mu.Unlock()
	listed := make(map[string]*publishState, len(logs))
	for _, log := range logs {
		state := p.logs[log.Key()]
		if state == nil || !state.retryAt.IsZero() && time.Now().After(state.retryAt) {
			state = &publishState{}
			p.workers.Go(func() { p.publish(ctx, abort, log, state) })
		}
		listed[log.Key()] = state
	}
	p.logs = listed
}

func (p *publishing) publish(ctx context.Context, abort func(error), log *eventlog.Log, state *publishState) {
	result, err := p.client.Publish(ctx, log, p.follow)
	p.mu.Lock()
	defer p.mu.Unlock()
	switch {
	case err == nil:
		if err := p.report(log, result); err != nil {
			abort(err)
		}
	case ctx.Err() != nil:
	case errors.Is(err, natsbus.ErrUnavailable):
		abort(err)
	case errors.Is(err, eventlog.ErrNotALog), errors.Is(err, eventlog.ErrNoMoreYet):
		p.logger.Info("skipped", "path", log.Path, "reason", err)
		state.retryAt = time.Now().Add(publishRetry)
	default:
		p.faults++
		p.logger.Error("a log was not published", "error", err)
		if !errors.Is(err, natsbus.ErrCompacted) && !errors.Is(err, natsbus.ErrDifferentLog) {
			state.retryAt = time.Now().Add(publishRetry)
		}
	}
}

func (p *publishing) report(log *eventlog.Log, result natsbus.Published) (err error) {
	var damaged bool
	for _, problem := range result.Problems {
		p.logger.Warn("events are missing from a log", "path", log.Path, "problem", problem)
		damaged = damaged || problem.Kind != eventlog.Compacted
	}
	if damaged {
		p.faults++
	}
	if p.json {
		return json.NewEncoder(p.out).Encode(result)
	}
	var expired string
	if result.Expired > 0 {
		expired = fmt.Sprintf("; the first %d were sent before, and have expired", result.Expired)
	}
	_, err = fmt.Fprintf(p.out, "%s: sent %d of %d lines%s\n", result.Log, result.Sent, result.Lines, expired)
	return err
}
