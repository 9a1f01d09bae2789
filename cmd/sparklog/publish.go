package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/history/catalog"
)

const (
	publishRescan = time.Second
	publishRetry  = time.Minute
	refusedRetry  = 10 * time.Second
)

func newPublish(s *session) *cobra.Command {
	var url string
	p := &publishing{}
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
	chooser      *catalog.Chooser
	workers      sync.WaitGroup

	mu     sync.Mutex
	logs   map[string]*publishState // of those in the source, by key
	passed map[string]bool          // the paths of the logs that give way to another
	faults int                      // of logs that are not in logs
}

// publishState is what became of a log when it was last published.
type publishState struct {
	running     bool
	fingerprint string    // of what was read
	notBefore   time.Time // keeps a refused log that grows from being read at every scan
	retryAt     time.Time // is zero unless it failed in a way that may pass
	whole       bool      // no more is to be expected of it
	faulty      bool
}

func (s *publishState) isDue(log *eventlog.Log) bool {
	now := time.Now()
	return !s.running && now.After(s.notBefore) && (s.fingerprint != log.Fingerprint() || !s.retryAt.IsZero() && now.After(s.retryAt))
}

var errStreamLost = errors.New("the stream has lost what was published")

func (p *publishing) run(interrupt context.Context, source *eventlog.Source) error {
	p.chooser = catalog.NewChooser()
	defer p.chooser.Close()
	err := p.publishAll(interrupt, source)
	for errors.Is(err, errStreamLost) {
		p.logger.Warn("all logs are read again", "cause", err)
		err = p.publishAll(interrupt, source)
	}
	stopped := p.follow && interrupt.Err() != nil
	if err != nil && !stopped {
		return err
	}
	for _, state := range p.logs {
		p.forget(state)
	}
	if p.faults > 0 {
		return fmt.Errorf("%d of the logs could not be published whole", p.faults)
	}
	return nil
}

// publishAll publishes the source's logs, and with --follow those that appear or change, until the stream is lost.
func (p *publishing) publishAll(interrupt context.Context, source *eventlog.Source) error {
	ctx, abort := context.WithCancelCause(interrupt)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer abort(nil)
	logs, skipped, err := source.List(ctx)
	if err != nil {
		return err
	}
	for _, file := range skipped {
		p.logger.Info("skipped", "path", file.Path, "reason", file.Reason)
	}
	if p.follow {
		watcher.Go(func() { abort(cmp.Or(p.client.AwaitStreamLoss(ctx), errStreamLost)) })
	}
	p.logs = nil
	p.startDue(ctx, abort, logs)
	isOneLog := len(logs) == 1 && logs[0].Key() == strings.TrimSuffix(source.Location(), ".inprogress")
	for rescan := time.Tick(publishRescan); p.follow && ctx.Err() == nil; {
		if isOneLog && p.areWhole() {
			break
		}
		select {
		case <-ctx.Done():
		case <-rescan:
			logs, _, err = source.List(ctx)
			switch {
			case err == nil:
				p.startDue(ctx, abort, logs)
			case isOneLog && errors.Is(err, fs.ErrNotExist):
				abort(err)
			case ctx.Err() == nil:
				p.logger.Warn("cannot list the logs; still trying", "error", err)
			}
		}
	}
	p.workers.Wait()
	return context.Cause(ctx)
}

// areWhole waits for the logs that are being published, and reports whether no more is to be expected of any.
func (p *publishing) areWhole() bool {
	p.workers.Wait()
	for _, state := range p.logs {
		if !state.whole {
			return false
		}
	}
	return true
}

// choose leaves one log for each attempt, the one that a history server shows.
func (p *publishing) choose(ctx context.Context, logs []*eventlog.Log) []*eventlog.Log {
	if len(logs) < 2 {
		return logs
	}
	chosen, passed, _ := p.chooser.Choose(ctx, logs) // it fails only with ctx
	known := p.passed
	p.passed = map[string]bool{}
	for _, log := range passed {
		p.passed[log.Path] = true
		if known[log.Path] {
			continue
		}
		p.logger.Warn("a log is not published", "path", log.Path, "reason", log.Reason)
		if strings.Contains(log.Reason, "this log's user is") { // so it is no copy
			p.faults++
		}
	}
	return chosen
}

// startDue starts publishing the logs that are new or have changed, and forgets those that are gone.
func (p *publishing) startDue(ctx context.Context, abort func(error), logs []*eventlog.Log) {
	logs = p.choose(ctx, logs)
	p.mu.Lock()
	defer p.mu.Unlock()
	listed := make(map[string]*publishState, len(logs))
	for _, log := range logs {
		state := cmp.Or(listed[log.Key()], p.logs[log.Key()], &publishState{})
		if state.isDue(log) {
			state.running = true
			p.workers.Go(func() { p.publish(ctx, abort, log, state) })
		}
		listed[log.Key()] = state
	}
	for key, state := range p.logs {
		switch {
		case listed[key] != nil:
		case state.running:
			listed[key] = state
		default:
			p.forget(state)
		}
	}
	p.logs = listed
}

func (p *publishing) forget(state *publishState) {
	if state.faulty {
		p.faults++
	}
}

func (p *publishing) publish(ctx context.Context, abort func(error), log *eventlog.Log, state *publishState) {
	result, err := p.client.Publish(ctx, log, p.follow)
	p.mu.Lock()
	defer p.mu.Unlock()
	*state = publishState{fingerprint: result.Fingerprint, whole: result.Ended}
	switch {
	case err == nil:
		state.faulty = p.warnOfProblems(log, result)
		if err := p.report(result); err != nil {
			abort(err)
		}
	case ctx.Err() != nil:
		state.faulty = p.warnOfProblems(log, result)
	case errors.Is(err, natsbus.ErrUnavailable):
		abort(err)
	case errors.Is(err, eventlog.ErrNotALog), errors.Is(err, eventlog.ErrNoMoreYet):
		p.logger.Info("skipped", "path", log.Path, "reason", err)
		state.whole = log.Size > 0
	default:
		p.logger.Error("a log was not published", "error", err)
		state.faulty, state.whole = true, true
		state.retryAt = time.Now().Add(publishRetry)
		if errors.Is(err, natsbus.ErrCompacted) || errors.Is(err, natsbus.ErrDifferentLog) {
			state.notBefore, state.retryAt = time.Now().Add(refusedRetry), time.Time{}
		}
	}
}

func (p *publishing) warnOfProblems(log *eventlog.Log, result natsbus.Published) (damaged bool) {
	for _, problem := range result.Problems {
		p.logger.Warn("events are missing from a log", "path", log.Path, "problem", problem)
		damaged = damaged || problem.Kind != eventlog.Compacted
	}
	return damaged
}

func (p *publishing) report(result natsbus.Published) (err error) {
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
