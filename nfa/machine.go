package nfa

import (
	"math/bits"
	"slices"
)

// Host answers a Machine's questions and takes its results. Conditions are about the event being offered.
type Host[E Event] interface {
	// MayMeet reports whether the event could meet the condition in some attempt. True is always a safe answer.
	MayMeet(condition int) bool
	// Meets reports whether the event meets the condition after the attempt, which is nil for a first step.
	Meets(condition int, attempt *Attempt[E]) bool
	// Keep returns the event for a step to hold after the attempt, which is nil for a first step.
	Keep(step int, attempt *Attempt[E]) E
	// Accepts is asked about each match before the skip strategy sees it.
	Accepts(match *Attempt[E]) bool
	// Match takes a match. Its time is that of its last event, or of the deadline that completed it.
	// mark is what [State.MarkHeld] has noted on it, or Never.
	Match(match *Attempt[E], time, mark int64)
	// Timeout takes an attempt whose last ways closed at a deadline. waitingFor is valid during the call.
	Timeout(attempt *Attempt[E], deadline int64, waitingFor []int)
}

// Machine steps states through programs. It has only scratch space of its own, and is for one goroutine.
type Machine[E Event] struct {
	host     Host[E]
	observer func(Note[E])
	// For the observer: the until that was last met, and the negation, if one was met after it.
	lastMet, lastNegation int

	// What the call under way is about.
	program *Program
	state   *State[E]

	next       []thread[E] // the threads after this event
	takes      []take
	finished   bool  // the attempt at hand has become a match
	greedy     []int // the greedy steps that can take the event in the attempt at hand
	waitingFor []int
	answers    []answer // by condition
	round      uint64   // counts the attempts offered an event
}

// answer remembers the host's reply for one attempt and event.
type answer struct {
	round uint64
	meets bool
}

// take is a way that takes the event.
type take struct {
	step   int
	counts counts
}

// NewMachine returns a machine that reports to host.
func NewMachine[E Event](host Host[E]) *Machine[E] { return &Machine[E]{host: host} }

// Offer shows a state the host's event, which is its key's next, and reports whether the state may have changed.
// Every deadline up to the event's time must have been expired.
// mayStart can be false if the event is known to meet no condition that begins an attempt.
func (m *Machine[E]) Offer(p *Program, s *State[E], mayStart bool) (changed bool) {
	m.program, m.state = p, s
	if len(m.answers) < len(p.conditions) {
		m.answers = make([]answer, len(p.conditions))
	}
	if len(s.threads) > 0 {
		if relevant := m.relevant(s.watching); relevant != 0 {
			m.advanceAll(relevant)
			changed = true
		}
	}
	if mayStart && m.begin() {
		changed = true
	}
	if changed {
		m.release()
	}
	return changed
}

// relevant returns the watched conditions that the event may meet.
func (m *Machine[E]) relevant(watching watchSet) watchSet {
	for rest := watching &^ anyEvent; rest != 0; rest &= rest - 1 {
		if condition := bits.TrailingZeros32(uint32(rest)); !m.host.MayMeet(condition) {
			watching &^= 1 << condition
		}
	}
	return watching
}

func (m *Machine[E]) advanceAll(relevant watchSet) {
	for rest := m.state.threads; len(rest) > 0; {
		attempt := rest[:attemptLen(rest)]
		rest = rest[len(attempt):]
		var watching watchSet
		for i := range attempt {
			watching |= attempt[i].watching(m.program)
		}
		if watching&relevant == 0 {
			m.next = append(m.next, attempt...)
			continue
		}
		m.advance(attempt)
		m.next = append(m.next, attempt...)
		m.grow(attempt[0].attempt)
	}
	m.state.replace(m.program, m.next)
	m.clearNext()
}

// begin offers the event to the ways that start an attempt, and reports whether one took it.
func (m *Machine[E]) begin() bool {
	p := m.program
	m.round++
	m.takes, m.greedy = m.takes[:0], m.greedy[:0]
	// A way that leaves a greedy step out comes after the way to that step.
	for i := range p.start {
		w := &p.start[i]
		if !m.meets(p.steps[w.to].where, nil) || m.meetsAny(w.untilBlocks, nil) {
			if m.observer != nil {
				m.noteRefusal(nil, w)
			}
			continue
		}
		if p.steps[w.to].greedy {
			m.greedy = append(m.greedy, w.to)
		}
		if !slices.ContainsFunc(w.leftOut, m.greedyTakes) {
			m.takes = append(m.takes, take{step: w.to, counts: counts{own: 1}})
		}
	}
	if len(m.takes) == 0 {
		return false
	}
	m.grow(nil)
	m.state.add(p, m.next)
	m.clearNext()
	return true
}

// grow makes one longer attempt for each step in m.takes, with the ways of all that lead to it.
func (m *Machine[E]) grow(parent *Attempt[E]) {
	p := m.program
	for i, first := range m.takes {
		if slices.ContainsFunc(m.takes[:i], func(t take) bool { return t.step == first.step }) {
			continue
		}
		to := &p.steps[first.step]
		born := len(m.next)
		longer := parent.extend(first.step, m.host.Keep(first.step, parent))
		m.note(Took, longer, first.step, none)
		for _, t := range m.takes[i:] {
			if t.step != first.step {
				continue
			}
			for f := to.firstFan; f < to.endFan; f++ {
				next := thread[E]{attempt: longer, groups: t.counts.groups, own: t.counts.own, fan: uint16(f), flags: fresh}
				next.open = t.counts.openWays(to, &p.fans[f])
				m.next = append(m.next, next)
			}
		}
		m.settle(m.next[born:], noDeadline)
	}
}

// noDeadline stands for a deadline where an event, not a deadline, is passing.
const noDeadline = -Never

// settle makes an attempt a match if a way to finish has nothing left to wait for, and works out its deadlines.
func (m *Machine[E]) settle(attempt []thread[E], deadline int64) {
	p := m.program
	for i := range attempt {
		t := &attempt[i]
		w := t.finishWay(p)
		if w == nil || !m.mayFinish(attempt, t, w, deadline) {
			continue
		}
		byWaiting := w.absence || t.yields(p, w, func(int) bool { return true })
		m.finish(attempt, byWaiting, max(deadline, t.attempt.lastTime()))
		break
	}
	for i := range attempt {
		attempt[i].setDeadline(p)
	}
}

func (m *Machine[E]) mayFinish(attempt []thread[E], t *thread[E], w *way, deadline int64) bool {
	if w.absence {
		return t.deadlineOf(m.program, w) <= deadline
	}
	if len(w.notNext) > 0 && t.flags&fresh != 0 {
		return false
	}
	return !t.yields(m.program, w, func(step int) bool { return hasWayTo(m.program, attempt, step) })
}

// finish reports the attempt as a match, once, however many ways to finish it has.
func (m *Machine[E]) finish(attempt []thread[E], byWaiting bool, time int64) {
	for i := range attempt {
		t := &attempt[i]
		if at := m.program.fans[t.fan].finish; at != none {
			t.open &^= 1 << at
		}
		if byWaiting {
			t.flags |= waited
		}
	}
	m.finished = true
	if match := attempt[0].attempt; m.host.Accepts(match) {
		m.hold(match, time)
	}
}

func (m *Machine[E]) clearNext() {
	clear(m.next)
	m.next = m.next[:0]
}
