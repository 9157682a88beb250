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
// It is a radix heap, which is several times as fast as a binary one on nearly sorted input. An item lies in the bucket
// of the highest digit in which its time differs from the last one popped, and of its value of that digit.
// It is only ever appended to lower buckets.
type Queue[T any] struct {
	last    uint64      // the rank of the last time popped
	current []ranked[T] // the items of that time; those before first have been popped
	first   int
	buckets [bucketCount]bucket[T]
	filled  [bucketCount / 64]uint64 // a bit for each bucket that has items
	lowest  int                      // the first of those, if there is one
	count   int
}

const (
	digitBits   = 4
	bucketCount = 64 / digitBits << digitBits
)

type bucket[T any] struct {
	items    []ranked[T]
	earliest uint64 // the lowest rank among them
}

type ranked[T any] struct {
	rank uint64
	item T
}

// rankOf maps times to unsigned numbers in the same order.
func rankOf(time int64) uint64 { return uint64(time) ^ 1<<63 }

// keptCapacity bounds the memory that an emptied bucket holds on to.
const keptCapacity = 1 << 12

// Len returns how many items wait.
func (q *Queue[T]) Len() int { return q.count }

// Push adds an item. A time before the last one popped counts as that one.
func (q *Queue[T]) Push(time int64, item T) {
	q.count++
	q.insert(max(rankOf(time), q.last), item)
}

func (q *Queue[T]) insert(rank uint64, item T) {
	if rank == q.last {
		q.current = append(q.current, ranked[T]{rank, item})
		return
	}
	digit := (bits.Len64(rank^q.last) - 1) / digitBits
	at := digit<<digitBits | int(rank>>(digit*digitBits))&(1<<digitBits-1)
	b := &q.buckets[at]
	if len(b.items) == 0 {
		b.earliest = rank
		q.filled[at/64] |= 1 << (at % 64)
		q.findLowest()
	}
	b.items, b.earliest = append(b.items, ranked[T]{rank, item}), min(b.earliest, rank)
}

func (q *Queue[T]) findLowest() {
	for i, word := range q.filled {
		if word != 0 {
			q.lowest = i*64 + bits.TrailingZeros64(word)
			return
		}
	}
}

// Earliest returns the time of the item that is next, or false if none waits.
func (q *Queue[T]) Earliest() (time int64, ok bool) {
	rank := q.last
	if len(q.current) == 0 {
		rank = q.buckets[q.lowest].earliest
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
		q.redistribute()
	}
	item = q.current[q.first].item
	q.count--
	q.first++
	if q.first == len(q.current) {
		q.current, q.first = emptied(q.current), 0
	}
	return time, item, true
}

// redistribute advances last to the lowest bucket's earliest time, and moves its items to where they then belong.
func (q *Queue[T]) redistribute() {
	b := &q.buckets[q.lowest]
	q.last = b.earliest
	q.filled[q.lowest/64] &^= 1 << (q.lowest % 64)
	for i := range b.items {
		q.insert(b.items[i].rank, b.items[i].item)
	}
	b.items = emptied(b.items)
	q.findLowest()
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
		for _, b := range append([]bucket[T]{{items: q.current[q.first:]}}, q.buckets[:]...) {
			for i := range b.items {
				if !yield(&b.items[i].item) {
					return
				}
			}
		}
	}
}
