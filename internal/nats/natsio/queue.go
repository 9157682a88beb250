package natsio

import (
	"context"
	"sync"
)

// queue hands items from one goroutine to another, which takes all that are waiting at once.
// So batches grow with the load, and nothing ever waits for a batch to fill.
type queue[T any] struct {
	maxItems, maxBytes int
	// filled has a token when there may be items to take.
	filled  chan struct{}
	emptied chan struct{}

	mu    sync.Mutex
	items []T
	bytes int
}

func newQueue[T any](maxItems, maxBytes int) *queue[T] {
	return &queue[T]{maxItems: maxItems, maxBytes: maxBytes, filled: make(chan struct{}, 1), emptied: make(chan struct{}, 1)}
}

// put adds an item, waiting while the queue is at either of its limits.
func (q *queue[T]) put(ctx context.Context, item T, bytes int) error {
	if err := q.lockBelow(ctx, q.maxItems); err != nil {
		return err
	}
	q.addAndUnlock(bytes, item)
	return nil
}

// add adds items whatever the limits.
func (q *queue[T]) add(bytes int, items ...T) {
	q.mu.Lock()
	q.addAndUnlock(bytes, items...)
}

func (q *queue[T]) addAndUnlock(bytes int, items ...T) {
	first := len(q.items) == 0
	q.items, q.bytes = append(q.items, items...), q.bytes+bytes
	q.mu.Unlock()
	if first {
		signal(q.filled)
	}
}

func (q *queue[T]) waitForRoom(ctx context.Context) error  { return q.waitBelow(ctx, q.maxItems) }
func (q *queue[T]) waitForEmpty(ctx context.Context) error { return q.waitBelow(ctx, 1) }

func (q *queue[T]) waitBelow(ctx context.Context, items int) error {
	err := q.lockBelow(ctx, items)
	if err == nil {
		q.mu.Unlock()
	}
	return err
}

// lockBelow takes the lock once the queue has fewer items than that, and room for more bytes.
func (q *queue[T]) lockBelow(ctx context.Context, items int) error {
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

// take returns all waiting items, perhaps none.
func (q *queue[T]) take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	items := q.items
	q.items, q.bytes = make([]T, 0, len(items)), 0
	signal(q.emptied)
	return items
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
