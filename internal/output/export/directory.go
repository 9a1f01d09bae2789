package export

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sparklog/sparklog/eventlog/storage"
)

const (
	partitionPrefix = "date="
	tableSuffix     = ".parquet"
	temporarySuffix = ".tmp"
)

// A directory is the destination, with a list of what it holds.
type directory struct {
	store   storage.Store
	root    string
	markers map[string][]marker // by attempt
	files   map[string][]file   // by attempt; those that it held when it was listed
}

// A file is one attempt's part of a table, or what a killed export left of one.
type file struct {
	table, partition, name string
	modified               time.Time
}

func (f file) temporary() bool { return strings.HasSuffix(f.name, temporarySuffix) }

func (d *directory) pathOf(f file) string { return path.Join(d.root, f.table, f.partition, f.name) }

func (d *directory) markerPath(m marker) string { return path.Join(d.root, markerDir, m.name()) }

func (d *directory) list(ctx context.Context) error {
	if err := d.mkdir(ctx, markerDir); err != nil {
		return err
	}
	entries, err := d.store.List(ctx, path.Join(d.root, markerDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) { // an object store has no empty directories
		return err
	}
	d.markers, d.files = map[string][]marker{}, map[string][]file{}
	for _, entry := range entries {
		if m, ok := parseMarker(entry.Name); ok {
			d.markers[m.attempt] = append(d.markers[m.attempt], m)
		}
	}
	for _, table := range slices.Backward(tables) { // the order of removal
		partitions, err := d.listPartitions(ctx, path.Join(d.root, table.name))
		if err != nil {
			return err
		}
		for partition, entries := range partitions {
			for _, entry := range entries {
				if attempt, ok := attemptOf(entry.Name); ok {
					d.files[attempt] = append(d.files[attempt], file{table.name, partition, entry.Name, entry.ModTime})
				}
			}
		}
	}
	return nil
}

// attemptOf returns the digest in the name of a file of ours. The temporary files of release 0.1.0 have a random text for one.
func attemptOf(name string) (attempt string, ok bool) {
	if strings.HasPrefix(name, ".") && strings.HasSuffix(name, temporarySuffix) {
		attempt, _, _ = strings.Cut(name[1:], ".")
		return attempt, true
	}
	attempt, ok = strings.CutSuffix(name, tableSuffix)
	return attempt, ok && len(attempt) == 16 && strings.Trim(attempt, "0123456789abcdef") == ""
}

func (d *directory) listPartitions(ctx context.Context, table string) (partitions map[string][]storage.Entry, err error) {
	if bulk, ok := d.store.(storage.BulkLister); ok {
		partitions, err = bulk.ListEach(ctx, table, partitionPrefix)
		return partitions, unlessMissing(err)
	}
	entries, err := d.store.List(ctx, table)
	if err != nil {
		return nil, unlessMissing(err)
	}
	partitions = map[string][]storage.Entry{}
	for _, entry := range entries {
		if !entry.IsDir || !strings.HasPrefix(entry.Name, partitionPrefix) {
			continue
		}
		partitions[entry.Name], err = d.store.List(ctx, path.Join(table, entry.Name))
		if unlessMissing(err) != nil {
			return nil, err
		}
	}
	return partitions, nil
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// application returns an attempt's newest file in the applications table.
func (d *directory) application(attempt string) (newest file, ok bool) {
	for _, f := range d.files[attempt] {
		later := cmp.Or(f.modified.Compare(newest.modified), cmp.Compare(f.partition, newest.partition)) > 0
		if f.table == applicationsTable && !f.temporary() && later {
			newest, ok = f, true
		}
	}
	return newest, ok
}

func (d *directory) read(ctx context.Context, f file) ([]byte, error) {
	r, err := d.store.Open(ctx, d.pathOf(f), 0, storage.ToEnd)
	if err != nil {
		return nil, err
	}
	defer r.Close()
	return io.ReadAll(r)
}

// removeFiles removes some of an attempt's files, beginning with the applications table.
func (d *directory) removeFiles(ctx context.Context, attempt string, unwanted func(file) bool) error {
	for _, f := range d.files[attempt] {
		if !unwanted(f) {
			continue
		}
		if err := unlessMissing(d.store.Remove(ctx, d.pathOf(f))); err != nil {
			return err
		}
	}
	d.files[attempt] = slices.DeleteFunc(d.files[attempt], unwanted)
	return nil
}

// markOnly leaves m as its attempt's one marker. The attempt is never without one meanwhile.
func (d *directory) markOnly(ctx context.Context, m marker) error {
	if !slices.Contains(d.markers[m.attempt], m) {
		empty, err := d.store.Create(ctx, d.markerPath(m))
		if err == nil {
			err = cmp.Or(empty.Sync(), empty.Close())
		}
		if err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
		d.markers[m.attempt] = append(d.markers[m.attempt], m)
	}
	return d.removeMarkers(ctx, m.attempt, func(other marker) bool { return other != m })
}

func (d *directory) removeMarkers(ctx context.Context, attempt string, unwanted func(marker) bool) error {
	for _, m := range d.markers[attempt] {
		if !unwanted(m) {
			continue
		}
		if err := unlessMissing(d.store.Remove(ctx, d.markerPath(m))); err != nil {
			return err
		}
	}
	d.markers[attempt] = slices.DeleteFunc(d.markers[attempt], unwanted)
	return nil
}

func (d *directory) mkdir(ctx context.Context, dir string) error {
	if err := d.store.Mkdir(ctx, path.Join(d.root, dir)); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// replace writes an attempt's file so that no reader sees half of it.
// Both Spark and a pattern of *.parquet ignore the temporary name.
func (d *directory) replace(ctx context.Context, table, partition, attempt string, write func(io.Writer) error) error {
	if err := d.mkdir(ctx, path.Join(table, partition)); err != nil {
		return err
	}
	temporary := path.Join(d.root, table, partition, "."+attempt+"."+rand.Text()+temporarySuffix)
	final := path.Join(d.root, table, partition, attempt+tableSuffix)
	out, err := d.store.Create(ctx, temporary)
	if err != nil {
		return err
	}
	err = cmp.Or(write(out), out.Sync(), out.Close())
	if err == nil {
		err = d.store.Rename(ctx, temporary, final)
	}
	if err != nil {
		_ = d.store.Remove(context.WithoutCancel(ctx), temporary) // the first error is the one to report
		return fmt.Errorf("%s: %w", d.store.Location(final), err)
	}
	return nil
}
