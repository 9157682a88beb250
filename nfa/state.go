package nfa

import "iter"

// State is one key's open attempts and held matches under one program. The zero State is empty.
type State[E Event] struct {
	// Most keys have one attempt, of one event and one thread. Such a state is packed into the fields after full,
	// and has no memory of its own. It is unpacked for as long as a machine works on it.
	full     *fullState[E] // nil if the state is packed or empty
	event    E
	deadline int64
	step     int32
	fan      uint16
	open     uint8 // zero unless the state is packed
	flags    threadFlags
}

// Attempts returns how many attempts are open. Where there are none, no match is held either.
func (s *State[E]) Attempts() int {
	if s.full != nil {
		return s.full.count()
	}
	return int(min(s.open, 1))
}

// Held returns how many matches wait for an older attempt to end.
func (s *State[E]) Held() int {
	if s.full == nil {
		return 0
	}
	return len(s.full.held())
}

// Deadline returns when [Machine.Expire] is next due, or Never.
func (s *State[E]) Deadline() int64 {
	switch {
	case s.open != 0:
		return s.deadline
	case s.full != nil && len(s.full.threads) > 0:
		return s.full.deadline
	}
	return Never
}

// All yields the open attempts, oldest first. One that has a single event may be another pointer each time.
func (s *State[E]) All() iter.Seq[*Attempt[E]] {
	return func(yield func(*Attempt[E]) bool) {
		if s.open != 0 {
			yield(s.attempt(new(Attempt[E])))
		} else if s.full != nil {
			s.full.all(func(attempt *Attempt[E], _ []thread[E]) bool { return yield(attempt) })
		}
	}
}

// only returns the event of a state that is known to hold no other. Where ok is true, it is quicker than All.
func (s *State[E]) only() (event E, ok bool) { return s.event, s.open != 0 }

func (s *State[E]) watching(p *Program) watchSet {
	switch {
	case s.isAtOpening(p) && s.flags&fresh != 0:
		return p.opening.watching
	case s.open != 0:
		return (&thread[E]{fan: s.fan, flags: s.flags}).watching(p)
	case s.full != nil:
		return s.full.watching
	}
	return 0
}

// attempt makes a node the attempt of a packed state.
func (s *State[E]) attempt(node *Attempt[E]) *Attempt[E] {
	*node = Attempt[E]{jump: node, event: s.event, step: s.step, run: 1}
	return node
}

// view returns the state in its full form, without changing it. If it has none, that is made in room and node, and lacks watching.
func (s *State[E]) view(room *fullState[E], node *Attempt[E]) *fullState[E] {
	if s.full != nil {
		return s.full
	}
	room.threads = room.inline[:0]
	if s.open != 0 {
		room.inline[0] = thread[E]{attempt: s.attempt(node), deadline: s.deadline, own: 1, fan: s.fan, open: s.open, flags: s.flags}
		room.threads, room.deadline, room.attempts = room.inline[:1], s.deadline, 1
	}
	return room
}

func packed[E Event](t *thread[E]) State[E] {
	return State[E]{event: t.attempt.event, deadline: t.deadline, step: t.attempt.step, fan: t.fan, open: t.open, flags: t.flags}
}

// stateOf returns the smallest form of a full state.
func stateOf[E Event](s *fullState[E]) State[E] {
	if len(s.threads) == 0 {
		return State[E]{}
	}
	if t := &s.threads[0]; len(s.threads) == 1 && s.extra == nil && t.own == 1 && t.groups == nil && t.attempt.parent == nil {
		return packed(t)
	}
	s.tidy()
	return State[E]{full: s}
}

// unpack makes a state the one that the machine works on, until pack.
func (m *Machine[E]) unpack(p *Program, s *State[E]) *fullState[E] {
	if s.full == nil {
		room := m.spare
		if room == nil {
			room = new(fullState[E])
		}
		var node *Attempt[E]
		if s.open != 0 {
			node = new(Attempt[E])
		}
		m.spare, room.watching, room.attempts = nil, s.watching(p), 0
		*s = State[E]{full: s.view(room, node)}
	}
	m.program, m.state = p, s.full
	return s.full
}

// pack leaves a state that is observed in its full form, so that its attempts stay the same pointers.
func (m *Machine[E]) pack(s *State[E]) {
	if m.observer != nil && len(m.state.threads) > 0 {
		return
	}
	*s = stateOf(m.state)
	if s.full == nil {
		*m.state, m.spare = fullState[E]{}, m.state
	}
}
