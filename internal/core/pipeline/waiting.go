package pipeline

import (
	"iter"
	"math/bits"

	"github.com/cepd/cepd/buffer"
	"github.com/cepd/cepd/internal/core/plan"
)

// waiting is the events that wait for the watermark. Those dated ahead of the clock are kept apart until it reaches
// them, so that the furthest can be given up without a search.
type waiting struct {
	due   buffer.Queue[plan.Ref]
	ahead minMaxHeap
}

// Len returns how many events wait.
func (w *waiting) Len() int { return w.due.Len() + len(w.ahead) }

// All yields the events in no particular order. The caller may change their routes.
func (w *waiting) All() iter.Seq[*plan.Ref] {
	return func(yield func(*plan.Ref) bool) {
		for ref := range w.due.All() {
			if !yield(ref) {
				return
			}
		}
		for i := range w.ahead {
			if !yield(&w.ahead[i].ref) {
				return
			}
		}
	}
}

// push adds the event that has arrived last. The clock must never go back.
func (w *waiting) push(time int64, ref plan.Ref, clock int64) {
	w.advance(clock) // first, so that events of one time stay in the order of their arrival
	if time <= clock {
		w.due.Push(time, ref)
	} else {
		w.ahead.push(dated{time, ref.Arrival, ref})
	}
}

// advance makes the events up to a time due.
func (w *waiting) advance(until int64) {
	for len(w.ahead) > 0 && w.ahead[0].time <= until {
		first := w.ahead.remove(0)
		w.due.Push(first.time, first.ref)
	}
}

// hasAfter reports whether an event that is not due is dated after a time.
func (w *waiting) hasAfter(time int64) bool {
	return len(w.ahead) > 0 && w.ahead[w.ahead.last()].time > time
}

// dated is an event with what it is sorted by.
type dated struct {
	time    int64
	arrival uint64
	ref     plan.Ref
}

// minMaxHeap gives up its first and its last event equally cheaply. It is a binary tree in which an item on an even level
// is before all those below it, and an item on an odd level is after them.
type minMaxHeap []dated

func onOddLevel(i int) bool { return bits.Len(uint(i+1))%2 == 0 }

// outranks reports whether item i belongs above item j on the levels of one kind.
func (h minMaxHeap) outranks(i, j int, odd bool) bool {
	a, b := &h[i], &h[j]
	return (a.time < b.time || a.time == b.time && a.arrival < b.arrival) != odd
}

// last returns the index of the last event.
func (h minMaxHeap) last() int {
	if len(h) > 2 && h.outranks(2, 1, true) {
		return 2
	}
	return min(1, len(h)-1)
}

func (h *minMaxHeap) popLast() plan.Ref { return h.remove(h.last()).ref }

func (h *minMaxHeap) push(item dated) {
	*h = append(*h, item)
	items, i := *h, len(*h)-1
	if parent := (i - 1) / 2; i > 0 && items.outranks(i, parent, onOddLevel(parent)) {
		items[i], items[parent] = items[parent], items[i]
		i = parent
	}
	for odd := onOddLevel(i); i > 2 && items.outranks(i, (i-3)/4, odd); i = (i - 3) / 4 {
		items[i], items[(i-3)/4] = items[(i-3)/4], items[i]
	}
}

// remove takes out the item at an index, which is that of the first event or of the last.
func (h *minMaxHeap) remove(i int) dated {
	const keptCapacity = 1 << 14
	items, end := *h, len(*h)-1
	item := items[i]
	items[i] = items[end]
	items[end] = dated{}
	*h = items[:end]
	h.sink(i)
	if end == 0 && cap(items) > keptCapacity {
		*h = nil
	}
	return item
}

// sink moves an item down to where it belongs.
func (h minMaxHeap) sink(i int) {
	for odd := onOddLevel(i); ; {
		best, grandchildren := i, 4*i+3
		for _, below := range [...]int{2*i + 1, 2*i + 2, grandchildren, grandchildren + 1, grandchildren + 2, grandchildren + 3} {
			if below < len(h) && h.outranks(below, best, odd) {
				best = below
			}
		}
		if best == i {
			return
		}
		h[i], h[best] = h[best], h[i]
		if best < grandchildren {
			return
		}
		if parent := (best - 1) / 2; h.outranks(best, parent, !odd) {
			h[best], h[parent] = h[parent], h[best]
		}
		i = best
	}
}
