// Package supervisor publishes all the logs of a source to NATS, which is the work of "sparklog publish".
// When following, it lists the source every second and runs one publisher for each log that is new or has changed.
package supervisor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/history/catalog"
)

const (
	rescanInterval = time.Second
	failedRetry    = time.Minute      // after an error that may be temporary
	refusedRetry   = 10 * time.Second // after the stream refused a log that has changed since
)

// Config says how to publish. Every field but Follow is required.
type Config struct {
	Client *natsbus.Client
	Follow bool
	Logger *slog.Logger
	// Report is called, one call at a time, for each log that was published. An error ends the run.
	Report func(natsbus.Published) error
}

type supervisor struct {
	Config
	chooser *catalog.Chooser
	workers sync.WaitGroup

	mu         sync.Mutex
	logs       map[string]*logState // of those in the source, by key
	duplicates map[string]bool      // the paths that were reported as duplicates
	faults     int                  // logs that were not published whole, other than those in logs
}

// logState is the outcome of a log's last publishing.
type logState struct {
	running     bool
	fingerprint string    // of what was read
	notBefore   time.Time // keeps a refused log that grows from being read at every scan
	retryAt     time.Time // is zero unless it failed in a way that may be temporary
	complete    bool      // no more is to be expected of it
	faulty      bool
}

func (l *logState) isDue(log *eventlog.Log) bool {
	now := time.Now()
	return !l.running && now.After(l.notBefore) && (l.fingerprint != log.Fingerprint() || !l.retryAt.IsZero() && now.After(l.retryAt))
}

var errStreamLost = errors.New("the stream has lost what was published")

// Run publishes the source's logs. When following, it goes on until interrupt ends, or until a source
// that is a single log is complete. It returns an error if any log could not be published whole.
func Run(interrupt context.Context, source *eventlog.Source, config Config) error {
	s := &supervisor{Config: config, chooser: catalog.NewChooser()}
	defer s.chooser.Close()
	err := s.publishAll(interrupt, source)
	for errors.Is(err, errStreamLost) {
		s.Logger.Warn("all logs are read again", "cause", err)
		err = s.publishAll(interrupt, source)
	}
	stopped := s.Follow && interrupt.Err() != nil
	if err != nil && !stopped {
		return err
	}
	for _, state := range s.logs {
		s.forget(state)
	}
	if s.faults > 0 {
		return fmt.Errorf("%d of the logs could not be published whole", s.faults)
	}
	return nil
}

// publishAll publishes the source's logs, and when following those that appear or change, until the stream is lost.
func (s *supervisor) publishAll(interrupt context.Context, source *eventlog.Source) error {
	ctx, abort := context.WithCancelCause(interrupt)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer abort(nil)
	logs, skipped, err := source.List(ctx)
	if err != nil {
		return err
	}
	for _, file := range skipped {
		s.Logger.Info("skipped", "path", file.Path, "reason", file.Reason)
	}
	if s.Follow {
		watcher.Go(func() { abort(cmp.Or(s.Client.AwaitStreamLoss(ctx), errStreamLost)) })
	}
	s.logs = nil
	s.startDue(ctx, abort, logs)
	isOneLog := len(logs) == 1 && logs[0].Key() == strings.TrimSuffix(source.Location(), ".inprogress")
	for rescan := time.Tick(rescanInterval); s.Follow && ctx.Err() == nil; {
		if isOneLog && s.allComplete() {
			break
		}
		select {
		case <-ctx.Done():
		case <-rescan:
			logs, _, err = source.List(ctx)
			switch {
			case err == nil:
				s.startDue(ctx, abort, logs)
			case isOneLog && errors.Is(err, fs.ErrNotExist):
				abort(err)
			case ctx.Err() == nil:
				s.Logger.Warn("cannot list the logs; still trying", "error", err)
			}
		}
	}
	s.workers.Wait()
	return context.Cause(ctx)
}

// allComplete waits for the logs that are being published, and reports whether no more is to be expected of any.
func (s *supervisor) allComplete() bool {
	s.workers.Wait()
	for _, state := range s.logs {
		if !state.complete {
			return false
		}
	}
	return true
}

// choose returns one log for each attempt, and warns once of each other log.
func (s *supervisor) choose(ctx context.Context, logs []*eventlog.Log) []*eventlog.Log {
	if len(logs) < 2 {
		return logs
	}
	chosen, others, _ := s.chooser.Choose(ctx, logs) // it fails only with ctx
	known := s.duplicates
	s.duplicates = map[string]bool{}
	for _, log := range others {
		s.duplicates[log.Path] = true
		if known[log.Path] {
			continue
		}
		s.Logger.Warn("a log is not published", "path", log.Path, "reason", log.Reason)
		if log.OtherUser { // it is no copy of the chosen log, so its events are lost
			s.faults++
		}
	}
	return chosen
}

// startDue starts publishing the logs that are new or have changed, and forgets those that are gone.
func (s *supervisor) startDue(ctx context.Context, abort func(error), logs []*eventlog.Log) {
	logs = s.choose(ctx, logs)
	s.mu.Lock()
	defer s.mu.Unlock()
	listed := make(map[string]*logState, len(logs))
	for _, log := range logs {
		state := cmp.Or(listed[log.Key()], s.logs[log.Key()], &logState{})
		if state.isDue(log) {
			state.running = true
			s.workers.Go(func() { s.publish(ctx, abort, log, state) })
		}
		listed[log.Key()] = state
	}
	for key, state := range s.logs {
		switch {
		case listed[key] != nil:
		case state.running:
			listed[key] = state
		default:
			s.forget(state)
		}
	}
	s.logs = listed
}

// forget keeps only the fault, if any, of a log that is no longer tracked.
func (s *supervisor) forget(state *logState) {
	if state.faulty {
		s.faults++
	}
}

func (s *supervisor) publish(ctx context.Context, abort func(error), log *eventlog.Log, state *logState) {
	result, err := s.Client.Publish(ctx, log, s.Follow)
	s.mu.Lock()
	defer s.mu.Unlock()
	*state = logState{fingerprint: result.Fingerprint, complete: result.Ended}
	switch {
	case err == nil:
		state.faulty = s.warnOfProblems(log, result)
		if err := s.Report(result); err != nil {
			abort(err)
		}
	case ctx.Err() != nil:
		state.faulty = s.warnOfProblems(log, result)
	case errors.Is(err, natsbus.ErrUnavailable):
		abort(err)
	case errors.Is(err, eventlog.ErrNotALog), errors.Is(err, eventlog.ErrNoMoreYet):
		s.Logger.Info("skipped", "path", log.Path, "reason", err)
		state.complete = log.Size > 0
	default:
		s.Logger.Error("a log was not published", "error", err)
		state.faulty, state.complete = true, true
		state.retryAt = time.Now().Add(failedRetry)
		if errors.Is(err, natsbus.ErrCompacted) || errors.Is(err, natsbus.ErrDifferentLog) {
			state.notBefore, state.retryAt = time.Now().Add(refusedRetry), time.Time{}
		}
	}
}

func (s *supervisor) warnOfProblems(log *eventlog.Log, result natsbus.Published) (damaged bool) {
	for _, problem := range result.Problems {
		s.Logger.Warn("events are missing from a log", "path", log.Path, "problem", problem)
		damaged = damaged || problem.Kind != eventlog.Compacted
	}
	return damaged
}
