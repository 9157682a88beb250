package nfa

import "slices"

// Refit adapts a state to a program that has the same steps, links and counts as its old one, but may have other
// conditions and time limits. It recomputes the deadlines, so some may then be overdue.
func (s *State[E]) Refit(p *Program) {
	*s = s.view(new(fullState[E]), new(Attempt[E])).refit(p)
}

func (s *fullState[E]) refit(p *Program) State[E] {
	for i := range s.threads {
		s.threads[i].setDeadline(p)
	}
	s.replace(p, s.threads)
	return stateOf(s)
}

// NeedsRefit reports whether states of an old program of the same shape must be refitted to go on under this one.
func (p *Program) NeedsRefit(old *Program) bool {
	return p.within != old.within || !slices.EqualFunc(p.fans, old.fans, func(a, b fan) bool {
		return a.watchFresh == b.watchFresh && a.watchLater == b.watchLater &&
			slices.EqualFunc(a.ways, b.ways, func(a, b way) bool { return a.limit == b.limit })
	})
}
