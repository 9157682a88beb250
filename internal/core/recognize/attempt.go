package recognize

import (
	"slices"
	"sort"

	"github.com/cepd/cepd/internal/core/event"
)

// attempt is the search for the match that begins at one row. Rows are numbered from 1.
//
// An attempt that has the same ways as another takes that as its leader, and stops moving: from then on its rows are
// in the leader's log. A leader may get a leader in turn, and goes on leading after its own search is over.
type attempt struct {
	// first is its first row, and last the last one in its log.
	first, last int64
	// ways are in order of preference. An attempt that has neither a leader nor ways has finished.
	ways []way
	// log has a run of steps for each row, but only one for rows in a row that have equal steps. lastRun is where its last begins.
	log     []step
	lastRun int32
	// members counts the open attempts that follow it, itself included. It is zero once it has a leader or has finished.
	members int32
	leader  *attempt
	// matchEnd is the last row of the best match that it has found, or 0, and matchVia that row's step. Its ways are all preferred to that.
	matchEnd int64
	matchVia int32
	led      bool // it has had a follower
	covered  bool // it has finished although it could take the row, since older attempts have the ways that this gave

	// Room for the ways and the log of a short attempt.
	fewWays  [2]way
	fewSteps [3]step
}

// way is a place that waits for a row.
type way struct {
	place int32
	// via is the index of the step that has led to it, among those of the last row.
	via int32
	// tallies are by slot, or nil while all are empty. Ways share them, so they never change.
	tallies []tally
}

// step says that a way has taken a row.
type step struct {
	row int64 // the first of its run
	move
}

type move struct {
	// way is the index of the way that took the row, and via is that way's.
	way, via int32
	label
}

// Span is rows in a row that one variable has taken.
type Span struct {
	Variable, Rows int
	Excluded       bool
}

// Rows are those of a match or of an attempt. Their spans add up to their events.
type Rows struct {
	Events []*event.Event
	Spans  []Span
}

// Runs yields each span's variable and events.
func (r Rows) Runs(yield func(variable int, events []*event.Event) bool) {
	rest := r.Events
	for _, span := range r.Spans {
		if !yield(span.Variable, rest[:span.Rows]) {
			return
		}
		rest = rest[span.Rows:]
	}
}

// head returns the attempt that moves for a, which may be a itself.
func (a *attempt) head() *attempt {
	for a.leader != nil {
		a = a.leader
	}
	return a
}

func (a *attempt) isOpen() bool { return len(a.head().ways) > 0 }

// follow makes a and its followers follow an attempt that has the same ways.
func (a *attempt) follow(leader *attempt) {
	leader.members += a.members
	a.leader, a.members, leader.led = leader, 0, true
	for i := range a.ways {
		a.ways[i].tallies = nil
	}
}

// finder returns the attempt that has found a's best match, or nil. What a leader found before a followed it does not count.
func (a *attempt) finder() (found *attempt) {
	for since := int64(0); a != nil; since, a = a.last, a.leader {
		if a.matchEnd > since {
			found = a
		}
	}
	return found
}

// record adds the next row's moves to the log, and returns by how many steps that has grown.
func (a *attempt) record(row int64, moves []move) (added int) {
	a.last = row
	if slices.EqualFunc(a.log[a.lastRun:], moves, func(s step, m move) bool { return s.move == m }) {
		return 0
	}
	a.lastRun = int32(len(a.log))
	for _, m := range moves {
		a.log = append(a.log, step{row, m})
	}
	return len(moves)
}

// runOf returns the run that has a row, which must be in the log, and where it begins.
func (a *attempt) runOf(row int64) (run []step, at int) {
	if row >= a.log[a.lastRun].row {
		return a.log[a.lastRun:], int(a.lastRun)
	}
	return a.runBefore(sort.Search(len(a.log), func(i int) bool { return a.log[i].row > row }))
}

func (a *attempt) runBefore(next int) (run []step, at int) {
	at = next - 1
	for at > 0 && a.log[at-1].row == a.log[at].row {
		at--
	}
	return a.log[at:next], at
}

// forget drops the runs that end before a row.
func (a *attempt) forget(row int64) {
	if a.log[0].row < row {
		_, at := a.runOf(row)
		a.log, a.lastRun = a.log[at:], a.lastRun-int32(at)
	}
}

// spans follows the steps back from a row in the log of top, which is a or one of its leaders, to a's first row.
// It starts at the step via. If a has followed top only since that row, it starts at a's way of that index.
func (a *attempt) spans(top *attempt, row int64, way, via int32) (spans []Span) {
	var few [4]*attempt
	chain := append(few[:0], a)
	for link := a; link != top; link = link.leader {
		chain = append(chain, link.leader)
	}
	for i, link := range slices.Backward(chain) {
		first := a.first
		if i > 0 {
			first = chain[i-1].last + 1
		}
		if link != top {
			via = link.ways[way].via
		}
		for run, at := link.runOf(row); row >= first; {
			if run[0].row > row {
				run, at = link.runBefore(at)
			}
			s, rows := run[via], int64(1)
			if s.via == via { // it is the step of all the run's earlier rows too
				rows = row - max(first, s.row) + 1
			}
			spans, row, way, via = appendSpan(spans, s.label, int(rows)), row-rows, s.way, s.via
		}
	}
	slices.Reverse(spans)
	return spans
}

func appendSpan(spans []Span, l label, rows int) []Span {
	if last := len(spans) - 1; last >= 0 && spans[last].Variable == int(l.variable) && spans[last].Excluded == l.excluded {
		spans[last].Rows += rows
		return spans
	}
	if spans == nil {
		spans = make([]Span, 0, 4)
	}
	return append(spans, Span{int(l.variable), rows, l.excluded})
}

// spansOfWay returns how an open attempt has come to one of its head's ways.
func (a *attempt) spansOfWay(way int) []Span {
	head := a.head()
	return a.spans(head, head.last, int32(way), head.ways[way].via)
}

// spansOfMatch returns those of the attempt's best match, or nil.
func (a *attempt) spansOfMatch() []Span {
	finder := a.finder()
	if finder == nil {
		return nil
	}
	return a.spans(finder, finder.matchEnd, 0, finder.matchVia)
}
