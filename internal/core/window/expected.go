package window

// This file drives expected keys, whose windows are tested whether or not they have events. The windows lie on a grid.

// Expected reports whether the key is expected.
func (s *State) Expected() bool { return s.expected }

// Expect has a key's windows tested from now on. If they are not being tested already, the first is the first that starts
// at or after now. In an earlier one, the key may have had events that nobody was looking for.
func (s *State) Expect(p *Program, now int64) {
	if s.Empty() {
		s.last = earliest
	}
	if !s.present {
		s.present, s.next = true, max(p.grid.lastStarted(inRange(now)-1)+1, p.grid.firstOpen(s.last))
	}
	s.expected = true
	s.skipIdle(p)
	s.schedule(p)
}

// Dismiss ends the tests of an expected key's windows, without a call of Host.Gone. They keep their content,
// and are tested like those of any key if it has another event.
func (s *State) Dismiss(p *Program) {
	s.expected, s.present, s.next = false, false, 0
	s.schedule(p)
}

// ContentSize returns the part of Size that an expected key's events take, which can be dropped while it stays expected.
func (s *State) ContentSize() int { return max(0, s.Size()-stateSize) }

// Bound keeps the tests of an expected key finite. Call it before Machine.Expire. reached is the time up to which
// deadlines are passing with no event of any key, and inputEnd the time of the input's last event, or nanos.Never.
//
// The key is no longer expected in windows that start after the input's end. If time leaps over more than MaxWindows of
// them, as it does after an event with a wrong date, only the last so many are tested.
func (s *State) Bound(p *Program, reached, inputEnd int64) {
	if g := &p.grid; s.expected && g.end(s.next) <= s.deadline {
		if s.outlasts(p, s.next) {
			s.next = max(s.next, g.firstOpen(inRange(min(reached, inputEnd)))-MaxWindows)
		}
		s.expected = g.start(s.next) <= min(inputEnd, latest)
	}
}
