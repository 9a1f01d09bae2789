package export

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/parquet-go/parquet-go"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/apps"
	"github.com/sparklog/sparklog/internal/apps/analyze"
	"github.com/sparklog/sparklog/internal/panics"
	"github.com/sparklog/sparklog/status"
)

// ErrWrite is a failure of the destination, which ends an export.
var ErrWrite = errors.New("cannot write the tables")

// errCopy is why a log is skipped whose attempt came from a better one in an earlier export.
var errCopy = errors.New("the tables have this attempt from another log")

// Result is what an export did.
type Result struct {
	Written   int                `json:"written"`
	Unchanged int                `json:"unchanged"`
	Removed   int                `json:"removed"` // attempts whose log now holds another
	Damaged   []string           `json:"damaged"` // written, as far as they could be read
	Skipped   []eventlog.Skipped `json:"skipped"` // no logs, or second logs of an attempt
	Failed    []eventlog.Skipped `json:"failed"`  // the next export tries them again

	// The file, in the applications table if it has one, of each attempt that is kept as it was written under another redaction.
	OtherRedaction []string `json:"otherRedaction"`

	Copies int `json:"-"` // how many of Skipped are skipped because an earlier export wrote a better copy
}

// An Observer is told of an export as it goes. Its functions must not be nil.
type Observer struct {
	Progress        func(done, total int64) // in logs
	Skipped, Failed func(eventlog.Skipped)
	Damaged         func(log string, problems int64)
}

type exporter struct {
	directory
	Observer
	redactor  *conf.Redactor
	redaction string
	layout    string
	result    Result

	// holds has the attempt in each log of the source, or "" if the log cannot be read now. Both are digests.
	holds map[string]string
}

// Logs brings the tables at a directory or URL up to date with logs, which are all that a source holds.
// A log that cannot be read, or that makes the analysis panic, is in the result's Failed and is no error.
func Logs(ctx context.Context, logs []*eventlog.Log, location string, c *conf.SparkConf, observer Observer) (Result, error) {
	redactor, err := conf.RedactionRegex.Get(c)
	if err != nil {
		return Result{}, err
	}
	store, root, err := storage.Open(ctx, location, c)
	if err != nil {
		return Result{}, err
	}
	defer store.Close()
	e := &exporter{
		directory: directory{store: store, root: root}, Observer: observer,
		redactor: redactor, redaction: digest(redactor.Fingerprint()), layout: layout(),
		holds: map[string]string{},
	}
	err = e.run(ctx, logs)
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	return e.result, err
}

func (e *exporter) run(ctx context.Context, logs []*eventlog.Log) error {
	if err := e.list(ctx); err != nil {
		return writeError(err)
	}
	changed, err := e.choose(ctx, logs)
	if err != nil {
		return err
	}
	for i, log := range changed {
		e.Progress(int64(i), int64(len(changed)))
		err := panics.Catch(log.Path, func() error { return e.add(ctx, log) })
		if errors.Is(err, ErrWrite) || ctx.Err() != nil {
			return err
		}
		e.recordError(log, err)
	}
	return writeError(e.removeStale(ctx))
}

func writeError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrWrite, err)
}

// recordError records why a log was not written, unless err is nil.
func (e *exporter) recordError(log *eventlog.Log, err error) {
	if err == nil {
		return
	}
	file := eventlog.Skipped{Path: log.Path, Reason: apps.Reason(err)}
	switch {
	case errors.Is(err, errCopy):
		e.result.Copies++
		e.skip(file)
		return
	case errors.Is(err, eventlog.ErrNotALog), errors.Is(err, apps.ErrNotStarted):
		e.skip(file)
	default:
		e.result.Failed = append(e.result.Failed, file)
		e.Failed(file)
	}
	e.holds[digest(log.Key())] = ""
}

func (e *exporter) skip(file eventlog.Skipped) {
	e.result.Skipped = append(e.result.Skipped, file)
	e.Skipped(file)
}

func (e *exporter) stateOf(log *eventlog.Log) string {
	return digest(log.Fingerprint(), e.redaction, e.layout)
}

// add writes a log's rows in place of any that the tables have of its attempt.
//
// The order ensures that after an interruption no key is in a table twice, and the next export starts the attempt again:
//  1. Mark the attempt as unfinished.
//  2. Remove its rows under any other date.
//  3. Replace its file in each table, the applications table last.
//  4. Mark it with the state of its log.
func (e *exporter) add(ctx context.Context, log *eventlog.Log) error {
	opened, err := apps.Replay(ctx, log, e.redactor, nil)
	if err != nil {
		return err
	}
	a := &attempt{key: Key{opened.ID, opened.AttemptID}, report: analyze.Report(opened), log: log.Path, redaction: e.redaction}
	opened.Store.Read(func(app *status.App) { a.App = app }) // no listener runs any more
	m := marker{digest(log.Key()), unfinished, digest(opened.ID, opened.AttemptID), digest(opened.ID), unfinished}
	if err := e.checkForBetterCopy(ctx, m.attempt, a.application()); err != nil {
		return err
	}

	partition := partitionPrefix + time.UnixMilli(opened.StartTime).UTC().Format(time.DateOnly)
	if err := e.markOnly(ctx, m); err != nil {
		return writeError(err)
	}
	if err := e.removeFiles(ctx, m.attempt, func(f file) bool { return f.partition != partition || f.temporary() }); err != nil {
		return writeError(err)
	}
	for _, table := range tables {
		var panicked error
		err := e.replace(ctx, table.name, partition, m.attempt, func(w io.Writer) (err error) {
			panicked = panics.Run(log.Path, func() { err = table.write(w, a) })
			return cmp.Or(panicked, err)
		})
		if err != nil {
			return cmp.Or(panicked, writeError(err))
		}
	}
	m.state, m.redaction = e.stateOf(log), e.redaction
	if err := e.markOnly(ctx, m); err != nil {
		return writeError(err)
	}

	e.holds[m.log] = m.attempt
	e.result.Written++
	if a.report.Problems > 0 {
		e.result.Damaged = append(e.result.Damaged, log.Path)
		e.Damaged(log.Path, a.report.Problems)
	}
	return nil
}

// checkForBetterCopy returns [errCopy] if the tables have the attempt from a log that this source does not hold,
// and that log was the better: another user's that started first, or else one that ended later or held more.
func (e *exporter) checkForBetterCopy(ctx context.Context, attempt string, row applicationRow) error {
	markers := e.markers[attempt]
	file, ok := e.application(attempt)
	replaceable := func(m marker) bool {
		_, inSource := e.holds[m.log]
		return inSource || m.state == unfinished
	}
	if !ok || len(markers) == 0 || slices.ContainsFunc(markers, replaceable) {
		return nil
	}
	stored, err := e.read(ctx, file)
	if err != nil {
		return writeError(unlessMissing(err))
	}
	rows, _ := parquet.Read[applicationRow](bytes.NewReader(stored), int64(len(stored))) // a damaged file is replaced
	if len(rows) != 1 {
		return nil
	}
	kept := rows[0]
	better := cmp.Or(cmp.Compare(kept.EndTime, row.EndTime), cmp.Compare(kept.StartTime, row.StartTime), cmp.Compare(kept.Tasks, row.Tasks),
		cmp.Compare(kept.Jobs, row.Jobs), cmp.Compare(kept.Duration, row.Duration), cmp.Compare(row.Problems, kept.Problems)) > 0
	if kept.User != row.User && kept.User != "" && row.User != "" {
		better = kept.StartTime <= row.StartTime
	}
	if better {
		return fmt.Errorf("%w, %s, which is used in its place", errCopy, kept.Log)
	}
	return nil
}
