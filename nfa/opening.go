package nfa

import (
	"math/bits"

	"github.com/cepd/cepd/internal/core/nanos"
)

// opening is what the first event of an attempt leads to, where that is always one thread that cannot finish yet.
// Most attempts get no further. They can then begin and time out without a look at the program's steps and ways,
// which are seldom in the cache if there are many programs.
type opening struct {
	limit    int64 // from the event to the thread's deadline
	where    int32
	step     int32
	waitsFor int32 // the step that the thread's only way leads to, or none if it has several
	watching watchSet
	fan      uint16
	open     uint8 // zero if the program has no such opening
}

func openingOf(p *Program) opening {
	if len(p.start) != 1 || len(p.start[0].untilBlocks) > 0 {
		return opening{}
	}
	to := &p.steps[p.start[0].to]
	if to.endFan != to.firstFan+1 {
		return opening{}
	}
	f := &p.fans[to.firstFan]
	o := opening{
		limit: p.within, where: int32(to.where), step: int32(p.start[0].to), waitsFor: none, watching: f.watchFresh,
		fan: uint16(to.firstFan), open: counts{own: 1}.openWays(to, f),
	}
	for open := o.open; open != 0; open &= open - 1 {
		w := &f.ways[bits.TrailingZeros8(open)]
		if w.to == finish {
			return opening{}
		}
		if bits.OnesCount8(o.open) == 1 {
			o.waitsFor = int32(w.to)
		}
		o.limit = min(o.limit, w.limit)
	}
	return o
}

// isAtOpening reports whether the state is packed, and has all the ways of the program's opening.
func (s *State[E]) isAtOpening(p *Program) bool {
	return s.open != 0 && s.open == p.opening.open && s.fan == p.opening.fan
}

// offerOpening is Offer for an empty state, under a program that has an opening.
func (m *Machine[E]) offerOpening(o *opening, s *State[E]) bool {
	if o.where != always && !m.host.Meets(int(o.where), nil) {
		return false
	}
	event := m.host.Keep(int(o.step), nil)
	time, _ := event.Order()
	*s = State[E]{event: event, deadline: nanos.Deadline(time, o.limit), step: o.step, fan: o.fan, open: o.open, flags: fresh}
	return true
}

// expireOpening is Expire for a state at an opening that waits for one step.
func (m *Machine[E]) expireOpening(o *opening, s *State[E]) {
	m.waitingFor = append(m.waitingFor[:0], int(o.waitsFor))
	m.host.Timeout(s.attempt(new(Attempt[E])), s.deadline, m.waitingFor)
	*s = State[E]{}
}
