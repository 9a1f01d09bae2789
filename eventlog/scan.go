package eventlog

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/sparklog/sparklog/eventlog/storage"
	"github.com/sparklog/sparklog/internal/panics"
)

// A scan gathers what one listing of a source finds.
type scan struct {
	logs    []*Log
	skipped []Skipped

	knownZips, zips map[string]listedZip // of the previous scan, and of this one
}

// A listedZip is an opened archive, kept so that the next scan need not open it again unless it has changed.
type listedZip struct {
	file  storage.Entry
	store *zipStore
	err   error // what is wrong with the archive's content
}

func (sc *scan) skip(store storage.Store, file, reason string) {
	sc.skipped = append(sc.skipped, Skipped{store.Location(file), reason})
}

func (sc *scan) skipRefused(store storage.Store, dir string, entries []storage.Entry) {
	for _, e := range entries {
		if e.Refused != "" {
			sc.skip(store, path.Join(dir, e.Name), refusedReason(e))
		}
	}
}

// refusedReason says why an entry that the store will not open is left out.
func refusedReason(e storage.Entry) string {
	return e.Refused + ", which is not read inside a source"
}

// addDirectory adds the log whose parts are in dir, if there is one. With
// search set, it looks for more logs among the other entries.
func (sc *scan) addDirectory(ctx context.Context, store storage.Store, dir string, search bool) error {
	entries, err := store.List(ctx, dir)
	if err != nil {
		return err
	}
	return sc.addListing(ctx, store, dir, entries, search)
}

func (sc *scan) addListing(ctx context.Context, store storage.Store, dir string, entries []storage.Entry, search bool) (err error) {
	layout := layoutOf(dir, entries)
	var log *Log
	if layout != singleLayout {
		log, entries = directoryLog(store, dir, entries, layout)
	}
	switch {
	case log != nil:
		sc.logs = append(sc.logs, log)
		sc.skipRefused(store, dir, log.refused)
	case isNamedRolling(dir):
		sc.skip(store, dir, "a rolling log's directory with no events_ file")
		sc.skipRefused(store, dir, entries)
		return nil
	case !search:
		sc.skip(store, dir, "a directory that is not one log; name it as a source to search it")
		return nil
	}
	// A marker and a part that someone puts among other logs must not hide them.
	search = search && !isNamedRolling(dir)
	var listed map[string][]storage.Entry
	if bulk, ok := store.(storage.BulkLister); ok && search && slices.ContainsFunc(entries, isRollingDir) {
		if listed, err = bulk.ListEach(ctx, dir, rollingDirPrefix); err != nil {
			return err
		}
	}
	for _, e := range entries {
		file := path.Join(dir, e.Name)
		switch {
		case isSideFile(e.Name):
		case e.Refused != "":
			sc.skip(store, file, refusedReason(e))
		case isHidden(e.Name):
			sc.skip(store, file, "a hidden file")
		case !search || layout == rollingLayout && ParseName(e.Name).Kind == RollingPart:
			sc.skip(store, file, "not a part of the log in its directory")
		default:
			if inside, ok := listed[e.Name]; ok && e.IsDir {
				err = sc.addListing(ctx, store, file, inside, false)
			} else {
				err = panics.Catch("listing", func() error { return sc.addEntry(ctx, store, dir, e, entries) })
			}
			// An entry that vanishes during the scan was deleted, which is not an error.
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				sc.skip(store, file, err.Error())
			}
		}
	}
	return nil
}

func isRollingDir(e storage.Entry) bool {
	return e.IsDir && strings.HasPrefix(e.Name, rollingDirPrefix)
}

func (sc *scan) addEntry(ctx context.Context, store storage.Store, dir string, e storage.Entry, siblings []storage.Entry) error {
	_, inZip := store.(*zipStore)
	isZip := strings.EqualFold(path.Ext(e.Name), ".zip")
	switch {
	case e.IsDir:
		return sc.addDirectory(ctx, store, path.Join(dir, e.Name), inZip)
	case e.Size == 0:
		return errors.New("an empty file")
	case isZip && inZip:
		return errors.New("a zip inside a zip; unpack the outer one")
	case isZip:
		return sc.addZip(ctx, store, path.Join(dir, e.Name), e)
	}
	log := singleLog(store, dir, e)
	if finished, ok := strings.CutSuffix(e.Name, inProgressSuffix); ok {
		_, log.nameTaken = slices.BinarySearchFunc(siblings, finished, compareName)
	}
	sc.logs = append(sc.logs, log)
	return nil
}

func compareName(e storage.Entry, name string) int { return strings.Compare(e.Name, name) }

func (sc *scan) addZip(ctx context.Context, store storage.Store, archive string, file storage.Entry) error {
	z, ok := sc.knownZips[archive]
	if !ok || z.file.Size != file.Size || !z.file.ModTime.Equal(file.ModTime) {
		z = listedZip{file: file}
		if z.store, z.err = openZip(ctx, store, archive, file); z.err != nil && !errors.Is(z.err, errBadZip) {
			return z.err // worth another try
		}
	}
	sc.zips[archive] = z
	if z.err != nil {
		return z.err
	}
	return sc.addDirectory(ctx, z.store, "/", true)
}
