package window

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/internal/core/nanos"
)

// This file drives the windows on a grid: tumbling windows, and sliding windows with every.

func (m *Machine) offerOnGrid(p *Program, s *State, time int64) {
	// Fast path: the event falls into a tumbling window that already exists, so no deadline changes.
	if n := len(s.windows); n > 0 && s.present && p.grid.length == p.grid.slide && !p.spec.OnEvent {
		if w := &s.windows[n-1]; w.number == s.next && w.start <= time && time < w.end {
			s.last = max(s.last, time)
			s.add(p, w, time, m.partials)
			return
		}
	}
	m.offerToWindows(p, s, time, time)
}

// offerToWindows adds an event to each window that contains its time and is still open, or within its lateness, at now.
func (m *Machine) offerToWindows(p *Program, s *State, time, now int64) {
	g := &p.grid
	open := g.firstOpen(now)
	first, last := open, g.lastStarted(time)
	if time < now {
		first = g.firstOpen(max(time, now-p.lateness))
	}
	s.observe(time)
	if !s.present || s.next < open || s.expected {
		s.present, s.next = true, open
	}
	if p.layout == paned {
		s.addToPanes(p, time, now, m.partials)
		for number := first; number <= last && number < open; number++ {
			m.testPanes(p, s, number, time, true)
		}
	} else {
		for number := first; number <= last; number++ {
			m.offerToWindow(p, s, number, time, number < open)
		}
	}
	s.skipIdle(p)
	s.schedule(p)
}

func (m *Machine) offerToWindow(p *Program, s *State, number, time int64, late bool) {
	w := s.windowAt(p, number)
	if w.reported {
		return
	}
	s.add(p, w, time, m.partials)
	if late || p.spec.OnEvent {
		m.testWindow(p, s, w, time, late)
	}
}

// find returns the index in s.windows that the window with a number has, or would be inserted at.
func (s *State) find(number int64) (at int, found bool) {
	at = len(s.windows)
	if at == 0 || s.windows[at-1].number < number {
		return at, false
	}
	// Windows are mostly numbered without gaps.
	if back := s.windows[at-1].number - number; back >= 0 && back < int64(at) && s.windows[at-1-int(back)].number == number {
		return at - 1 - int(back), true
	}
	return slices.BinarySearchFunc(s.windows, number, func(w window, n int64) int { return cmp.Compare(w.number, n) })
}

// windowAt returns the window with a number, which it makes if need be.
func (s *State) windowAt(p *Program, number int64) *window {
	at, found := s.find(number)
	if found {
		return &s.windows[at]
	}
	if len(s.windows) == 0 { // as for most keys; Insert is slow to make a slice
		s.windows = make([]window, 1)
	} else {
		s.windows = slices.Insert(s.windows, at, window{})
	}
	s.size += windowSize
	w := &s.windows[at]
	w.number, w.start, w.end = number, p.grid.start(number), p.grid.end(number)
	return w
}

func (s *State) addToPanes(p *Program, time, now int64, partials []partial) {
	if s.panes == nil {
		s.panes = newQueue(p.aggregates)
	}
	if p.rowLimit == 0 {
		s.panes.addTo(p.grid.paneStart(time), partials)
		return
	}
	s.panes.add(time, partials)
	// With keep, drop the events that are too old to be among the last rowLimit of any window that can still be tested.
	// With both purge and lateness they are kept, since purging newer events can make them count again.
	if !p.spec.Purge || p.lateness == 0 {
		oldestEnd := p.grid.end(p.grid.firstOpen(now - p.lateness))
		s.panes.drop(s.panes.before(oldestEnd) - p.rowLimit)
	}
}

// panesOf returns the range of the panes that lie in a window.
func (s *State) panesOf(start, end int64) (from, to int) {
	if s.panes == nil {
		return 0, 0
	}
	return s.panes.before(start), s.panes.before(end)
}

// coverPanes has the aggregates cover a window, given the range of its panes.
func (s *State) coverPanes(p *Program, number int64, from, to int) {
	s.panes.cover(max(from, to-cmp.Or(p.rowLimit, to)), to, func(over int64) int64 { return p.grid.end(number - over/p.grid.slide) })
}

// testPanes tests a window that shares panes. An empty window is tested only if Spec.Empty is set.
func (m *Machine) testPanes(p *Program, s *State, number, time int64, late bool) {
	start, end := p.grid.start(number), p.grid.end(number)
	from, to := s.panesOf(start, end)
	if from == to && (late || p.empty == 0) {
		return
	}
	m.test = Test{Start: start, End: end, Time: time, Late: late}
	if from < to {
		s.coverPanes(p, number, from, to)
		m.test.rows = s.panes
	}
	if late {
		m.test.Update = 1
		if at, found := s.find(number); found {
			m.test.Update += int(s.windows[at].updates)
		}
	}
	if !m.callHost(p) {
		return
	}
	if late {
		s.windowAt(p, number).countUpdate()
	}
	if p.spec.Purge && from < to {
		s.panes.remove(from, to)
	}
}

func (m *Machine) expireOnGrid(p *Program, s *State, now int64) {
	g := &p.grid
	// A change of clocks can make several windows end at once.
	for s.present && g.end(s.next) <= now {
		if s.silentFor(p, s.next) {
			m.gone(p, s, now)
			break
		}
		m.closeWindow(p, s, s.next, now)
		s.next++
		s.skipIdle(p)
	}
	s.dropEnded(now - p.lateness)
	if s.panes != nil {
		s.panes.dropBefore(g.start(g.firstOpen(now - p.lateness)))
	}
}

func (m *Machine) closeWindow(p *Program, s *State, number, now int64) {
	switch at, found := s.find(number); {
	case p.spec.OnEvent:
	case p.layout == paned:
		m.testPanes(p, s, number, now, false)
	case found:
		m.testWindow(p, s, &s.windows[at], now, false)
	case p.empty > 0:
		m.test = Test{Start: p.grid.start(number), End: p.grid.end(number), Time: now}
		m.callHost(p)
	}
}

// silentFor reports whether a window starts too long after the key's last event to be tested.
func (s *State) silentFor(p *Program, number int64) bool { return !s.expected && s.outlasts(p, number) }

// outlasts reports whether a window starts after the time that Spec.Empty allows for silence.
func (s *State) outlasts(p *Program, number int64) bool {
	return p.grid.start(number) > s.last+p.empty
}

// skipIdle moves s.next past the empty windows in an hour that a change of clocks leaves out. It also marks the key as
// gone early if its next deadline would do nothing else, unless Options.Watch asks for a call at that deadline.
func (s *State) skipIdle(p *Program) {
	for p.grid.zone != nil && p.grid.start(s.next) == p.grid.end(s.next) {
		s.next++
	}
	if !p.watch && s.silentFor(p, s.next) {
		s.present, s.next = false, 0
	}
}

func (s *State) gridDeadline(p *Program) int64 {
	g, deadline := &p.grid, nanos.Never
	if s.present {
		deadline = g.end(s.next)
	}
	if len(s.windows) > 0 {
		deadline = min(deadline, s.windows[0].end+p.lateness)
	}
	if s.panes != nil {
		deadline = min(deadline, g.end(g.lastStarted(s.panes.time(0)))+p.lateness)
	}
	return deadline
}
