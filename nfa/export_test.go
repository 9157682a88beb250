package nfa

import "slices"

// ShareFrom sets how many attempts a state needs before they form cohorts, and returns a function that undoes this.
func ShareFrom(attempts int) (undo func()) {
	old := minAttemptsToShare
	minAttemptsToShare = attempts
	return func() { minAttemptsToShare = old }
}

// Interleaved reports whether the state has a block of several cohorts.
func (s *State[E]) Interleaved() bool {
	return s.full != nil && slices.ContainsFunc(s.full.threads, func(t thread[E]) bool { return t.flags&interleaved != 0 })
}

// Followers returns how many of the state's attempts follow a leader.
func (s *State[E]) Followers() int {
	if s.full == nil {
		return 0
	}
	return s.Attempts() - int(s.full.attempts)
}

// Only returns the event of a state that is packed.
func (s *State[E]) Only() (event E, ok bool) { return s.only() }
