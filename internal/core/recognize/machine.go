package recognize

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
)

// Host evaluates a program's expressions, and takes what a machine finds.
type Host interface {
	// Meets tests the offered row against a variable's condition, which reads [Machine.Value].
	Meets(variable int) bool
	// Argument returns what a reading takes from a row of a variable, or false if its filter leaves the row out.
	Argument(reading int, row *event.Event, variable int) (event.Value, bool)
	// Keep returns a copy of the offered row that stays valid.
	Keep() *event.Event
	// Match takes a match, which is valid during the call. Its Rows stay valid.
	Match(*Match)
	// Fail counts an error.
	Fail(error)
	// Dropped says that a limit has cost so many open attempts.
	Dropped(attempts int, limit Limit)
}

// Limit is one of the two limits of a key.
type Limit uint8

// The limits.
const (
	WayLimit Limit = iota
	ByteLimit
)

// Machine runs programs on states, on one goroutine. It keeps nothing between calls that could change a result.
type Machine struct {
	// MaxWays bounds a key's different ways. Where matches can overlap, it also bounds its attempts, since each
	// may become a record with all its rows. MaxBytes bounds the logical size of its heads. Past either, the oldest attempts go.
	MaxWays  int
	MaxBytes int64
	// Observer, if set, is told what happens to attempts until it returns false.
	Observer func(Note) bool
	// Reached, if set, counts by variable how often an attempt has begun at it or come to it from another.
	Reached []uint64

	host    Host
	program *Program
	*partition
	growth int64

	conditions
	// moves and ways are what the attempt that is being advanced makes of the row.
	moves []move
	ways  []way
	// room is how many more ways the row may make.
	room int
	// seenAt has, by place, the last search that has made a way there for which no tally matters. seen has the other ways.
	search    uint64
	seenAt    []uint64
	seen      set[way]
	cohorts   set[*attempt]
	completed []*attempt // the heads that have found a match with the row
	match     Match

	// removed are the attempts that the call has done with. They, and empty partitions, are used again.
	removed, spareAttempts []*attempt
	sparePartitions        []*partition
}

// maxSpare bounds each list of things to use again.
const maxSpare = 1024

// NewMachine returns a machine whose limits have yet to be set.
func NewMachine(host Host) *Machine { return &Machine{host: host} }

func (m *Machine) begin(p *Program, s *State) {
	if s.Empty() {
		s.partition = takeSpare(&m.sparePartitions)
		s.heads, s.attempts, s.rows = s.fewHeads[:0], s.fewAttempts[:0], s.fewRows[:0]
		m.growth += partitionBytes
	}
	m.program, m.partition = p, s.partition
}

func (m *Machine) finish(s *State) {
	m.dropIdleHeads()
	m.tidy(m.program)
	for _, a := range m.removed {
		addSpare(&m.spareAttempts, a)
	}
	clear(m.removed)
	m.removed = m.removed[:0]
	if len(m.attempts) == 0 && !m.remembers(m.program) {
		addSpare(&m.sparePartitions, s.partition)
		s.partition = nil
	}
	m.partition = nil
}

func takeSpare[T any](spare *[]*T) *T {
	last := len(*spare) - 1
	if last < 0 {
		return new(T)
	}
	taken := (*spare)[last]
	(*spare)[last], *spare = nil, (*spare)[:last]
	return taken
}

func addSpare[T any](spare *[]*T, unused *T) {
	if len(*spare) < maxSpare {
		*unused = *new(T)
		*spare = append(*spare, unused)
	}
}

// Offer gives a state its next row, once the deadlines up to the row's time have been passed. The row need only be valid
// during the call. mayStart is false if it surely starts nothing. growth is at least the logical bytes that have been added.
func (m *Machine) Offer(p *Program, s *State, row *event.Event, mayStart bool) (growth int64) {
	m.growth = 0
	m.begin(p, s)
	if m.stale {
		m.recompute()
	}
	m.rows, m.count, m.latest = append(m.rows, row), m.count+1, row.Time
	m.beginRow()
	m.observeRow()
	taken := m.advanceAll(mayStart)
	if taken || p.back > 0 {
		row = m.host.Keep()
		m.rows[len(m.rows)-1] = row
		m.growth += RowBytes(row)
	}
	m.decide()
	m.joinCohorts()
	m.enforceLimits()
	m.finish(s)
	return m.growth
}

// advanceAll offers the row to each head and to a new attempt, and reports whether any has taken it.
func (m *Machine) advanceAll(mayStart bool) (taken bool) {
	p := m.program
	if len(m.seenAt) < len(p.places) {
		m.seenAt = make([]uint64, len(p.places))
	}
	// The oldest attempts go once the row is done with. Until then they and the others may have twice the limit.
	m.room, m.completed = 2*m.MaxWays, m.completed[:0]
	m.beginSearch()
	for _, head := range m.heads {
		m.move(head, m.advance(head.ways))
		taken = taken || head.last == m.count
	}
	if !mayStart || p.Skip == sql.PastLastRow && len(m.completed) > 0 {
		return taken
	}
	m.observeStart()
	result := m.advance(p.firstWays)
	if len(m.moves) == 0 {
		if result == covered {
			m.tell(Note{Kind: Covered})
		}
		return taken
	}
	a := takeSpare(&m.spareAttempts)
	a.first, a.members, a.ways, a.log = m.count, 1, a.fewWays[:0], a.fewSteps[:0]
	m.heads, m.attempts, m.growth = append(m.heads, a), append(m.attempts, a), m.growth+attemptBytes
	m.move(a, result)
	return true
}

func (m *Machine) beginSearch() {
	m.search++
	m.seen.reset()
}

// outcome is what a row does to an attempt, beside giving it new ways.
type outcome uint8

const (
	moved     outcome = iota
	covered           // a way has taken the row, but older attempts have all that follows
	completes         // the last move makes a match
	overflows         // there is no room for the ways
)

// advance offers the row to ways in order, up to the first that makes a match, and leaves the result in m.moves and m.ways.
func (m *Machine) advance(ways []way) outcome {
	if !m.program.dropsLaterWays() {
		m.beginSearch()
	}
	clear(m.ways)
	m.moves, m.ways = m.moves[:0], m.ways[:0]
	result := moved
	for i, w := range ways {
		place := &m.program.places[w.place]
		if !m.meets(place.variable, w.tallies) {
			continue
		}
		tallies, before := m.talliesAfter(w), len(m.ways)
		for _, next := range place.next {
			if longer := (way{next, int32(len(m.moves)), tallies}); m.isNew(longer) {
				m.ways = append(m.ways, longer)
			}
		}
		if place.completes || len(m.ways) > before {
			m.moves = append(m.moves, move{int32(i), w.via, place.label})
		} else if len(m.moves) == 0 {
			result = covered
		}
		if len(m.ways) > m.room {
			return overflows
		}
		if place.completes {
			return completes
		}
	}
	return result
}

// isNew reports whether the search has made no equal way yet.
func (m *Machine) isNew(w way) bool {
	if m.program.needed[w.place] != 0 {
		_, found := m.seen.add(m.hashOf(w), w, m.sameWay)
		return !found
	}
	last := m.seenAt[w.place]
	m.seenAt[w.place] = m.search
	return last != m.search
}

// move gives a head what advance has made of its ways.
func (m *Machine) move(head *attempt, result outcome) {
	if result == overflows {
		m.dropCohort(head)
		return
	}
	before := len(head.ways)
	head.ways = append(head.ways[:0], m.ways...)
	if len(m.ways) < before {
		clear(head.ways[len(m.ways):before])
	}
	if len(m.moves) == 0 {
		head.covered = result == covered
		return
	}
	m.room -= len(m.ways)
	m.countReached(head)
	m.growth += stepBytes*int64(head.record(m.count, m.moves)) + sizeOfWays(m.ways)
	if result == completes {
		head.matchEnd, head.matchVia = m.count, int32(len(m.moves)-1)
		m.completed = append(m.completed, head)
	}
}

func (m *Machine) countReached(head *attempt) {
	for i, next := range m.moves {
		if m.Reached == nil || head.last > 0 && head.log[head.lastRun+next.via].variable == next.variable {
			continue
		}
		if !slices.ContainsFunc(m.moves[:i], func(other move) bool { return other.variable == next.variable }) {
			m.Reached[next.variable] += uint64(head.members)
		}
	}
}

// joinCohorts makes each head follow the oldest one that has the same ways.
func (m *Machine) joinCohorts() {
	m.dropIdleHeads()
	if len(m.heads) < 2 || m.program.dropsLaterWays() {
		return
	}
	m.cohorts.reset()
	same := func(a, b *attempt) bool { return slices.EqualFunc(a.ways, b.ways, m.sameWay) }
	for _, head := range m.heads {
		var hash uint64
		for _, w := range head.ways {
			hash = mix(hash, m.hashOf(w))
		}
		if leader, found := m.cohorts.add(hash, head, same); found {
			head.follow(leader)
		}
	}
	m.dropIdleHeads()
}

func (m *Machine) dropIdleHeads() {
	m.heads = slices.DeleteFunc(m.heads, func(head *attempt) bool { return head.members == 0 })
}
