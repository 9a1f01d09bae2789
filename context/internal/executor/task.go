package executor

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sparklog/sparklog/context/internal/block"
	"github.com/sparklog/sparklog/context/internal/shuffle"
	"github.com/sparklog/sparklog/internal/binenc"
)

// Task is a running task, as its [Work] sees it.
type Task struct {
	*Description
	shuffle.Env
	Executor *Executor

	launched time.Time
	cancel   context.CancelCauseFunc
	blocks   []block.Status

	mu      sync.Mutex // the task's function may add from goroutines of its own
	updates []Update
}

// Accumulate adds u to the task's share of an accumulator.
func (t *Task) Accumulate(u Update) {
	t.mu.Lock()
	defer t.mu.Unlock()
	i := slices.IndexFunc(t.updates, func(other Update) bool { return other.ID == u.ID })
	if i < 0 {
		t.updates = append(t.updates, u)
		return
	}
	t.updates[i].Int += u.Int
	t.updates[i].Float += u.Float
}

func (t *Task) takeUpdates() (updates []Update) {
	t.mu.Lock()
	defer t.mu.Unlock()
	updates, t.updates = t.updates, nil
	return updates
}

// Commit stores a block that the task has computed, and lists it in the task's result.
func (t *Task) Commit(w *block.Writer) error {
	status, err := w.Commit()
	if err == nil {
		t.blocks = append(t.blocks, status)
	}
	return err
}

// ValueAs returns a task's value, whether or not it has been through another process.
func ValueAs[T any](value any) (T, error) {
	if encoded, ok := value.(Encoded); ok {
		return binenc.Unmarshal[T](encoded)
	}
	typed, _ := value.(T) // a nil of an interface type has lost its type
	return typed, nil
}
