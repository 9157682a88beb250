package nfa

import (
	"cmp"
	"slices"
)

// Event is what attempts hold. Events are ordered by time, then by arrival; no two have the same arrival.
type Event interface {
	Order() (time int64, arrival uint64)
}

// Attempt is a list of events, each taken by a step. It is immutable, and shares its prefix with the attempt that it
// grew from. A nil *Attempt has no events.
type Attempt[E Event] struct {
	parent *Attempt[E]
	// A run is consecutive events of one step. jump points to the head of the current run or, in the head
	// itself, to the attempt's first event. It lets look-ups skip long runs.
	jump  *Attempt[E]
	event E
	step  int32
	// run counts the events in the run, this one included. If it is negative, the node is a splice: it has no event of
	// its own, but stands for the last -run events of jump, which several attempts share. A splice lies between two
	// ordinary nodes of its step, so only a walk from event to event meets one.
	run int32
}

// Taken is an event and the step that took it.
type Taken[E Event] struct {
	Step  int
	Event E
}

func (a *Attempt[E]) extend(step int, event E) *Attempt[E] {
	longer := &Attempt[E]{parent: a, event: event, step: int32(step), run: 1}
	switch {
	case a == nil:
		longer.jump = longer
	case a.run < 0:
		longer.jump, longer.run = a.parent.head(), a.parent.run-a.run+1
	case a.step == longer.step:
		longer.jump, longer.run = a.head(), a.run+1
	default:
		longer.jump = a.head().jump
	}
	return longer
}

// withShared returns the attempt after it has taken the last count events of shared, which are all of its last step.
func (a *Attempt[E]) withShared(shared *Attempt[E], count int32) *Attempt[E] {
	if count == 0 {
		return a
	}
	if count > 1 {
		a = &Attempt[E]{parent: a, jump: shared.parent, step: a.step, run: 1 - count}
	}
	return a.extend(int(a.step), shared.event)
}

// Prefix returns the attempt without its last event. It is the same pointer as the attempt that took that event,
// unless that attempt moved as one with others.
func (a *Attempt[E]) Prefix() *Attempt[E] {
	if splice := a.parent; splice != nil && splice.run < 0 {
		return splice.parent.withShared(splice.jump, -splice.run)
	}
	return a.parent
}

// backward yields a node's event, or those that a splice stands for, newest first.
func (a *Attempt[E]) backward(yield func(E) bool) {
	from, count := a, int32(1)
	if a.run < 0 {
		from, count = a.jump, -a.run
	}
	for ; count > 0 && yield(from.event); count-- {
		from = from.parent
	}
}

// head returns the prefix that ends with the first event of the current run.
func (a *Attempt[E]) head() *Attempt[E] {
	if a.run == 1 {
		return a
	}
	return a.jump
}

// First returns the attempt's first event.
func (a *Attempt[E]) First() E { return a.head().jump.event }

// LastStep returns the step that took the attempt's last event.
func (a *Attempt[E]) LastStep() int { return int(a.step) }

// Last returns the attempt's last event.
func (a *Attempt[E]) Last() E { return a.event }

// Len returns how many events the step has taken.
func (a *Attempt[E]) Len(step int) int {
	n := 0
	for ; a != nil; a = a.head().parent {
		if int(a.step) == step {
			n += int(a.run)
		}
	}
	return n
}

// At returns the step's event number i, which must be below Len.
func (a *Attempt[E]) At(step, i int) E {
	back := int32(a.Len(step) - 1 - i)
	for int(a.step) != step || back >= a.run {
		if int(a.step) == step {
			back -= a.run
		}
		a = a.head().parent
	}
	if back == a.run-1 {
		return a.head().event
	}
	for back > 0 || a.run < 0 {
		switch {
		case a.run > 0:
			a, back = a.parent, back-1
		case back >= -a.run:
			a, back = a.parent, back+a.run
		default:
			a = a.jump
		}
	}
	return a.event
}

// AppendEvents appends the step's events, oldest first.
func (a *Attempt[E]) AppendEvents(dst []E, step int) []E {
	begin := len(dst)
	for a != nil {
		if int(a.step) == step {
			for event := range a.backward {
				dst = append(dst, event)
			}
			a = a.parent
		} else {
			a = a.head().parent
		}
	}
	slices.Reverse(dst[begin:])
	return dst
}

// AppendTaken appends all events with their steps, oldest first.
func (a *Attempt[E]) AppendTaken(dst []Taken[E]) []Taken[E] {
	begin := len(dst)
	for ; a != nil; a = a.parent {
		for event := range a.backward {
			dst = append(dst, Taken[E]{Step: int(a.step), Event: event})
		}
	}
	slices.Reverse(dst[begin:])
	return dst
}

func (a *Attempt[E]) start() position { return positionOf(a.First()) }

func (a *Attempt[E]) lastTime() int64 {
	time, _ := a.event.Order()
	return time
}

// position orders events: by time, then by arrival.
type position struct {
	time    int64
	arrival uint64
}

func positionOf[E Event](event E) position {
	time, arrival := event.Order()
	return position{time, arrival}
}

func (m position) compare(other position) int {
	return cmp.Or(cmp.Compare(m.time, other.time), cmp.Compare(m.arrival, other.arrival))
}

func (m position) justAfter() position { return position{m.time, m.arrival + 1} }
