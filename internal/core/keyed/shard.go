package keyed

import (
	"slices"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/nanos"
)

// Shard is one owner's entries in a table.
type Shard[S, O any] struct {
	owner  O
	table  *Table[S, O]
	timers []timer[S, O] // a heap with one timer for each entry, earliest first

	cuts uint32     // how many have been taken
	cut  *Cut[S, O] // the latest
	// What has happened since the latest cut.
	changed []*Entry[S, O]
	saved   []bool // for each of changed: whether an earlier cut has the entry
	removed []string
}

// timer holds an entry's deadline outside the entry, so that ordering the heap follows no pointers.
type timer[S, O any] struct {
	deadline int64
	entry    *Entry[S, O]
}

const arity = 4 // of the heap; a timer's children fill one cache line

// NewShard returns an empty shard of the table.
func NewShard[S, O any](table *Table[S, O], owner O) *Shard[S, O] {
	return &Shard[S, O]{table: table, owner: owner}
}

// Len returns how many entries the shard has.
func (s *Shard[S, O]) Len() int { return len(s.timers) }

// Find returns the shard's entry for a key, or nil.
func (s *Shard[S, O]) Find(key string, hash Hash) *Entry[S, O] {
	e := s.table.First(key, hash)
	for e != nil && e.shard != s {
		e = e.Next()
	}
	return e
}

// Add makes an entry for a key that has none in this shard.
func (s *Shard[S, O]) Add(key string, hash Hash, state S, deadline int64) *Entry[S, O] {
	e := &Entry[S, O]{State: state, key: key, hash: hash, shard: s}
	s.table.insert(e)
	s.trackChange(e, false)
	s.timers = append(s.timers, timer[S, O]{})
	s.fix(len(s.timers)-1, timer[S, O]{deadline, e})
	return e
}

// Changed must be called after an entry's state has changed. It also sets the entry's deadline.
func (s *Shard[S, O]) Changed(e *Entry[S, O], deadline int64) {
	s.trackChange(e, true)
	if s.timers[e.timer].deadline != deadline {
		s.fix(int(e.timer), timer[S, O]{deadline, e})
	}
}

// ChangedInPlace is Changed for an entry whose deadline is as it was, which saves a look at its timer.
func (s *Shard[S, O]) ChangedInPlace(e *Entry[S, O]) { s.trackChange(e, true) }

// Remove forgets an entry.
func (s *Shard[S, O]) Remove(e *Entry[S, O]) {
	s.BeforeChange(e)
	s.trackRemoval(e)
	s.table.remove(e)
	n := len(s.timers) - 1
	last := s.timers[n]
	s.timers[n] = timer[S, O]{}
	s.timers = s.timers[:n]
	if last.entry != e {
		s.fix(int(e.timer), last)
	}
	if cap(s.timers) > 64 && n < cap(s.timers)/8 {
		s.timers = slices.Clone(s.timers)
	}
}

// Discard takes the shard's entries out of the table. The shard cannot be used afterwards, but its last cut can still finish.
func (s *Shard[S, O]) Discard() {
	for _, t := range s.timers {
		s.table.remove(t.entry)
	}
}

// TakeOver moves all entries of another shard into this one, which must be empty and have had no cut.
// It leaves the other's table in pieces: its shards can still list their entries, but find none.
func (s *Shard[S, O]) TakeOver(from *Shard[S, O]) {
	s.timers, from.timers = from.timers, nil
	if needed := s.table.entries + len(s.timers); needed > len(s.table.buckets) {
		s.table.resize(bucketsFor(needed))
	}
	for _, t := range s.timers {
		t.entry.shard, t.entry.version = s, atomic.Uint32{}
		s.table.insert(t.entry)
	}
}

// Earliest returns the earliest deadline, or nanos.Never.
func (s *Shard[S, O]) Earliest() int64 {
	if len(s.timers) == 0 {
		return nanos.Never
	}
	return s.timers[0].deadline
}

// Due returns an entry whose deadline is at most now, or nil.
func (s *Shard[S, O]) Due(now int64) *Entry[S, O] {
	if len(s.timers) == 0 || s.timers[0].deadline > now {
		return nil
	}
	return s.timers[0].entry
}

// AppendDue appends entries whose deadline is at most now, until dst reaches its capacity.
func (s *Shard[S, O]) AppendDue(dst []*Entry[S, O], now int64) []*Entry[S, O] {
	return s.appendDue(dst, now, 0)
}

func (s *Shard[S, O]) appendDue(dst []*Entry[S, O], now int64, at int) []*Entry[S, O] {
	if at >= len(s.timers) || len(dst) == cap(dst) || s.timers[at].deadline > now {
		return dst
	}
	dst = append(dst, s.timers[at].entry)
	for child := range arity {
		dst = s.appendDue(dst, now, at*arity+1+child)
	}
	return dst
}

// Entries returns the entries in no particular order.
func (s *Shard[S, O]) Entries() []*Entry[S, O] {
	entries := make([]*Entry[S, O], len(s.timers))
	for i, t := range s.timers {
		entries[i] = t.entry
	}
	return entries
}

// fix overwrites the timer at an index with t, and moves t up or down until the heap is in order.
func (s *Shard[S, O]) fix(at int, t timer[S, O]) {
	for ; at > 0 && s.timers[(at-1)/arity].deadline > t.deadline; at = (at - 1) / arity {
		s.set(at, s.timers[(at-1)/arity])
	}
	for first := at*arity + 1; first < len(s.timers); first = at*arity + 1 {
		earliest := first
		for child := first + 1; child < min(first+arity, len(s.timers)); child++ {
			if s.timers[child].deadline < s.timers[earliest].deadline {
				earliest = child
			}
		}
		if s.timers[earliest].deadline >= t.deadline {
			break
		}
		s.set(at, s.timers[earliest])
		at = earliest
	}
	s.set(at, t)
}

func (s *Shard[S, O]) set(at int, t timer[S, O]) {
	s.timers[at] = t
	t.entry.timer = int32(at)
}
