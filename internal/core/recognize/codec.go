package recognize

import (
	"errors"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/state"
	"github.com/cepd/cepd/internal/core/wire"
)

// The stored form of a state names places and slots by their numbers, so a change to how either is numbered needs a new version too.
//
//	state    version, stale, count, latest, matches, the rows' arrivals, attempts each after its leader, the indexes of the
//	         attempts, and those of the heads
//	attempt  first, last, leader (0 or its index from 1), matchEnd, matchVia, ways, steps
//	way      place, via, the tallies' keys
//	step     row (from first), way, via, variable, excluded
const version = 1

// maxNumber is above any row's number or count, and leaves room to count on.
const maxNumber = 1 << 62

// Append appends a state that is not empty.
func (s State) Append(dst []byte, save state.SaveEvent) []byte {
	dst = wire.AppendUint(wire.AppendBool(wire.AppendCount(dst, version), s.stale), uint64(s.count))
	dst = wire.AppendCount(wire.AppendUint(wire.AppendInt(dst, s.latest), uint64(s.matches)), len(s.rows))
	for _, e := range s.rows {
		save(e)
		dst = wire.AppendUint(dst, e.Arrival)
	}
	all := s.all()
	indexes := make(map[*attempt]int, len(all))
	dst = wire.AppendCount(dst, len(all))
	for i, a := range all {
		indexes[a], dst = i+1, a.append(dst, indexes[a.leader])
	}
	for _, some := range [...][]*attempt{s.attempts, s.heads} {
		dst = wire.AppendCount(dst, len(some))
		for _, a := range some {
			dst = wire.AppendCount(dst, indexes[a]-1)
		}
	}
	return dst
}

func (a *attempt) append(dst []byte, leader int) []byte {
	dst = wire.AppendCount(wire.AppendUint(wire.AppendUint(dst, uint64(a.first)), uint64(a.last)), leader)
	dst = wire.AppendCount(wire.AppendCount(wire.AppendUint(dst, uint64(a.matchEnd)), int(a.matchVia)), len(a.ways))
	for _, w := range a.ways {
		dst = wire.AppendCount(wire.AppendCount(wire.AppendCount(dst, int(w.place)), int(w.via)), len(w.tallies))
		for i := range w.tallies {
			dst = wire.AppendText(dst, w.tallies[i].key)
		}
	}
	dst = wire.AppendCount(dst, len(a.log))
	for _, s := range a.log {
		dst = wire.AppendCount(wire.AppendCount(wire.AppendUint(dst, uint64(s.row-a.first)), int(s.way)), int(s.via))
		dst = wire.AppendBool(wire.AppendCount(dst, int(s.variable)), s.excluded)
	}
	return dst
}

var errNewerVersion = errors.New("the stored state of a MATCH_RECOGNIZE is from a newer cepd")

// Decode reads what [State.Append] wrote, and checks that no call can go wrong on it. find returns a saved event, or nil.
func Decode(p *Program, r *wire.Reader, find func(arrival uint64) *event.Event) (State, error) {
	if stored := r.Uint(); stored != version {
		if stored > version {
			return State{}, errNewerVersion
		}
		return State{}, wire.ErrDamaged
	}
	d := decoder{r, p, &partition{}}
	d.stale, d.count, d.latest, d.matches = r.Bool(), d.number(), r.Int(), d.number()
	d.rows = d.fewRows[:0]
	for range r.Count() {
		d.rows = append(d.rows, find(r.Uint()))
	}
	r.Require(!slices.Contains(d.rows, nil) && int64(len(d.rows)) <= d.count)
	var all []*attempt
	for n := r.Count(); n > 0 && r.Err() == nil; n-- {
		all = append(all, d.attempt(all))
	}
	d.attempts, d.heads = d.some(d.fewAttempts[:0], all), d.some(d.fewHeads[:0], all)
	if r.Err() != nil || !d.countMembers() || len(d.attempts) == 0 && !d.remembers(p) {
		return State{}, wire.ErrDamaged
	}
	d.tidy(p)
	return State{d.partition}, nil
}

type decoder struct {
	*wire.Reader
	program *Program
	*partition
}

func (d decoder) number() int64 { return int64(d.Below(maxNumber)) }

func (d decoder) index() int32 { return int32(d.Below(1<<31 - 1)) }

func (d decoder) some(dst, all []*attempt) []*attempt {
	for n := d.Count(); n > 0; n-- {
		if at := d.Below(len(all)); d.Err() == nil {
			dst = append(dst, all[at])
		}
	}
	return dst
}

func (d decoder) attempt(earlier []*attempt) *attempt {
	a := &attempt{first: d.number(), last: d.number()}
	a.ways, a.log = a.fewWays[:0], a.fewSteps[:0]
	if leader := d.Below(len(earlier) + 1); leader > 0 {
		a.leader = earlier[leader-1]
		a.leader.led = true
	}
	a.matchEnd, a.matchVia = d.number(), d.index()
	for range d.Count() {
		a.ways = append(a.ways, d.way())
	}
	for i := range d.Count() {
		s := step{a.first + d.number(), move{d.index(), d.index(), label{int16(d.Below(len(d.program.Reads))), d.Bool()}}}
		if i > 0 && s.row != a.log[i-1].row {
			d.Require(s.row > a.log[i-1].row)
			a.lastRun = int32(i)
		}
		a.log = append(a.log, s)
	}
	d.Require(d.Err() == nil && a.first > 0 && a.last <= d.count && a.hasSoundLog() && a.fitsLeader())
	d.Require(a.leader != nil || len(a.ways) == 0 || a.last == d.count)
	return a
}

func (d decoder) way() way {
	w := way{place: int32(d.Below(len(d.program.places))), via: d.index()}
	for range d.Count() {
		t, ok := tallyOf(d.Bytes())
		w.tallies = append(w.tallies, t)
		d.Require(ok)
	}
	d.Require(w.tallies == nil || len(w.tallies) == len(d.program.remembered))
	return w
}

// hasSoundLog reports whether each step, each way and the match lead back to a step.
func (a *attempt) hasSoundLog() bool {
	if len(a.log) == 0 || a.log[a.lastRun].row > a.last || a.matchEnd > a.last {
		return false
	}
	for next, after := len(a.log), a.last+1; next > 0; {
		run, at := a.runBefore(next)
		steps := 1 << 31
		if at > 0 {
			before, _ := a.runBefore(at)
			steps = len(before)
		}
		if after-run[0].row > 1 {
			steps = min(steps, len(run))
		}
		if slices.ContainsFunc(run, func(s step) bool { return int(s.via) >= steps }) ||
			run[0].row <= a.matchEnd && a.matchEnd < after && int(a.matchVia) >= len(run) {
			return false
		}
		next, after = at, run[0].row
	}
	return !slices.ContainsFunc(a.ways, func(w way) bool { return int(w.via) >= len(a.log[a.lastRun:]) })
}

// fitsLeader reports whether the leader's log goes on from the attempt's ways.
func (a *attempt) fitsLeader() bool {
	leader := a.leader
	switch {
	case leader == nil:
		return true
	case len(a.ways) == 0 || leader.last < a.last || leader.log[0].row > a.last:
		return false
	case leader.last == a.last:
		return len(leader.ways) <= len(a.ways)
	}
	run, _ := leader.runOf(a.last + 1)
	return !slices.ContainsFunc(run, func(s step) bool { return int(s.way) >= len(a.ways) })
}

// countMembers sets the members of the heads, and reports whether the attempts and the heads agree.
func (s *partition) countMembers() bool {
	heads, previous := map[*attempt]bool{}, int64(0)
	for i, a := range s.attempts {
		open, finder := a.isOpen(), a.finder()
		if a.first <= previous || s.row(a.first) == nil || a.log[0].row != a.first || !open && (i == 0 || finder == nil) || finder != nil && finder.matchEnd < a.first {
			return false
		}
		if open {
			heads[a.head()] = true
			a.head().members++
		}
		previous = a.first
	}
	for _, head := range s.heads {
		if !heads[head] {
			return false
		}
		delete(heads, head)
	}
	return len(heads) == 0
}
