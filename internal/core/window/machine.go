package window

import (
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
)

// Input is what an event gives one aggregate.
type Input struct {
	// Value is ignored by Count. Its text may lie in an event, and is copied where it is kept.
	// Distinct compares lists and maps as they are spelled, so give it their key text as a String.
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
	// Update is 0 until a window has closed, and then one more than the times that it has been reported since.
	Update int
	// Late is set if the window has ended and a late event causes the test, so newer windows may have been tested already.
	Late bool

	aggregates []Aggregate
	parts      []part
	rows       *queue
}

// Value works out the aggregate with an index. Collect gives an Array.
func (t *Test) Value(i int) event.Value {
	switch a := &t.aggregates[i]; {
	case t.rows != nil:
		return t.rows.result(i, a)
	case t.parts != nil:
		return t.parts[i].result(a)
	default:
		return new(part).result(a)
	}
}

// Host receives what a Machine finds. It must not call the machine.
type Host interface {
	// Test decides whether a window is reported.
	Test(*Test) (reported bool)
	// Gone says that the key has no window left to test. It is called only with Options.Watch, and only by Expire.
	// After any Test, it is called before the state is empty.
	Gone(time int64)
	// BadValue says that an aggregate has passed over a value which is not a finite number.
	BadValue(aggregate int, kind event.Kind)
}

// Machine drives the states of any programs. It holds only scratch, and is for one goroutine.
type Machine struct {
	host  Host
	parts []part // of the offered event
	test  Test
}

// NewMachine returns a machine that reports to host.
func NewMachine(host Host) *Machine { return &Machine{host: host} }

// Offer gives a state an event, with an input for each aggregate. Events come in order of time, and the
// deadlines up to and at that time must have been passed. It returns by how much Size has grown, or 0.
func (m *Machine) Offer(p *Program, s *State, time int64, inputs []Input) (added int) {
	time = inRange(time)
	size := s.Size()
	m.read(p, time, inputs)
	switch {
	case p.onGrid():
		m.offerOnGrid(p, s, time)
	case p.layout == sessions:
		m.offerToSession(p, s, time, time)
	default:
		m.offerToOnly(p, s, time)
	}
	return max(s.Size()-size, 0)
}

// OfferLate gives a state an event from before now, up to which its deadlines must have been passed.
// It is taken by the windows whose end plus the allowed lateness is after now; if there is none, nothing changes.
func (m *Machine) OfferLate(p *Program, s *State, time, now int64, inputs []Input) (added int, taken bool) {
	time, now = inRange(time), inRange(max(time, now))
	size := s.Size()
	switch {
	case !p.TakesLate():
		return 0, false
	case p.onGrid() && p.grid.end(p.grid.lastStarted(time))+p.lateness > now:
		m.read(p, time, inputs)
		m.offerToWindows(p, s, time, now)
	case p.layout == sessions && s.sessionTakes(p, time, now):
		m.read(p, time, inputs)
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

// read turns an event's inputs into parts, once for all the windows that take it.
func (m *Machine) read(p *Program, time int64, inputs []Input) {
	m.parts = slices.Grow(m.parts[:0], len(p.aggregates))[:len(p.aggregates)]
	for i := range m.parts {
		var ok bool
		if inputs[i].Skip {
			m.parts[i] = part{}
		} else if m.parts[i], ok = partOf(p.aggregates[i].Func, inputs[i].Value, time); !ok {
			m.host.BadValue(i, inputs[i].Value.Kind)
		}
	}
}

// testWindow tests a window that has its own content. A report of a window that has closed before is an update.
func (m *Machine) testWindow(p *Program, s *State, w *window, time int64, late bool) (reported bool) {
	if w.rows != nil {
		w.rows.span(0, w.rows.len())
	}
	m.test = Test{Start: w.start, End: w.end, Time: time, Late: late, parts: w.parts, rows: w.rows}
	if late || w.revised {
		m.test.Update = int(w.updates) + 1
	}
	if !m.ask(p) {
		return false
	}
	if late || w.revised {
		w.countUpdate()
	}
	if w.reported = p.spec.OnEvent; w.reported || p.spec.Purge {
		s.purge(w)
	}
	return true
}

func (w *window) countUpdate() { w.updates = min(w.updates, math.MaxInt32-1) + 1 }

func (m *Machine) ask(p *Program) (reported bool) {
	m.test.aggregates = p.aggregates
	reported = m.host.Test(&m.test)
	m.test.parts, m.test.rows = nil, nil
	return reported
}

func (m *Machine) gone(p *Program, s *State, time int64) {
	if s.present && p.watch {
		m.host.Gone(time)
	}
	s.present, s.next = false, 0
}
