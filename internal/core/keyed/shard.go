package keyed

import (
	"slices"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/prefetch"
)

// Shard is one owner's entries in a table.
type Shard[S, O any] struct {
	owner  O
	table  *Table[S, O]
	timers timers[S, O] // one for each entry

	cuts uint32     // how many have been taken
	cut  *Cut[S, O] // the latest
	// What has happened since the latest cut.
	changed []*Entry[S, O]
	saved   []bool // for each of changed: whether an earlier cut has the entry
	removed []string
}

// NewShard returns an empty shard of the table.
func NewShard[S, O any](table *Table[S, O], owner O) *Shard[S, O] {
	return &Shard[S, O]{table: table, owner: owner}
}

// Len returns how many entries the shard has.
func (s *Shard[S, O]) Len() int { return s.timers.len() }

// PrefetchTimers starts to load the earliest timers and the place of the next.
func (s *Shard[S, O]) PrefetchTimers() {
	if queue := s.timers.queue[s.timers.head:]; len(queue) > 0 {
		prefetch.Value(&queue[0])
		prefetch.Value(&queue[len(queue)-1])
	}
}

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
	s.timers.add(e, deadline)
	return e
}

// Changed must be called after an entry's state has changed. It also sets the entry's deadline.
func (s *Shard[S, O]) Changed(e *Entry[S, O], deadline int64) {
	s.trackChange(e, true)
	s.timers.move(e, deadline)
}

// ChangedInPlace is Changed for an entry whose deadline is as it was, which saves a look at its timer.
func (s *Shard[S, O]) ChangedInPlace(e *Entry[S, O]) { s.trackChange(e, true) }

// Remove forgets an entry.
func (s *Shard[S, O]) Remove(e *Entry[S, O]) {
	s.BeforeChange(e)
	s.trackRemoval(e)
	s.table.remove(e)
	s.timers.remove(e)
}

// Discard takes the shard's entries out of the table. The shard cannot be used afterwards, but its last cut can still finish.
func (s *Shard[S, O]) Discard() {
	for e := range s.timers.all {
		s.table.remove(e)
	}
}

// TakeOver moves all entries of another shard into this one, which must be empty and have had no cut.
// It leaves the other's table in pieces: its shards can still list their entries, but find none.
func (s *Shard[S, O]) TakeOver(from *Shard[S, O]) {
	s.timers, from.timers = from.timers, timers[S, O]{}
	if needed := s.table.entries + s.Len(); needed > len(s.table.buckets) {
		s.table.resize(bucketsFor(needed))
	}
	for e := range s.timers.all {
		e.shard, e.version = s, atomic.Uint32{}
		s.table.insert(e)
	}
}

// Earliest returns the earliest deadline, or nanos.Never.
func (s *Shard[S, O]) Earliest() int64 { return s.timers.first().deadline }

// Due returns the entry with the earliest deadline if that is at most now, or else nil.
func (s *Shard[S, O]) Due(now int64) *Entry[S, O] {
	if first := s.timers.first(); first.deadline <= now {
		return first.entry
	}
	return nil
}

// AppendDue appends entries whose deadline is at most now, until dst reaches its capacity.
func (s *Shard[S, O]) AppendDue(dst []*Entry[S, O], now int64) []*Entry[S, O] {
	return s.timers.appendDue(dst, now)
}

// Entries returns the entries in no particular order.
func (s *Shard[S, O]) Entries() []*Entry[S, O] {
	return slices.AppendSeq(make([]*Entry[S, O], 0, s.Len()), s.timers.all)
}

// At returns one of the shard's entries, by an index below Len. Evenly spaced indexes give an even sample.
func (s *Shard[S, O]) At(index int) *Entry[S, O] { return s.timers.sample(index) }
