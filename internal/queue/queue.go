// Package queue hands items from one goroutine to another, which takes all that are waiting at once. So batches grow
// with the load, and nothing waits for a batch to fill.
package queue

import (
	"context"
	"sync"
)

// Queue is bounded by both the number of its items and their size.
type Queue[T any] struct {
	maxItems, maxBytes int
	filled, emptied    chan struct{}

	mu    sync.Mutex
	items []T
	bytes int
}

// New returns an empty queue.
func New[T any](maxItems, maxBytes int) *Queue[T] {
	return &Queue[T]{maxItems: maxItems, maxBytes: maxBytes, filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
}

// Put adds an item, waiting while the queue is at either of its limits.
func (q *Queue[T]) Put(ctx context.Context, item T, bytes int) error {
	if err := q.lockBelow(ctx, q.maxItems); err != nil {
		return err
	}
	q.addAndUnlock(bytes, item)
	return nil
}

// Add adds items whatever the limits.
func (q *Queue[T]) Add(bytes int, items ...T) {
	q.mu.Lock()
	q.addAndUnlock(bytes, items...)
}

func (q *Queue[T]) addAndUnlock(bytes int, items ...T) {
	first := len(q.items) == 0
	q.items = append(q.items, items...)
	q.bytes += bytes
	q.mu.Unlock()
	if first {
		Signal(q.filled)
	}
}

// WaitForRoom returns once the queue is below both limits. Only one goroutine at a time may wait on a queue.
func (q *Queue[T]) WaitForRoom(ctx context.Context) error { return q.waitBelow(ctx, q.maxItems) }

// WaitForEmpty returns once all items have been taken.
func (q *Queue[T]) WaitForEmpty(ctx context.Context) error { return q.waitBelow(ctx, 1) }

func (q *Queue[T]) waitBelow(ctx context.Context, items int) error {
	err := q.lockBelow(ctx, items)
	if err == nil {
		q.mu.Unlock()
	}
	return err
}

// lockBelow takes the lock once the queue has fewer than that many items, and room for more bytes.
func (q *Queue[T]) lockBelow(ctx context.Context, items int) error {
	q.mu.Lock()
	for len(q.items) >= items || q.bytes >= q.maxBytes {
		q.mu.Unlock()
		select {
		case <-q.emptied:
		case <-ctx.Done():
			return ctx.Err()
		}
		q.mu.Lock()
	}
	return nil
}

// Filled yields when there may be items to take.
func (q *Queue[T]) Filled() <-chan struct{} { return q.filled }

// Take returns all waiting items, perhaps none.
func (q *Queue[T]) Take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	// Batches vary, and growing one copies it. So the room shrinks only slowly, but never stays far above what is used.
	q.items, q.bytes = make([]T, 0, max(len(items), min(cap(items)*7/8, 3*len(items)))), 0
	Signal(q.emptied)
	return items
}

// Signal wakes the receiver of a channel with a capacity of one. It never waits.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
