package nfa

// fullState is a [State] in the form that can hold anything, and that a machine works on.
type fullState[E Event] struct {
	threads  []thread[E]  // in the order of their attempts' first events
	extra    *extra[E]    // nil if it would be empty
	deadline int64        // the earliest among the threads
	watching watchSet     // a superset of the conditions that the threads watch
	attempts int32        // those that have threads
	inline   [2]thread[E] // backs threads while they are few
}

// tidy keeps inline in use while it can be, and else from holding on to attempts that have ended.
func (s *fullState[E]) tidy() {
	switch &s.threads[0] {
	case &s.inline[0]:
	case &s.inline[1]:
		s.inline, s.threads = [2]thread[E]{s.inline[1]}, s.inline[:1]
	default:
		clear(s.inline[:])
	}
}

// extra is the part of a state that most keys never need.
type extra[E Event] struct {
	held      []held[E]                  // best first
	cohorts   map[*Attempt[E]]*cohort[E] // by leader
	followers int                        // in all cohorts
}

func (s *fullState[E]) needExtra() *extra[E] {
	if s.extra == nil {
		s.extra = &extra[E]{}
	}
	return s.extra
}

// count returns how many attempts are open.
func (s *fullState[E]) count() int {
	if s.extra == nil {
		return int(s.attempts)
	}
	return int(s.attempts) + s.extra.followers
}

// all yields each attempt with its threads. A follower comes with its leader's.
func (s *fullState[E]) all(yield func(*Attempt[E], []thread[E]) bool) {
	for rest := s.threads; len(rest) > 0; {
		block := rest[:blockLen(rest)]
		rest = rest[len(block):]
		followers := 0
		if c := s.cohortOf(block); c != nil {
			followers = len(c.followers)
		}
		for at := -1; at < followers; at++ {
			for _, threads := range attemptsIn(block) {
				attempt := threads[0].attempt
				if at >= 0 {
					c := s.cohortOf(threads)
					attempt = c.attempt(c.followers[at])
				}
				if !yield(attempt, threads) {
					return
				}
			}
		}
	}
}

func (s *fullState[E]) held() []held[E] {
	if s.extra == nil {
		return nil
	}
	return s.extra.held
}

// add appends the threads that have an open way. None may start before a thread that the state already has.
func (s *fullState[E]) add(p *Program, threads []thread[E]) {
	if len(s.threads) == 0 {
		s.deadline, s.watching, s.attempts = Never, 0, 0
	}
	var previous *Attempt[E]
	for i := range threads {
		t := &threads[i]
		if t.open == 0 {
			continue
		}
		if t.attempt != previous {
			s.attempts++
			previous = t.attempt
		}
		s.deadline = min(s.deadline, t.deadline)
		s.watching |= t.watching(p)
		t.flags &^= unordered
		if n := len(s.threads); t.flags&leads != 0 || n > 0 && (!s.expiresOldestFirst() || t.deadline < s.threads[n-1].deadline) {
			t.flags |= unordered
		}
		s.threads = append(s.threads, *t)
	}
}

// expiresOldestFirst reports whether there are threads, and none is due before an older one.
// That is the usual case, and then passing a deadline need not look at the rest.
func (s *fullState[E]) expiresOldestFirst() bool {
	return len(s.threads) > 0 && s.threads[len(s.threads)-1].flags&unordered == 0
}

// replace sets the state's threads. The argument may be s.threads itself.
func (s *fullState[E]) replace(p *Program, threads []thread[E]) {
	old := s.threads
	s.threads = old[:0]
	s.add(p, threads)
	if len(s.threads) < len(old) {
		clear(old[len(s.threads):])
	}
}

// dropOldest ends the attempt that started first. Call recomputeDeadline after the last drop.
func (s *fullState[E]) dropOldest(p *Program) {
	n := len(s.alone(p, 0))
	clear(s.threads[:n])
	s.threads = s.threads[n:]
	s.attempts--
}

func (s *fullState[E]) recomputeDeadline() {
	s.deadline = Never
	for i := range s.threads {
		s.deadline = min(s.deadline, s.threads[i].deadline)
		if s.expiresOldestFirst() {
			return
		}
	}
}
