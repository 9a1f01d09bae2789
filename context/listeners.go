package context

import (
	"context"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/bus"
	"github.com/sparklog/sparklog/bus/natsbus"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/status"
)

var registeredListeners sync.Map // name → func(*conf.SparkConf) (events.Listener, error)

// RegisterListener lets spark.extraListeners name a listener, which build makes for each
// context that asks for it. It panics if the name is taken.
func RegisterListener(name string, build func(*conf.SparkConf) (events.Listener, error)) {
	if _, taken := registeredListeners.LoadOrStore(name, build); taken {
		panic(fmt.Sprintf("context: the listener %q is registered twice", name))
	}
}

var _ bus.EventLog = (*eventlog.EventLoggingListener)(nil)

func isFalse(s conf.Setting[bool]) off { return off(s.Key() + " is false") }

func (sc *SparkContext) resolveEventLog() (string, error) {
	if !get(sc, conf.EventLogEnabled) {
		return "", isFalse(conf.EventLogEnabled)
	}
	store, dir, err := storage.Open(sc.startup, get(sc, conf.EventLogDir), sc.conf)
	if err != nil {
		return "", fmt.Errorf("%s: %w", conf.EventLogDir.Key(), err)
	}
	return fmt.Sprintf("%s, codec %s", store.Location(dir), conf.ReadEventLogCodec(sc.conf.Reader())), store.Close()
}

func (sc *SparkContext) createBus() (string, error) {
	config, err := bus.ConfigFrom(sc.conf)
	if err != nil {
		return "", err
	}
	config.Logger = sc.logger
	sc.bus = bus.New(config)
	return fmt.Sprintf("queues of %d events", get(sc, conf.BusCapacity)), nil
}

// discardBus drops the events of a start-up that failed before the bus started. Otherwise drainBus has reported what is left.
func (sc *SparkContext) discardBus() error {
	_ = sc.bus.Discard()
	return nil
}

func (sc *SparkContext) createStatusStore() (string, error) {
	sc.status = status.NewStore()
	return "in memory, with no limit on what it keeps", nil
}

func (sc *SparkContext) addStatusListener() (string, error) {
	listener := status.NewListener(sc.status).RedactWith(sc.redactor)
	listener.OnEvent(&events.LogStart{SparkVersion: events.SparkVersion}) // as a replay would begin
	_, err := sc.bus.Add(bus.StatusQueue, &statusListener{listener, sc})
	return "on the " + bus.StatusQueue + " queue", err
}

// statusListener notes the job groups whose names the status store will redact, so that the program can still find them.
type statusListener struct {
	next events.Listener
	sc   *SparkContext
}

func (l *statusListener) OnEvent(e events.Event) {
	if start, ok := e.(*events.JobStart); ok {
		if group := start.Properties.Get(groupProperty); group != l.sc.redactor.Redact(groupProperty, group) {
			l.sc.tracker.hiddenGroups.Store(start.JobID, group)
		}
	}
	l.next.OnEvent(e)
}

func (sc *SparkContext) startLoggerAndCleaner() (string, error) {
	logging, cleaning := "no event log", "no cleaner"
	if get(sc, conf.EventLogEnabled) || get(sc, conf.NATSURL) != "" {
		places, err := sc.startLogger()
		if err != nil {
			return "", err
		}
		logging = "logging to " + places
		sc.eventLogHandle, err = sc.bus.Add(bus.EventLogQueue, sc.eventLog)
		if err != nil {
			return "", errors.Join(err, sc.stopLoggerAndCleaner())
		}
	}
	if get(sc, conf.CleanerEnabled) {
		sc.driver.Cleaner, cleaning = scheduler.NewCleaner(sc.driver.DAG), "a cleaner of unreachable blocks, shuffles and broadcasts"
	} else if sc.eventLog == nil {
		return "", isFalse(conf.EventLogEnabled) + ", and " + isFalse(conf.CleanerEnabled)
	}
	return logging + "; " + cleaning, nil
}

// startLogger returns where the lines go: to a file, to NATS or to both.
func (sc *SparkContext) startLogger() (_ string, err error) {
	ctx := sc.startup
	config := eventlog.ListenerConfig{AppID: sc.appID, AttemptID: sc.attemptID, Logger: sc.logger}
	var places []string
	if get(sc, conf.NATSURL) != "" {
		sink, err := natsbus.NewSink(sc.conf, natsbus.LogID{App: sc.appID, Attempt: sc.attemptID}, sc.logger)
		if err != nil {
			return "", err
		}
		config.Sinks, places = []eventlog.Sink{sink}, []string{sink.Location()}
	}
	if sc.eventLog, err = eventlog.NewEventLoggingListener(ctx, sc.conf, config); err != nil {
		for _, sink := range config.Sinks {
			err = errors.Join(err, sink.Close(ctx, false))
		}
		return "", err
	}
	if file := sc.eventLog.Location(); file != "" {
		places = slices.Insert(places, 0, file)
	}
	return strings.Join(places, " and "), nil
}

func (sc *SparkContext) stopLoggerAndCleaner() error {
	sc.driver.Cleaner.Stop()
	ctx := context.Background()
	switch {
	case sc.eventLog == nil:
		return nil
	case !sc.startPosted: // a log without the application's start, which no server would list
		return errors.Join(sc.eventLog.Stop(ctx), sc.removeEventLog(ctx))
	case !sc.eventLogHandle.CaughtUp():
		return sc.eventLog.Abandon(ctx)
	}
	return sc.eventLog.Stop(ctx)
}

func (sc *SparkContext) removeEventLog(ctx context.Context) error {
	if sc.eventLog.Location() == "" {
		return nil
	}
	store, dir, err := storage.Open(ctx, get(sc, conf.EventLogDir), sc.conf)
	if err != nil {
		return err
	}
	name := path.Base(filepath.ToSlash(sc.eventLog.Location()))
	return errors.Join(storage.RemoveAll(ctx, store, path.Join(dir, name)), store.Close())
}

func (sc *SparkContext) startBus() (string, error) {
	for _, name := range get(sc, conf.ExtraListeners) {
		build, ok := registeredListeners.Load(name)
		if !ok {
			return "", fmt.Errorf("%s names %q, which this program has not passed to RegisterListener", conf.ExtraListeners.Key(), name)
		}
		listener, err := build.(func(*conf.SparkConf) (events.Listener, error))(sc.Conf())
		if err != nil {
			return "", fmt.Errorf("the listener %q: %w", name, err)
		}
		sc.listeners = append(sc.listeners, listener)
	}
	for _, listener := range sc.listeners {
		if _, err := sc.bus.Add(bus.SharedQueue, listener); err != nil {
			return "", err
		}
	}
	return fmt.Sprintf("queues: %d, the program's listeners: %d", len(sc.bus.Stats().Queues), len(sc.listeners)), sc.bus.Start()
}

func (sc *SparkContext) drainBus() error { return sc.bus.Stop(context.Background()) }

func (sc *SparkContext) postEnvironment() (string, error) {
	e := sc.environment()
	sc.bus.Post(e)
	return fmt.Sprintf("settings: %d", len(e.SparkProperties)), nil
}

func (sc *SparkContext) postApplicationStart() (string, error) {
	sc.startPosted = sc.bus.Post(&events.ApplicationStart{
		AppName: get(sc, conf.AppName), AppID: sc.appID, AttemptID: sc.attemptID, Time: sc.began, User: sc.user,
	})
	return get(sc, conf.AppName), nil
}

func (sc *SparkContext) postApplicationEnd() error {
	end := &events.ApplicationEnd{Time: sc.clock.Now(), ExitCode: events.Some(sc.exitCode)}
	if sc.failure != nil {
		end.Failure = fmt.Sprint(sc.failure) // unlike Error, this survives a nil pointer
	}
	sc.bus.Post(end)
	return nil
}
