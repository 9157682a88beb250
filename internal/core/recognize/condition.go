package recognize

import (
	"math/bits"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// conditions is what a machine needs to test the offered row.
type conditions struct {
	round     uint64     // counts the rows
	answers   []answer   // by variable, of the conditions that read no tally
	arguments []argument // by reading

	// variable is being tested, for a way that has the tallies before. after has those with the row, for the slots in added.
	variable int
	before   []tally
	after    [MaxRemembered]tally
	added    uint64
	scratch  []byte
}

type answer struct {
	round uint64
	meets bool
}

// argument is what a reading takes from the offered row, as one of a variable.
type argument struct {
	round    uint64
	variable int
	value    event.Value
	counts   bool
}

func (m *Machine) beginRow() {
	m.round++
	if len(m.answers) < len(m.program.Reads) {
		m.answers = make([]answer, len(m.program.Reads))
	}
	if len(m.arguments) < len(m.program.Readings) {
		m.arguments = make([]argument, len(m.program.Readings))
	}
}

func (m *Machine) meets(variable int16, tallies []tally) bool {
	m.variable, m.before, m.added = int(variable), tallies, 0
	if m.program.readBy[variable] != 0 {
		return m.host.Meets(m.variable)
	}
	a := &m.answers[variable]
	if a.round != m.round {
		*a = answer{m.round, m.host.Meets(m.variable)}
	}
	return a.meets
}

// Value returns a reading for the condition that is being tested, as if its variable had taken the row.
func (m *Machine) Value(reading int) event.Value {
	if r := &m.program.Readings[reading]; !r.isOfRow(m.variable) {
		return m.tallyAfter(m.program.slot[reading]).result(r)
	}
	return m.offered(reading).value
}

func (m *Machine) offered(reading int) *argument {
	a := &m.arguments[reading]
	if a.round != m.round || a.variable != m.variable {
		a.round, a.variable = m.round, m.variable
		a.value, a.counts = m.argument(reading, m.count, m.variable)
		if m.program.slot[reading] >= 0 {
			a.value.Text = strings.Clone(a.value.Text) // the row does not stay valid
		}
	}
	return a
}

// argument returns what a reading takes from a row of a variable, or from the one that it looks back to from there.
func (m *Machine) argument(reading int, row int64, variable int) (v event.Value, counts bool) {
	e := m.row(row - int64(m.program.Readings[reading].Back))
	if e == nil {
		return event.Value{}, true
	}
	return m.host.Argument(reading, e, variable)
}

func (m *Machine) tallyAfter(slot int) *tally {
	t := &m.after[slot]
	if m.added&(1<<slot) != 0 {
		return t
	}
	m.added |= 1 << slot
	*t = tally{}
	if m.before != nil {
		*t = m.before[slot]
	}
	if reading := m.program.remembered[slot]; m.program.takenBy[m.variable]&(1<<slot) != 0 && m.offered(reading).counts {
		m.fail(t.add(&m.program.Readings[reading], m.offered(reading).value))
	}
	return t
}

func (m *Machine) fail(err error) {
	if err != nil {
		m.host.Fail(err)
	}
}

// talliesAfter returns the tallies that matter once a way, which has just been tested, has taken the row.
func (m *Machine) talliesAfter(w way) []tally {
	needed, taken := m.program.neededAfter[w.place], m.program.takenBy[m.variable]
	if needed == 0 {
		return nil
	}
	if needed&taken == 0 {
		return w.tallies
	}
	tallies := make([]tally, len(m.program.remembered))
	for ; needed != 0; needed &= needed - 1 {
		slot := bits.TrailingZeros64(needed)
		tallies[slot] = *m.tallyAfter(slot)
		if taken&(1<<slot) != 0 {
			m.scratch = tallies[slot].seal(m.scratch)
		}
	}
	return tallies
}

var noTally tally

func (w way) tally(slot int) *tally {
	if w.tallies == nil {
		return &noTally
	}
	return &w.tallies[slot]
}

func (m *Machine) hashOf(w way) uint64 {
	hash := mix(0, uint64(w.place))
	for needed := m.program.needed[w.place]; needed != 0; needed &= needed - 1 {
		hash = mix(hash, w.tally(bits.TrailingZeros64(needed)).hash)
	}
	return hash
}

// sameWay reports whether no later condition can tell two ways apart.
func (m *Machine) sameWay(a, b way) bool {
	for needed := m.program.needed[a.place]; needed != 0; needed &= needed - 1 {
		if slot := bits.TrailingZeros64(needed); a.tally(slot).key != b.tally(slot).key {
			return false
		}
	}
	return a.place == b.place
}
