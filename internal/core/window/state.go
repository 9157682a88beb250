package window

import "github.com/cepd/cepd/internal/core/nanos"

// State is one key's windows. The zero value is empty. A State may be moved, but a copy shares its memory.
type State struct {
	// windows are in order of time. Overlapping windows that share panes are here only to count their updates.
	windows []window
	panes   *queue

	last int64 // the time of the newest event
	// next is the number of the next window to end on a grid, or how many more events a count window needs for its next test.
	next     int64
	deadline int64
	size     int  // the accounted bytes of windows
	present  bool // the key has had an event, and is not gone yet
	expected bool // the key is present whether or not it has events; see expected.go
}

// window is one window of a key. Its content is in partials, or in rows if events can leave it one by one.
type window struct {
	start, end int64
	number     int64 // on a grid
	partials   []partial
	rows       *queue

	updates  int32 // reports since it first closed
	reported bool  // with OnEvent: it has been reported, and is not tested again
	closed   bool  // a session has ended
	revised  bool  // a session has taken an event after it ended
}

const (
	stateSize  = 72
	windowSize = 64
)

// Empty reports whether the state holds nothing, so that it can be dropped.
func (s *State) Empty() bool { return !s.present && len(s.windows) == 0 && s.panes == nil }

// Deadline returns when Machine.Expire is next due. It is nanos.Never only for an empty state.
func (s *State) Deadline() int64 {
	if s.Empty() {
		return nanos.Never
	}
	return s.deadline
}

// Size returns the state's accounted bytes, which encoding and decoding do not change.
func (s *State) Size() int {
	switch {
	case s.Empty():
		return 0
	case s.panes != nil:
		return stateSize + s.size + s.panes.size
	default:
		return stateSize + s.size
	}
}

// Oldest returns the time from which the state's oldest content dates, or nanos.Never if it is empty.
func (s *State) Oldest() int64 {
	switch {
	case s.Empty():
		return nanos.Never
	case s.panes != nil:
		return s.panes.time(0)
	case len(s.windows) > 0:
		return s.windows[0].start
	case s.last == earliest: // it is expected, and has had no event
		return s.deadline
	default:
		return s.last
	}
}

// Newest returns the time of the newest event, or nanos.Dawn if the state is empty.
func (s *State) Newest() int64 {
	if s.Empty() {
		return nanos.Dawn
	}
	return s.last
}

// Refit recomputes the deadline under another program of the same [Spec.Shape]. The result may be overdue.
func (s *State) Refit(p *Program) { s.schedule(p) }

// observe updates s.last for an event.
func (s *State) observe(time int64) {
	if s.Empty() || time > s.last {
		s.last = time
	}
}

// add gives an event to one of the state's windows.
func (s *State) add(p *Program, w *window, time int64, partials []partial) {
	s.size -= w.size()
	w.add(p, time, partials)
	s.size += w.size()
}

// purge empties one of the state's windows.
func (s *State) purge(w *window) {
	s.size -= w.size() - windowSize
	w.partials, w.rows = nil, nil
}

// dropEnded forgets the windows that end at or before a time.
func (s *State) dropEnded(by int64) {
	for len(s.windows) > 0 && s.windows[0].end <= by {
		s.size -= s.windows[0].size()
		s.windows[0] = window{}
		s.windows = s.windows[1:]
	}
	if len(s.windows) == 0 {
		s.windows = nil
	}
}

// schedule recomputes the deadline, and releases what has become empty.
func (s *State) schedule(p *Program) {
	if s.panes != nil && s.panes.len() == 0 {
		s.panes = nil
	}
	switch {
	case s.Empty():
		*s = State{}
	case p.onGrid():
		s.deadline = s.gridDeadline(p)
	case p.layout == sessions:
		s.deadline = s.sessionDeadline(p)
	default:
		s.deadline = s.last + p.lifetime
	}
}

func (w *window) size() int {
	if w.rows != nil {
		return windowSize + w.rows.size
	}
	return windowSize + sizeOfPartials(w.partials)
}

func (w *window) add(p *Program, time int64, partials []partial) {
	if p.rowLimit == 0 {
		if w.partials == nil {
			w.partials = make([]partial, len(p.aggregates))
		}
		mergePartials(p.aggregates, w.partials, partials)
		return
	}
	if w.rows == nil {
		w.rows = newQueue(p.aggregates)
	}
	w.rows.add(time, partials)
	w.rows.drop(w.rows.len() - p.rowLimit)
}
