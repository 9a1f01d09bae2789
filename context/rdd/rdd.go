package rdd

import (
	"errors"
	"io"
	"iter"
	"slices"

	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/internal/binenc"
)

// Scope is where datasets are made: a *SparkContext, or what a named job's function is given.
type Scope interface{ Graph() *graph.Graph }

// RDD is a dataset of T in partitions. It is safe for concurrent use.
type RDD[T any] struct {
	graph   *graph.Graph
	node    *scheduler.Node
	code    executor.Code
	compute computeFunc[T]
	err     error // why no action can run
}

// computeFunc passes the records of the task's partition to emit, until that fails.
type computeFunc[T any] func(t *executor.Task, emit func(T) error) error

func newRDD[T any](g *graph.Graph, node *scheduler.Node, err error, compute computeFunc[T]) *RDD[T] {
	r := &RDD[T]{graph: g, node: node, compute: compute, err: err}
	r.code = g.AddNode(node, r.action)
	g.Fail(err)
	return r
}

// derive returns a dataset that is computed from parent's partition of the same number.
func derive[T, U any](parent *RDD[T], operation string, compute computeFunc[U]) *RDD[U] {
	node := &scheduler.Node{
		Name: "MapPartitionsRDD", Site: scheduler.Caller(operation, 1), Partitions: parent.node.Partitions, Parent: parent.node,
	}
	return newRDD(parent.graph.Current(), node, parent.err, compute)
}

// Parallelize returns the items as a dataset. They must not be modified afterwards.
// Here and elsewhere, 0 partitions means spark.default.parallelism.
func Parallelize[T any](s Scope, items []T, partitions int) *RDD[T] {
	g := s.Graph().Current()
	n := g.Partitions(partitions)
	node := &scheduler.Node{Name: "ParallelCollectionRDD", Site: scheduler.Caller("Parallelize", 0), Partitions: n}
	edge := func(partition int) int64 { return int64(partition) * int64(len(items)) / int64(n) }
	return newRDD(g, node, nil, func(t *executor.Task, emit func(T) error) error {
		for _, item := range items[edge(t.Partition):edge(t.Partition+1)] {
			if err := t.Ctx.Err(); err != nil {
				return err
			}
			if err := emit(item); err != nil {
				return err
			}
		}
		return nil
	})
}

// Map returns f of each record.
func Map[T, U any](r *RDD[T], f func(T) U) *RDD[U] {
	return derive(r, "Map", func(t *executor.Task, emit func(U) error) error {
		return r.each(t, func(v T) error { return emit(f(v)) })
	})
}

// FlatMap returns all that f returns for each record.
func FlatMap[T, U any](r *RDD[T], f func(T) []U) *RDD[U] {
	return derive(r, "FlatMap", func(t *executor.Task, emit func(U) error) error {
		return r.each(t, func(v T) error {
			for _, u := range f(v) {
				if err := emit(u); err != nil {
					return err
				}
			}
			return nil
		})
	})
}

// Filter returns the records for which keep is true.
func (r *RDD[T]) Filter(keep func(T) bool) *RDD[T] {
	return derive(r, "Filter", func(t *executor.Task, emit func(T) error) error {
		return r.each(t, func(v T) error {
			if !keep(v) {
				return nil
			}
			return emit(v)
		})
	})
}

var (
	errEnough    = errors.New("no more records are wanted")
	errReadTwice = errors.New("the records of a partition can be ranged over only once; keep them with slices.Collect")
)

// MapPartitions returns what f emits for each partition. f ranges over in at most
// once, and uses in and emit on its own goroutine. If reading or emitting fails,
// or the task is cancelled, in ends early and the task fails whatever f returns.
func MapPartitions[T, U any](r *RDD[T], f func(t *Task, in iter.Seq[T], emit func(U)) error) *RDD[U] {
	return derive(r, "MapPartitions", func(t *executor.Task, emit func(U) error) error {
		var readErr, emitErr error
		read := false
		in := func(yield func(T) bool) {
			if read {
				readErr = errReadTwice
				return
			}
			read = true
			readErr = r.each(t, func(v T) error {
				if emitErr != nil || !yield(v) {
					return errEnough
				}
				return nil
			})
		}
		err := f(&Task{t}, in, func(u U) {
			if emitErr == nil {
				emitErr = emit(u)
			}
		})
		if readErr != nil && !errors.Is(readErr, errEnough) {
			return readErr
		}
		if emitErr != nil {
			return emitErr
		}
		return executor.WithStack(f, err)
	})
}

// NumPartitions returns the number of partitions.
func (r *RDD[T]) NumPartitions() int { return r.node.Partitions }

// Cache keeps each partition once it has been computed, in memory or past that on
// disk, until Unpersist or until the dataset is unreachable. It returns r.
func (r *RDD[T]) Cache() *RDD[T] {
	r.node.Cached.Store(true)
	return r
}

// Unpersist undoes Cache, and frees the partitions that were kept.
func (r *RDD[T]) Unpersist() {
	if r.node.Cached.Swap(false) && r.graph.Driver != nil {
		r.graph.Driver.DAG.Unpersist(r.node.ID)
	}
}

// each passes the partition's records to emit: from the cache if they are there, and otherwise from compute.
func (r *RDD[T]) each(t *executor.Task, emit func(T) error) error {
	if !slices.Contains(t.Stage.Cached, r.node.ID) {
		return r.compute(t, emit)
	}
	coder, err := binenc.NewCoder[T]()
	if err != nil {
		return err
	}
	id := block.ID{RDD: r.node.ID, Partition: t.Partition}
	if in, ok := t.Executor.Blocks.Open(id); ok {
		defer in.Close()
		return readCached(t, in, coder, emit)
	}
	out := t.Executor.Blocks.Create(id)
	defer out.Close()
	var record []byte
	err = r.compute(t, func(v T) (err error) {
		if record, err = coder.Append(record[:0], v); err != nil {
			return err
		}
		if err = out.Add(record); err != nil {
			return err
		}
		return emit(v)
	})
	if err != nil {
		return err
	}
	if err := t.Ctx.Err(); err != nil { // a cancelled function may have stopped early without an error
		return err
	}
	return t.Commit(out)
}

func readCached[T any](t *executor.Task, in *block.Reader, coder *binenc.Coder[T], emit func(T) error) error {
	for t.Ctx.Err() == nil {
		record, err := in.Next()
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		t.CountInput(len(record))
		v, err := coder.Decode(record)
		if err == nil {
			err = emit(v)
		}
		if err != nil {
			return err
		}
	}
	return t.Ctx.Err()
}
