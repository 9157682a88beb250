package keyed

import "sync"

// A shard's cuts are numbered from 1. An entry's stamp is twice the number of the last cut that has dealt with it,
// plus one if it has changed since. So a cut need not visit its entries to mark them.

// Cut is a shard's entries as they were at one moment. They are saved while the shard goes on: by [Cut.Finish] on any
// goroutine, or by the shard's own just before it changes one.
type Cut[S, O any] struct {
	number  uint32
	whole   bool
	all     Room           // if whole
	changed []*Entry[S, O] // otherwise
	removed []string
	lock    *sync.Mutex
	save    func(key string, state *S)
}

// Room is memory in which whole cuts list their entries, whatever the type of their state. It can be made ahead,
// since a large allocation may have to wait for the collector.
type Room []any

// NewRoom returns room for so many entries.
func NewRoom(entries int) Room {
	room := make(Room, entries)
	clear(room) // takes the page faults now
	return room
}

// Cut takes the entries that have changed since the last cut, or all if whole is set or this is the first.
// The last cut must have been finished. save is called under lock for each entry, and with a nil state for each key
// that has been removed. A key may be both; then it was removed first.
func (s *Shard[S, O]) Cut(whole bool, room *Room, lock *sync.Mutex, save func(key string, state *S)) *Cut[S, O] {
	s.cuts++
	c := &Cut[S, O]{number: s.cuts, whole: whole, lock: lock, save: save}
	if whole || s.cuts == 1 {
		if c.whole = true; len(*room) >= len(s.timers) {
			c.all, *room = (*room)[:len(s.timers)], (*room)[len(s.timers):]
		} else {
			c.all = make(Room, len(s.timers))
		}
		for i := range s.timers {
			c.all[i] = s.timers[i].entry
		}
	} else {
		c.changed, c.removed = s.changed, s.removed
	}
	s.cut, s.changed, s.saved, s.removed = c, nil, nil, nil
	return c
}

// Restored says that the entries are what was last saved, so that the next cut takes only changes.
func (s *Shard[S, O]) Restored() { s.cuts = 1 }

// Finish saves what is left of the cut.
func (c *Cut[S, O]) Finish() {
	for _, e := range c.all {
		c.take(e.(*Entry[S, O]))
	}
	for _, e := range c.changed {
		c.take(e)
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, key := range c.removed {
		c.save(key, nil)
	}
	c.all, c.changed, c.removed, c.save = nil, nil, nil, nil
}

func (c *Cut[S, O]) waitsFor(e *Entry[S, O]) bool {
	stamp := e.stamp.Load()
	return stamp == 2*c.number-1 || c.whole && stamp < 2*c.number
}

func (c *Cut[S, O]) take(e *Entry[S, O]) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.waitsFor(e) {
		c.save(e.key, &e.State)
		e.stamp.Store(2 * c.number)
	}
}

// Open must be called before an entry's state is changed.
func (s *Shard[S, O]) Open(e *Entry[S, O]) {
	if s.cut != nil && s.cut.waitsFor(e) {
		s.cut.take(e)
	}
}

func (s *Shard[S, O]) isChanged(e *Entry[S, O]) bool { return e.stamp.Load() == 2*s.cuts+1 }

func (s *Shard[S, O]) noteChange(e *Entry[S, O], saved bool) {
	if s.cuts > 0 && !s.isChanged(e) {
		e.stamp.Store(2*s.cuts + 1)
		e.change = int32(len(s.changed))
		s.changed, s.saved = append(s.changed, e), append(s.saved, saved)
	}
}

func (s *Shard[S, O]) noteRemoval(e *Entry[S, O]) {
	if s.cuts == 0 {
		return
	}
	if s.isChanged(e) {
		n := len(s.changed) - 1
		last, saved := s.changed[n], s.saved[e.change]
		s.changed[e.change], s.saved[e.change], last.change = last, s.saved[n], e.change
		s.changed[n] = nil
		if s.changed, s.saved = s.changed[:n], s.saved[:n]; !saved {
			return
		}
	}
	s.removed = append(s.removed, e.key)
}
