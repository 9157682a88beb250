package window

import "cmp"

// This file drives the windows of which a key has only one: sliding at each event, count and global.

func (m *Machine) offerToOnly(p *Program, s *State, time int64) {
	s.saw(time)
	s.present = true
	if len(s.windows) == 0 {
		s.windows, s.size, s.next = []window{{start: time}}, windowSize, int64(p.spec.Count)
	}
	w := &s.windows[0]
	if p.layout == trailing && w.rows != nil {
		s.size -= w.rows.size
		w.rows.dropBefore(time - p.lifetime + 1)
		s.size += w.rows.size
	}
	s.add(p, w, time, m.parts)
	switch w.end = time; {
	case p.layout == trailing:
		w.start = time - p.lifetime
	case w.rows != nil:
		w.start = w.rows.time(0)
	}
	if m.testOnly(p, s, w) {
		// A watched key stays, so that it is gone only when it has been silent.
		s.windows, s.size, s.next, s.present = nil, 0, 0, p.watch
	}
	s.schedule(p)
}

// testOnly tests the window if it is due, and reports whether the key starts a new one.
func (m *Machine) testOnly(p *Program, s *State, w *window) (over bool) {
	if p.layout == counted {
		if s.next--; s.next > 0 {
			return false
		}
		s.next = int64(cmp.Or(p.spec.EveryCount, p.spec.Count))
	}
	reported := m.testWindow(p, s, w, w.end, false)
	return reported && p.spec.Purge || p.layout == counted && !p.spec.overlaps()
}
