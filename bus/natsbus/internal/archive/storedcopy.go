package archive

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/url"
	"path"
	"strings"

	"github.com/sparklog/sparklog/bus/natsbus/internal/wire"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog"
	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/events"
)

// backupDir, inside an archive's directory, holds a copy while it is written again, since
// the stream may no longer have its lines. Spark and sparklog list no hidden directory.
const backupDir = ".extending"

var gapEvent = (*events.Gap)(nil).EventName()

// A storedCopy reads what an archive has of a log from an earlier run.
type storedCopy struct {
	archive  *archive
	id       wire.LogID
	source   *eventlog.Source
	log      *eventlog.Log
	isBackup bool // left by a run that was killed
	lines    *eventlog.LineReader

	// The line at hand. text is nil at the end.
	text  []byte
	event string
	isGap bool
	count int64 // of the stream's lines that it stands for

	// These are from the start event, once that was read.
	named wire.LogID
	run   wire.RunID
}

func (a *archive) backupLocation() string {
	if u, err := url.Parse(a.dir); err == nil && strings.Contains(a.dir, "://") {
		return u.JoinPath(backupDir).String()
	}
	return strings.TrimSuffix(a.dir, "/") + "/" + backupDir
}

// find returns a log in dir and its source, or two nils.
func (a *archive) find(ctx context.Context, dir string, id wire.LogID) (*eventlog.Source, *eventlog.Log, error) {
	source, err := eventlog.OpenSource(ctx, dir, a.target)
	if err != nil {
		return nil, nil, unlessAbsent(err)
	}
	log, err := source.Find(ctx, id.App, id.Attempt)
	if err != nil {
		return nil, nil, errors.Join(unlessAbsent(err), source.Close())
	}
	return source, log, nil
}

func unlessAbsent(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// openCopy returns the archive's copy of a log at its first line, or nil if there is none.
func (a *archive) openCopy(ctx context.Context, id wire.LogID) (s *storedCopy, err error) {
	s = &storedCopy{archive: a, id: id}
	// A finished backup has all that the copy had when it was last closed.
	s.source, s.log, err = a.find(ctx, a.backupLocation(), id)
	s.isBackup = s.log != nil && !s.log.InProgress
	if s.log != nil && !s.isBackup {
		err = s.source.Close()
	}
	if err == nil && s.isBackup {
		err = s.preferLonger(ctx)
	} else if err == nil {
		s.source, s.log, err = a.find(ctx, a.dir, id)
	}
	if err != nil || s.log == nil {
		return nil, err
	}
	s.lines = s.log.NewLineReader(context.WithoutCancel(ctx))
	return s, s.advance()
}

// preferLonger switches from the backup to the copy, if the copy was rewritten in full before the run was killed.
func (s *storedCopy) preferLonger(ctx context.Context) error {
	source, log, err := s.archive.find(ctx, s.archive.dir, s.id)
	if log == nil {
		return err
	}
	var lead int // of the copy over the backup
	err = errors.Join(
		copyLines(ctx, log, func([]byte) error { lead++; return nil }),
		copyLines(ctx, s.log, func([]byte) error { lead--; return nil }))
	if lead >= 0 {
		s.source, source, s.log, s.isBackup = source, s.source, log, false
	}
	return errors.Join(err, source.Close())
}

// advance reads the next line.
func (s *storedCopy) advance() error {
	for {
		line, err := s.lines.Next()
		problem, isProblem := errors.AsType[eventlog.Problem](err)
		switch {
		case errors.Is(err, io.EOF) || errors.Is(err, eventlog.ErrNoMoreYet):
			s.text = nil
			return s.lines.Close()
		case isProblem && problem.Kind == eventlog.MissingMarker, err == nil && line.Number == 0:
			continue
		case err != nil:
			return fmt.Errorf("%s cannot be extended: %w", s.log.Path, err)
		}
		s.text, s.isGap, s.count = line.Text, false, 1
		s.event, _ = events.Name(line.Text)
		switch s.event {
		case wire.ApplicationStart:
			s.named, s.run = wire.ParseStart(line.Text)
		case gapEvent:
			e, _ := events.Decode(line.Text)
			if gap, ok := e.(*events.Gap); ok && gap.Queue == wire.GapQueue && gap.Dropped >= 0 {
				s.isGap, s.count = true, gap.Dropped
			}
		}
		return nil
	}
}

// copyLines calls write for each line that the log has now.
func copyLines(ctx context.Context, log *eventlog.Log, write func([]byte) error) error {
	lines := log.NewLineReader(ctx)
	defer lines.Close()
	err := lines.ForEach(func(line eventlog.StoredLine) error {
		if line.Number == 0 { // a blank line
			return nil
		}
		return write(line.Text)
	}, nil)
	if errors.Is(err, eventlog.ErrNoMoreYet) {
		return nil
	}
	return err
}

// rewrite returns a writer in the copy's place that has all its lines. A log cannot be appended to.
func (s *storedCopy) rewrite(ctx context.Context) (*eventlog.Writer, error) {
	a := s.archive
	if !s.isBackup {
		backup, err := s.writeAll(ctx, a.target.Clone().Set(conf.EventLogDir.Key(), a.backupLocation()), s.log)
		if err == nil {
			err = backup.Close()
		}
		if err == nil { // under other settings, the new copy would not replace it
			err = s.log.Delete(ctx)
		}
		if err != nil && !errors.Is(err, eventlog.ErrNotALog) {
			return nil, err
		}
	}
	source, backup, err := a.find(ctx, a.backupLocation(), s.id)
	if backup == nil {
		return nil, errors.Join(errors.New("the backup of its copy cannot be read"), err)
	}
	defer source.Close()
	return s.writeAll(ctx, a.target, backup)
}

func (s *storedCopy) writeAll(ctx context.Context, target *conf.SparkConf, from *eventlog.Log) (*eventlog.Writer, error) {
	writer, err := eventlog.NewWriter(ctx, target, s.id.App, s.id.Attempt)
	if err != nil {
		return nil, err
	}
	if err := copyLines(ctx, from, writer.WriteLine); err != nil {
		return nil, errors.Join(err, writer.Abandon())
	}
	return writer, nil
}

// close releases the copy. replaced says that its backup can go.
func (s *storedCopy) close(ctx context.Context, replaced bool) error {
	err := errors.Join(s.lines.Close(), s.source.Close())
	if !replaced {
		return err
	}
	a := s.archive
	source, backup, findErr := a.find(ctx, a.backupLocation(), s.id)
	if backup == nil {
		return errors.Join(err, findErr)
	}
	err = errors.Join(err, backup.Delete(ctx), source.Close())
	if store, root, openErr := storage.Open(ctx, a.dir, a.target); openErr == nil {
		_ = store.Remove(ctx, path.Join(root, backupDir)) // fails while it holds another log's backup
		err = errors.Join(err, store.Close())
	}
	return err
}
