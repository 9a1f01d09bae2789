package apps

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/internal/redact"
)

// ErrNotStarted is the error for a log in progress that has no start event yet.
var ErrNotStarted = errors.New("no application has started in it yet")

// A noApplicationError says why a log that could be read names no application.
type noApplicationError struct {
	path   string
	reason error
}

func (e noApplicationError) Error() string { return e.path + ": " + e.reason.Error() }
func (e noApplicationError) Unwrap() error { return e.reason }

// Reason returns the text of an error of [Describe] or [Replay] for a list that shows the log's path beside it.
func Reason(err error) string {
	if e, ok := errors.AsType[noApplicationError](err); ok {
		return e.reason.Error()
	}
	return err.Error()
}

const (
	// smallLog is the stored size up to which reading on costs less than opening the log again at its end.
	smallLog = 64 << 10
	// A log that is read through gets room for whole zstd frames, which decode faster than their blocks do.
	headBuffer, wholeBuffer = 256 << 10, 1 << 20
	// A log in progress is described again at each scan, so it gets a buffer that holds little more than its head.
	growingBuffer = 16 << 10
)

// A describer reads the few events that say what a log is.
type describer struct {
	buffer  []byte
	decoder *events.Decoder
	room    int // how much of buffer to fill at once

	attempt                      Attempt
	settings                     settings
	earliest                     int64 // stands in for the time of a missing start event
	firstLoss                    error
	anyEvent, anyWork            bool
	started, hasSettings, hasEnd bool
}

var describers = sync.Pool{New: func() any {
	return &describer{buffer: make([]byte, wholeBuffer), decoder: events.NewBorrowingDecoder()}
}}

// Describe returns what a list of applications shows of a log, without replaying it. It reads the log's head and, if it is
// finished, its tail. It reads what lies between only if those lack the start or the end event.
// A nil redactor is the default one. A panic is returned as an error. Errors name the file, so callers pass them on as they are.
func Describe(ctx context.Context, log *eventlog.Log, redactor *conf.Redactor) (attempt *Attempt, err error) {
	d := describers.Get().(*describer)
	defer describers.Put(d)
	err = panics.Catch(log.Path, func() error {
		attempt, err = d.describe(ctx, log, cmp.Or(redactor, redact.Default()))
		return err
	})
	return attempt, err
}

func (d *describer) describe(ctx context.Context, log *eventlog.Log, redactor *conf.Redactor) (*Attempt, error) {
	*d = describer{buffer: d.buffer, decoder: d.decoder, room: headBuffer}
	if log.InProgress {
		d.room = growingBuffer
	} else if log.Size <= smallLog {
		d.room = wholeBuffer
	}

	reader := log.NewReader(ctx)
	defer reader.Close()
	if err := d.readUntil(reader, func() bool { return d.headRead() || log.InProgress && d.anyWork }); err != nil {
		return nil, err
	}
	if !log.InProgress && !d.hasEnd {
		if log.Size > smallLog {
			tail, err := log.Tail(ctx)
			if err != nil {
				return nil, err
			}
			d.applyLines(tail)
		}
		if err := d.readUntil(reader, func() bool { return d.hasEnd }); err != nil {
			return nil, err
		}
	}

	switch {
	case log.InProgress && !d.started && !d.anyWork:
		return nil, noApplicationError{log.Path, ErrNotStarted}
	case !d.anyEvent && d.firstLoss != nil:
		reason := fmt.Errorf("%w: what is left holds no event of Spark's: %w", eventlog.ErrNotALog, d.firstLoss)
		return nil, noApplicationError{log.Path, reason}
	case !d.anyEvent:
		return nil, noApplicationError{log.Path, fmt.Errorf("%w: it holds no event of Spark's", eventlog.ErrNotALog)}
	}
	return redacted(d.result(log), redactor), nil
}

func (d *describer) headRead() bool { return d.started && (d.hasSettings || d.anyWork) }

func (d *describer) readUntil(reader *eventlog.Reader, enough func() bool) error {
	for !enough() {
		chunk, err := reader.Read(d.buffer[:d.room:d.room])
		if errors.Is(err, io.EOF) || errors.Is(err, eventlog.ErrNoMoreYet) {
			return nil
		} else if err != nil {
			return err
		}
		if d.firstLoss == nil && len(chunk.Problems) > 0 {
			d.firstLoss = chunk.Problems[0]
		}
		d.applyLines(chunk.Data)
	}
	return nil
}

// applyLines applies the lines that describe the application. It ignores damaged ones, which a replay reports.
func (d *describer) applyLines(lines []byte) {
	defer d.decoder.Release()
	for line := range bytes.Lines(lines) {
		name, _ := events.Name(line)
		d.anyEvent = d.anyEvent || strings.Contains(name, "SparkListener")
		switch strings.TrimPrefix(name, "SparkListener") {
		case "JobStart", "TaskStart", "TaskEnd":
			d.anyWork = true
		case "EnvironmentUpdate":
			if d.hasSettings { // an application cannot widen its ACLs later
				continue
			}
			if settings, ok := readSettings(line); ok {
				d.settings, d.hasSettings = settings, true
			}
		case "LogStart", "ApplicationStart", "ApplicationEnd", "BlockManagerAdded":
			if event, err := d.decoder.Decode(line); err == nil {
				d.apply(event)
			}
		}
	}
}

func (d *describer) apply(event events.Event) {
	a := &d.attempt
	switch e := event.(type) {
	case *events.LogStart:
		a.SparkVersion = e.SparkVersion
	case *events.ApplicationStart:
		d.started = true
		a.ID, a.AttemptID, a.Name, a.User, a.StartTime = e.AppID, e.AttemptID, e.AppName, e.User, e.Time
	case *events.BlockManagerAdded:
		d.earliest = cmp.Or(d.earliest, max(e.Time, 0))
	case *events.ApplicationEnd:
		d.hasEnd, a.EndTime, a.ExitCode = true, e.Time, e.ExitCode
	}
}

func (d *describer) result(log *eventlog.Log) *Attempt {
	a := d.attempt
	if a.ID == "" {
		lack, origin := "The log has no start event", "its settings"
		if d.started {
			lack = "The log's start event has no id"
		}
		if d.settings.ID == "" {
			origin = "its name"
		}
		a.ID, a.Note = cmp.Or(d.settings.ID, log.Name().Base), fmt.Sprintf("%s, so the id is taken from %s.", lack, origin)
	}
	a.LacksStart = !d.started
	if a.LacksStart {
		a.Name, a.StartTime = cmp.Or(d.settings.Name, a.ID), cmp.Or(d.earliest, a.EndTime, log.ModTime.UnixMilli())
	}
	if log.InProgress {
		a.EndTime = 0
	}
	a.Completed, a.Viewers = !log.InProgress && d.hasEnd, d.settings.viewers()
	a.Log, a.LogSize, a.LastUpdated = log.Path, log.Size, log.ModTime.UnixMilli()
	return &a
}

// redacted hides secrets in a's texts, as a replay does.
func redacted(a *Attempt, r *conf.Redactor) *Attempt {
	hide := func(key string, text *string) { *text = redact.Value(r, "", key, *text) }
	hide("App ID", &a.ID)
	hide("App Attempt ID", &a.AttemptID)
	hide("App Name", &a.Name)
	hide("User", &a.User)
	hide("Spark Version", &a.SparkVersion)
	return a
}

// Explain returns a skipped file's path and reason as one line, naming it once though some reasons begin with it.
func Explain(skipped eventlog.Skipped) string {
	return skipped.Path + ": " + strings.TrimPrefix(skipped.Reason, skipped.Path+": ")
}
