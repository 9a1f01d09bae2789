package rdd

import (
	"fmt"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/graph"
	"github.com/sparklog/sparklog/context/internal/scheduler"
)

// Accumulator is a sum that tasks add to and the driver reads. Its name and values appear in the log.
//
// Each partition of a stage counts once: failed attempts add nothing, nor does a
// map task that runs again because its output was lost. A dataset that is computed
// for two stages, because it is not cached, adds twice.
type Accumulator[T int64 | float64] struct {
	id    int64
	total *scheduler.Accumulator // nil in other processes
}

// NewAccumulator returns an accumulator at zero.
func NewAccumulator[T int64 | float64](s Scope, name string) *Accumulator[T] {
	a := new(Accumulator[T])
	_, isFloat := any(T(0)).(float64)
	a.id, _ = graph.Decide(s.Graph().Current(), "the accumulator "+name, func(d *graph.Driver) (int64, error) { // an error fails the build
		a.total = d.DAG.NewAccumulator(name, isFloat)
		scheduler.WhenUnreachable(d.Cleaner, a, scheduler.FreeAccumulator(a.total.ID))
		return a.total.ID, nil
	})
	return a
}

// Add adds n, which counts once t has succeeded. It is safe for concurrent use.
func (a *Accumulator[T]) Add(t *Task, n T) {
	u := executor.Update{ID: a.id}
	switch n := any(n).(type) {
	case int64:
		u.Int = n
	case float64:
		u.Float = n
	}
	t.task.Accumulate(u)
}

// Value returns the sum so far. It is for the driver, and panics in another process.
func (a *Accumulator[T]) Value() T {
	if a.total == nil {
		panic("rdd: only the driver can read an accumulator")
	}
	total := a.total.Total()
	return T(total.Int) + T(total.Float)
}

// Broadcast is a value that each executor gets once, for all its tasks to read. Nobody may modify it.
type Broadcast[T any] struct {
	value T
	_     *byte // keeps a small value out of the allocator's shared blocks, whose cleanups may never run
}

// NewBroadcast calls load once, on the driver, and shares what it returns.
func NewBroadcast[T any](s Scope, load func() (T, error)) (*Broadcast[T], error) {
	b := new(Broadcast[T])
	if err := graph.Broadcast(s.Graph().Current(), &b.value, load); err != nil {
		return nil, fmt.Errorf("%s: %w", scheduler.Caller("NewBroadcast", 0).Short, err)
	}
	return b, nil
}

// Value returns the value.
func (b *Broadcast[T]) Value() T { return b.value }
