package nfa

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/pattern"
)

// held is a match that the skip strategy has yet to emit or drop.
type held[E Event] struct {
	match *Attempt[E]
	start position
	time  int64
	mark  int64 // Never until it is marked
}

// MarkHeld puts a time on each held match that has none yet, and reports whether there was one. [Host.Match] gets
// the mark back, and so learns of something that happened while the match was waiting.
func (s *State[E]) MarkHeld(time int64) (changed bool) {
	for i := range s.Held() {
		if h := &s.full.extra.held[i]; h.mark == Never {
			h.mark = time
			changed = true
		}
	}
	return changed
}

// compare puts first the match that a skip strategy prefers.
func (h held[E]) compare(other held[E]) int {
	if order := cmp.Or(h.start.compare(other.start), positionOf(h.match.event).compare(positionOf(other.match.event))); order != 0 {
		return order
	}
	ours, theirs := h.match.AppendTaken(nil), other.match.AppendTaken(nil)
	return cmp.Or(
		cmp.Compare(len(theirs), len(ours)),
		slices.CompareFunc(ours, theirs, func(a, b Taken[E]) int { return positionOf(a.Event).compare(positionOf(b.Event)) }),
		slices.CompareFunc(ours, theirs, func(a, b Taken[E]) int { return cmp.Compare(a.Step, b.Step) }),
	)
}

// hold emits a match at once if nothing is skipped, and else queues it for release.
func (m *Machine[E]) hold(match *Attempt[E], time int64) {
	if m.program.skip == pattern.NoSkip {
		m.host.Match(match, time, Never)
		return
	}
	s := m.state
	x := s.needExtra()
	h := held[E]{match: match, start: match.start(), time: time, mark: Never}
	at, _ := slices.BinarySearchFunc(x.held, h, held[E].compare)
	// These strategies drop everything that starts where a match does, so only the best match of each start is kept.
	onePerStart := m.program.skip == pattern.SkipToNext || m.program.skip == pattern.SkipPastLastEvent
	switch list := x.held; {
	case onePerStart && at > 0 && list[at-1].start == h.start:
		m.notify(Skipped, match, none, none)
		return
	case onePerStart && at < len(list) && list[at].start == h.start:
		m.notify(Skipped, list[at].match, none, none)
		list[at] = h
	default:
		x.held = slices.Insert(list, at, h)
	}
	if m.observer != nil && s.startsBefore(h.start) {
		m.notify(Held, match, none, none)
	}
}

// release emits the held matches that no older attempt can beat any more.
func (m *Machine[E]) release() {
	s := m.state
	if s.extra == nil {
		return
	}
	rest, attempts := s.extra.held, s.count()
	for len(rest) > 0 && !s.startsBefore(rest[0].start) {
		best := rest[0]
		rest = rest[1:]
		m.host.Match(best.match, best.time, best.mark)
		resume := m.skipTo(best)
		for len(rest) > 0 && rest[0].start.compare(resume) < 0 {
			m.notify(Skipped, rest[0].match, none, none)
			rest = rest[1:]
		}
		for s.startsBefore(resume) {
			m.notify(Skipped, s.threads[0].attempt, none, none)
			s.dropOldest(m.program)
		}
	}
	if s.count() != attempts {
		s.recomputeDeadline()
	}
	clear(s.extra.held[:len(s.extra.held)-len(rest)])
	s.extra.held = rest
	if len(rest) == 0 && s.extra.followers == 0 {
		s.extra = nil
	}
}

func (s *fullState[E]) startsBefore(at position) bool {
	return len(s.threads) > 0 && s.threads[0].attempt.start().compare(at) < 0
}

// skipTo returns the position to which the skip strategy skips after a match: the attempts and matches
// that start before it are dropped. The match's own start drops nothing.
func (m *Machine[E]) skipTo(h held[E]) position {
	p := m.program
	switch p.skip {
	case pattern.SkipToNext:
		return h.start.justAfter()
	case pattern.SkipPastLastEvent:
		return positionOf(h.match.event).justAfter()
	}
	taken := h.match.Len(p.skipStep)
	switch {
	case taken == 0:
		return h.start
	case p.skip == pattern.SkipToFirst:
		return positionOf(h.match.At(p.skipStep, 0))
	default:
		return positionOf(h.match.At(p.skipStep, taken-1))
	}
}
