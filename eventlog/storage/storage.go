package storage

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sparklog/sparklog/conf"
)

// Store is a tree of files. It is safe for concurrent use.
type Store interface {
	// List returns what is directly in dir, sorted by name.
	List(ctx context.Context, dir string) ([]Entry, error)

	// Stat describes one file or directory.
	Stat(ctx context.Context, path string) (Entry, error)

	// Open reads length bytes of a file from offset, or all that follow if length
	// is [ToEnd]. A range that passes the file's end yields what there is. To see
	// what is added after a reader has met the end, open the file again.
	Open(ctx context.Context, path string, offset, length int64) (io.ReadCloser, error)

	// Create starts a new file, and fails if path exists. ctx covers the file's
	// whole life.
	Create(ctx context.Context, path string) (File, error)

	// Mkdir makes a directory and any missing parents. A store that has real
	// directories fails if path exists; an object store need not do anything.
	Mkdir(ctx context.Context, path string) error

	// Rename moves a closed file, replacing any at the new path. The move is
	// durable when Rename returns. An object store may copy and then delete, so
	// a crash can leave both names, but never a part of the file under the new one.
	Rename(ctx context.Context, from, to string) error

	// Remove deletes a file or an empty directory.
	Remove(ctx context.Context, path string) error

	// Location returns path as a user would write it, without credentials.
	Location(path string) string

	// Close releases the store's connections.
	Close() error
}

// BulkLister is a [Store] that can list many directories for the price of one.
type BulkLister interface {
	// ListEach returns, by name, what [Store.List] would for each directory in
	// dir whose name starts with prefix.
	ListEach(ctx context.Context, dir, prefix string) (map[string][]Entry, error)
}

// Withholder is a [Store] on which a file that is being written may not be visible, because the store cannot append.
type Withholder interface {
	// Withholds reports whether a file may appear only once it is closed, as Spark's do on S3.
	Withholds() bool
}

// ToEnd is the length with which [Store.Open] reads the rest of a file.
const ToEnd = -1

// Entry describes a file or a directory.
type Entry struct {
	Name    string // the last element of its path
	IsDir   bool
	Size    int64     // of a file
	ModTime time.Time // may be zero for a directory

	// Refused says what the entry is, such as "a symbolic link", if the store will not open it.
	Refused string
}

// File is a file being written, by one goroutine at a time. On a store that
// cannot append, what Flush and Sync promise may wait until Close. S3 and GCS do
// it in the background, after spark.eventLog.uploadInterval.
type File interface {
	io.Writer

	// Flush lets readers see what was written.
	Flush() error

	// Sync makes what was written, and the file's name, survive a power cut.
	Sync() error

	// Close flushes and ends the file. It does not sync.
	Close() error
}

// Rewriter is a [File] that grows by being replaced, which costs more the larger it is.
type Rewriter interface {
	// Costly reports whether a new file would be much cheaper to add to than this one.
	Costly() bool

	// Next ends the file and starts one at path, without waiting for the store.
	// Nothing of the new file is stored until the old one is whole, and the new
	// one's Close reports a failure of either.
	Next(path string) File
}

// TailSuffix ends the name of a hidden file, ".NAME.tail", in which a store may
// keep bytes that it is about to add to NAME.
const TailSuffix = ".tail"

// Driver connects to the store that holds u. It finds its settings, such as
// spark.hadoop.*, in c, which may be nil. The store's paths are URL paths.
type Driver func(ctx context.Context, u *url.URL, c *conf.SparkConf) (Store, error)

var (
	driversMu sync.RWMutex
	drivers   = map[string]Driver{}
)

// Register makes a back end available under a URL scheme, given in lower case.
// It panics if the scheme is taken.
func Register(scheme string, d Driver) {
	driversMu.Lock()
	defer driversMu.Unlock()
	if drivers[scheme] != nil || scheme == "file" {
		panic("storage: scheme " + scheme + " is registered twice")
	}
	drivers[scheme] = d
}

// A scheme has two letters or more, which tells it from a Windows drive.
var urlParts = regexp.MustCompile(`(?s)^([A-Za-z][A-Za-z0-9+.-]+):(?://([^/]*)|/)(.*)$`)

// Open returns the store that holds location, and location's path in it. A
// location is a local path or a URL. The caller closes the store.
func Open(ctx context.Context, location string, c *conf.SparkConf) (Store, string, error) {
	parts := urlParts.FindStringSubmatch(location)
	if parts == nil {
		return openLocal(location)
	}
	scheme, authority := strings.ToLower(parts[1]), parts[2]
	// Hadoop takes "?", "#" and a "%" that starts no escape as part of the path.
	inStore := path.Join("/", parts[3])
	if unescaped, err := url.PathUnescape(inStore); err == nil {
		inStore = unescaped
	}
	if scheme == "file" {
		return openFileURL(authority, inStore)
	}
	driver, err := driverFor(scheme)
	if err != nil {
		return nil, "", err
	}
	u, err := url.Parse(scheme + "://" + authority)
	if err != nil {
		// The parser's message would repeat any credentials.
		return nil, "", fmt.Errorf("the host in a %s: URL is not valid", scheme)
	}
	u.Path = inStore
	store, err := driver(ctx, u, c)
	if err != nil {
		return nil, "", fmt.Errorf("opening %s://%s: %w", scheme, u.Host, err)
	}
	return store, inStore, nil
}

func driverFor(scheme string) (Driver, error) {
	driversMu.RLock()
	defer driversMu.RUnlock()
	if d := drivers[scheme]; d != nil {
		return d, nil
	}
	known := append([]string{"file"}, slices.Sorted(maps.Keys(drivers))...)
	return nil, fmt.Errorf("no storage back end for %s: URLs; this program has %s", scheme, strings.Join(known, ", "))
}
