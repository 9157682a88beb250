package nfa

import (
	"iter"
	"math/bits"
	"slices"
)

// Note is something that a [Machine] did to an attempt.
type Note[E Event] struct {
	Kind NoteKind
	// Attempt is nil for the ways that begin one.
	Attempt *Attempt[E]
	// Step is where the way led, or the negation that closed it. It is negative if there is none.
	Step int
	// Condition is the one that decided. It is negative if none did.
	Condition int
}

// NoteKind says what happened.
type NoteKind uint8

// The kinds of Note. A later release may add some.
const (
	Took    NoteKind = iota // a step took the event, which made this attempt
	Passed                  // the event fails a step's condition
	Broke                   // the same, for a step that needed the very next event
	Negated                 // the event meets a negation
	Until                   // the event meets an until
	Yielded                 // a way closed in favour of a greedy step
	Expired                 // a way closed at its deadline
	Ended                   // the attempt has no way left, and did not grow
	Held                    // a match waits for an older attempt
	Skipped                 // the skip strategy dropped an attempt or a match
)

// Observe makes the machine report what it does to observer, or to nobody if that is nil. The observer hears of
// every attempt only if [Host.MayMeet] always returns true. It may itself call Observe with nil, once it has heard enough.
func (m *Machine[E]) Observe(observer func(Note[E])) { m.observer = observer }

func (m *Machine[E]) notify(kind NoteKind, attempt *Attempt[E], step, condition int) {
	if m.observer != nil {
		m.tell(Note[E]{kind, attempt, step, condition})
	}
}

func (m *Machine[E]) tell(n Note[E]) {
	if m.cohort != nil {
		m.notes = append(m.notes, n)
	}
	m.observer(n)
}

// notifyRefused says why a way to a step does not take the event.
func (m *Machine[E]) notifyRefused(attempt *Attempt[E], w *way) {
	switch where := m.program.steps[w.to].where; {
	case m.meets(where, attempt):
		m.notify(Until, attempt, w.to, m.lastMet)
	case w.contiguity == strict:
		m.notify(Broke, attempt, w.to, where)
	default:
		m.notify(Passed, attempt, w.to, where)
	}
}

// notifyClosed says which negation or until has just closed a way.
func (m *Machine[E]) notifyClosed(attempt *Attempt[E], w *way) {
	if m.lastNegation == none {
		m.notify(Until, attempt, w.to, m.lastMet)
	} else {
		m.notify(Negated, attempt, m.lastNegation, m.program.steps[m.lastNegation].where)
	}
}

// Wait is an open way of an attempt.
type Wait struct {
	// Step is the step that may take an event. It is negative for the way to finish.
	Step int
	// Deadline is when the way closes, or Never.
	Deadline int64
	// Forbidden are the negations that guard the way.
	Forbidden []int
}

// Open yields the attempts, oldest first, each with its open ways. The slice is reused for the next attempt.
func (s *State[E]) Open(p *Program) iter.Seq2[*Attempt[E], []Wait] {
	return func(yield func(*Attempt[E], []Wait) bool) {
		var waits []Wait
		for attempt, threads := range s.view(new(fullState[E]), new(Attempt[E])).all {
			waits = waits[:0]
			for _, t := range threads {
				t.attempt = attempt
				waits = t.appendWaits(waits, p)
			}
			if !yield(attempt, waits) {
				return
			}
		}
	}
}

func (t *thread[E]) appendWaits(waits []Wait, p *Program) []Wait {
	for open := t.open; open != 0; open &= open - 1 {
		w := &p.fans[t.fan].ways[bits.TrailingZeros8(open)]
		wait := Wait{Step: w.to, Deadline: t.deadlineOf(p, w), Forbidden: w.notFollowedBy}
		if t.flags&fresh != 0 && len(w.notNext) > 0 {
			wait.Forbidden = slices.Concat(w.notNext, w.notFollowedBy)
		}
		if !slices.ContainsFunc(waits, func(other Wait) bool { return other.Step == wait.Step && other.Deadline == wait.Deadline }) {
			waits = append(waits, wait)
		}
	}
	return waits
}
