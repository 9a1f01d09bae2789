package eventlog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"

	"github.com/sparklog/sparklog/codec"
	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// A Source is a place that holds logs: a directory of them, a single log or a
// zip. It is safe for concurrent use.
type Source struct {
	store storage.Store
	root  string
	isZip bool // root is a file with a zip's content, whatever its name

	mu   sync.Mutex
	zips map[string]listedZip // by path, from the latest List
}

// Skipped is a file or directory that List did not treat as a log.
type Skipped struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// OpenSource opens a local path or a storage URL, which must exist. c, which
// may be nil, holds the settings of the storage back end. location may lead
// through symbolic links. Those inside it are skipped and reported, unless
// spark.history.fs.followSymlinks is true.
func OpenSource(ctx context.Context, location string, c *conf.SparkConf) (*Source, error) {
	followLinks, err := conf.FollowSymlinks.Get(c)
	if err != nil {
		return nil, err
	}
	store, root, err := storage.Open(ctx, location, c)
	if err != nil {
		return nil, err
	}
	s := &Source{store: store, root: root}
	if err := s.inspectRoot(ctx); err != nil {
		return nil, errors.Join(err, store.Close())
	}
	if !followLinks {
		s.store = storage.Confine(s.store, s.root)
	}
	return s, nil
}

func (s *Source) inspectRoot(ctx context.Context) error {
	entry, err := statRenamed(ctx, s.store, s.root)
	if archive, member, ok := strings.Cut(s.root, zipSeparator+"/"); ok && errors.Is(err, fs.ErrNotExist) {
		if entry, err = s.store.Stat(ctx, archive); err != nil {
			return err
		}
		zipped, err := openZip(ctx, s.store, archive, entry)
		if err != nil {
			return fmt.Errorf("%s: %w", s.store.Location(archive), err)
		}
		s.store, s.root = zipped, "/"+member
		_, err = s.store.Stat(ctx, s.root)
		return err
	}
	if err != nil || entry.IsDir {
		return err
	}
	head, err := readHead(ctx, s.store, path.Join(path.Dir(s.root), entry.Name))
	s.isZip = strings.HasPrefix(string(head), zipMagic)
	return err
}

// readHead returns enough of a file to tell its format.
func readHead(ctx context.Context, store storage.Store, file string) ([]byte, error) {
	r, err := store.Open(ctx, file, 0, codec.DetectLen)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// Location returns the source's path or URL, without credentials.
func (s *Source) Location() string { return s.store.Location(s.root) }

// Close releases the storage, which the source's logs share.
func (s *Source) Close() error { return s.store.Close() }

// List returns the logs that are in the source now, and what else is there. It
// uses only names, and opens no file but a zip that it has not seen before, so a
// file that is no event log is detected only when read. Like Spark, it does
// not search subdirectories, other than inside a zip.
func (s *Source) List(ctx context.Context) (logs []*Log, skipped []Skipped, err error) {
	s.mu.Lock()
	sc := scan{knownZips: s.zips, zips: map[string]listedZip{}}
	s.mu.Unlock()

	entry, err := statRenamed(ctx, s.store, s.root)
	switch {
	case err != nil:
	case s.isZip:
		if err = sc.addZip(ctx, s.store, s.root, entry); err != nil {
			err = fmt.Errorf("%s: %w", s.Location(), err)
		}
	case entry.IsDir:
		err = sc.addDirectory(ctx, s.store, s.root, true)
	default:
		sc.logs = append(sc.logs, singleLog(s.store, path.Dir(s.root), entry))
	}
	if err = errors.Join(err, ctx.Err()); err != nil {
		return nil, nil, err
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	s.zips = sc.zips
	return sc.logs, sc.skipped, nil
}

// Find returns the log that Spark would have named after an attempt, without
// listing the source. attemptID may be empty. If there is no such log, the error
// matches [fs.ErrNotExist]. Different ids can share a name: check the content.
func (s *Source) Find(ctx context.Context, appID, attemptID string) (*Log, error) {
	const longestBase = 230 // with any prefix or suffix, a name that file systems allow
	base := BaseName(appID, attemptID)
	notFound := &fs.PathError{Op: "find " + base + " in", Path: s.Location(), Err: fs.ErrNotExist}
	if appID == "" || len(base) > longestBase {
		return nil, notFound
	}
	root, err := statRenamed(ctx, s.store, s.root)
	if err != nil {
		return nil, err
	}
	if !root.IsDir || ParseName(root.Name).Kind == RollingDir {
		logs, _, err := s.List(ctx)
		for _, log := range logs {
			if log.Name().Base == base {
				return log, nil
			}
		}
		return nil, cmp.Or(err, error(notFound))
	}

	candidates := []*Log{{store: s.store, dir: path.Join(s.root, rollingDirPrefix+base), layout: rollingLayout, marked: true}}
	for _, c := range []codec.Codec{codec.Zstd, codec.None, codec.LZ4, codec.Snappy, codec.LZF} {
		candidates = append(candidates, singleLog(s.store, s.root, storage.Entry{Name: base + c.Suffix() + inProgressSuffix}))
	}
	for _, candidate := range candidates {
		log, err := candidate.Refresh(ctx)
		if err == nil && log.layout == singleLayout && log.InProgress {
			_, missing := s.store.Stat(ctx, log.pathOf(strings.TrimSuffix(log.Parts[0].Name, inProgressSuffix)))
			log.nameTaken = missing == nil
		}
		if !errors.Is(err, fs.ErrNotExist) && !errors.Is(err, storage.ErrRefused) {
			return log, err
		}
	}
	return nil, notFound
}

// onlyLog returns the log that the source is, or an error that says what it is instead.
func (s *Source) onlyLog(ctx context.Context) (*Log, error) {
	logs, skipped, err := s.List(ctx)
	switch {
	case err != nil:
		return nil, err
	case len(logs) == 1 || len(logs) > 1 && logs[0].Path == s.Location():
		return logs[0], nil
	case len(logs) > 1:
		return nil, fmt.Errorf("%s holds %d logs; name one, such as %s", s.Location(), len(logs), logs[0].Path)
	case len(skipped) > 0:
		return nil, fmt.Errorf("%s: %w: %s: %s", s.Location(), ErrNotALog, path.Base(skipped[0].Path), skipped[0].Reason)
	}
	return nil, fmt.Errorf("%s: %w: there is nothing in it", s.Location(), ErrNotALog)
}
