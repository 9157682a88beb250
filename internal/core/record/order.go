package record

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Instant is when a result came about. Records are published in the order of their instants.
type Instant struct {
	// Cause is the index, in its batch, of the message that moved time this far.
	Cause int
	Time  int64
	Phase Phase
	// Serial orders one key's results of one phase. For an event it is the event's Arrival.
	Serial uint64
}

// Phase orders what happens at one time.
type Phase uint8

// The phases, in order.
const (
	OnArrival Phase = iota
	atOverflowSummary
	atAlertTimeout
	AtDeadline
	atReminder // after the deadlines of its time, which may bring newer data or end the alert
	AtEvent
	AtEviction
)

// Horizon is a point in the order of results. Rule and Key are set only for a point among the results of one time's events.
type Horizon struct {
	Cause     int
	Time      int64
	Rule, Key string
}

// End is after every result.
var End = Horizon{Cause: math.MaxInt}

// Horizon returns the point before all the results of the instant's cause and time.
func (i Instant) Horizon() Horizon { return Horizon{Cause: i.Cause, Time: i.Time} }

// Compare orders instants as they come about.
func (i Instant) Compare(other Instant) int {
	return cmp.Or(cmp.Compare(i.Cause, other.Cause), cmp.Compare(i.Time, other.Time), cmp.Compare(i.Phase, other.Phase), cmp.Compare(i.Serial, other.Serial))
}

// Before reports whether h comes earlier than other.
func (h Horizon) Before(other Horizon) bool {
	if h.Cause != other.Cause || h.Time != other.Time {
		return h.Cause < other.Cause || h.Cause == other.Cause && h.Time < other.Time
	}
	return h.Rule < other.Rule || h.Rule == other.Rule && h.Key < other.Key
}

func (r *Result) before(h Horizon) bool {
	if h.Rule == "" || r.Phase < AtEvent {
		return r.Horizon().Before(h)
	}
	return Horizon{r.Cause, r.Time, r.Rule.ID, r.Key}.Before(h)
}

func compare(a, b *Result) int {
	switch { // cmp.Or would work out all three
	case a.Cause != b.Cause:
		return cmp.Compare(a.Cause, b.Cause)
	case a.Time != b.Time:
		return cmp.Compare(a.Time, b.Time)
	case a.Phase != b.Phase:
		return cmp.Compare(a.Phase, b.Phase)
	}
	if a.Rule == nil || b.Rule == nil {
		return cmp.Compare(a.sequence, b.sequence)
	}
	return cmp.Or(strings.Compare(a.Rule.ID, b.Rule.ID), strings.Compare(a.Key, b.Key), cmp.Compare(a.Serial, b.Serial), cmp.Compare(a.sequence, b.sequence))
}

// Progress is how far event time has come, and which messages of the current batch moved it there.
// Workers pass deadlines in no particular order, and look up here which message each belongs to.
type Progress struct {
	// Frontier is the earliest time that is not late.
	Frontier int64
	// InputEnd is how far time had come when the input ended, or nanos.Never.
	InputEnd int64
	moves    []move
}

type move struct {
	frontier int64
	cause    int
}

// Advance moves the frontier forward, because of the message at an index.
func (p *Progress) Advance(frontier int64, cause int) {
	if frontier > p.Frontier {
		p.Frontier = frontier
		p.moves = append(p.moves, move{frontier, cause})
	}
}

// Reset forgets the moves, once their results are out.
func (p *Progress) Reset() { p.moves = p.moves[:0] }

// At returns the instant at which a deadline passed.
func (p *Progress) At(deadline int64, phase Phase) Instant {
	return Instant{Cause: p.moveOver(deadline).cause, Time: deadline, Phase: phase}
}

// Reached returns where the move that passed a deadline took the frontier.
func (p *Progress) Reached(deadline int64) int64 { return p.moveOver(deadline).frontier }

func (p *Progress) moveOver(deadline int64) move {
	at, _ := slices.BinarySearchFunc(p.moves, deadline, func(m move, deadline int64) int { return cmp.Compare(m.frontier, deadline) })
	if at == len(p.moves) {
		return move{frontier: p.Frontier}
	}
	return p.moves[at]
}
