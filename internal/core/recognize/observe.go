package recognize

import "slices"

// This file says what happens to attempts, and what they wait for. It changes no result.

// Note is something that has happened to an attempt.
type Note struct {
	Kind NoteKind
	// Variable is that of Took and Refused. During the call, [Machine.Value] reads as its condition did.
	Variable int
	// Rows are valid during the call. For Refused and Covered they are empty if the row starts nothing.
	Rows Rows
}

// NoteKind is the kind of a Note.
type NoteKind uint8

// The kinds.
const (
	Took      NoteKind = iota
	Refused            // the row fails the variable's condition
	Tentative          // it is a match, but has a way that is preferred
	Held               // it is a match, and waits for an older attempt
	Covered            // an older attempt has all its ways
	Ended              // it has no way left, and no match
	Skipped            // it begins within an older match
	Expired            // WITHIN has passed
	Forgotten          // the ttl has passed
)

func (m *Machine) tell(n Note) {
	if m.Observer != nil && !m.Observer(n) {
		m.Observer = nil
	}
}

// note tells of an attempt by its match, or else by the way that it prefers.
func (m *Machine) note(kind NoteKind, a *attempt) {
	if m.Observer == nil {
		return
	}
	spans := a.spansOfMatch()
	if head := a.head(); spans == nil {
		spans = a.spans(head, head.last, 0, 0)
	}
	m.tell(Note{Kind: kind, Rows: m.rowsOf(a.first, spans)})
}

// observeRow tells what each open attempt is about to do with the row.
func (m *Machine) observeRow() {
	for i := 0; m.Observer != nil && i < len(m.attempts); i++ {
		a := m.attempts[i]
		m.observeWays(a.first, a.head().ways, a.spansOfWay)
	}
}

func (m *Machine) observeStart() {
	if m.Observer != nil {
		m.observeWays(m.count, m.program.firstWays, func(int) []Span { return nil })
	}
}

func (m *Machine) observeWays(first int64, ways []way, spansOf func(way int) []Span) {
	for i := 0; m.Observer != nil && i < len(ways); i++ {
		place, spans, kind := &m.program.places[ways[i].place], spansOf(i), Refused
		if m.meets(place.variable, ways[i].tallies) {
			kind, spans = Took, appendSpan(spans, place.label, 1)
		}
		m.tell(Note{kind, int(place.variable), m.rowsOf(first, spans)})
		if kind == Took && place.completes {
			return
		}
	}
}

// observeOutcomes tells what the row has made of the attempts that were open.
func (m *Machine) observeOutcomes() {
	olderStays := false
	for i := 0; m.Observer != nil && i < len(m.attempts); i++ {
		a := m.attempts[i]
		head, finder := a.head(), a.finder()
		switch {
		case head.members == 0:
		case a.isOpen() && finder != nil && finder.matchEnd == m.count:
			m.note(Tentative, a)
		case a.isOpen():
		case finder == nil && head.covered:
			m.note(Covered, a)
		case finder == nil:
			m.note(Ended, a)
		case olderStays && m.program.reportsInOrder():
			m.note(Held, a)
		}
		olderStays = olderStays || a.isOpen()
	}
}

// Open is an open attempt.
type Open struct {
	// Rows are those of the way that it prefers.
	Rows Rows
	// Next has the variables that may take the next row, the preferred first.
	Next []int
	// Matched says that it has a match already, which stands if no way comes to anything.
	Matched bool
}

// Open yields the open attempts, oldest first.
func (s State) Open(p *Program, yield func(Open) bool) {
	for i := 0; !s.Empty() && i < len(s.attempts); i++ {
		a := s.attempts[i]
		if !a.isOpen() {
			continue
		}
		open := Open{Rows: s.rowsOf(a.first, a.spansOfWay(0)), Matched: a.finder() != nil}
		for _, w := range a.head().ways {
			if variable := int(p.places[w.place].variable); !slices.Contains(open.Next, variable) {
				open.Next = append(open.Next, variable)
			}
		}
		if !yield(open) {
			return
		}
	}
}

// CountOpen visits the open attempts by the variable that has the last row in the way that they prefer.
func (s State) CountOpen(visit func(variable, attempts int)) {
	for _, head := range s.heads {
		visit(int(head.log[head.lastRun+head.ways[0].via].variable), int(head.members))
	}
}
