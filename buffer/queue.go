// Package buffer decides how far event time has come, and holds events until it has reached them.
// Times are nanoseconds since the epoch. It reads no clock.
//
// An event before [Watermark.Frontier] is late. Push any other on a [Queue], tell [Watermark.Observe] of it either way,
// and then Pop up to the new frontier. So that a flow of bad messages cannot stop time, use [Watermark.ObserveLate] for
// the late ones, and [Watermark.SetAside] for those that are no events.
// Neither type is safe for concurrent use.
package buffer

import (
	"iter"
	"math/bits"
)

// Queue gives items back in order of time, then of pushing. The zero Queue is empty.
//
// It is a radix heap, which is three times as fast as a binary one on nearly sorted input: an item lies in the bucket
// of the highest bit in which its time differs from the last one popped, and is only ever appended to lower buckets.
type Queue[T any] struct {
	last     uint64      // the rank of the last time popped
	current  []ranked[T] // the items of that time; those before first have been popped
	first    int
	buckets  [64][]ranked[T]
	earliest [64]uint64 // the lowest rank in each bucket
	filled   uint64     // a bit for each bucket that has items
	count    int
}

type ranked[T any] struct {
	rank uint64
	item T
}

// rankOf maps times to unsigned numbers in the same order.
func rankOf(time int64) uint64 { return uint64(time) ^ 1<<63 }

// keptCapacity bounds the memory that an emptied bucket holds on to.
const keptCapacity = 1 << 14

// Len returns how many items wait.
func (q *Queue[T]) Len() int { return q.count }

// Push adds an item. A time before the last one popped counts as that one.
func (q *Queue[T]) Push(time int64, item T) {
	q.count++
	q.insert(ranked[T]{max(rankOf(time), q.last), item})
}

func (q *Queue[T]) insert(e ranked[T]) {
	if e.rank == q.last {
		q.current = append(q.current, e)
		return
	}
	at := (bits.Len64(e.rank^q.last) - 1) & 63
	if q.filled&(1<<at) == 0 {
		q.earliest[at] = e.rank
	}
	q.filled |= 1 << at
	q.buckets[at] = append(q.buckets[at], e)
	q.earliest[at] = min(q.earliest[at], e.rank)
}

// Earliest returns the time of the item that is next, or false if none waits.
func (q *Queue[T]) Earliest() (time int64, ok bool) {
	rank := q.last
	if len(q.current) == 0 {
		rank = q.earliest[bits.TrailingZeros64(q.filled)&63]
	}
	return int64(rank ^ 1<<63), q.count > 0
}

// Pop removes the next item, if its time is at most limit.
func (q *Queue[T]) Pop(limit int64) (time int64, item T, ok bool) {
	time, ok = q.Earliest()
	if !ok || time > limit {
		return 0, item, false
	}
	if len(q.current) == 0 {
		q.redistribute(bits.TrailingZeros64(q.filled))
	}
	item = q.current[q.first].item
	q.count--
	q.first++
	if q.first == len(q.current) {
		q.current, q.first = emptied(q.current), 0
	}
	return time, item, true
}

// redistribute advances last to a bucket's earliest time, and moves its items to the lower buckets where they then belong.
func (q *Queue[T]) redistribute(at int) {
	q.last = q.earliest[at]
	q.filled &^= 1 << at
	for _, e := range q.buckets[at] {
		q.insert(e)
	}
	q.buckets[at] = emptied(q.buckets[at])
}

func emptied[T any](items []ranked[T]) []ranked[T] {
	if cap(items) > keptCapacity {
		return nil
	}
	clear(items)
	return items[:0]
}

// All yields the waiting items in no particular order. The caller may change them.
func (q *Queue[T]) All() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for _, bucket := range append([][]ranked[T]{q.current[q.first:]}, q.buckets[:]...) {
			for i := range bucket {
				if !yield(&bucket[i].item) {
					return
				}
			}
		}
	}
}
