package window

import (
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
)

// Input is what an event gives one aggregate.
type Input struct {
	// Value is ignored by Count. Its text may alias an event; it is copied if it is kept.
	// Distinct and Set compare lists and maps as they are spelled, so give them their key text as Text.
	Value event.Value
	// Skip is set if the aggregate's condition failed.
	Skip bool
}

// Test is a window at the moment at which it is tested. It is valid only during Host.Test.
type Test struct {
	// Start and End are the window's bounds. For count and global windows they are the times of its first and last event.
	Start, End int64
	// Time is that of the event or the deadline that causes the test.
	Time int64
	// Update numbers the reports of a window after it has closed, from 1. It is 0 until then.
	Update int
	// Late is set if the window has ended and a late event causes the test, so newer windows may have been tested already.
	Late bool

	aggregates []Aggregate
	partials   []partial
	rows       *queue
}

// Value computes aggregate number i. Collect gives an Array.
func (t *Test) Value(i int) event.Value {
	switch a := &t.aggregates[i]; {
	case t.rows != nil:
		return t.rows.spans[i].value(t.rows, a)
	case t.partials != nil:
		return t.partials[i].result(a)
	default:
		return new(partial).result(a)
	}
}

// Empty reports whether the window holds no event.
func (t *Test) Empty() bool { return t.rows == nil && t.partials == nil }

// Has reports whether aggregate number i, a Set, holds the value with a key text.
func (t *Test) Has(i int, keyText string) bool {
	if t.rows != nil {
		return t.rows.spans[i].texts[keyText] > 0
	}
	return t.partials != nil && t.partials[i].hasText(keyText)
}

// Len returns how many values aggregate number i, a Set, holds.
func (t *Test) Len(i int) int {
	switch {
	case t.rows != nil:
		return len(t.rows.spans[i].texts)
	case t.partials != nil:
		return int(t.partials[i].n)
	default:
		return 0
	}
}

// Host receives what a Machine finds. It must not call the machine.
type Host interface {
	// Test decides whether a window is reported.
	Test(*Test) (reported bool)
	// Gone says that the key has no window left to test. It is called only with Options.Watch, and only by Expire.
	// Every Test is followed by a Gone before the state becomes empty.
	Gone(time int64)
	// BadValue says that an aggregate has passed over a value which is not a finite number.
	BadValue(aggregate int, kind event.Kind)
}

// Machine drives the states of any programs. It holds only scratch, and is for one goroutine.
type Machine struct {
	host     Host
	partials []partial // of the offered event
	test     Test
}

// NewMachine returns a machine that reports to host.
func NewMachine(host Host) *Machine { return &Machine{host: host} }

// Offer gives a state an event, with an input for each aggregate. Events come in order of time, and the
// deadlines up to and at that time must have been passed. It returns by how much Size has grown, or 0.
func (m *Machine) Offer(p *Program, s *State, time int64, inputs []Input) (added int) {
	time = inRange(time)
	size := s.Size()
	m.read(p.aggregates, time, inputs)
	switch {
	case p.onGrid():
		m.offerOnGrid(p, s, time)
	case p.layout == sessions:
		m.offerToSession(p, s, time, time)
	default:
		m.offerToSingle(p, s, time)
	}
	return max(s.Size()-size, 0)
}

// OfferLate gives a state a late event. now is the frontier, and the deadlines up to it must have been passed.
// The event goes to its windows whose end plus the allowed lateness is after now. If there are none, nothing changes.
func (m *Machine) OfferLate(p *Program, s *State, time, now int64, inputs []Input) (added int, taken bool) {
	time, now = inRange(time), inRange(max(time, now))
	size := s.Size()
	switch {
	case !p.TakesLate():
		return 0, false
	case p.onGrid() && p.grid.end(p.grid.lastStarted(time))+p.lateness > now:
		m.read(p.aggregates, time, inputs)
		m.offerToWindows(p, s, time, now)
	case p.layout == sessions && s.sessionAccepts(p, time, now):
		m.read(p.aggregates, time, inputs)
		m.offerToSession(p, s, time, now)
	default:
		return 0, false
	}
	return max(s.Size()-size, 0), true
}

// Expire passes a state's next deadline. It never adds to Size, and after enough calls the state is empty.
func (m *Machine) Expire(p *Program, s *State) {
	switch now := s.Deadline(); {
	case now == nanos.Never:
	case p.onGrid():
		m.expireOnGrid(p, s, now)
	case p.layout == sessions:
		m.expireSessions(p, s, now)
	default:
		m.gone(p, s, now)
		*s = State{}
	}
	s.schedule(p)
}

// read turns an event's inputs into partials, once for all the windows that take it.
func (m *Machine) read(aggregates []Aggregate, time int64, inputs []Input) {
	m.partials = slices.Grow(m.partials[:0], len(aggregates))[:len(aggregates)]
	for i := range m.partials {
		if in := &inputs[i]; in.Skip {
			m.partials[i] = partial{}
		} else if !m.partials[i].set(&aggregates[i], &in.Value, time) {
			m.host.BadValue(i, in.Value.Kind)
		}
	}
}

// testWindow tests a window that does not share panes. A report of a window that has closed before is an update.
func (m *Machine) testWindow(p *Program, s *State, w *window, time int64, late bool) (reported bool) {
	if w.rows != nil {
		w.rows.cover(0, w.rows.len(), trailingStart(w.end))
	}
	m.test = Test{Start: w.start, End: w.end, Time: time, Late: late, partials: w.partials, rows: w.rows}
	if late || w.revised {
		m.test.Update = int(w.updates) + 1
	}
	if !m.callHost(p) {
		return false
	}
	if late || w.revised {
		w.countUpdate()
	}
	w.reported = p.spec.OnEvent
	if w.reported || p.spec.Purge {
		s.purge(w)
	}
	return true
}

func (w *window) countUpdate() { w.updates = min(w.updates, math.MaxInt32-1) + 1 }

// callHost has the host decide on m.test.
func (m *Machine) callHost(p *Program) (reported bool) {
	m.test.aggregates = p.aggregates
	reported = m.host.Test(&m.test)
	m.test.partials, m.test.rows = nil, nil
	return reported
}

func (m *Machine) gone(p *Program, s *State, time int64) {
	if s.present && p.watch {
		m.host.Gone(time)
	}
	s.present, s.next = false, 0
}
