// Package recognize runs the row patterns of SQL's MATCH_RECOGNIZE on a stream, with the standard's order of preference.
//
// Each row can start an attempt. An attempt keeps all its ways side by side, the preferred first, so nothing is ever
// tried twice. A way is a place in the pattern, with what the conditions from there on remember of earlier rows.
// Of two equal ways only the preferred one is kept, and attempts with equal ways move as one cohort. So a row costs
// as much as there are different ways, however many attempts are open.
//
// [Compile] turns a pattern into an [Automaton], and [NewProgram] adds what the conditions and measures read.
// A [Machine] applies rows and deadlines to one key's [State], and leaves expressions to its [Host].
package recognize

import (
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/core/window"
)

// Spec is all of a MATCH_RECOGNIZE but its expressions. Variables are numbered by their index in sql.Match.Variables.
type Spec struct {
	*Automaton
	// Within is zero if there is none. TTL is when a silent key's rows end, as at the end of the input.
	Within, TTL time.Duration
	Skip        sql.SkipKind
	// SkipTo says which variables ToFirst and ToLast look for.
	SkipTo   []bool
	Readings []Reading
	// Reads has, for each variable, the indexes of the Readings in its condition.
	Reads [][]int
}

// Reading is a part of an expression that reads the rows of a match, such as LAST(A.price, 1) or SUM(B.amount).
type Reading struct {
	// Text is the same for readings that give the same values.
	Text string
	Func Func
	// Aggregate is set for the Func of that name. It and Collect take each value only once if Distinct is set.
	Aggregate window.Aggregate
	Distinct  bool
	// Variables says whose rows it reads.
	Variables []bool
	// Offset counts those rows from the first or the last. Back then counts all of the key's rows, as PREV does.
	Offset, Back int
	// Final reads the whole match, and not just up to the current row.
	Final bool
	// Decided has a measure read [Match.Decided] instead, as MATCH_ROWTIME does.
	Decided bool
}

// Func is what a [Reading] does.
type Func uint8

// The functions.
const (
	Last Func = iota
	First
	MatchNumber // only in measures
	Aggregate
	Collect // ARRAY_AGG
)

// MaxRemembered is how many different readings of earlier rows the conditions may have.
const MaxRemembered = 64

// Program is a Spec that is ready to run. It is immutable.
type Program struct {
	Spec
	// remembered has the readings for which a way keeps a tally, and slot each reading's index in that, or -1.
	remembered, slot []int
	// takenBy and readBy are sets of slots, by variable: those that its row goes into, and those that its condition reads.
	takenBy, readBy []uint64
	// needed has the slots on which the future of a way depends, by place, and neededAfter those once the place has taken a row.
	needed, neededAfter []uint64
	firstWays           []way
	// back is how many rows before a match can be read, and numbered says that MATCH_NUMBER is.
	back     int
	numbered bool
}

// NewProgram returns false if the conditions read more than MaxRemembered.
func NewProgram(spec Spec) (*Program, bool) {
	p := &Program{Spec: spec, slot: slices.Repeat([]int{-1}, len(spec.Readings))}
	p.takenBy, p.readBy = make([]uint64, len(spec.Reads)), make([]uint64, len(spec.Reads))
	for variable, reads := range spec.Reads {
		for _, at := range reads {
			if spec.Readings[at].isOfRow(variable) {
				continue
			}
			if p.slot[at] < 0 {
				p.slot[at], p.remembered = len(p.remembered), append(p.remembered, at)
			}
			p.readBy[variable] |= 1 << p.slot[at]
		}
	}
	if len(p.remembered) > MaxRemembered {
		return nil, false
	}
	for _, r := range spec.Readings {
		p.back, p.numbered = max(p.back, r.Back), p.numbered || r.Func == MatchNumber
	}
	for _, place := range spec.first {
		p.firstWays = append(p.firstWays, way{place: place})
	}
	p.findNeeded()
	return p, true
}

// isOfRow reports whether a row of the variable decides the reading, whatever rows the match had before.
func (r *Reading) isOfRow(variable int) bool {
	return r.Func == Last && r.Offset == 0 && r.Variables[variable]
}

// findNeeded follows each slot back from the places that read it, as far as those that overwrite it.
func (p *Program) findNeeded() {
	overwrittenBy := make([]uint64, len(p.Reads))
	for slot, at := range p.remembered {
		for variable, reads := range p.Readings[at].Variables {
			if reads {
				p.takenBy[variable] |= 1 << slot
			}
			if p.Readings[at].isOfRow(variable) {
				overwrittenBy[variable] |= 1 << slot
			}
		}
	}
	p.needed, p.neededAfter = make([]uint64, len(p.places)), make([]uint64, len(p.places))
	if len(p.remembered) == 0 {
		return
	}
	before, changed := make([][]int32, len(p.places)), []int32(nil)
	for at, place := range p.places {
		p.needed[at], changed = p.readBy[place.variable], append(changed, int32(at))
		for _, next := range place.next {
			before[next] = append(before[next], int32(at))
		}
	}
	for ; len(changed) > 0; changed = changed[1:] {
		for _, at := range before[changed[0]] {
			p.neededAfter[at] |= p.needed[changed[0]]
			if more := p.neededAfter[at] &^ overwrittenBy[p.places[at].variable] &^ p.needed[at]; more != 0 {
				p.needed[at], changed = p.needed[at]|more, append(changed, at)
			}
		}
	}
}

// ReadsEarlierRows reports whether rows that are in no match must be kept.
func (p *Program) ReadsEarlierRows() bool { return p.back > 0 }

// dropsLaterWays reports whether a way can go if an older attempt has an equal one. That attempt would skip it if the
// way came to anything. With a deadline, the older attempt may end first.
func (p *Program) dropsLaterWays() bool { return p.Skip == sql.PastLastRow && p.Within == 0 }

// reportsInOrder reports whether a match waits for older attempts, which may skip it or change its number.
func (p *Program) reportsInOrder() bool { return p.Skip != sql.ToNextRow || p.numbered }
