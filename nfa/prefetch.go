package nfa

import "github.com/cepd/cepd/internal/core/prefetch"

// Prefetch starts to load what a machine is about to read of the state, as far as that lies depth+1 pointers from it.
// Call it on many states with the depths 0, 1 and so on, for as long as it reports more. It appends the events that
// it reaches, for the caller to load. readsEvents says that the host will read them too. It changes no result.
func (s *State[E]) Prefetch(depth int, events []E, readsEvents bool) (_ []E, more bool) {
	const oldest, busy = 6, 16
	switch {
	case s.open != 0 && readsEvents:
		return append(events, s.event), false
	case s.full == nil:
		return events, false
	case depth == 0:
		prefetch.Value(s.full)
		return events, true
	case depth == 1:
		if len(s.full.threads) > len(s.full.inline) {
			prefetch.Slice(s.full.threads)
		}
		return events, len(s.full.threads) < busy // such a key is in the cache
	}
	for i := range min(len(s.full.threads), oldest) {
		switch a := s.full.threads[i].attempt; {
		case depth == 2:
			prefetch.Value(a)
			more = true
		case depth == 3:
			events = append(events, a.event)
			if a.parent != nil {
				prefetch.Value(a.jump)
				more = true
			}
		case a.parent != nil:
			events = append(events, a.First())
		}
	}
	return events, more
}
