package window

import "github.com/cepd/cepd/internal/core/prefetch"

// Prefetch starts to load what an event changes, as far as that lies depth+1 pointers from the state.
// It reports whether more lies beyond.
func (s *State) Prefetch(depth int) (more bool) {
	if len(s.windows) == 0 {
		return false
	}
	switch w := &s.windows[len(s.windows)-1]; {
	case depth == 0:
		prefetch.Value(w)
		return true
	case w.rows == nil:
		prefetch.Slice(w.partials)
	case depth == 1:
		prefetch.Value(w.rows)
		return true
	case w.rows.len() > 0:
		prefetch.Slice(w.rows.spans)
		prefetch.Slice(w.rows.times.items())
		prefetch.Slice(w.rows.pane(0))
		prefetch.Slice(w.rows.pane(w.rows.len() - 1))
	}
	return false
}

// Prefetch is [State.Prefetch] for a feature.
func (s *FeatureState) Prefetch(depth int) (more bool) {
	switch depth {
	case 0:
		prefetch.Slice(s.logs)
		prefetch.Slice(s.others)
		return true
	case 1:
		for i := range s.logs {
			prefetchEnds(s.logs[i].closed.items())
		}
	}
	for _, other := range s.others {
		if c, ok := other.(*valueQueue); ok && depth == 1 {
			prefetch.Value(c)
			more = true
		} else if ok {
			prefetchEnds(c.rows.items())
		}
	}
	return more
}

func prefetchEnds[T any](rows []T) {
	if len(rows) > 0 {
		prefetch.Value(&rows[0])
		prefetch.Value(&rows[len(rows)-1])
	}
}
