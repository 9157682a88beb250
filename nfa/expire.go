package nfa

import (
	"math/bits"
	"slices"
)

// Expire passes the state's next deadline, which must not be Never.
func (m *Machine[E]) Expire(p *Program, s *State[E]) {
	if s.isAtOpening(p) && p.opening.waitsFor != none && s.flags&waited == 0 && m.observer == nil {
		m.expireOpening(&p.opening, s)
		return
	}
	m.passDeadline(p, m.unpack(p, s))
	m.pack(s)
}

func (m *Machine[E]) passDeadline(p *Program, s *fullState[E]) {
	now := s.deadline
	ordered, survived := s.expiresOldestFirst(), false
	if ordered || s.count() > int(s.attempts) {
		survived = !m.expireOldest(now)
	}
	if ordered && !survived {
		s.recomputeDeadline()
		m.release()
		return
	}
	for at := 0; at < len(s.threads); at += blockLen(s.threads[at:]) {
		if !isDue(s.threads[at:][:blockLen(s.threads[at:])], now) {
			continue
		}
		if attempt := s.alone(p, at); isDue(attempt, now) {
			m.expire(attempt, now)
			survived = survived || isOpen(attempt)
		}
	}
	s.replace(p, s.threads)
	if survived {
		m.formCohorts()
	}
	m.release()
}

func isDue[E Event](threads []thread[E], now int64) bool {
	return slices.ContainsFunc(threads, func(t thread[E]) bool { return t.deadline <= now })
}

// expireOldest ends the leading attempts that are due. It stops, and returns false, at one that outlives the deadline.
func (m *Machine[E]) expireOldest(now int64) bool {
	for s := m.state; len(s.threads) > 0 && s.threads[0].deadline <= now; s.dropOldest(m.program) {
		attempt := s.alone(m.program, 0)
		m.expire(attempt, now)
		if isOpen(attempt) {
			return false
		}
	}
	return true
}

// expire closes an attempt's ways to steps first, since that may free a greedy finish.
func (m *Machine[E]) expire(attempt []thread[E], now int64) {
	m.waitingFor = m.waitingFor[:0]
	m.closeDue(attempt, now, false)
	m.tryFinish(attempt, now)
	m.closeDue(attempt, now, true)
	for i := range attempt {
		attempt[i].setDeadline(m.program)
	}
	if !slices.ContainsFunc(attempt, func(t thread[E]) bool { return t.open != 0 || t.flags&waited != 0 }) {
		slices.Sort(m.waitingFor)
		m.host.Timeout(attempt[0].attempt, now, slices.Compact(m.waitingFor))
	}
}

// closeDue closes the ways to steps, or the ways to finish, whose deadline has come.
func (m *Machine[E]) closeDue(attempt []thread[E], now int64, finishes bool) {
	for i := range attempt {
		t := &attempt[i]
		for open := t.open; open != 0; open &= open - 1 {
			at := bits.TrailingZeros8(open)
			w := &m.program.fans[t.fan].ways[at]
			if (w.to == finish) != finishes || t.deadlineOf(m.program, w) > now {
				continue
			}
			t.open &^= 1 << at
			if now != Never {
				m.notify(Expired, t.attempt, w.to, none)
			}
			if finishes {
				m.waitingFor = append(m.waitingFor, w.notNext...)
			} else {
				m.waitingFor = append(m.waitingFor, w.to)
			}
		}
	}
}

// End finishes a state whose deadlines have all been expired, because no event will follow: waiting greedy finishes
// become matches, the other attempts end, and held matches are released.
func (m *Machine[E]) End(p *Program, s *State[E]) {
	for full := m.unpack(p, s); len(full.threads) > 0; full.dropOldest(p) {
		attempt := full.alone(p, 0)
		m.closeDue(attempt, Never, false)
		m.finished = false
		m.tryFinish(attempt, noDeadline)
		if !m.finished {
			m.notify(Ended, attempt[0].attempt, none, none)
		}
	}
	m.waitingFor = m.waitingFor[:0]
	m.release()
	m.pack(s)
}

// Trim ends the oldest attempts until at most keep are left, and returns how many it ended.
// Matches that were held behind them are released.
func (m *Machine[E]) Trim(p *Program, s *State[E], keep int) int {
	excess := s.Attempts() - max(keep, 0)
	if excess <= 0 {
		return 0
	}
	full := m.unpack(p, s)
	for range excess {
		full.dropOldest(p)
	}
	full.recomputeDeadline()
	m.release()
	m.pack(s)
	return excess
}
