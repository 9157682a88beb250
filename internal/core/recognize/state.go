package recognize

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/prefetch"
	"github.com/cepd/cepd/internal/core/state"
)

// State is one key's rows and attempts. The zero State has none. A State that has any must not be used through two copies.
type State struct{ *partition }

type partition struct {
	deadline int64
	held     int32 // of attempts, those that have finished
	// stale says that the conditions have changed, so that the tallies must be worked out again before the next row.
	stale bool
	// count is the number of the last row, latest its time, and matches how many have been reported.
	count, latest, matches int64
	// heads are the attempts that have members, in the order in which they began.
	heads []*attempt
	// attempts are open, or hold a match until the older ones are decided. They are in the order of their first rows.
	attempts []*attempt
	// rows are the last ones, as far back as anything can read. Once they have outgrown fewRows, matches share them,
	// so none is overwritten.
	rows []*event.Event

	fewHeads, fewAttempts [2]*attempt
	fewRows               [4]*event.Event
}

// Empty reports whether there is nothing to keep.
func (s State) Empty() bool { return s.partition == nil }

// Deadline returns when [Machine.Expire] is next due, or nanos.Never.
func (s State) Deadline() int64 {
	if s.Empty() {
		return nanos.Never
	}
	return s.deadline
}

// Attempts returns how many attempts are open, and how many matches wait for them.
func (s State) Attempts() (open, held int) {
	if s.Empty() {
		return 0, 0
	}
	return len(s.attempts) - int(s.held), int(s.held)
}

// row returns nil for a row before those that are kept.
func (s *partition) row(number int64) *event.Event {
	if at := int64(len(s.rows)) - 1 - (s.count - number); at >= 0 {
		return s.rows[at]
	}
	return nil
}

// rowsOf returns the rows that spans cover from a first one on. They stay as they are when the state changes.
func (s *partition) rowsOf(first int64, spans []Span) Rows {
	from, count := len(s.rows)-1-int(s.count-first), 0
	for _, span := range spans {
		count += span.Rows
	}
	events := s.rows[from : from+count : from+count]
	if s.hasFewRows() {
		events = slices.Clone(events)
	}
	return Rows{events, spans}
}

func (s *partition) hasFewRows() bool { return &s.rows[0] == &s.fewRows[0] }

// keepRows drops all but the last so many.
func (s *partition) keepRows(count int) {
	dropped := len(s.rows) - count
	if dropped <= 0 {
		return
	}
	s.rows = s.rows[dropped:]
	if count < len(s.fewRows) {
		copy(s.fewRows[:], s.rows)
		clear(s.fewRows[count:])
		s.rows = s.fewRows[:count]
	} else if dropped > count { // the old array would keep them alive
		s.rows = slices.Clone(s.rows)
	}
}

// tidy works out what follows from the attempts, and drops what they cannot read.
func (s *partition) tidy(p *Program) {
	s.held, s.deadline = int32(len(s.attempts)), nanos.Add(s.latest, int64(p.TTL))
	if len(s.attempts) == 0 {
		s.keepRows(p.back)
		s.heads, s.attempts = s.fewHeads[:0], s.fewAttempts[:0]
		clear(s.fewHeads[:])
		clear(s.fewAttempts[:])
		return
	}
	first := s.attempts[0].first
	for _, head := range s.heads {
		s.held -= head.members
		head.forget(first)
	}
	s.keepRows(int(s.count-first) + 1 + p.back)
	if p.Within > 0 {
		s.deadline = nanos.Add(s.row(first).Time, int64(p.Within))
	}
}

// remembers reports whether the key needs state even without attempts.
func (s *partition) remembers(p *Program) bool {
	return p.back > 0 && len(s.rows) > 0 || p.numbered && s.matches > 0
}

// Logical sizes, as in package state.
const (
	partitionBytes = state.EntryBytes + 192
	attemptBytes   = 256
	wayBytes       = 32
	stepBytes      = 24
	tallyBytes     = 200
	valueBytes     = 32
)

// RowBytes returns the logical size of a row.
func RowBytes(e *event.Event) int64 {
	return state.EventBytes + int64(len(e.Raw())) + state.ComputedBytes(e.Computed())
}

func (a *attempt) size() int64 {
	return attemptBytes + stepBytes*int64(len(a.log)) + sizeOfWays(a.ways)
}

// sizeOfWays counts tallies for each way, although ways can share them.
func sizeOfWays(ways []way) int64 {
	size := wayBytes * len(ways)
	for _, w := range ways {
		for i := range w.tallies {
			size += w.tallies[i].size()
		}
	}
	return int64(size)
}

// all returns the attempts and their leaders, each once, and each after its leader.
func (s *partition) all() (all []*attempt) {
	var leaders map[*attempt]bool
	var add func(a *attempt)
	add = func(a *attempt) {
		if a == nil || a.led && leaders[a] {
			return
		}
		add(a.leader)
		if a.led && leaders == nil {
			leaders = map[*attempt]bool{}
		}
		if a.led {
			leaders[a] = true
		}
		all = append(all, a)
	}
	for _, a := range s.attempts {
		add(a)
	}
	return all
}

// Pieces visits what [Machine.Evict] drops, oldest first: each open attempt, and then what the key remembers beside them.
// They have equal shares of the state's size, to which extra is added.
func (s State) Pieces(p *Program, extra int64, visit func(since, size int64)) {
	size := partitionBytes + extra
	for _, e := range s.rows {
		size += RowBytes(e)
	}
	for _, a := range s.all() {
		size += a.size()
	}
	pieces, _ := s.Attempts()
	if s.remembers(p) {
		pieces++
		defer visit(s.latest, size/int64(pieces))
	}
	for _, a := range s.attempts {
		if a.isOpen() {
			visit(s.row(a.first).Time, size/int64(pieces))
		}
	}
}

// Prefetch starts to load what lies depth+1 pointers from the state, and reports whether more lies beyond.
func (s State) Prefetch(depth int) (more bool) {
	if depth == 0 {
		prefetch.Value(s.partition)
		return true
	}
	if len(s.heads) > 0 {
		prefetch.Value(s.heads[0])
		prefetch.Value(s.rows[0])
	}
	return false
}
