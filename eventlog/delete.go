package eventlog

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"

	"github.com/sparklog/sparklog/eventlog/storage"
)

// Delete removes the log's own files, and a rolling log's directory if nothing
// else is in it; of a symbolic link, only the link. It refuses a log that has
// changed since it was listed ([ErrChanged]), a file that is no event log
// ([ErrNotALog]) and a member of a zip ([errors.ErrUnsupported]).
func (l *Log) Delete(ctx context.Context) error {
	if err := l.confirmIsLog(ctx); err != nil {
		return err
	}
	now, err := l.Refresh(ctx)
	if err != nil {
		return err
	}
	if now.Fingerprint() != l.Fingerprint() {
		return fmt.Errorf("%s: %w", l.Path, ErrChanged)
	}
	// Only a link to a full directory can be removed like this, and what it leads to is not ours.
	if isLocal(l.store) && l.layout != singleLayout {
		if err := l.store.Remove(ctx, l.dir); err == nil {
			return nil
		}
	}
	for _, file := range slices.Concat(now.refused, now.deletionOrder()) {
		if err := l.store.Remove(ctx, l.pathOf(file.Name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	if l.layout != rollingLayout || l.Name().Kind != RollingDir {
		return nil
	}
	if left, err := l.store.List(ctx, l.dir); err != nil || len(left) > 0 {
		return ignoreError(err, fs.ErrNotExist)
	}
	return l.store.Remove(ctx, l.dir)
}

func isLocal(store storage.Store) bool {
	switch store.(type) {
	case storage.Local, storage.Confined:
		return true
	}
	return false
}

// deletionOrder returns the log's files with a part last, so that what a failure leaves is still listed.
// A log in progress loses its end before its marker, or it would look complete.
func (l *Log) deletionOrder() []storage.Entry {
	files := l.files()
	switch extras, parts := files[:len(l.extras)], files[len(l.extras):]; {
	case l.layout == singleLayout && l.InProgress:
		return append([]storage.Entry{{Name: sideFileOf(l.Parts[0].Name)}, {Name: "." + l.Parts[0].Name + storage.TailSuffix}}, files...)
	case l.layout == singleLayout:
		return append([]storage.Entry{{Name: sideFileOf(l.Parts[0].Name)}}, files...)
	case l.InProgress:
		slices.Reverse(parts[1:])
		return slices.Concat(parts[1:], extras, parts[:1])
	}
	return files
}

// confirmIsLog looks for events in a single file, whose name proves nothing.
func (l *Log) confirmIsLog(ctx context.Context) error {
	if l.layout != singleLayout {
		return nil
	}
	r := l.NewReader(ctx)
	defer r.Close()
	for {
		chunk, err := r.Read(nil)
		switch {
		case hasEvent(chunk.Data):
			return nil
		case len(chunk.Data) > 0 || errors.Is(err, io.EOF) || errors.Is(err, ErrNoMoreYet):
			return fmt.Errorf("%s: %w: it does not begin with events", l.Path, ErrNotALog)
		case err != nil:
			return err
		}
	}
}
