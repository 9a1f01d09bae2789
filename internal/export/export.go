package export

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/catalog"
	"github.com/sparklog/sparklog/internal/findings"
	"github.com/sparklog/sparklog/status"
)

// markerDir begins with an underscore, so that Spark takes it for no table.
const markerDir = "_exported"

// Result is what an export did with one log.
type Result int

// The results.
const (
	Written   Result = iota
	Unchanged        // since the last export
)

// The errors of [Exporter.Add] that do not come from reading the log.
var (
	ErrDuplicate = errors.New("another log holds the same application")
	ErrWrite     = errors.New("cannot write the tables")
)

// A marker says that a log, in some state, was exported as an attempt. Each part is a digest.
type marker struct{ log, state, attempt string }

func (m marker) name() string { return m.log + "-" + m.state + "-" + m.attempt }

func digest(parts ...string) string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", parts))
	return fmt.Sprintf("%x", sum[:8])
}

// An Exporter adds the logs of one source to the tables in a directory.
type Exporter struct {
	store    storage.Store
	dir      string
	redactor *conf.Redactor
	markers  map[string][]marker // by log; more than one only after an interruption
	owners   map[string]string   // the log of each attempt, among those that the source holds
}

// Open prepares to export logs, which are all that a source holds, to a directory or URL. The caller closes the Exporter.
func Open(ctx context.Context, location string, logs []*eventlog.Log, c *conf.SparkConf) (*Exporter, error) {
	redactor, err := conf.RedactionRegex.Get(c)
	if err != nil {
		return nil, err
	}
	store, dir, err := storage.Open(ctx, location, c)
	if err != nil {
		return nil, err
	}
	e := &Exporter{store: store, dir: dir, redactor: redactor, markers: map[string][]marker{}, owners: map[string]string{}}
	var entries []storage.Entry
	if err = e.mkdir(ctx, markerDir); err == nil {
		entries, err = store.List(ctx, path.Join(dir, markerDir))
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // an object store has no empty directories
		return nil, errors.Join(err, store.Close())
	}
	for _, entry := range entries {
		if parts := strings.Split(entry.Name, "-"); len(parts) == 3 {
			e.markers[parts[0]] = append(e.markers[parts[0]], marker{parts[0], parts[1], parts[2]})
		}
	}
	for _, log := range logs {
		for _, m := range e.markers[digest(log.Key())] {
			e.owners[m.attempt] = m.log
		}
	}
	return e, nil
}

// Close releases the destination.
func (e *Exporter) Close() error { return e.store.Close() }

// Add writes a log's rows, in place of any that an earlier export wrote. It also returns how many places in the log are damaged.
func (e *Exporter) Add(ctx context.Context, log *eventlog.Log) (_ Result, problems int64, err error) {
	m := marker{log: digest(log.Key()), state: digest(log.Fingerprint())}
	for _, earlier := range e.markers[m.log] {
		if earlier.state == m.state {
			return Unchanged, 0, nil
		}
	}
	opened, err := catalog.Replay(ctx, log, e.redactor, func(_, _ int64) {})
	if err != nil {
		return 0, 0, err
	}
	m.attempt = digest(opened.ID, opened.AttemptID)
	if owner := e.owners[m.attempt]; owner != "" && owner != m.log {
		return 0, 0, fmt.Errorf("%w, %s", ErrDuplicate, opened.ID)
	}

	report := findings.NewReport(opened)
	partition := "date=" + time.UnixMilli(opened.StartTime).UTC().Format(time.DateOnly)
	opened.Store.Read(func(app *status.App) {
		a := &attempt{app, Key{opened.ID, opened.AttemptID}, report, log.Path}
		for _, table := range tables {
			err = e.replace(ctx, path.Join(table.name, partition), m.attempt+".parquet", func(w io.Writer) error { return table.write(w, a) })
			if err != nil {
				return
			}
		}
	})
	if err == nil {
		err = e.mark(ctx, m)
	}
	if err != nil {
		return 0, 0, fmt.Errorf("%w: %w", ErrWrite, err)
	}
	return Written, report.Problems, nil
}

func (e *Exporter) mark(ctx context.Context, m marker) error {
	if err := e.replace(ctx, markerDir, m.name(), func(io.Writer) error { return nil }); err != nil {
		return err
	}
	for _, earlier := range e.markers[m.log] {
		if err := e.store.Remove(ctx, path.Join(e.dir, markerDir, earlier.name())); err != nil {
			return err
		}
	}
	e.markers[m.log], e.owners[m.attempt] = []marker{m}, m.log
	return nil
}

func (e *Exporter) mkdir(ctx context.Context, dir string) error {
	if err := e.store.Mkdir(ctx, path.Join(e.dir, dir)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// replace lets no reader see half a file. Both Spark and a pattern of *.parquet pass over the temporary name.
func (e *Exporter) replace(ctx context.Context, dir, name string, write func(io.Writer) error) error {
	if err := e.mkdir(ctx, dir); err != nil {
		return err
	}
	temporary, final := path.Join(e.dir, dir, "."+rand.Text()+".tmp"), path.Join(e.dir, dir, name)
	file, err := e.store.Create(ctx, temporary)
	if err != nil {
		return err
	}
	if err = cmp.Or(write(file), file.Sync(), file.Close()); err == nil {
		err = e.store.Rename(ctx, temporary, final)
	}
	if err != nil {
		_ = e.store.Remove(context.WithoutCancel(ctx), temporary) // the first error is the one to tell
		return fmt.Errorf("%s: %w", e.store.Location(final), err)
	}
	return nil
}
