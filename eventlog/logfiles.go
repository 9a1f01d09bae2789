package eventlog

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// logFiles creates, renames and removes the files of one log, in either layout.
type logFiles struct {
	settings writerSettings
	out      *output

	dir    string // holds the files: the log directory, or the rolling one inside it
	stream Name   // the file being written
	marker Name   // the file whose name says that the log is in progress

	created    []string // the paths of this writer's own files, oldest first
	createdDir bool
}

func newLogFiles(out *output, s writerSettings, root, base string) *logFiles {
	f := &logFiles{settings: s, out: out, dir: root}
	f.stream = Name{Kind: SingleFile, Base: base, Codec: strings.TrimPrefix(s.codec.Suffix(), "."), InProgress: true}
	f.marker = f.stream
	if s.rolling {
		f.dir = path.Join(root, Name{Kind: RollingDir, Base: base}.String())
		f.stream.Kind, f.stream.InProgress = RollingPart, false
		f.marker = Name{Kind: StatusMarker, Base: base, InProgress: true}
	}
	return f
}

func (f *logFiles) pathOf(n Name) string { return path.Join(f.dir, n.String()) }

func (f *logFiles) finishedMarker() Name {
	n := f.marker
	n.InProgress = false
	return n
}

// finishedPath is where readers find the log once it is complete.
func (f *logFiles) finishedPath() string {
	if f.settings.rolling {
		return f.dir
	}
	return f.pathOf(f.finishedMarker())
}

// prepare creates the directory, makes sure that no earlier log has the name, and writes a rolling log's marker.
func (f *logFiles) prepare() error {
	var mkdirErr error
	if err := f.out.do(func() error {
		mkdirErr = f.out.store.Mkdir(f.out.ctx, f.dir)
		return ignoreError(mkdirErr, fs.ErrExist)
	}); err != nil {
		return err
	}
	f.createdDir = f.settings.rolling && mkdirErr == nil
	earlier, err := f.earlierFiles()
	if err != nil {
		return err
	}
	for _, name := range earlier {
		if err := f.ensureAbsent(name); err != nil {
			return err
		}
	}
	if !f.settings.rolling {
		return nil
	}
	if err := f.create(f.marker); err != nil {
		return err
	}
	return f.out.syncAndClose()
}

func (f *logFiles) create(n Name) error {
	err := f.out.create(f.pathOf(n))
	if err == nil {
		f.created = append(f.created, f.pathOf(n))
	}
	return err
}

// earlierFiles names what an earlier log in this place may have left, in an order
// of removal that never leaves a partial log looking complete.
func (f *logFiles) earlierFiles() ([]string, error) {
	if !f.settings.rolling {
		finished, unfinished := f.finishedMarker().String(), f.marker.String()
		// Spark does not list a log beside which Hadoop's checksum file is stale.
		return []string{finished, unfinished, sideFileOf(finished), sideFileOf(unfinished)}, nil
	}
	var entries []storage.Entry
	err := f.out.do(func() (err error) {
		entries, err = f.out.store.List(f.out.ctx, f.dir)
		return ignoreError(err, fs.ErrNotExist)
	})
	if err != nil {
		return nil, err
	}
	var markers, parts []string
	for _, e := range entries {
		switch ParseName(strings.TrimPrefix(e.Name, ".")).Kind {
		case StatusMarker:
			markers = append(markers, e.Name)
		case RollingPart:
			parts = append(parts, e.Name)
		}
	}
	return slices.Concat(markers, parts), nil
}

// ensureAbsent makes sure that nothing has the name, removing a log's file only if allowed to.
func (f *logFiles) ensureAbsent(name string) error {
	target := path.Join(f.dir, name)
	if f.settings.overwrite || isSideFile(name) && !f.settings.rolling {
		return f.out.remove(target)
	}
	return f.out.do(func() error {
		if _, err := f.out.store.Stat(f.out.ctx, target); err != nil {
			return ignoreError(err, fs.ErrNotExist)
		}
		return fmt.Errorf("%s: %w; set %s=true to replace it", name, fs.ErrExist, conf.EventLogOverwrite.Key())
	})
}

// createStream starts the single file, or the next part.
func (f *logFiles) createStream() error {
	if f.settings.rolling {
		f.stream.Index++
	}
	return f.create(f.stream)
}

// nextStream ends the current part, which is rewriter, and starts the next without waiting for storage.
func (f *logFiles) nextStream(rewriter storage.Rewriter) error {
	f.stream.Index++
	next := f.pathOf(f.stream)
	f.created = append(f.created, next)
	return f.out.do(func() error {
		f.out.file = rewriter.Next(next)
		return nil
	})
}

func (f *logFiles) markComplete() error {
	if !f.settings.overwrite { // the rename would replace a file that has come since
		if err := f.ensureAbsent(f.finishedMarker().String()); err != nil {
			return err
		}
	}
	finished := f.pathOf(f.finishedMarker())
	f.created = append(f.created, finished) // a rename that is reported as failed may have happened
	return f.out.do(func() error { return f.out.store.Rename(f.out.ctx, f.pathOf(f.marker), finished) })
}

// removeAll deletes the log from its end, so that a failure leaves a prefix that is
// not marked complete. It connects again, because a failed output starts nothing more.
func (f *logFiles) removeAll() error {
	// An object store finds only at the end of a file that it is another writer's.
	nameConflict := errors.Is(f.out.err(), fs.ErrExist)
	if nameConflict || len(f.created) == 0 && !f.createdDir {
		return nil
	}
	out := newOutput(f.out.ctx, f.settings.timeout, f.out.location)
	defer out.release()
	_, _ = out.connect(f.settings) // out keeps its first failure
	for len(f.created) > 0 && out.remove(f.created[len(f.created)-1]) == nil {
		f.created = f.created[:len(f.created)-1]
	}
	if err := out.err(); err != nil {
		return fmt.Errorf("an unfinished log may be left: %w", err)
	}
	if f.createdDir {
		f.createdDir = false
		_ = out.remove(f.dir) // someone else's file may be in it, and an empty one is no log
	}
	return nil
}

// ignoreError returns err, or nil if it matches harmless.
func ignoreError(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
