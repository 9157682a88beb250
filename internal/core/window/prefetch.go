package window

// PrefetchDepth is how many pointers lead from a state to what an event changes.
const PrefetchDepth = 4

// Prefetch reads what lies so many pointers from the state into the cache. The result only keeps the compiler from dropping the reads.
func (s *State) Prefetch(depth int) (sum byte) {
	if depth == 0 || len(s.windows) == 0 {
		return byte(len(s.windows)) + byte(s.size)
	}
	switch w := &s.windows[len(s.windows)-1]; {
	case depth == 1:
		return byte(w.start) + byte(w.updates)
	case w.rows != nil:
		return w.rows.prefetch(depth - 2)
	case depth == 2:
		return prefetchPartials(w.partials)
	}
	return 0
}

func prefetchPartials(partials []partial) (sum byte) {
	for i := range partials {
		sum += byte(partials[i].n) + byte(partials[i].scale)
	}
	return sum
}

func (q *queue) prefetch(depth int) (sum byte) {
	if depth == 0 || q.len() == 0 {
		return byte(q.times.head) + byte(q.dropped)
	}
	for i := range q.spans {
		sum += byte(q.spans[i].n) + byte(q.spans[i].to)
	}
	return sum + byte(q.time(0)) + byte(q.time(q.len()-1)) + prefetchPartials(q.pane(0)) + prefetchPartials(q.pane(q.len()-1))
}

// Prefetch is [State.Prefetch] for a feature.
func (s *FeatureState) Prefetch(depth int) (sum byte) {
	switch depth {
	case 0:
		return byte(len(s.logs)) + byte(s.size)
	case 1:
		for i := range s.logs {
			c := &s.logs[i]
			sum += byte(c.n) + byte(c.open.bits) + byte(c.closed.head)
		}
	case 2:
		for i := range s.logs {
			if rows := s.logs[i].closed.items(); len(rows) > 0 {
				sum += rows[0] + rows[len(rows)-1]
			}
		}
	}
	for _, other := range s.others {
		c, ok := other.(*valueQueue)
		switch {
		case !ok || depth == 1:
			sum++
		case depth == 2:
			sum += byte(c.size)
		case c.rows.len() > 0:
			sum += byte(c.rows.items()[0].pane) + byte(c.rows.items()[c.rows.len()-1].value.kind)
		}
	}
	return sum
}
