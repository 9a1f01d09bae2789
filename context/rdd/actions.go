package rdd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/context/internal/scheduler"
	"github.com/sparklog/sparklog/internal/binenc"
)

// ErrEmpty is returned by [RDD.Reduce] for a dataset with no records.
var ErrEmpty = errors.New("the dataset is empty")

// Collect returns every record, in the order of the partitions.
func (r *RDD[T]) Collect(ctx context.Context) ([]T, error) {
	parts, err := run[[]T](ctx, r, "Collect", r.code, r.collect)
	return slices.Concat(parts...), err
}

// Count returns the number of records.
func (r *RDD[T]) Count(ctx context.Context) (total int64, err error) {
	counts, err := run[int64](ctx, r, "Count", r.code, r.count)
	for _, n := range counts {
		total += n
	}
	return total, err
}

// Reduce combines all records, in order, with f, which must be associative.
func (r *RDD[T]) Reduce(ctx context.Context, f func(T, T) T) (total T, err error) {
	parts, err := run[[]T](ctx, r, "Reduce", r.codeWith(f), r.reduce(f))
	values := slices.Concat(parts...)
	if len(values) == 0 {
		return total, cmp.Or(err, ErrEmpty)
	}
	total = values[0]
	for _, v := range values[1:] {
		total = f(total, v)
	}
	return total, nil
}

// Foreach calls f for each record. An error fails the task, whose next attempt begins at its first record again.
func (r *RDD[T]) Foreach(ctx context.Context, f func(*Task, T) error) error {
	_, err := run[bool](ctx, r, "Foreach", r.codeWith(f), r.foreach(f))
	return err
}

// RunJob calls f once for each of n partitions, as tasks, and returns their results in order.
func RunJob[R any](ctx context.Context, s Scope, n int, f func(*Task) (R, error)) ([]R, error) {
	site := scheduler.Caller("RunJob", 0)
	if n < 0 {
		return nil, fmt.Errorf("%s: a job cannot have %d partitions", site.Short, n)
	}
	g := s.Graph()
	if g.Building() {
		return nil, errWhileBuilding(g, site)
	}
	node := &scheduler.Node{Name: "ParallelCollectionRDD", Site: site, Partitions: n}
	g.Current().AddNode(node, nil)
	return submit[R](ctx, g, scheduler.Job{Node: node, Site: site, Code: g.CodeOf(f), Work: func(t *executor.Task) (any, error) {
		result, err := f(&Task{t})
		return result, executor.WithStack(f, err)
	}})
}

func (r *RDD[T]) collect(t *executor.Task) (any, error) {
	var records []T
	err := r.each(t, func(v T) error {
		records = append(records, v)
		return nil
	})
	return records, err
}

func (r *RDD[T]) count(t *executor.Task) (any, error) {
	var n int64
	err := r.each(t, func(T) error {
		n++
		return nil
	})
	return n, err
}

// reduce gives a slice of one value, or of none for an empty partition.
func (r *RDD[T]) reduce(f func(T, T) T) executor.Work {
	return func(t *executor.Task) (any, error) {
		var total []T
		err := r.each(t, func(v T) (err error) {
			if total != nil {
				total[0] = f(total[0], v)
				return nil
			}
			v, err = deepCopy(v)
			total = []T{v}
			return err
		})
		return total, err
	}
}

// deepCopy returns a copy of v that a reducing function can modify, or v itself if its type cannot be copied.
func deepCopy[T any](v T) (T, error) {
	coder, err := binenc.NewCoder[T]()
	if err != nil || coder.PointerFree() {
		return v, nil //nolint:nilerr // Reduce itself needs no serialization
	}
	encoded, err := coder.Append(nil, v)
	if err != nil {
		return v, err
	}
	return coder.Decode(encoded)
}

func (r *RDD[T]) foreach(f func(*Task, T) error) executor.Work {
	return func(t *executor.Task) (any, error) {
		task := &Task{t}
		return true, r.each(t, func(v T) error { return executor.WithStack(f, f(task, v)) })
	}
}

// codeWith returns r's code with the number of the shared function f, or one without a recipe if f is not shared.
func (r *RDD[T]) codeWith(f any) executor.Code {
	code, shared := r.code, r.graph.CodeOf(f)
	code.Recipe, code.Argument = shared.Recipe, strconv.Itoa(shared.Object)
	return code
}

// action finds, in another process, the work that the driver's call of an action stands for.
func (r *RDD[T]) action(name, argument string) (executor.Work, error) {
	object, _ := strconv.Atoi(argument) // for the actions that take a function
	switch name {
	case "Collect":
		return r.collect, nil
	case "Count":
		return r.count, nil
	case "Reduce":
		return r.reduce(r.graph.Shared(object).(func(T, T) T)), nil
	case "Foreach":
		return r.foreach(r.graph.Shared(object).(func(*Task, T) error)), nil
	case "SaveAsTextFile":
		return r.save(argument), nil
	}
	return nil, fmt.Errorf("there is no action %q", name)
}

// run runs an action on r, for the caller of its caller.
func run[R, T any](ctx context.Context, r *RDD[T], action string, code executor.Code, work executor.Work) ([]R, error) {
	site := scheduler.Caller(action, 1)
	if err := r.runnable(site); err != nil {
		return nil, err
	}
	code.Action = action
	return submit[R](ctx, r.graph, scheduler.Job{Node: r.node, Site: site, Code: code, Work: work})
}

func (r *RDD[T]) runnable(site scheduler.CallSite) error {
	if r.graph.Building() || r.graph.Driver == nil {
		return errWhileBuilding(r.graph, site)
	}
	return r.err
}

func errWhileBuilding(g *graph.Graph, site scheduler.CallSite) error {
	err := fmt.Errorf("%s: a named job only builds datasets; call actions on what Build returns", site.Short)
	g.Fail(err)
	return err
}

// submit runs an action that is one job and nothing more.
func submit[R any](ctx context.Context, g *graph.Graph, job scheduler.Job) (results []R, err error) {
	err = g.Driver.RunAction(job.Site, func() (err error) {
		results, err = runJob[R](ctx, g, job)
		return err
	})
	return results, err
}

func runJob[R any](ctx context.Context, g *graph.Graph, job scheduler.Job) ([]R, error) {
	job.Properties, job.Files = properties(ctx), g.Driver.Files()
	values, err := g.Driver.DAG.Run(ctx, job)
	if err != nil {
		return nil, err
	}
	results := make([]R, len(values))
	for i, value := range values {
		if results[i], err = executor.ValueAs[R](value); err != nil {
			return nil, fmt.Errorf("%s: the result of partition %d: %w", job.Site.Short, i, err)
		}
	}
	return results, nil
}
