package nfa

// ShareFrom sets how many attempts a state needs before they form cohorts, and returns a function that undoes this.
func ShareFrom(attempts int) (undo func()) {
	old := minAttemptsToShare
	minAttemptsToShare = attempts
	return func() { minAttemptsToShare = old }
}

// Followers returns how many of the state's attempts follow a leader.
func (s *State[E]) Followers() int { return s.Attempts() - int(s.attempts) }
