package keyed

import (
	"bytes"
	"sync"
)

// Cut is a shard's entries as they were at one moment, waiting to be saved. The shard stays in use meanwhile.
// Each entry is saved once: by [Cut.Finish] on any goroutine, or by [Shard.BeforeChange] if that comes first.
//
// Taking a cut of changes does not visit the entries. Instead, a shard numbers its cuts from 1, and an entry's
// version tells how it stands to them: it is 2n once cut n has saved it, and 2n+1 once it has changed after cut n.
type Cut[S, O any] struct {
	number  uint32
	whole   bool
	all     CutBuffer      // the entries of a whole cut
	changed []*Entry[S, O] // the entries of any other cut
	removed []string
	lock    *sync.Mutex
	save    func(key string, state *S)
}

// CutBuffer is memory in which whole cuts list their entries, whatever the type of their state. It can be allocated
// ahead of the cut, since a large allocation may have to wait for the garbage collector.
type CutBuffer []any

// NewCutBuffer returns a buffer for that many entries.
func NewCutBuffer(entries int) CutBuffer {
	buffer := make(CutBuffer, entries)
	clear(buffer) // touches every page, so that the page faults do not happen during the cut
	return buffer
}

// take removes n slots from the buffer and returns them, or allocates them if the buffer is too short.
func (b *CutBuffer) take(n int) CutBuffer {
	if len(*b) < n {
		return make(CutBuffer, n)
	}
	taken := (*b)[:n]
	*b = (*b)[n:]
	return taken
}

// Cut takes the entries that have changed since the last cut, or all of them if whole is set or this is the first cut.
// The last cut must have been finished. save is called under lock for each entry, and with a nil state for each key
// that has been removed. If it is called both ways for a key, the key was removed and then added again.
func (s *Shard[S, O]) Cut(whole bool, buffer *CutBuffer, lock *sync.Mutex, save func(key string, state *S)) *Cut[S, O] {
	s.cuts++
	c := &Cut[S, O]{number: s.cuts, whole: whole || s.cuts == 1, lock: lock, save: save}
	if c.whole {
		c.all = buffer.take(s.Len())[:0]
		for e := range s.timers.all {
			c.all = append(c.all, e)
		}
	} else {
		c.changed, c.removed = s.changed, s.removed
	}
	s.cut = c
	s.changed, s.saved, s.removed = nil, nil, nil
	return c
}

// Restored tells the shard that its entries have just been loaded from storage, so the next cut takes only changes.
func (s *Shard[S, O]) Restored() { s.cuts = 1 }

// Finish saves the rest of the cut.
func (c *Cut[S, O]) Finish() {
	for _, e := range c.all {
		c.saveOnce(e.(*Entry[S, O]))
	}
	for _, e := range c.changed {
		c.saveOnce(e)
	}
	c.saveRemoved()
	c.release()
}

// FinishInParts is Finish a part at a time. It returns a function that saves the rest of a part, and must be called
// for each of the parts in order. There may be up to 256.
func (c *Cut[S, O]) FinishInParts(parts int, partOf func(key string) int) (finish func(part int)) {
	c.saveRemoved()
	entry := func(i int) *Entry[S, O] {
		if c.whole {
			return c.all[i].(*Entry[S, O])
		}
		return c.changed[i]
	}
	partAt := make([]byte, len(c.all)+len(c.changed))
	for i := range partAt {
		partAt[i] = byte(partOf(entry(i).key))
	}
	return func(part int) {
		for i := 0; ; i++ {
			skipped := bytes.IndexByte(partAt[i:], byte(part))
			if skipped < 0 {
				break
			}
			i += skipped
			c.saveOnce(entry(i))
		}
		if part == parts-1 {
			c.release()
		}
	}
}

func (c *Cut[S, O]) saveRemoved() {
	c.lock.Lock()
	defer c.lock.Unlock()
	for _, key := range c.removed {
		c.save(key, nil)
	}
}

func (c *Cut[S, O]) release() {
	c.lock.Lock()
	defer c.lock.Unlock()
	c.all, c.changed, c.removed, c.save = nil, nil, nil, nil
}

// isPending reports whether e belongs to the cut and has not been saved yet.
func (c *Cut[S, O]) isPending(e *Entry[S, O]) bool {
	version := e.version.Load()
	return version == 2*c.number-1 || c.whole && version < 2*c.number
}

func (c *Cut[S, O]) saveOnce(e *Entry[S, O]) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if c.isPending(e) {
		c.save(e.key, &e.State)
		e.version.Store(2 * c.number)
	}
}

// BeforeChange must be called before an entry's state is changed. It saves the entry if the last cut still needs it.
func (s *Shard[S, O]) BeforeChange(e *Entry[S, O]) {
	if s.cut != nil && s.cut.isPending(e) {
		s.cut.saveOnce(e)
	}
}

func (s *Shard[S, O]) isChanged(e *Entry[S, O]) bool { return e.version.Load() == 2*s.cuts+1 }

// trackChange lists e for the next cut. Nothing is tracked before the first cut, which is whole.
func (s *Shard[S, O]) trackChange(e *Entry[S, O], saved bool) {
	if s.cuts > 0 && !s.isChanged(e) {
		e.version.Store(2*s.cuts + 1)
		e.change = int32(len(s.changed))
		s.changed, s.saved = append(s.changed, e), append(s.saved, saved)
	}
}

// trackRemoval takes e off the list of changes, and lists its key as removed unless no cut has ever had it.
func (s *Shard[S, O]) trackRemoval(e *Entry[S, O]) {
	if s.cuts == 0 {
		return
	}
	if s.isChanged(e) {
		at, last := e.change, len(s.changed)-1
		saved := s.saved[at]
		s.changed[at], s.saved[at] = s.changed[last], s.saved[last]
		s.changed[at].change = at
		s.changed[last] = nil
		s.changed, s.saved = s.changed[:last], s.saved[:last]
		if !saved {
			return
		}
	}
	s.removed = append(s.removed, e.key)
}
