package window

// Current returns the window that a key is filling at now, if it has one: of those on a grid, the next to end.
// The result is valid until the state is next used. It changes nothing that AppendBinary reads.
func (s *State) Current(p *Program, now int64) (current Test, ok bool) {
	now = inRange(now)
	if p.onGrid() {
		return s.currentOnGrid(p, now)
	}
	if len(s.windows) == 0 {
		return Test{}, false
	}
	w := &s.windows[len(s.windows)-1]
	current = Test{Start: w.start, End: w.end, aggregates: p.aggregates, partials: w.partials, rows: w.rows}
	if p.layout == trailing {
		current.End = max(now, w.end)
		current.Start = current.End - p.lifetime
	}
	if q := w.rows; q != nil {
		left := 0
		if p.layout == trailing {
			left = q.before(current.Start + 1)
		}
		q.cover(left, q.len(), trailingStart(current.End))
	}
	return current, !w.closed && !w.reported
}

func (s *State) currentOnGrid(p *Program, now int64) (current Test, ok bool) {
	number := p.grid.firstOpen(now)
	if s.present {
		number = max(number, s.next)
	}
	current = Test{Start: p.grid.start(number), End: p.grid.end(number), aggregates: p.aggregates}
	if from, to := s.panesOf(current.Start, current.End); from < to {
		s.coverPanes(p, number, from, to)
		current.rows = s.panes
		return current, true
	}
	at, found := s.find(number)
	if !found || p.layout == paned {
		return current, s.present && p.empty > 0 && !s.silentFor(p, number)
	}
	w := &s.windows[at]
	current.partials, current.rows = w.partials, w.rows
	if w.rows != nil {
		w.rows.cover(0, w.rows.len(), nil)
	}
	return current, !w.reported
}
