package catalog

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/events"
	"github.com/sparklog/sparklog/internal/apps"
)

// ErrNotStarted is for a log that may yet name its application.
var ErrNotStarted = errors.New("no application has started in it yet")

// smallLog is the stored size up to which reading on costs less than opening the log again at its end.
const smallLog = 64 << 10

// A describer reads the few events that say what a log is.
type describer struct {
	buffer  []byte
	decoder *events.Decoder

	attempt                      apps.Attempt
	idSetting, nameSetting       string
	earliest                     int64 // stands in for the time of a missing start event
	firstLoss                    error
	anyEvent, anyWork            bool
	started, hasSettings, hasEnd bool
}

var describers = sync.Pool{New: func() any {
	return &describer{buffer: make([]byte, 256<<10), decoder: events.NewBorrowingDecoder()}
}}

// Describe reads a log's head and, if it is finished, its tail.
// It reads what lies between only if those lack the start or the end event.
func Describe(ctx context.Context, log *eventlog.Log) (*apps.Attempt, error) {
	attempt, _, err := describe(ctx, log)
	return attempt, err
}

// describe also reports whether the head is all there, so that growth cannot change it.
func describe(ctx context.Context, log *eventlog.Log) (attempt *apps.Attempt, settled bool, err error) {
	d := describers.Get().(*describer)
	defer describers.Put(d)
	*d = describer{buffer: d.buffer, decoder: d.decoder}

	reader := log.NewReader(ctx)
	defer reader.Close()
	if err := d.readUntil(reader, d.headRead); err != nil {
		return nil, false, err
	}
	if !log.InProgress && !d.hasEnd {
		if log.Size > smallLog {
			tail, err := log.Tail(ctx)
			if err != nil {
				return nil, false, err
			}
			d.take(tail)
		}
		if err := d.readUntil(reader, func() bool { return d.hasEnd }); err != nil {
			return nil, false, err
		}
	}

	switch {
	case log.InProgress && !d.started && !d.anyWork:
		return nil, false, ErrNotStarted
	case !d.anyEvent && d.firstLoss != nil:
		return nil, false, fmt.Errorf("%w: what is left holds no event of Spark's: %w", eventlog.ErrNotALog, d.firstLoss)
	case !d.anyEvent:
		return nil, false, fmt.Errorf("%w: it holds no event of Spark's", eventlog.ErrNotALog)
	}
	return d.result(log), d.headRead(), nil
}

func (d *describer) headRead() bool { return d.started && (d.hasSettings || d.anyWork) }

func (d *describer) readUntil(reader *eventlog.Reader, enough func() bool) error {
	for !enough() {
		chunk, err := reader.Read(d.buffer)
		if errors.Is(err, io.EOF) || errors.Is(err, eventlog.ErrNoMoreYet) {
			return nil
		} else if err != nil {
			return err
		}
		if d.firstLoss == nil && len(chunk.Problems) > 0 {
			d.firstLoss = chunk.Problems[0]
		}
		d.take(chunk.Data)
	}
	return nil
}

// take passes over damaged lines, which a replay reports.
func (d *describer) take(lines []byte) {
	defer d.decoder.Release()
	for line := range bytes.Lines(lines) {
		name, _ := events.Name(line)
		d.anyEvent = d.anyEvent || strings.Contains(name, "SparkListener")
		switch strings.TrimPrefix(name, "SparkListener") {
		case "JobStart":
			d.anyWork = true
		case "LogStart", "ApplicationStart", "ApplicationEnd", "EnvironmentUpdate", "BlockManagerAdded":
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
	case *events.EnvironmentUpdate:
		if d.hasSettings { // an application cannot widen its ACLs later
			return
		}
		settings := e.SparkProperties
		d.hasSettings, d.idSetting, d.nameSetting = true, settings.Get("spark.app.id"), settings.Get("spark.app.name")
		a.Viewers.Users = names(settings.Get("spark.ui.view.acls"), settings.Get("spark.admin.acls"))
		a.Viewers.Groups = names(settings.Get("spark.ui.view.acls.groups"), settings.Get("spark.admin.acls.groups"))
	}
}

func names(lists ...string) (all []string) {
	for name := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			all = append(all, name)
		}
	}
	return all
}

func (d *describer) result(log *eventlog.Log) *apps.Attempt {
	a := d.attempt
	if a.ID == "" {
		lack, origin := "The log has no start event", "its settings"
		if d.started {
			lack = "The log's start event has no id"
		}
		if d.idSetting == "" {
			origin = "its name"
		}
		a.ID, a.Note = cmp.Or(d.idSetting, log.Name().Base), fmt.Sprintf("%s, so the id is taken from %s.", lack, origin)
	}
	if a.LacksStart = !d.started; a.LacksStart {
		a.Name, a.StartTime = cmp.Or(d.nameSetting, a.ID), cmp.Or(d.earliest, a.EndTime, log.ModTime.UnixMilli())
	}
	if log.InProgress {
		a.EndTime = 0
	}
	a.Completed = !log.InProgress && d.hasEnd
	return withFiles(&a, log)
}

// withFiles returns a copy of attempt that tells of log's files as they are now.
func withFiles(attempt *apps.Attempt, log *eventlog.Log) *apps.Attempt {
	a := *attempt
	a.Log, a.LogSize, a.LastUpdated = log.Path, log.Size, log.ModTime.UnixMilli()
	return &a
}
