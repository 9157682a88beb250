package window

import "cmp"

// This file drives the kinds in which a key has a single window: sliding without every, count and global.

func (m *Machine) offerToSingle(p *Program, s *State, time int64) {
	s.observe(time)
	s.present = true
	if len(s.windows) == 0 {
		s.windows, s.size = []window{{start: time}}, windowSize
		s.next = int64(p.spec.Count)
	}
	w := &s.windows[0]
	if p.layout == trailing && w.rows != nil {
		s.size -= w.rows.size
		w.rows.dropBefore(time - p.lifetime + 1)
		s.size += w.rows.size
	}
	s.add(p, w, time, m.partials)
	w.end = time
	switch {
	case p.layout == trailing:
		w.start = time - p.lifetime
	case w.rows != nil:
		w.start = w.rows.time(0)
	}
	if m.testSingle(p, s, w) {
		s.windows, s.size, s.next = nil, 0, 0
		s.present = p.watch // Host.Gone is due only after the key has been silent for its lifetime
	}
	s.schedule(p)
}

// trailingStart gives the first time that a span which ends with the time end covers.
func trailingStart(end int64) func(over int64) int64 {
	return func(over int64) int64 { return end - over + 1 }
}

// testSingle tests the window if it is due, and reports whether the window is over.
func (m *Machine) testSingle(p *Program, s *State, w *window) (over bool) {
	if p.layout == counted {
		s.next--
		if s.next > 0 {
			return false
		}
		s.next = int64(cmp.Or(p.spec.EveryCount, p.spec.Count))
	}
	reported := m.testWindow(p, s, w, w.end, false)
	return reported && p.spec.Purge || p.layout == counted && !p.spec.overlaps()
}
