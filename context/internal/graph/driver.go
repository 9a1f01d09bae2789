// Package graph numbers the datasets, shuffles and functions that package rdd makes,
// so that the schedulers can name them and another process can make the same again.
//
// A named job is a function that builds datasets from serializable arguments. As it
// runs on the driver, its [Graph] writes a recipe: the name, the arguments, and every
// decision that the driver made on the way. An executor in another process runs the
// same function with the recipe's decisions, and so gets the same closures under the same numbers.
package graph

import (
	"context"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sparklog/sparklog/conf"
	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// Driver is what the graphs of one context share. Its fields are set during start-up.
type Driver struct {
	Conf      *conf.SparkConf
	Dir       string
	Store     block.Store
	Tasks     *scheduler.TaskScheduler
	DAG       *scheduler.DAGScheduler
	Cleaner   *scheduler.Cleaner
	RunAction func(site scheduler.CallSite, action func() error) error // what the context does around each action

	rdds, shuffles, broadcasts, recipes atomic.Int64

	mu      sync.Mutex
	files   map[string]block.Part // replaced, never changed: running stages hold it
	sources map[string]string
}

// Root returns the graph of all that is made outside named jobs.
func (d *Driver) Root() *Graph { return &Graph{Driver: d, Conf: d.Conf, store: d.Store} }

// Parallelism returns the number of partitions where a program names none.
func (d *Driver) Parallelism() int {
	if n, _ := conf.DefaultParallelism.Get(d.Conf); n > 0 { // the settings are validated
		return n
	}
	if n := d.Tasks.Slots(); n > 0 {
		return n
	}
	return 2 // as in Spark, until an executor comes
}

// AddFile copies a file to the store, under the last element of its path. It returns where the file came from.
func (d *Driver) AddFile(ctx context.Context, location string) (source string, err error) {
	from, at, err := storage.Open(ctx, location, d.Conf)
	if err != nil {
		return "", err
	}
	defer from.Close()
	name, source := path.Base(filepath.ToSlash(at)), from.Location(at)
	d.mu.Lock()
	defer d.mu.Unlock()
	if earlier, ok := d.sources[name]; ok {
		if earlier == source {
			return source, nil
		}
		return "", fmt.Errorf("cannot add %s: tasks already know %s as %q", source, earlier, name)
	}
	r, err := from.Open(ctx, at, 0, storage.ToEnd)
	if err != nil {
		return "", fmt.Errorf("adding %s: %w", source, err)
	}
	defer r.Close()
	part, err := block.Put(ctx, d.Store, d.Dir, block.Object{Group: "files", ID: int64(len(d.files))}, r)
	if err != nil {
		return "", fmt.Errorf("adding %s: %w", source, err)
	}
	files := map[string]block.Part{name: part}
	maps.Copy(files, d.files)
	d.files = files
	if d.sources == nil {
		d.sources = map[string]string{}
	}
	d.sources[name] = source
	return source, nil
}

// Files returns the added files by name. The map never changes.
func (d *Driver) Files() map[string]block.Part {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.files
}

// UseStore switches to the backend's store, and copies to it the files that were added before the backend started.
func (d *Driver) UseStore(ctx context.Context, store block.Store) error {
	if store == d.Store {
		return nil
	}
	for name, part := range d.Files() {
		r, err := d.Store.Open(ctx, part)
		if err == nil {
			_, err = block.Put(ctx, store, d.Dir, part.Object, r)
			r.Close()
		}
		if err != nil {
			return fmt.Errorf("sending the file %s: %w", name, err)
		}
	}
	d.Store = store
	return nil
}
