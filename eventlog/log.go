package eventlog

import (
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"time"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// A Log is the files of one application attempt, as they were when listed. It
// never changes, and is safe for concurrent use.
type Log struct {
	// Path is the log's file or directory, in a form that OpenLog accepts.
	// Inside a zip it is the archive's path, "!" and the member's.
	Path string
	// InProgress says that the log is named as one still being written.
	InProgress bool
	// ModTime is that of the last part.
	ModTime time.Time
	// Size is the stored size of all parts.
	Size int64
	// Parts are the files to read, in order. There is at least one.
	Parts []Part

	store     storage.Store
	dir       string // holds the parts
	layout    layout
	nameTaken bool // another file has its finished name, and so the key that it would have

	extras  []storage.Entry // markers, side files and superseded parts
	refused []storage.Entry // links and the like, named as parts or markers
	marked  bool            // a rolling log has its status marker
	owner   io.Closer       // set by OpenLog
}

// A Part is one file of a log.
type Part struct {
	Name      string
	Size      int64
	ModTime   time.Time
	Compacted bool

	index int // gives the order; only in a rolling log are they consecutive
}

// OpenLog returns the log at location: a file, a directory of parts, or a zip
// that holds one log. c may be nil. The caller closes the Log.
func OpenLog(ctx context.Context, location string, c *conf.SparkConf) (*Log, error) {
	source, err := OpenSource(ctx, location, c)
	if err != nil {
		return nil, err
	}
	log, err := source.onlyLog(ctx)
	if err != nil {
		return nil, errors.Join(err, source.Close())
	}
	log.owner = source
	return log, nil
}

// Close releases the storage of a Log from OpenLog. One from a Source shares
// the Source's, and closing it does nothing.
func (l *Log) Close() error {
	if l.owner == nil {
		return nil
	}
	return l.owner.Close()
}

// Key identifies the log among those of all sources, before and after it finishes.
func (l *Log) Key() string {
	if l.layout == singleLayout && !l.nameTaken {
		return strings.TrimSuffix(l.Path, inProgressSuffix)
	}
	return l.Path
}

// Name returns the last element of Path, taken apart.
func (l *Log) Name() Name {
	if l.layout == singleLayout {
		return ParseName(l.Parts[0].Name)
	}
	return ParseName(path.Base(l.dir))
}

// Fingerprint changes whenever the log grows, rolls, finishes or is replaced.
func (l *Log) Fingerprint() string {
	h := fnv.New64a()
	fmt.Fprint(h, l.InProgress, l.marked)
	for _, p := range l.Parts {
		fmt.Fprintln(h, p.Name, p.Size, p.ModTime.UnixNano())
	}
	for _, e := range l.refused {
		fmt.Fprintln(h, e.Name)
	}
	if archive, ok := l.store.(*zipStore); ok {
		fmt.Fprintln(h, archive.file.Size, archive.file.ModTime.UnixNano())
	}
	return strconv.FormatUint(h.Sum64(), 16)
}

// MayGrowUnseen reports whether Spark may be writing a part that the store will show only once it is closed.
// Such a log looks the same whether its application is running or was killed.
func (l *Log) MayGrowUnseen() bool {
	store, ok := l.store.(storage.Withholder)
	return ok && store.Withholds() && l.InProgress && l.layout == rollingLayout
}

// Refresh returns the log as it is now, under its final name if it has
// finished. If it is gone, the error matches [fs.ErrNotExist].
func (l *Log) Refresh(ctx context.Context) (*Log, error) {
	if l.layout == singleLayout {
		file, err := statRenamed(ctx, l.store, l.pathOf(l.Parts[0].Name))
		if err != nil {
			return nil, err
		}
		if file.Refused != "" {
			return nil, fmt.Errorf("%s: %w: it is %s", l.Path, storage.ErrRefused, file.Refused)
		}
		now := singleLog(l.store, l.dir, file)
		now.nameTaken = l.nameTaken
		return now, nil
	}
	// A listing that crosses the marker's rename can miss both of its names.
	for listings := 1; ; listings++ {
		entries, err := l.store.List(ctx, l.dir)
		if err != nil {
			return nil, err
		}
		now, _ := directoryLog(l.store, l.dir, entries, l.layout)
		if now == nil {
			return nil, &fs.PathError{Op: "read", Path: l.Path, Err: fs.ErrNotExist}
		}
		if now.marked == l.marked || listings == 2 {
			return now, nil
		}
	}
}

// statRenamed describes a file which may have lost its in-progress suffix.
func statRenamed(ctx context.Context, store storage.Store, file string) (storage.Entry, error) {
	entry, err := store.Stat(ctx, file)
	if finished, ok := strings.CutSuffix(file, inProgressSuffix); ok && errors.Is(err, fs.ErrNotExist) {
		if entry, err := store.Stat(ctx, finished); !errors.Is(err, fs.ErrNotExist) {
			return entry, err
		}
	}
	return entry, err
}

func (l *Log) pathOf(name string) string { return path.Join(l.dir, name) }

// files returns all that belongs to the log and can be opened, the parts last.
func (l *Log) files() []storage.Entry {
	files := append([]storage.Entry(nil), l.extras...)
	for _, p := range l.Parts {
		files = append(files, storage.Entry{Name: p.Name, Size: p.Size, ModTime: p.ModTime})
	}
	return files
}
