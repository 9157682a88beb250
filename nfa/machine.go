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
	// mark is what [State.MarkHeld] has put on it, or Never.
	Match(match *Attempt[E], time, mark int64)
	// Timeout takes an attempt whose last ways closed at a deadline. waitingFor is valid during the call.
	Timeout(attempt *Attempt[E], deadline int64, waitingFor []int)
}

// Machine advances states through programs. It holds only scratch memory, and is for one goroutine.
type Machine[E Event] struct {
	host     Host[E]
	history  historyHost // host, if it is one
	observer func(Note[E])
	// For the observer: the last until that was met, and the last negation, or none if an until was met after it.
	lastMet, lastNegation int

	// The arguments of the current call.
	program *Program
	state   *fullState[E]

	next       []thread[E] // the threads after this event
	takes      []take      // of the current attempt
	finished   bool        // the current attempt has become a match
	greedy     []int       // the greedy steps that can take the event in the current attempt
	waitingFor []int       // for Host.Timeout
	answers    []answer    // by condition
	round      uint64      // goes up for each attempt that is offered an event, which makes older answers stale

	// While a leader is offered an event: its cohort, and whether its followers would so far do the same.
	cohort *cohort[E]
	alike  bool
	// Of the current block: its members, their threads from before the event, their moves, and what the observer has been told.
	members []member[E]
	before  []thread[E]
	moves   []move
	notes   []Note[E]

	follower       []thread[E] // of one that is offered the event by itself
	spareFollowers []follower[E]
	spare          *fullState[E] // empty, or nil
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
func NewMachine[E Event](host Host[E]) *Machine[E] {
	history, _ := host.(historyHost)
	return &Machine[E]{host: host, history: history}
}

// Offer gives a state its key's next event, which the host holds, and reports whether the state may have changed.
// Every deadline up to the event's time must have been expired.
// mayStart can be false if the event is known to meet no condition that begins an attempt.
func (m *Machine[E]) Offer(p *Program, s *State[E], mayStart bool) (changed bool) {
	if s.full == nil && s.open == 0 && p.opening.open != 0 && m.observer == nil {
		return mayStart && m.offerOpening(&p.opening, s)
	}
	m.program = p
	if len(m.answers) < len(p.conditions) {
		m.answers = make([]answer, len(p.conditions))
	}
	relevant := m.relevant(s.watching(p))
	if relevant != 0 {
		m.unpack(p, s)
		m.advanceAll(relevant)
	}
	switch starts := mayStart && m.findStarts(); {
	case starts:
		m.unpack(p, s)
		m.begin()
	case relevant == 0:
		return false
	}
	m.release()
	m.pack(s)
	return true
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
	advanced := false
	for rest := m.state.threads; len(rest) > 0; {
		block := rest[:blockLen(rest)]
		rest = rest[len(block):]
		switch {
		case !m.watches(block, relevant):
			m.next = append(m.next, block...)
			continue
		case block[0].flags&leads != 0:
			m.advanceBlock(block, relevant)
		default:
			m.advanceAndGrow(block)
		}
		advanced = true
	}
	m.state.replace(m.program, m.next)
	m.clearNext()
	// State.watching may be wider before a restore than after. Cohorts must not depend on that, since they count in the state's size.
	if advanced {
		m.formCohorts()
	}
}

func (m *Machine[E]) watches(threads []thread[E], relevant watchSet) bool {
	var watching watchSet
	for i := range threads {
		watching |= threads[i].watching(m.program)
	}
	return watching&relevant != 0
}

func (m *Machine[E]) advanceIfWatching(attempt []thread[E], relevant watchSet) {
	if m.watches(attempt, relevant) {
		m.advanceAndGrow(attempt)
	} else {
		m.next = append(m.next, attempt...)
	}
}

// advanceAndGrow offers the event to an attempt, and appends it and the longer attempts that it makes to m.next.
func (m *Machine[E]) advanceAndGrow(attempt []thread[E]) {
	m.advance(attempt)
	m.next = append(m.next, attempt...)
	m.grow(attempt[0].attempt)
}

// findStarts offers the event to the ways that start an attempt, and reports whether one takes it. It lists them in m.takes.
func (m *Machine[E]) findStarts() bool {
	p := m.program
	m.round++
	m.takes, m.greedy = m.takes[:0], m.greedy[:0]
	// One pass is enough, because a way that omits a greedy step comes after the way to that step.
	for i := range p.start {
		w := &p.start[i]
		if !m.meets(p.steps[w.to].where, nil) || m.meetsAny(w.untilBlocks, nil) {
			if m.observer != nil {
				m.notifyRefused(nil, w)
			}
			continue
		}
		if p.steps[w.to].greedy {
			m.greedy = append(m.greedy, w.to)
		}
		if !slices.ContainsFunc(w.omitsGreedy, m.greedyTakes) {
			m.takes = append(m.takes, take{step: w.to, counts: counts{own: 1}})
		}
	}
	return len(m.takes) > 0
}

// begin adds the attempts that findStarts has found.
func (m *Machine[E]) begin() {
	m.grow(nil)
	last := max(0, len(m.state.threads)-1)
	m.state.add(m.program, m.next)
	m.clearNext()
	m.joinNeighbours(last, false)
}

// grow extends parent once for each different step in m.takes, and appends the new attempts' threads to m.next.
// Takes of the same step with different counts become threads of one attempt.
func (m *Machine[E]) grow(parent *Attempt[E]) {
	p := m.program
	for i, first := range m.takes {
		if slices.ContainsFunc(m.takes[:i], func(t take) bool { return t.step == first.step }) {
			continue
		}
		to := &p.steps[first.step]
		firstThread := len(m.next)
		longer := parent.extend(first.step, m.host.Keep(first.step, parent))
		m.notify(Took, longer, first.step, none)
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
		m.tryFinish(m.next[firstThread:], noDeadline)
	}
}

// noDeadline is tryFinish's deadline when it is called for an event. It is before every real deadline.
const noDeadline = -Never

// tryFinish makes an attempt a match if a way to finish has nothing left to wait for. It also updates the attempt's deadlines.
func (m *Machine[E]) tryFinish(attempt []thread[E], deadline int64) {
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
