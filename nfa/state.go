package nfa

import "iter"

// State is one key's open attempts and held matches under one program. The zero State is empty.
type State[E Event] struct {
	threads  []thread[E] // in the order of their attempts' first events
	held     *[]held[E]  // best first; nil if there are none
	deadline int64       // the earliest among the threads
	watching watchSet    // a superset of the conditions that the threads watch
	attempts int32
}

// Attempts returns how many attempts are open. Where there are none, no match is held either.
func (s *State[E]) Attempts() int { return int(s.attempts) }

// All yields the open attempts, oldest first.
func (s *State[E]) All() iter.Seq[*Attempt[E]] {
	return func(yield func(*Attempt[E]) bool) {
		for rest := s.threads; len(rest) > 0 && yield(rest[0].attempt); {
			rest = rest[attemptLen(rest):]
		}
	}
}

// Held returns how many matches wait for an older attempt to end.
func (s *State[E]) Held() int {
	if s.held == nil {
		return 0
	}
	return len(*s.held)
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
		if n := len(s.threads); n > 0 && (!s.expiresOldestFirst() || t.deadline < s.threads[n-1].deadline) {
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
func (s *State[E]) dropOldest() {
	n := attemptLen(s.threads)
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
