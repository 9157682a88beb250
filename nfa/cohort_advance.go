package nfa

import "slices"

// move is what an event did to one of a block's leaders.
type move struct {
	from, to int // its threads in m.next, or those of the longer attempt if it repeated its step
	repeated bool
	notes    int // where its notes end in m.notes
}

// advanceBlock offers the event to a block's leaders and followers, and appends what becomes of them to m.next.
func (m *Machine[E]) advanceBlock(block []thread[E], relevant watchSet) {
	m.members, m.moves, m.notes = m.state.detachBlock(m.members[:0], block), m.moves[:0], m.notes[:0]
	m.before = append(m.before[:0], block...)
	asOne := true
	for _, leader := range m.members {
		asOne = m.advanceLeader(leader, relevant) && asOne
	}
	if asOne {
		m.repeatNotes()
		for i, moved := range m.moves {
			m.members[i].threads = m.next[moved.from:moved.to]
			if moved.repeated {
				m.members[i].take(m.next[moved.from].attempt)
			}
		}
		m.state.attachBlock(m.members)
	} else {
		m.advanceFollowers(relevant)
	}
	clear(m.members)
	clear(m.before)
	clear(m.notes)
}

// advanceLeader offers the event to a leader, adds its move, and reports whether its followers can do the same as one.
// They can if they are alike, and neither finish, fork nor go on to another step.
func (m *Machine[E]) advanceLeader(leader member[E], relevant watchSet) bool {
	moved, step := move{from: len(m.next)}, leader.threads[0].attempt.LastStep()
	m.cohort, m.alike, m.finished, m.takes = leader.cohort, true, false, m.takes[:0]
	m.advanceIfWatching(leader.threads, relevant)
	m.cohort = nil
	if len(m.takes) > 0 && !isOpen(leader.threads) && !slices.ContainsFunc(m.takes, func(t take) bool { return t.step != step }) {
		moved.from, moved.repeated = moved.from+len(leader.threads), true
	}
	moved.to, moved.notes = len(m.next), len(m.notes)
	m.moves = append(m.moves, moved)
	return m.alike && !m.finished && (len(m.takes) == 0 || moved.repeated)
}

// advanceFollowers offers the event to each follower of m.members in turn.
func (m *Machine[E]) advanceFollowers(relevant watchSet) {
	first := m.members[0]
	for at := range first.followers {
		for i, threads := range attemptsIn(m.before) {
			m.follower = append(m.follower[:0], threads...)
			setAttempt(m.program, m.follower, m.members[i].attempt(m.members[i].followers[at]))
			m.advanceIfWatching(m.follower, relevant)
		}
	}
	clear(m.follower)
	clear(first.followers)
	m.spareFollowers = first.followers[:0]
}

// distinguishes reports whether a condition may give another answer for a follower of m.cohort than for its leader.
func (m *Machine[E]) distinguishes(condition int, leader *Attempt[E]) bool {
	if m.history == nil {
		return m.host.MayMeet(condition)
	}
	return m.history.ReadsHistory(condition) && (!m.cohort.sameLast || !m.history.ReadsOnlyLast(condition, leader.LastStep()))
}

// repeatNotes tells the observer of each follower what it has been told of the leader, for as long as it observes.
func (m *Machine[E]) repeatNotes() {
	for at := 0; at < len(m.members[0].followers) && len(m.notes) > 0 && m.observer != nil; at++ {
		first := 0
		for i, moved := range m.moves {
			attempt := m.members[i].attempt(m.members[i].followers[at])
			for _, n := range m.notes[first:moved.notes] {
				if n.Kind == Took {
					m.notify(Took, attempt.extend(n.Step, n.Attempt.event), n.Step, n.Condition)
				} else {
					m.notify(n.Kind, attempt, n.Step, n.Condition)
				}
			}
			first = moved.notes
		}
	}
}
