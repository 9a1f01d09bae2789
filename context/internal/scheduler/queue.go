package scheduler

import "sync"

// Queue passes items to one goroutine, in batches. It has no limit, so adding never waits.
type Queue[T any] struct {
	Ready chan struct{} // receives once there may be something to take

	mu    sync.Mutex
	items []T
}

// NewQueue returns an empty Queue.
func NewQueue[T any]() *Queue[T] { return &Queue[T]{Ready: make(chan struct{}, 1)} }

// Add appends an item.
func (q *Queue[T]) Add(item T) {
	q.mu.Lock()
	q.items = append(q.items, item)
	q.mu.Unlock()
	Wake(q.Ready)
}

// Take removes and returns all the items.
func (q *Queue[T]) Take() (items []T) {
	q.mu.Lock()
	defer q.mu.Unlock()
	items, q.items = q.items, nil
	return items
}

// Wake signals c, which has a buffer of one, without blocking.
func Wake(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
