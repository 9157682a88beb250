package window

import (
	"slices"
	"sort"
)

// This file drives sessions. Only a key's last session can be open. The others wait for late events.

// touching returns the range of the sessions that are less than the gap away from a time.
func (s *State) touching(p *Program, time int64) (from, to int) {
	from = sort.Search(len(s.windows), func(i int) bool { return s.windows[i].end > time })
	to = from
	for to < len(s.windows) && s.windows[to].start < time+p.lifetime {
		to++
	}
	return from, to
}

func (s *State) sessionAccepts(p *Program, time, now int64) bool {
	from, to := s.touching(p, time)
	return from < to || time+p.lifetime+p.lateness > now
}

func (m *Machine) offerToSession(p *Program, s *State, time, now int64) {
	s.observe(time)
	s.present = true
	w := s.sessionAt(p, time)
	w.start, w.end = min(w.start, time), max(w.end, time+p.lifetime)
	w.revised = w.revised || w.closed || w.end <= now
	w.closed = w.end <= now
	if !w.reported {
		s.add(p, w, time, m.partials)
		if w.closed || p.spec.OnEvent {
			m.testWindow(p, s, w, time, w.closed)
		}
	}
	s.schedule(p)
}

// sessionAt returns the session for an event: a new one, the one that it touches, or the merger of the two that it bridges.
func (s *State) sessionAt(p *Program, time int64) *window {
	from, to := s.touching(p, time)
	if from == to {
		s.windows = slices.Insert(s.windows, from, window{start: time, end: time})
		s.size += windowSize
	}
	for range to - from - 1 {
		s.join(p, &s.windows[from], &s.windows[from+1])
		s.windows = slices.Delete(s.windows, from+1, from+2)
	}
	return &s.windows[from]
}

// join moves a later session into w.
func (s *State) join(p *Program, w, later *window) {
	s.size -= later.size()
	w.end, w.updates = later.end, max(w.updates, later.updates)
	w.revised = w.revised || later.revised || later.closed
	w.reported = w.reported || later.reported
	switch {
	case w.reported:
		s.purge(w)
	case later.rows != nil:
		for i := range later.rows.len() {
			s.add(p, w, later.rows.time(i), later.rows.pane(i))
		}
	case later.partials != nil:
		s.add(p, w, later.start, later.partials)
	}
}

func (m *Machine) expireSessions(p *Program, s *State, now int64) {
	w := &s.windows[len(s.windows)-1]
	if !w.closed && w.end <= now {
		w.closed = true
		if !p.spec.OnEvent {
			m.testWindow(p, s, w, now, false)
		}
	}
	if w.closed {
		m.gone(p, s, now)
	}
	s.dropEnded(now - p.lateness)
}

func (s *State) sessionDeadline(p *Program) int64 {
	deadline := s.windows[0].end + p.lateness
	if w := &s.windows[len(s.windows)-1]; !w.closed {
		return min(deadline, w.end)
	}
	return deadline
}
