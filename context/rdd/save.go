package rdd

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/eventlog/storage"
)

// attemptsDir holds what tasks write, until the driver has chosen one attempt at each partition.
const attemptsDir = "_temporary"

// SaveAsTextFile writes each record as a line, formatted as by [fmt.Print], to the
// files part-00000 and so on of a new directory. An empty _SUCCESS file comes
// last. If the job fails or is stopped, the directory is removed.
func (r *RDD[T]) SaveAsTextFile(ctx context.Context, dir string) error {
	site := scheduler.Caller("SaveAsTextFile", 0)
	if err := r.runnable(site); err != nil {
		return err
	}
	return r.graph.Driver.RunAction(site, func() error { return r.saveAll(ctx, site, dir) })
}

func (r *RDD[T]) saveAll(ctx context.Context, site scheduler.CallSite, dir string) (err error) {
	store, at, err := storage.Open(ctx, dir, r.graph.Conf)
	if err != nil {
		return err
	}
	defer store.Close()
	if _, err = store.Stat(ctx, at); err == nil {
		return fmt.Errorf("the output directory %s: %w", store.Location(at), fs.ErrExist)
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := store.Mkdir(ctx, at); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(err, storage.RemoveAll(context.WithoutCancel(ctx), store, at))
		}
	}()
	attempts := path.Join(at, attemptsDir)
	if err := store.Mkdir(ctx, attempts); err != nil {
		return err
	}
	code := r.code
	code.Action, code.Argument = site.Operation, attempts+"\x00"+dir
	written, err := runJob[string](ctx, r.graph, scheduler.Job{
		Node: r.node, Site: site, Code: code, Work: r.save(code.Argument), Writes: true,
	})
	if err != nil {
		return err
	}
	for partition, from := range written {
		if err := store.Rename(ctx, from, path.Join(at, fmt.Sprintf("part-%05d", partition))); err != nil {
			return err
		}
	}
	if err := storage.RemoveAll(ctx, store, attempts); err != nil {
		return err
	}
	marker, err := store.Create(ctx, path.Join(at, "_SUCCESS"))
	if err != nil {
		return err
	}
	return errors.Join(marker.Sync(), marker.Close())
}

// save writes a partition to a file of the attempt's own, and gives its path. target is the
// directory's path as the driver resolved it, a zero byte, and the location of its store.
func (r *RDD[T]) save(target string) executor.Work {
	dir, location, _ := strings.Cut(target, "\x00")
	return func(t *executor.Task) (_ any, err error) {
		store, _, err := storage.Open(t.Ctx, location, t.Executor.Conf)
		if err != nil {
			return nil, err
		}
		defer store.Close()
		name := path.Join(dir, fmt.Sprint("task-", t.TaskID))
		file, err := store.Create(t.Ctx, name)
		if err != nil {
			return nil, err
		}
		defer func() { err = errors.Join(err, file.Close()) }()
		out := bufio.NewWriterSize(file, 64<<10)
		err = r.each(t, func(v T) error {
			n, err := fmt.Fprintln(out, v)
			t.CountOutput(n)
			return err
		})
		if err != nil {
			return nil, err
		}
		return name, errors.Join(out.Flush(), file.Sync())
	}
}
