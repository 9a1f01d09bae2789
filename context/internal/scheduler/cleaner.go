package scheduler

import (
	"context"
	"runtime"
	"sync"

	"github.com/sparklog/sparklog/context/internal/executor"
	"github.com/sparklog/sparklog/context/internal/shuffle"
)

// Cleaner is Spark's ContextCleaner: it frees what belonged to values that the
// garbage collector has found unreachable. A nil Cleaner frees nothing.
type Cleaner struct {
	// queue holds the cleanups that are due. It is all that the runtime's callbacks refer to, so a value that outlives
	// its context does not keep the schedulers alive. They add to it on a goroutine that must not wait for storage.
	queue   *Queue[Cleanup]
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Cleanup frees one thing. It must not refer to the value whose collection triggers it.
type Cleanup func(context.Context, *DAGScheduler) error

// NewCleaner starts a Cleaner.
func NewCleaner(dag *DAGScheduler) *Cleaner {
	ctx, cancel := context.WithCancel(context.Background())
	c := &Cleaner{queue: NewQueue[Cleanup](), cancel: cancel}
	c.running.Go(func() {
		for {
			select {
			case <-ctx.Done():
				return
			case <-c.queue.Ready:
			}
			for _, cleanup := range c.queue.Take() {
				if err := cleanup(ctx, dag); err != nil && ctx.Err() == nil {
					dag.tasks.logger.Warn("unreachable data could not be freed; it stays until the context stops", "error", err)
				}
			}
		}
	})
	return c
}

// Stop ends the cleaning.
func (c *Cleaner) Stop() {
	if c != nil {
		c.cancel()
		c.running.Wait()
	}
}

// WhenUnreachable has c run cleanup once nothing refers to value.
func WhenUnreachable[T any](c *Cleaner, value *T, cleanup Cleanup) {
	if c != nil {
		runtime.AddCleanup(value, c.queue.Add, cleanup)
	}
}

// FreeRDD drops an RDD's cached blocks, if it has any.
func FreeRDD(id int) Cleanup {
	return func(_ context.Context, d *DAGScheduler) error {
		var cached bool
		d.locked(func() { _, cached = d.cache[id] })
		if cached {
			d.Unpersist(id)
		}
		return nil
	}
}

// FreeShuffle drops a shuffle's output.
func FreeShuffle(id int) Cleanup {
	return func(ctx context.Context, d *DAGScheduler) error {
		d.locked(func() { delete(d.outputs, id) })
		return FreeObjects(shuffle.Group(id))(ctx, d)
	}
}

// FreeObjects removes a group from the store.
func FreeObjects(group string) Cleanup {
	return func(ctx context.Context, d *DAGScheduler) error {
		return d.tasks.backend.Describe().Store.Remove(ctx, group)
	}
}

// FreeRecipe has executors drop the graph that they rebuilt.
func FreeRecipe(id int) Cleanup {
	return func(_ context.Context, d *DAGScheduler) error {
		d.locked(func() { d.tasks.backend.Free(executor.Garbage{Recipes: []int{id}}) })
		return nil
	}
}

// FreeAccumulator drops an accumulator's total.
func FreeAccumulator(id int64) Cleanup {
	return func(_ context.Context, d *DAGScheduler) error {
		d.locked(func() { delete(d.accumulators, id) })
		return nil
	}
}
