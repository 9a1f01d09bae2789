package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/redact"
)

// maxKeptScratch stops one huge plan from holding memory for the rest of the job.
const maxKeptScratch = 1 << 20

// ListenerConfig holds what an [EventLoggingListener] needs beside settings.
type ListenerConfig struct {
	// AppID names the log. It is required if a file is written.
	AppID string
	// AttemptID may be empty.
	AttemptID string
	// Sinks get the same lines as the file, and get them when there is no file too.
	// They are the listener's to close, unless it cannot be made.
	Sinks []Sink
	// OnError is called, on a goroutine of its own, as soon as the file or a sink
	// fails, and for the first event that cannot be encoded. It may be nil.
	OnError func(error)
	// Logger logs the same failures. The default is [slog.Default].
	Logger *slog.Logger
}

// EventLoggingListener turns events into the lines of an event log: it filters,
// encodes, redacts and numbers them, and hands them to the log's file and to any
// other [Sink]. It belongs on the bus's eventLog queue.
//
// An event of your own stays out of the log if it has a method LogEvent that
// returns false.
type EventLoggingListener struct {
	identity identity
	filter   filter
	redactor *conf.Redactor
	editor   *events.TextEditor
	location string
	logger   *slog.Logger
	onError  func(error)

	mu          chanMutex
	sinks       []*attachedSink
	peaks       stagePeaks
	lines       int64
	scratch     []byte
	unencodable int64

	errMu sync.Mutex // apart from mu, which a call into hung storage can hold
	err   error

	stopOnce sync.Once
	stopped  chan struct{}
}

type attachedSink struct {
	Sink
	failed bool
}

// NewEventLoggingListener starts a log with its LogStart line. It writes a file
// only if spark.eventLog.enabled is true; with no file and no sink it does
// nothing. ctx covers only this call.
func NewEventLoggingListener(ctx context.Context, c *conf.SparkConf, config ListenerConfig) (*EventLoggingListener, error) {
	r := c.Reader()
	l := &EventLoggingListener{
		identity: identity{config.AppID, config.AttemptID},
		filter:   readFilter(r),
		redactor: conf.RedactionRegex.Read(r),
		logger:   cmp.Or(config.Logger, slog.Default()),
		onError:  config.OnError,
		mu:       newChanMutex(),
		peaks:    stagePeaks{},
		stopped:  make(chan struct{}),
	}
	enabled := conf.EventLogEnabled.Read(r)
	if r.Err() != nil {
		return nil, r.Err()
	}
	l.editor = redact.NewEditor(l.redactor)
	if enabled {
		w, err := newWriter(ctx, c, config.AppID, config.AttemptID, l.report)
		if err != nil {
			return nil, err
		}
		l.location = w.Location()
		l.sinks = append(l.sinks, &attachedSink{Sink: newRecoveringSink(fileSink{w})})
	}
	for _, sink := range config.Sinks {
		l.sinks = append(l.sinks, &attachedSink{Sink: newQueuedSink(newRecoveringSink(sink), r, l.report)})
	}
	l.emit(&events.LogStart{SparkVersion: events.SparkVersion}, writeAndFlush)
	return l, nil
}

// Location returns what [Writer.Location] does, or "" if no file is written.
func (l *EventLoggingListener) Location() string { return l.location }

// OnEvent logs e, which it does not modify. It never fails: once the file has,
// events are dropped so that the job can go on.
func (l *EventLoggingListener) OnEvent(e events.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.sinks) == 0 {
		return
	}
	defer func() {
		if cause := recover(); cause != nil { // in a method of the user's event
			l.emitGap(fmt.Errorf("cannot encode %T: panic: %v", e, cause))
		}
	}()
	if l.filter.executorMetrics {
		for _, summary := range l.peaks.observe(e) {
			l.log(summary)
		}
	}
	l.log(e)
}

func (l *EventLoggingListener) log(e events.Event) {
	a := l.filter.actionFor(e)
	if a == skip {
		return
	}
	if e, err := l.identity.makeReadable(e); err != nil {
		l.emitGap(fmt.Errorf("cannot encode %T: %w", e, err))
	} else {
		l.emit(l.filter.trim(e), a)
	}
}

func (l *EventLoggingListener) emit(e events.Event, a action) {
	encoded, err := events.Append(l.scratch[:0], e)
	if err != nil {
		l.emitGap(err)
		return
	}
	if cap(encoded) <= maxKeptScratch {
		l.scratch = encoded
	}
	switch e.(type) {
	case *events.TaskStart, *events.TaskEnd: // most of a log; checking the event takes a tenth of the time of RedactLine
		if l.editor.Edit(e) != e {
			encoded = RedactLine(encoded, l.redactor)
		}
	default:
		encoded = RedactLine(encoded, l.redactor)
	}
	line := Line{Number: l.lines + 1, Event: e.EventName(), JSON: encoded}
	l.lines++
	for _, sink := range l.sinks {
		if sink.failed {
			continue
		}
		err := sink.WriteLine(line)
		if err == nil && a == writeAndFlush {
			err = sink.Flush()
		}
		if err != nil {
			sink.failed = true
			l.report(err)
		}
	}
}

// emitGap writes a gap in place of an event that cannot be encoded, so that the log itself shows the loss.
func (l *EventLoggingListener) emitGap(cause error) {
	l.unencodable++
	if l.unencodable == 1 {
		l.report(fmt.Errorf("line %d of the event log is a gap: %w", l.lines+1, cause))
	}
	l.emit(&events.Gap{Queue: "eventLog", Dropped: 1, Time: time.Now().UnixMilli()}, writeAndFlush)
}

// report records and logs a failure and calls OnError, once for each distinct failure.
func (l *EventLoggingListener) report(err error) {
	l.errMu.Lock()
	known := errors.Is(l.err, err)
	if !known {
		l.err = errors.Join(l.err, err)
	}
	l.errMu.Unlock()
	if known {
		return
	}
	l.logError("events are missing from the event log", err)
	if l.onError != nil {
		go func() { l.logError("OnError failed", panics.Run("event log", func() { l.onError(err) })) }()
	}
}

// logError logs err unless it is nil. It runs on timers, where a handler's panic would end the process.
func (l *EventLoggingListener) logError(message string, err error) {
	if err != nil {
		_ = panics.Run("logger", func() { l.logger.Error(message, "error", err) }) // there is nobody left to tell
	}
}

// Err returns every failure so far.
func (l *EventLoggingListener) Err() error {
	l.errMu.Lock()
	defer l.errMu.Unlock()
	return l.err
}

// Stop ends the log, marks it complete unless writing it failed, and returns
// every failure since the start. Call it once the bus has drained; later events
// are ignored.
//
// If ctx ends first, Stop says so and closing goes on. Calling it again waits
// again. With a ctx that has already ended it is Abandon, because a bus that was
// given the same one may not have drained.
func (l *EventLoggingListener) Stop(ctx context.Context) error {
	if err := ctx.Err(); err != nil {
		l.stopOnce.Do(func() {
			l.report(fmt.Errorf("the event log was left in progress: %w", err))
			go l.closeSinks(ctx, false)
		})
	}
	return l.stop(ctx, true)
}

// Abandon is Stop for a bus that did not drain: the log is left in progress.
func (l *EventLoggingListener) Abandon(ctx context.Context) error { return l.stop(ctx, false) }

func (l *EventLoggingListener) stop(ctx context.Context, complete bool) error {
	l.stopOnce.Do(func() { go l.closeSinks(ctx, complete) })
	select {
	case <-l.stopped:
	case <-ctx.Done():
	}
	select {
	case <-l.stopped:
		return l.Err()
	default:
		return errors.Join(l.Err(), fmt.Errorf("the event log is still closing: %w", ctx.Err()))
	}
}

func (l *EventLoggingListener) closeSinks(ctx context.Context, complete bool) {
	defer close(l.stopped)
	l.mu.Lock()
	sinks, unencodable := l.sinks, l.unencodable
	l.sinks = nil
	l.mu.Unlock()

	if unencodable > 1 {
		l.report(fmt.Errorf("%d events in all could not be encoded", unencodable))
	}
	for _, sink := range sinks { // the file is first, so no other can hold it up
		if err := sink.Close(ctx, complete); err != nil {
			l.report(err)
		}
	}
}
