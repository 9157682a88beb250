package nfa

import (
	"iter"
)

// State is one key's open attempts and held matches under one program. The zero State is empty.
type State[E Event] struct {
	threads  []thread[E] // in the order of their attempts' first events
	extra    *extra[E]   // nil if it would be empty
	deadline int64       // the earliest among the threads
	watching watchSet    // a superset of the conditions that the threads watch
	attempts int32       // those that have threads
}

// extra is the part of a state that most keys never need.
type extra[E Event] struct {
	held      []held[E]                  // best first
	cohorts   map[*Attempt[E]]*cohort[E] // by leader
	followers int                        // in all cohorts
}

func (s *State[E]) needExtra() *extra[E] {
	if s.extra == nil {
		s.extra = &extra[E]{}
	}
	return s.extra
}

// Attempts returns how many attempts are open. Where there are none, no match is held either.
func (s *State[E]) Attempts() int {
	if s.extra == nil {
		return int(s.attempts)
	}
	return int(s.attempts) + s.extra.followers
}

// All yields the open attempts, oldest first.
func (s *State[E]) All() iter.Seq[*Attempt[E]] {
	return func(yield func(*Attempt[E]) bool) {
		s.all(func(attempt *Attempt[E], _ []thread[E]) bool { return yield(attempt) })
	}
}

// all yields each attempt with its threads. A follower comes with its leader's.
func (s *State[E]) all(yield func(*Attempt[E], []thread[E]) bool) {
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

// Held returns how many matches wait for an older attempt to end.
func (s *State[E]) Held() int { return len(s.held()) }

func (s *State[E]) held() []held[E] {
	if s.extra == nil {
		return nil
	}
	return s.extra.held
}

// Deadline returns when [Machine.Expire] is next due, or Never.
func (s *State[E]) Deadline() int64 {
	if len(s.threads) == 0 {
		return Never
	}
	return s.deadline
}

// add appends the threads that have an open way. None may start before a thread that the state already has.
func (s *State[E]) add(p *Program, threads []thread[E]) {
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
func (s *State[E]) expiresOldestFirst() bool {
	return len(s.threads) > 0 && s.threads[len(s.threads)-1].flags&unordered == 0
}

// replace sets the state's threads. The argument may be s.threads itself.
func (s *State[E]) replace(p *Program, threads []thread[E]) {
	old := s.threads
	s.threads = old[:0]
	s.add(p, threads)
	if len(s.threads) < len(old) {
		clear(old[len(s.threads):])
	}
}

// dropOldest ends the attempt that started first. Call recomputeDeadline after the last drop.
func (s *State[E]) dropOldest(p *Program) {
	n := len(s.alone(p, 0))
	clear(s.threads[:n])
	s.threads = s.threads[n:]
	s.attempts--
}

func (s *State[E]) recomputeDeadline() {
	s.deadline = Never
	for i := range s.threads {
		s.deadline = min(s.deadline, s.threads[i].deadline)
		if s.expiresOldestFirst() {
			return
		}
	}
}
