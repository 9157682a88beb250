package nfa

// formCohorts joins all the state's attempts that can move as one.
func (m *Machine[E]) formCohorts() {
	m.joinNeighbours(0, false)
	m.joinNeighbours(0, true)
}

// joinNeighbours joins attempts to the like ones before them, from the block with the thread at an index on.
// If forked is set, it joins all the attempts of one start at a time, where there are several.
func (m *Machine[E]) joinNeighbours(from int, forked bool) {
	s := m.state
	if s.count() < minAttemptsToShare {
		return
	}
	for from > 0 && (s.threads[from-1].attempt == s.threads[from].attempt || s.threads[from-1].flags&interleaved != 0) {
		from--
	}
	end := from + candidateLen(s.threads[from:], forked)
	leaders := s.threads[from:end]
	m.members = m.members[:0]
	for rest := s.threads[end:]; len(rest) > 0; {
		next := rest[:candidateLen(rest, forked)]
		rest = rest[len(next):]
		if (attemptLen(next) < len(next)) == forked && sameWays(leaders, next) && m.join(leaders, next) {
			continue
		}
		s.attachBlock(m.members)
		clear(m.members)
		m.members = m.members[:0]
		inherited := leaders[len(leaders)-1].flags & unordered
		leaders = s.threads[end : end+copy(s.threads[end:], next)]
		end += len(leaders)
		for i := range leaders {
			leaders[i].flags |= inherited
		}
	}
	s.attachBlock(m.members)
	clear(m.members)
	clear(s.threads[end:])
	s.threads = s.threads[:end]
}

// candidateLen returns how many of the leading threads may join others together: those of a block, of an attempt,
// or if forked is set of all the attempts of one start that lead nothing.
func candidateLen[E Event](threads []thread[E], forked bool) int {
	n := blockLen(threads)
	for forked && n < len(threads) && (threads[0].flags|threads[n].flags)&leads == 0 && threads[n].attempt.start() == threads[0].attempt.start() {
		n += attemptLen(threads[n:])
	}
	return n
}

// join makes attempts, with their own followers, follow leaders that have the same open ways. It reports whether it could.
// The leaders' cohorts stay detached in m.members.
func (m *Machine[E]) join(leaders, next []thread[E]) bool {
	if len(m.members) == 0 && leaders[0].flags&leads != 0 {
		m.members = m.state.detachBlock(m.members, leaders)
	} else if len(m.members) == 0 {
		for _, leader := range attemptsIn(leaders) {
			m.members = append(m.members, member[E]{leader, &cohort[E]{followers: m.spareFollowers, sameLast: true}})
			m.spareFollowers = nil
		}
	}
	for i, attempt := range attemptsIn(next) {
		// An earlier last event could mean an earlier deadline. And a loop that reads its last event moves as one only if that is the same.
		if order := m.members[i].compareLast(attempt); order > 0 || order < 0 && m.repeatReadsLast(attempt) {
			return false
		}
	}
	for i, attempt := range attemptsIn(next) {
		c := m.members[i]
		c.sameLast = c.sameLast && c.compareLast(attempt) == 0
		c.followers = append(c.followers, follower[E]{attempt[0].attempt, c.length()})
		if attempt[0].flags&leads != 0 {
			joining := m.state.detach(attempt)
			for _, f := range joining.followers {
				c.followers = append(c.followers, follower[E]{joining.attempt(f), c.length()})
			}
			c.sameLast = c.sameLast && joining.sameLast
		}
		m.state.attempts--
	}
	return true
}

// compareLast compares the last event of the member's last attempt with that of another attempt.
func (m member[E]) compareLast(attempt []thread[E]) int {
	last := m.threads[0].attempt.event
	if n := len(m.followers); n > 0 && m.followers[n-1].joined == m.length() {
		last = m.followers[n-1].prefix.event
	} else if n > 0 {
		last = m.shared.event
	}
	return positionOf(last).compare(positionOf(attempt[0].attempt.event))
}

// repeatReadsLast reports whether an attempt can repeat its last step, under a condition that reads only that step's last event.
func (m *Machine[E]) repeatReadsLast(attempt []thread[E]) bool {
	step := attempt[0].attempt.LastStep()
	where := m.program.steps[step].where
	return m.history != nil && where != always && hasWayTo(m.program, attempt, step) && m.history.ReadsOnlyLast(where, step)
}

// sameWays reports whether two lists of threads are of as many attempts, each with the same open ways as its counterpart.
func sameWays[E Event](a, b []thread[E]) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range a {
		x, y := &a[i], &b[i]
		if x.fan != y.fan || x.open != y.open || x.own != y.own || (x.flags^y.flags)&(fresh|waited) != 0 ||
			x.groups != y.groups && (x.groups == nil || y.groups == nil || *x.groups != *y.groups) ||
			i > 0 && (x.attempt == a[i-1].attempt) != (y.attempt == b[i-1].attempt) {
			return false
		}
	}
	return true
}
