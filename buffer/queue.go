// Package buffer decides how far event time has come, and holds events until it has reached them.
// Times are nanoseconds since the epoch. It reads no clock.
package buffer

import (
	"iter"
	"slices"
)

// Queue gives items back in order of time, then of pushing. The zero Queue is empty.
//
// Items that come in order cost a slice append. The rest wait in a heap, written out here because
// container/heap would allocate for each item.
type Queue[T any] struct {
	sorted []entry[T] // from first on
	first  int
	heap   []entry[T]
	pushes uint64
}

type entry[T any] struct {
	time  int64
	order uint64
	item  T
}

func (e *entry[T]) before(other *entry[T]) bool {
	return e.time < other.time || e.time == other.time && e.order < other.order
}

// Len returns how many items wait.
func (q *Queue[T]) Len() int { return len(q.sorted) - q.first + len(q.heap) }

// Push adds an item.
func (q *Queue[T]) Push(time int64, item T) {
	q.pushes++
	e := entry[T]{time: time, order: q.pushes, item: item}
	if q.first == len(q.sorted) || q.sorted[len(q.sorted)-1].time <= time {
		if len(q.sorted) == cap(q.sorted) && q.first > len(q.sorted)/2 {
			q.sorted, q.first = slices.Delete(q.sorted, 0, q.first), 0
		}
		q.sorted = append(q.sorted, e)
		return
	}
	q.heap = append(q.heap, e)
	at := len(q.heap) - 1
	for ; at > 0 && e.before(&q.heap[(at-1)/2]); at = (at - 1) / 2 {
		q.heap[at] = q.heap[(at-1)/2]
	}
	q.heap[at] = e
}

// Earliest returns the time of the item that is next, or false if none waits.
func (q *Queue[T]) Earliest() (time int64, ok bool) {
	if next, _ := q.next(); next != nil {
		return next.time, true
	}
	return 0, false
}

func (q *Queue[T]) next() (next *entry[T], inHeap bool) {
	if q.first < len(q.sorted) {
		next = &q.sorted[q.first]
	}
	if len(q.heap) > 0 && (next == nil || q.heap[0].before(next)) {
		return &q.heap[0], true
	}
	return next, false
}

// Pop removes the next item, if its time is at most limit.
func (q *Queue[T]) Pop(limit int64) (item T, ok bool) {
	next, inHeap := q.next()
	if next == nil || next.time > limit {
		return item, false
	}
	item = next.item
	if inHeap {
		q.removeTop()
	} else {
		*next = entry[T]{}
		q.first++
	}
	return item, true
}

// removeTop moves the gap to a leaf and lets the last entry rise from there, since that one is usually among the latest.
func (q *Queue[T]) removeTop() {
	n := len(q.heap) - 1
	last := q.heap[n]
	q.heap[n] = entry[T]{}
	heap := q.heap[:n]
	if q.heap = heap; n == 0 {
		return
	}
	at := 0
	for child := 1; child < n; child = 2*at + 1 {
		if child+1 < n && heap[child+1].before(&heap[child]) {
			child++
		}
		heap[at], at = heap[child], child
	}
	for ; at > 0 && last.before(&heap[(at-1)/2]); at = (at - 1) / 2 {
		heap[at] = heap[(at-1)/2]
	}
	heap[at] = last
}

// All yields the waiting items in no particular order.
func (q *Queue[T]) All() iter.Seq[T] {
	return func(yield func(T) bool) {
		for _, part := range [][]entry[T]{q.sorted[q.first:], q.heap} {
			for i := range part {
				if !yield(part[i].item) {
					return
				}
			}
		}
	}
}
