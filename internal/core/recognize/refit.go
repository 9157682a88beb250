package recognize

import "slices"

// This file carries a state over to a program with the same pattern and skip, but other conditions or time limits.
// Rows stay with the variables that took them.

// maxRecomputed bounds the rows that one key reads again after an edit, summed over its ways.
const maxRecomputed = 1 << 22

// remembersAs reports whether the tallies of an old program are right for this one.
func (p *Program) remembersAs(old *Program) bool {
	same := func(a, b int) bool { return p.Readings[a].Text == old.Readings[b].Text }
	return slices.EqualFunc(p.remembered, old.remembered, same) && slices.Equal(p.needed, old.needed) && slices.Equal(p.takenBy, old.takenBy)
}

// Refit returns what each state of an old program must go through, or nil if that is nothing.
func (m *Machine) Refit(p, old *Program) func(*State) {
	otherTallies := !p.remembersAs(old)
	if !otherTallies && p.Within == old.Within && p.TTL == old.TTL && p.back == old.back && p.numbered == old.numbered {
		return nil
	}
	// Cohorts are not in the order of their attempts, on which dropping later ways relies.
	stale := otherTallies && len(p.remembered) > 0 || p.dropsLaterWays() && !old.dropsLaterWays()
	return func(s *State) {
		m.begin(p, s)
		m.stale = m.stale || stale
		if otherTallies {
			for _, head := range m.heads {
				for i := range head.ways {
					head.ways[i].tallies = nil
				}
			}
		}
		m.finish(s)
	}
}

// recompute gives each open attempt ways of its own, with tallies from its own rows. The next row joins those that are equal.
// It waits for that row since it may have to report a loss, which an edit cannot.
func (m *Machine) recompute() {
	m.stale = false
	oldest, work := m.count+1, int64(0)
	for _, a := range slices.Backward(m.attempts) {
		work += int64(len(a.head().ways)) * (m.count - a.first + 1)
		if work <= maxRecomputed {
			oldest = a.first
		}
	}
	dropped := 0
	for ; len(m.attempts) > 0 && m.attempts[0].first < oldest; dropped++ {
		m.dropOldest()
	}
	if dropped > 0 {
		m.host.Dropped(dropped, WayLimit)
	}
	m.heads = nil
	for i, a := range m.attempts {
		if a.isOpen() {
			m.attempts[i] = m.alone(a)
			m.heads, m.growth = append(m.heads, m.attempts[i]), m.growth+m.attempts[i].size()
		}
	}
}

// alone returns an open attempt as one that has no leader. Each row has a step for each way, and a last one for the match.
func (m *Machine) alone(a *attempt) *attempt {
	own := &attempt{first: a.first, members: 1}
	var columns [][]Span
	for i, w := range a.head().ways {
		columns = append(columns, a.spansOfWay(i))
		own.ways = append(own.ways, way{w.place, int32(i), m.talliesOf(a.first, columns[i], m.program.needed[w.place])})
	}
	if finder := a.finder(); finder != nil {
		own.matchEnd, own.matchVia, columns = finder.matchEnd, int32(len(columns)), append(columns, a.spansOfMatch())
	}
	moves := make([]move, len(columns))
	for row := a.first; row <= m.count; row++ {
		for i, spans := range columns {
			if len(spans) == 0 { // the match has ended
				continue
			}
			moves[i] = move{via: int32(i), label: label{int16(spans[0].Variable), spans[0].Excluded}}
			spans[0].Rows--
			if spans[0].Rows == 0 {
				columns[i] = spans[1:]
			}
		}
		own.record(row, moves)
	}
	return own
}

// talliesOf works out some slots from the rows of a way.
func (m *Machine) talliesOf(first int64, spans []Span, slots uint64) []tally {
	if slots == 0 {
		return nil
	}
	tallies := make([]tally, len(m.program.remembered))
	for slot, reading := range m.program.remembered {
		r, t, row := &m.program.Readings[reading], &tallies[slot], first
		for _, span := range spans {
			for i := 0; slots&(1<<slot) != 0 && r.Variables[span.Variable] && i < span.Rows; i++ {
				if v, counts := m.argument(reading, row+int64(i), span.Variable); counts {
					m.fail(t.add(r, v))
				}
			}
			row += int64(span.Rows)
		}
		m.scratch = t.seal(m.scratch)
	}
	return tallies
}
