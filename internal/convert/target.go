package convert

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"path"
	"path/filepath"
	"slices"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/apps"
)

// A target is the new log, and the means to take it away again.
type target struct {
	writer  *eventlog.Writer
	store   storage.Store
	rolling bool
	path    string // of the directory or file, while the log is unfinished
}

func openTarget(ctx context.Context, c *conf.SparkConf, attempt *apps.Attempt) (*target, error) {
	r := c.Reader()
	t := &target{rolling: conf.EventLogRolling.Read(r)}
	directory := conf.EventLogDir.Read(r)
	if r.Err() != nil {
		return nil, r.Err()
	}
	store, root, err := storage.Open(ctx, directory, c)
	if err != nil {
		return nil, err
	}
	t.store = store
	if err := t.start(ctx, c.Clone().Set(conf.EventLogOverwrite.Key(), "false"), root, attempt); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	return t, nil
}

func (t *target) start(ctx context.Context, c *conf.SparkConf, root string, attempt *apps.Attempt) (err error) {
	// A writer that fails to open can leave its directory and marker. They are known to be ours only if the directory is new.
	newDirectory := false
	if t.rolling {
		t.path = path.Join(root, eventlog.Name{Kind: eventlog.RollingDir, Base: eventlog.BaseName(attempt.ID, attempt.AttemptID)}.String())
		_, err = t.store.Stat(ctx, t.path)
		if newDirectory = errors.Is(err, fs.ErrNotExist); err != nil && !newDirectory {
			return err
		}
	}
	switch t.writer, err = eventlog.NewWriter(ctx, c, attempt.ID, attempt.AttemptID); {
	case errors.Is(err, fs.ErrExist):
		return fmt.Errorf("the directory has a log of %s already; remove it, or name another directory: %w", attempt.ID, fs.ErrExist)
	case err != nil && newDirectory:
		return t.discard(ctx, err)
	case err == nil && !t.rolling:
		t.path = path.Join(root, filepath.Base(t.unfinishedLocation()))
	}
	return err
}

func (t *target) unfinishedLocation() string {
	if t.rolling {
		return t.writer.Location()
	}
	return t.writer.Location() + ".inprogress"
}

// discard removes what was written, and returns cause together with any failure to do so.
func (t *target) discard(ctx context.Context, cause error) error {
	if err := t.remove(ctx); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return errors.Join(cause, fmt.Errorf("an unfinished log may be left: %w", err))
	}
	return cause
}

// remove goes by names, since what was written may be too little to open as a log.
func (t *target) remove(ctx context.Context) error {
	if !t.rolling {
		return t.store.Remove(ctx, t.path)
	}
	entries, err := t.store.List(ctx, t.path)
	if err != nil {
		return err
	}
	var ours []eventlog.Name
	for _, e := range entries {
		if name := eventlog.ParseName(e.Name); name.Kind == eventlog.RollingPart || name.Kind == eventlog.StatusMarker {
			ours = append(ours, name)
		}
	}
	// What a failure leaves must be a prefix, and still in progress. So the newest part goes first, and the
	// marker last, unless a rename that was reported as failed has finished it.
	rank := func(n eventlog.Name) int {
		if n.Kind == eventlog.StatusMarker && !n.InProgress {
			return math.MaxInt
		}
		return n.Index
	}
	slices.SortFunc(ours, func(a, b eventlog.Name) int { return cmp.Compare(rank(b), rank(a)) })
	for _, name := range ours {
		if err := t.store.Remove(ctx, path.Join(t.path, name.String())); err != nil {
			return err
		}
	}
	if len(ours) < len(entries) {
		return nil
	}
	return t.store.Remove(ctx, t.path)
}
