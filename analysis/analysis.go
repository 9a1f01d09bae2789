// Package analysis says how a Spark application went and what changed between two runs, from their event logs.
//
// It gives a Go program the results of "sparklog report" and "sparklog diff" as values. [Load] reads a log,
// [Application.Report] reports on it, and [Compare] compares two. The types have the keys of those commands' --json
// output and of the history server's /api/sparklog answers, so both can also be decoded into them.
//
// Times are milliseconds since the epoch, and durations are milliseconds. Each Link is relative to the
// application's pages on a history server, such as http://127.0.0.1:18080/history/APP/.
package analysis

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/panics"
)

// Application is one event log, replayed into memory. It needs no closing, and is safe for concurrent use.
type Application struct{ opened *apps.Opened }

// Load reads the log at a path or URL. A log that is damaged or still in progress is read as far as it goes.
// c, which may be nil, holds the settings of storage and of redaction. Secrets are hidden by default.
func Load(ctx context.Context, location string, c *conf.SparkConf) (*Application, error) {
	log, err := eventlog.OpenLog(ctx, location, c)
	if err != nil {
		return nil, err
	}
	defer log.Close()
	return LoadLog(ctx, log, c)
}

// LoadLog is [Load] for a log that is open already, such as one from [eventlog.Source.List].
func LoadLog(ctx context.Context, log *eventlog.Log, c *conf.SparkConf) (*Application, error) {
	redactor, err := conf.RedactionRegex.Get(cmp.Or(c, conf.Empty()))
	if err != nil {
		return nil, err
	}
	opened, err := apps.Replay(ctx, log, redactor, nil)
	if err != nil {
		return nil, err
	}
	return &Application{opened}, nil
}

// Report says how the application ended and why, where its time went, and what to change.
// An error means that the log has set off a bug in this package.
func (a *Application) Report() (*Report, error) {
	return compute[Report](a.opened.Log, func() any { return analyze.Report(a.opened) })
}

// Compare says what changed from one run to another. An error means that a log has set off a bug in this package.
func Compare(before, after *Application) (*Comparison, error) {
	both := before.opened.Log + " and " + after.opened.Log
	return compute[Comparison](both, func() any { return analyze.Compare(before.opened, after.opened) })
}

// compute returns the result of work as its public type. It converts through JSON, which is the contract
// that the two types share, so the caller gets what the command prints and shares no memory with the application.
func compute[T any](subject string, work func() any) (*T, error) {
	var result *T
	err := panics.Catch(subject, func() error {
		text, err := json.Marshal(work())
		if err != nil {
			return err
		}
		return json.Unmarshal(text, &result)
	})
	return result, err
}
