package keyed

import (
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/nanos"
)

// timers orders entries by deadline. Most deadlines are set in order, a fixed time after an event. Those join a queue,
// where they move no other entry's timer. The rest are in a heap.
type timers[S, O any] struct {
	heap []timer[S, O]
	// queue is in order from head on. A timer that has been removed leaves a hole, but never at either end.
	queue        []timer[S, O]
	head, queued int
	// dropped counts the slots that have left the front of queue, so that an entry's place need not change with that.
	dropped int32
}

// timer holds an entry's deadline outside the entry, so that ordering follows no pointers.
type timer[S, O any] struct {
	deadline int64
	entry    *Entry[S, O] // nil in a hole
}

const (
	arity = 4 // of the heap; a timer's children fill one cache line
	// keptTimers is the room that is not worth giving back.
	keptTimers = 64
)

func (t *timers[S, O]) len() int { return len(t.heap) + t.queued }

// An entry's timer field is its index in the heap, or else is negative and gives its place in the queue.
func (t *timers[S, O]) placeOf(index int) int32 { return (int32(index) + t.dropped) | math.MinInt32 }
func (t *timers[S, O]) indexOf(place int32) int { return int((place - t.dropped) & math.MaxInt32) }

func (t *timers[S, O]) add(e *Entry[S, O], deadline int64) {
	if n := len(t.queue); deadline == nanos.Never || n > 0 && deadline < t.queue[n-1].deadline {
		t.heap = append(t.heap, timer[S, O]{})
		t.fix(len(t.heap)-1, timer[S, O]{deadline, e})
		return
	}
	if len(t.queue) == cap(t.queue) && t.head > len(t.queue)/8 {
		t.queue, t.dropped, t.head = slices.Delete(t.queue, 0, t.head), t.dropped+int32(t.head), 0
	}
	e.timer = t.placeOf(len(t.queue))
	t.queue = append(t.queue, timer[S, O]{deadline, e})
	t.queued++
}

func (t *timers[S, O]) move(e *Entry[S, O], deadline int64) {
	switch {
	case e.timer >= 0:
		t.fix(int(e.timer), timer[S, O]{deadline, e})
	case t.queue[t.indexOf(e.timer)].deadline != deadline:
		t.remove(e)
		t.add(e, deadline)
	}
}

func (t *timers[S, O]) remove(e *Entry[S, O]) {
	if e.timer >= 0 {
		t.removeFromHeap(e)
		return
	}
	t.queue[t.indexOf(e.timer)].entry = nil
	t.queued--
	for t.head < len(t.queue) && t.queue[t.head].entry == nil {
		t.head++
	}
	for len(t.queue) > t.head && t.queue[len(t.queue)-1].entry == nil {
		t.queue = t.queue[:len(t.queue)-1]
	}
	if t.queued == 0 {
		t.queue, t.head = t.queue[:0], 0
	}
	if cap(t.queue) > keptTimers+16*t.queued || len(t.queue)-t.head > keptTimers+4*t.queued {
		t.closeHoles()
	}
}

// closeHoles moves the queue to memory of its size.
func (t *timers[S, O]) closeHoles() {
	old := t.queue[t.head:]
	t.queue, t.head = make([]timer[S, O], 0, 2*t.queued), 0
	for _, kept := range old {
		if kept.entry != nil {
			kept.entry.timer = t.placeOf(len(t.queue))
			t.queue = append(t.queue, kept)
		}
	}
}

func (t *timers[S, O]) removeFromHeap(e *Entry[S, O]) {
	n := len(t.heap) - 1
	last := t.heap[n]
	t.heap[n] = timer[S, O]{}
	t.heap = t.heap[:n]
	if last.entry != e {
		t.fix(int(e.timer), last)
	}
	if cap(t.heap) > keptTimers && n < cap(t.heap)/8 {
		t.heap = slices.Clone(t.heap)
	}
}

// first returns the earliest timer. If there is none, that has no entry and is never due.
func (t *timers[S, O]) first() timer[S, O] {
	switch {
	case t.queued > 0 && (len(t.heap) == 0 || t.queue[t.head].deadline <= t.heap[0].deadline):
		return t.queue[t.head]
	case len(t.heap) > 0:
		return t.heap[0]
	}
	return timer[S, O]{deadline: nanos.Never}
}

func (t *timers[S, O]) appendDue(dst []*Entry[S, O], now int64) []*Entry[S, O] {
	for _, queued := range t.queue[t.head:] {
		if len(dst) == cap(dst) || queued.deadline > now {
			break
		}
		if queued.entry != nil {
			dst = append(dst, queued.entry)
		}
	}
	return t.appendDueBelow(dst, now, 0)
}

func (t *timers[S, O]) appendDueBelow(dst []*Entry[S, O], now int64, at int) []*Entry[S, O] {
	if at >= len(t.heap) || len(dst) == cap(dst) || t.heap[at].deadline > now {
		return dst
	}
	dst = append(dst, t.heap[at].entry)
	for child := range arity {
		dst = t.appendDueBelow(dst, now, at*arity+1+child)
	}
	return dst
}

// all yields the entries in no particular order.
func (t *timers[S, O]) all(yield func(*Entry[S, O]) bool) {
	for _, part := range [][]timer[S, O]{t.queue[t.head:], t.heap} {
		for i := range part {
			if e := part[i].entry; e != nil && !yield(e) {
				return
			}
		}
	}
}

// sample returns an entry for an index below len. Evenly spaced indexes give an even sample.
func (t *timers[S, O]) sample(index int) *Entry[S, O] {
	if index >= t.queued {
		return t.heap[index-t.queued].entry
	}
	at := t.head + index*(len(t.queue)-t.head)/t.queued
	for t.queue[at].entry == nil {
		at++
	}
	return t.queue[at].entry
}

// fix overwrites the heap's timer at an index, and moves the new one up or down until the heap is in order.
func (t *timers[S, O]) fix(at int, moved timer[S, O]) {
	for ; at > 0 && t.heap[(at-1)/arity].deadline > moved.deadline; at = (at - 1) / arity {
		t.set(at, t.heap[(at-1)/arity])
	}
	for first := at*arity + 1; first < len(t.heap); first = at*arity + 1 {
		earliest := first
		for child := first + 1; child < min(first+arity, len(t.heap)); child++ {
			if t.heap[child].deadline < t.heap[earliest].deadline {
				earliest = child
			}
		}
		if t.heap[earliest].deadline >= moved.deadline {
			break
		}
		t.set(at, t.heap[earliest])
		at = earliest
	}
	t.set(at, moved)
}

func (t *timers[S, O]) set(at int, moved timer[S, O]) {
	t.heap[at] = moved
	moved.entry.timer = int32(at)
}
