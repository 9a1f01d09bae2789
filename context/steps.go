package context

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sparklog/sparklog/events"
)

// step is one step of the start-up. do says what it built, or returns an [off]. If it
// fails, it leaves nothing behind. undo is nil if the part goes with the context's memory.
type step struct {
	name string
	do   func(*SparkContext) (string, error)
	undo func(*SparkContext) error
}

// off is the reason why a step's part is switched off. It is no failure, and leaves nothing to undo.
type off string

func (o off) Error() string { return string(o) }

// infallible makes an undo of a function that cannot fail.
func infallible(undo func(*SparkContext)) func(*SparkContext) error {
	return func(sc *SparkContext) error {
		undo(sc)
		return nil
	}
}

func startupSteps() []step {
	type sc = SparkContext
	return []step{
		/* 1 */ {"configuration", (*sc).configure, (*sc).unconfigure},
		/* 2 */ {"event log directory", (*sc).resolveEventLog, nil},
		/* 3 */ {"listener bus", (*sc).createBus, (*sc).discardBus},
		/* 4 */ {"status store", (*sc).createStatusStore, nil},
		/* 5 */ {"status listener", (*sc).addStatusListener, nil},
		/* 6 */ {"SparkEnv", (*sc).createEnv, (*sc).removeEnv},
		/* 7 */ {"status tracker", (*sc).createStatusTracker, nil},
		/* 8 */ {"progress bar", (*sc).startProgressBar, infallible(func(c *sc) { c.stopProgress() })},
		/* 9 */ {"live UI", (*sc).bindUI, (*sc).closeUI},
		/* 10 */ {"storage settings", (*sc).readStorageSettings, nil},
		/* 11 */ {"jars and files", (*sc).addConfiguredFiles, nil},
		/* 12 */ {"executor memory and environment", (*sc).sizeExecutors, nil},
		/* 13 */ {"heartbeat receiver", (*sc).startHeartbeatReceiver, infallible(func(c *sc) { c.heartbeats.Stop() })},
		/* 14 */ {"task scheduler", (*sc).createTaskScheduler, nil},
		/* 15 */ {"DAG scheduler and heartbeater", (*sc).createDAGScheduler, infallible(func(c *sc) { c.stopHeartbeats() })},
		/* 16 */ {"task scheduler start", (*sc).startBackend, (*sc).stopBackend},
		/* 17 */ {"application id", (*sc).takeApplicationID, nil},
		/* 18 */ {"attempt id", (*sc).takeAttemptID, nil},
		/* 19 */ {"UI id and proxy base", (*sc).mountUI, nil},
		/* 20 */ {"block manager", (*sc).initializeBlockManager, nil},
		/* 21 */ {"metrics system", (*sc).startMetrics, nil},
		/* 22 */ {"metrics on the UI", (*sc).attachMetrics, nil},
		/* 23 */ {"event logger and cleaner", (*sc).startLoggerAndCleaner, (*sc).stopLoggerAndCleaner},
		/* 24 */ {"executor allocation", (*sc).startAllocation, infallible(func(c *sc) { c.allocation.Stop() })},
		/* 25 */ {"listeners and bus start", (*sc).startBus, (*sc).drainBus},
		/* 26 */ {"environment event", (*sc).postEnvironment, nil},
		/* 27 */ {"application start event", (*sc).postApplicationStart, (*sc).postApplicationEnd},
		/* 28 */ {"backend ready", (*sc).waitForBackend, (*sc).cancelJobs},
		/* 29 */ {"metric sources", (*sc).registerMetricSources, nil},
		/* 30 */ {"shutdown hook", (*sc).addShutdownHook, nil}, // it guards the other undos, and so removes itself after them
	}
}

func (sc *SparkContext) takeSteps(steps []step) error {
	var unposted []events.Event // until there is a bus
	for i, s := range steps {
		at, began := sc.clock.Now(), time.Now()
		detail, err := s.do(sc)
		why, isOff := errors.AsType[off](err)
		switch {
		case isOff:
			detail = string(why)
		case err != nil:
			return &StepError{i + 1, s.name, err}
		default:
			sc.steps = append(sc.steps, s)
		}
		sc.logger.Debug("start-up", "step", i+1, "name", s.name, "off", isOff, "detail", detail)
		unposted = append(unposted, &events.StartupStep{
			Number: i + 1, Name: s.name, Time: at, Duration: time.Since(began).Microseconds(), Off: isOff, Detail: detail,
		})
		for ; sc.bus != nil && len(unposted) > 0; unposted = unposted[1:] {
			sc.bus.Post(unposted[0])
		}
	}
	return nil
}

func (sc *SparkContext) undoSteps() (errs error) {
	for _, s := range slices.Backward(sc.steps) {
		if s.undo == nil {
			continue
		}
		if err := s.undo(sc); err != nil {
			errs = errors.Join(errs, fmt.Errorf("stopping the %s: %w", s.name, err))
		}
	}
	return errs
}
