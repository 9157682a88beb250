package nfa

import (
	"math/bits"
	"slices"
)

// A busy key has many attempts that differ only in where they began. Neighbours with the same open ways form a cohort.
// Only its first attempt, the leader, has threads. An event is offered to the leader, and if no condition that this tests
// could tell the attempts apart, the followers do the same at no cost. Otherwise each is offered the event in turn.
//
// Where each start has forked, unlike attempts alternate: one is still in a loop, say, and the next has left it. Their
// cohorts then form a block. Its leaders stand side by side, and in the state's order they are followed by the first
// follower of each, then by the second of each, and so on. A cohort by itself is a block of one.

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
func (s *fullState[E]) cohortOf(attempt []thread[E]) *cohort[E] {
	if attempt[0].flags&leads == 0 {
		return nil
	}
	return s.extra.cohorts[attempt[0].attempt]
}

// blockLen returns how many of the leading threads are those of one block's leaders, or of an attempt that leads nothing.
func blockLen[E Event](threads []thread[E]) int {
	n := attemptLen(threads)
	for threads[n-1].flags&interleaved != 0 {
		n += attemptLen(threads[n:])
	}
	return n
}

// member is a leader and its cohort, while that is detached.
type member[E Event] struct {
	threads []thread[E]
	*cohort[E]
}

// detachBlock appends the members of a block.
func (s *fullState[E]) detachBlock(dst []member[E], block []thread[E]) []member[E] {
	for _, leader := range attemptsIn(block) {
		dst = append(dst, member[E]{leader, s.detach(leader)})
	}
	return dst
}

// attachBlock makes a block of the members whose leader has not ended, unless they have no followers.
func (s *fullState[E]) attachBlock(members []member[E]) {
	var previous []thread[E]
	for _, m := range members {
		if len(m.followers) == 0 || !isOpen(m.threads) {
			continue
		}
		s.attach(m.threads, m.cohort)
		for i := range previous {
			previous[i].flags |= interleaved
		}
		previous = m.threads
	}
}

func (s *fullState[E]) attach(attempt []thread[E], c *cohort[E]) {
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
func (s *fullState[E]) detach(attempt []thread[E]) *cohort[E] {
	c := s.cohortOf(attempt)
	delete(s.extra.cohorts, attempt[0].attempt)
	s.extra.followers -= len(c.followers)
	for i := range attempt {
		attempt[i].flags &^= leads | interleaved
	}
	return c
}

// alone returns the threads of the attempt at an index. If a block begins there, its first followers take over the lead.
func (s *fullState[E]) alone(p *Program, at int) []thread[E] {
	if s.threads[at].flags&leads != 0 {
		end := at + blockLen(s.threads[at:])
		members := s.detachBlock(make([]member[E], 0, 2), s.threads[at:end])
		s.threads = slices.Insert(s.threads, end, s.threads[at:end]...)
		s.attempts += int32(len(members))
		for i := range members {
			m := &members[i]
			m.threads = s.threads[end:][:len(m.threads)]
			end += len(m.threads)
			setAttempt(p, m.threads, m.attempt(m.followers[0]))
			m.followers[0] = follower[E]{}
			m.followers = m.followers[1:]
		}
		s.attachBlock(members)
	}
	return s.threads[at:][:attemptLen(s.threads[at:])]
}

func setAttempt[E Event](p *Program, threads []thread[E], attempt *Attempt[E]) {
	for i := range threads {
		threads[i].attempt = attempt
		threads[i].setDeadline(p)
	}
}
