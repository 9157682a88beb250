package nfa

import (
	"math/bits"
	"slices"
)

// A busy key has many attempts that differ only in where they began. Neighbours with the same open ways form a cohort.
// Only its first attempt, the leader, has threads. An event is offered to the leader, and if no condition that this tests
// could tell the attempts apart, the followers do the same at no cost. Otherwise each is offered the event in turn.

// minAttemptsToShare keeps cohorts from the usual key, whose few attempts are cheaper to move one by one.
var minAttemptsToShare = 8

// historyHost is a [Host] that knows what its conditions read. With any other host, a cohort moves as one only
// where MayMeet is false.
type historyHost interface {
	// ReadsHistory reports whether the condition's answer for this event may depend on the attempt.
	ReadsHistory(condition int) bool
	// ReadsOnlyLast reports whether the condition reads the last event of a step, and nothing else of the attempt.
	ReadsOnlyLast(condition, step int) bool
}

// cohort is the followers of one leader. They are in the state's order, and none is due before the one ahead of it.
type cohort[E Event] struct {
	followers []follower[E]
	// shared has the events that the cohort has taken as one, all in the same step. It is nil if there are none.
	shared *Attempt[E]
	// sameLast says that the leader and all followers have the same last event.
	sameLast bool
}

// follower is an attempt as it was when it joined a cohort. It has since taken the shared events from the index joined on.
type follower[E Event] struct {
	prefix *Attempt[E]
	joined int32
}

func (c *cohort[E]) length() int32 {
	if c.shared == nil {
		return 0
	}
	return c.shared.run
}

func (c *cohort[E]) attempt(f follower[E]) *Attempt[E] {
	return f.prefix.withShared(c.shared, c.length()-f.joined)
}

// lastEvent returns the last event of the last follower.
func (c *cohort[E]) lastEvent() E {
	if f := c.followers[len(c.followers)-1]; f.joined == c.length() {
		return f.prefix.event
	}
	return c.shared.event
}

// take gives all followers the event that the leader has just taken.
func (c *cohort[E]) take(leader *Attempt[E]) {
	c.shared, c.sameLast = c.shared.extend(int(leader.step), leader.event), true
	if n := c.length(); n >= 64 && bits.OnesCount32(uint32(n)) == 1 {
		c.forgetUnneeded()
	}
}

// forgetUnneeded drops the shared events from before the present followers joined, if those are at least half of them.
// Without that, a key that is never quiet would keep all its events.
func (c *cohort[E]) forgetUnneeded() {
	unneeded := c.length()
	for _, f := range c.followers {
		unneeded = min(unneeded, f.joined)
	}
	if unneeded < c.length()/2 {
		return
	}
	needed := c.shared.AppendTaken(nil)[unneeded:]
	c.shared = nil
	for _, t := range needed {
		c.shared = c.shared.extend(t.Step, t.Event)
	}
	for i := range c.followers {
		c.followers[i].joined -= unneeded
	}
}

// cohortOf returns the cohort that an attempt leads, or nil.
func (s *State[E]) cohortOf(attempt []thread[E]) *cohort[E] {
	if attempt[0].flags&leads == 0 {
		return nil
	}
	return s.extra.cohorts[attempt[0].attempt]
}

// attach makes an attempt the leader of a cohort, unless the attempt has ended or the cohort is empty.
func (s *State[E]) attach(attempt []thread[E], c *cohort[E]) {
	if len(c.followers) == 0 || !isOpen(attempt) {
		return
	}
	x := s.needExtra()
	if x.cohorts == nil {
		x.cohorts = map[*Attempt[E]]*cohort[E]{}
	}
	x.cohorts[attempt[0].attempt] = c
	x.followers += len(c.followers)
	for i := range attempt {
		attempt[i].flags |= leads | unordered
	}
}

// detach takes away the cohort that an attempt leads, and returns it.
func (s *State[E]) detach(attempt []thread[E]) *cohort[E] {
	c := s.cohortOf(attempt)
	delete(s.extra.cohorts, attempt[0].attempt)
	s.extra.followers -= len(c.followers)
	for i := range attempt {
		attempt[i].flags &^= leads
	}
	return c
}

// alone returns the threads of the attempt at an index. If that leads a cohort, the first follower takes over the lead.
func (s *State[E]) alone(p *Program, at int) []thread[E] {
	end := at + attemptLen(s.threads[at:])
	if s.threads[at].flags&leads == 0 {
		return s.threads[at:end]
	}
	c := s.detach(s.threads[at:end])
	s.threads = slices.Insert(s.threads, end, s.threads[at:end]...)
	s.attempts++
	next := s.threads[end : 2*end-at]
	setAttempt(p, next, c.attempt(c.followers[0]))
	c.followers[0] = follower[E]{}
	c.followers = c.followers[1:]
	s.attach(next, c)
	return s.threads[at:end]
}

func setAttempt[E Event](p *Program, threads []thread[E], attempt *Attempt[E]) {
	for i := range threads {
		threads[i].attempt = attempt
		threads[i].setDeadline(p)
	}
}

// advanceCohort offers the event to a leader and its followers, and appends what becomes of them to m.next.
func (m *Machine[E]) advanceCohort(leader []thread[E]) {
	c, step := m.state.detach(leader), leader[0].attempt.LastStep()
	m.before = append(m.before[:0], leader...)
	first := len(m.next)
	m.cohort, m.alike, m.notes = c, true, m.notes[:0]
	m.advanceAndGrow(leader)
	m.cohort = nil
	old, longer := m.next[first:first+len(leader)], m.next[first+len(leader):]
	repeats := !isOpen(old) && !slices.ContainsFunc(m.takes, func(t take) bool { return t.step != step })
	switch {
	case !m.alike || m.finished || len(m.takes) > 0 && !repeats:
		for _, f := range c.followers {
			m.follower = append(m.follower[:0], m.before...)
			setAttempt(m.program, m.follower, c.attempt(f))
			m.advanceAndGrow(m.follower)
		}
		clear(m.follower)
		clear(c.followers)
		m.spareFollowers = c.followers[:0]
	case len(m.takes) == 0:
		m.repeatNotes(c)
		m.state.attach(old, c)
	default:
		m.repeatNotes(c)
		c.take(longer[0].attempt)
		m.state.attach(longer, c)
	}
	clear(m.before)
	clear(m.notes)
}

// distinguishes reports whether a condition may give another answer for a follower of m.cohort than for its leader.
func (m *Machine[E]) distinguishes(condition int, leader *Attempt[E]) bool {
	if m.history == nil {
		return m.host.MayMeet(condition)
	}
	return m.history.ReadsHistory(condition) && !(m.cohort.sameLast && m.history.ReadsOnlyLast(condition, leader.LastStep()))
}

// repeatNotes tells the observer of each follower what it has been told of the leader, for as long as it observes.
func (m *Machine[E]) repeatNotes(c *cohort[E]) {
	for i := 0; i < len(c.followers) && len(m.notes) > 0 && m.observer != nil; i++ {
		attempt := c.attempt(c.followers[i])
		for _, n := range m.notes {
			if n.Kind == Took {
				m.notify(Took, attempt.extend(n.Step, n.Attempt.event), n.Step, n.Condition)
			} else {
				m.notify(n.Kind, attempt, n.Step, n.Condition)
			}
		}
	}
}

// formCohorts joins the state's attempts, from the one with the thread at an index on, to their neighbours.
func (m *Machine[E]) formCohorts(from int) {
	s := m.state
	if s.Attempts() < minAttemptsToShare {
		return
	}
	for from > 0 && s.threads[from-1].attempt == s.threads[from].attempt {
		from--
	}
	end := from + attemptLen(s.threads[from:])
	leader := s.threads[from:end]
	var c *cohort[E] // leader's, while it is detached
	for rest := s.threads[end:]; len(rest) > 0; {
		attempt := rest[:attemptLen(rest)]
		rest = rest[len(attempt):]
		if sameWays(leader, attempt) {
			if c == nil {
				c = m.detachOrNew(leader)
			}
			if m.join(c, leader, attempt) {
				continue
			}
		}
		if c != nil {
			s.attach(leader, c)
		}
		inherited := leader[len(leader)-1].flags & unordered
		c, leader = nil, s.threads[end:end+copy(s.threads[end:], attempt)]
		end += len(leader)
		for i := range leader {
			leader[i].flags |= inherited
		}
	}
	if c != nil {
		s.attach(leader, c)
	}
	clear(s.threads[end:])
	s.threads = s.threads[:end]
}

func (m *Machine[E]) detachOrNew(leader []thread[E]) *cohort[E] {
	if leader[0].flags&leads != 0 {
		return m.state.detach(leader)
	}
	c := &cohort[E]{followers: m.spareFollowers, sameLast: true}
	m.spareFollowers = nil
	return c
}

// join makes an attempt, with its own followers, follow a leader that has the same open ways. It reports whether it could.
func (m *Machine[E]) join(c *cohort[E], leader, attempt []thread[E]) bool {
	last := leader[0].attempt.event
	if len(c.followers) > 0 {
		last = c.lastEvent()
	}
	order := positionOf(last).compare(positionOf(attempt[0].attempt.event))
	// An earlier last event could mean an earlier deadline. And a loop that reads its last event moves as one only if that is the same.
	if order > 0 || order < 0 && m.repeatReadsLast(leader) {
		return false
	}
	c.followers = append(c.followers, follower[E]{attempt[0].attempt, c.length()})
	c.sameLast = c.sameLast && order == 0
	if attempt[0].flags&leads != 0 {
		joining := m.state.detach(attempt)
		for _, f := range joining.followers {
			c.followers = append(c.followers, follower[E]{joining.attempt(f), c.length()})
		}
		c.sameLast = c.sameLast && joining.sameLast
	}
	m.state.attempts--
	return true
}

// repeatReadsLast reports whether an attempt can repeat its last step, under a condition that reads only that step's last event.
func (m *Machine[E]) repeatReadsLast(attempt []thread[E]) bool {
	step := attempt[0].attempt.LastStep()
	where := m.program.steps[step].where
	return m.history != nil && where != always && hasWayTo(m.program, attempt, step) && m.history.ReadsOnlyLast(where, step)
}

func sameWays[E Event](a, b []thread[E]) bool {
	return slices.EqualFunc(a, b, func(a, b thread[E]) bool {
		return a.fan == b.fan && a.open == b.open && a.own == b.own && (a.flags^b.flags)&(fresh|waited) == 0 &&
			(a.groups == b.groups || a.groups != nil && b.groups != nil && *a.groups == *b.groups)
	})
}
