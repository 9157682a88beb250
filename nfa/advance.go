package nfa

import (
	"math/bits"
	"slices"
)

// advance offers the event to one attempt's ways. It closes the ways that end, and lists those that take the event in m.takes.
func (m *Machine[E]) advance(attempt []thread[E]) {
	m.round++
	m.takes, m.greedy = m.takes[:0], m.greedy[:0]
	if m.program.hasGreedy {
		m.findGreedy(attempt)
	}
	for i := range attempt {
		t := &attempt[i]
		f := &m.program.fans[t.fan]
		for open := t.open; open != 0; open &= open - 1 {
			if at := bits.TrailingZeros8(open); !m.follow(t, &m.program.steps[f.from], &f.ways[at]) {
				t.open &^= 1 << at
			}
		}
		t.flags &^= fresh
	}
	m.finished = false
	m.tryFinish(attempt, noDeadline)
	if m.observer != nil && len(m.takes) == 0 && !m.finished && !isOpen(attempt) {
		m.notify(Ended, attempt[0].attempt, none, none)
	}
}

// findGreedy lists the greedy steps that can take the event through one of the attempt's ways.
func (m *Machine[E]) findGreedy(attempt []thread[E]) {
	p := m.program
	for i := range attempt {
		t := &attempt[i]
		for open := t.open; open != 0; open &= open - 1 {
			w := &p.fans[t.fan].ways[bits.TrailingZeros8(open)]
			if w.to != finish && p.steps[w.to].greedy && !m.closesBeforeTaking(t, w) &&
				m.meets(p.steps[w.to].where, t.attempt) && !m.meetsAny(w.untilBlocks, t.attempt) {
				m.greedy = append(m.greedy, w.to)
			}
		}
	}
}

func (m *Machine[E]) greedyTakes(step int) bool { return slices.Contains(m.greedy, step) }

// follow offers the event to one way, and reports whether the way stays open.
func (m *Machine[E]) follow(t *thread[E], from *step, w *way) bool {
	if m.closesBeforeTaking(t, w) {
		m.notifyClosed(t.attempt, w)
		return false
	}
	if len(m.greedy) > 0 && t.yields(m.program, w, m.greedyTakes) {
		m.notify(Yielded, t.attempt, w.to, none)
		return false
	}
	if w.to != finish {
		meets := m.meets(m.program.steps[w.to].where, t.attempt)
		if meets && !m.meetsAny(w.untilBlocks, t.attempt) {
			m.addTake(take{step: w.to, counts: t.counts().along(from, w)})
		} else if m.observer != nil {
			m.notifyRefused(t.attempt, w)
		}
		if w.contiguity == strict || w.contiguity == relaxed && meets {
			return false
		}
	}
	if t.flags&fresh != 0 && len(w.notNextRepeat) > 0 && t.counts().reachedMin(from, w.level) && m.forbids(w.notNextRepeat, t.attempt) ||
		m.forbids(w.notFollowedBy, t.attempt) {
		m.notifyClosed(t.attempt, w)
		return false
	}
	return true
}

// addTake adds next to m.takes, and keeps only the takes that no other covers. Without that, nested repeats would give
// an attempt a thread for every possible split of its events among them.
func (m *Machine[E]) addTake(next take) {
	if len(m.takes) > 0 {
		to := &m.program.steps[next.step]
		if slices.ContainsFunc(m.takes, func(t take) bool { return t.step == next.step && t.counts.covers(next.counts, to) }) {
			return
		}
		m.takes = slices.DeleteFunc(m.takes, func(t take) bool { return t.step == next.step && next.counts.covers(t.counts, to) })
	}
	m.takes = append(m.takes, next)
}

// closesBeforeTaking reports whether the event closes a way before the way can take it.
func (m *Machine[E]) closesBeforeTaking(t *thread[E], w *way) bool {
	return t.flags&fresh != 0 && m.forbids(w.notNext, t.attempt) || m.meetsAny(w.untilCloses, t.attempt)
}

func (m *Machine[E]) forbids(negations []int, attempt *Attempt[E]) bool {
	for _, step := range negations {
		if m.meets(m.program.steps[step].where, attempt) {
			m.lastNegation = step
			return true
		}
	}
	return false
}

func (m *Machine[E]) meetsAny(conditions []int, attempt *Attempt[E]) bool {
	for _, condition := range conditions {
		if m.meets(condition, attempt) {
			m.lastMet, m.lastNegation = condition, none
			return true
		}
	}
	return false
}

func (m *Machine[E]) meets(condition int, attempt *Attempt[E]) bool {
	if condition == always {
		return true
	}
	a := &m.answers[condition]
	if a.round != m.round {
		*a = answer{round: m.round, meets: m.host.Meets(condition, attempt)}
		if m.cohort != nil && m.distinguishes(condition, attempt) {
			m.alike = false
		}
	}
	return a.meets
}
