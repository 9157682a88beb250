package recognize

import (
	"sort"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/window"
)

// Match is a match, and the readings of its measures. It works each of those out only when it is asked for.
type Match struct {
	Rows
	// Current is the index of the row up to which running readings read. It begins at the last.
	// The host may set it to others, in ascending order, before it asks for any value.
	Current int
	// Decided is when the match became certain. The host sets it.
	Decided int64

	machine  *Machine
	first    int64
	measures []measure // by reading
}

// measure is how far a reading has come in a match.
type measure struct {
	found bool
	// parts are the spans of the reading's variables.
	parts []part
	// An aggregate has taken so many of their rows.
	taken    int
	running  window.Running
	list     list
	distinct map[string]bool
}

type part struct {
	// from is the index of its first row in the match, and before counts the rows of earlier parts.
	variable, from, rows, before int
}

func (m *Match) reset(machine *Machine, first int64, rows Rows) {
	m.Rows, m.Current, m.machine, m.first = rows, len(rows.Events)-1, machine, first
	if len(m.measures) < len(machine.program.Readings) {
		m.measures = make([]measure, len(machine.program.Readings))
	}
	for i := range machine.program.Readings {
		m.measures[i].found = false
	}
}

// Value returns a reading.
func (m *Match) Value(reading int) event.Value {
	r := &m.machine.program.Readings[reading]
	if r.Func == MatchNumber {
		return event.IntValue(m.machine.matches)
	}
	if r.Decided {
		return event.Value{Kind: event.Time, Bits: uint64(m.Decided)}
	}
	s, last := m.measureOf(reading), m.Current
	if r.Final {
		last = len(m.Events) - 1
	}
	rows := s.rowsUpTo(last)
	switch {
	case r.Func == Aggregate || r.Func == Collect:
		return m.aggregate(reading, rows)
	case r.Offset >= rows:
		return event.Value{}
	}
	at := r.Offset
	if r.Func == Last {
		at = rows - 1 - r.Offset
	}
	v, _ := m.argument(reading, at)
	return v
}

func (m *Match) measureOf(reading int) *measure {
	s := &m.measures[reading]
	if s.found {
		return s
	}
	*s = measure{found: true, parts: s.parts[:0]}
	from, before := 0, 0
	for _, span := range m.Spans {
		if m.machine.program.Readings[reading].Variables[span.Variable] {
			s.parts, before = append(s.parts, part{span.Variable, from, span.Rows, before}), before+span.Rows
		}
		from += span.Rows
	}
	return s
}

// rowsUpTo counts the reading's rows up to one of the match's.
func (s *measure) rowsUpTo(last int) int {
	next := sort.Search(len(s.parts), func(i int) bool { return s.parts[i].from > last })
	if next == 0 {
		return 0
	}
	p := s.parts[next-1]
	return p.before + min(p.rows, last-p.from+1)
}

// argument returns what a reading takes from one of its own rows.
func (m *Match) argument(reading, index int) (v event.Value, counts bool) {
	parts := m.measures[reading].parts
	p := parts[sort.Search(len(parts), func(i int) bool { return parts[i].before > index })-1]
	return m.machine.argument(reading, m.first+int64(p.from+index-p.before), p.variable)
}

// aggregate returns an aggregate over the first so many of its rows. Unlike a condition's, it may keep any number of values.
func (m *Match) aggregate(reading, rows int) event.Value {
	r, s := &m.machine.program.Readings[reading], &m.measures[reading]
	if r.Distinct && s.distinct == nil {
		s.distinct = map[string]bool{}
	}
	for ; s.taken < rows; s.taken++ {
		v, counts := m.argument(reading, s.taken)
		if !counts || r.Distinct && s.distinct[distinctKey(v)] {
			continue
		}
		if r.Distinct {
			s.distinct[distinctKey(v)] = true
		}
		if r.Func == Collect {
			s.list.add(v)
		} else {
			m.machine.fail(addTo(&s.running, r, v))
		}
	}
	if r.Func == Collect {
		return s.list.value()
	}
	return s.running.Result(&r.Aggregate)
}
