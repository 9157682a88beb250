package keyed

// Room is CutBuffer.
//
//go:fix inline
type Room = CutBuffer

// NewRoom is NewCutBuffer.
//
//go:fix inline
func NewRoom(entries int) CutBuffer { return NewCutBuffer(entries) }

// Open is BeforeChange.
//
//go:fix inline
func (s *Shard[S, O]) Open(e *Entry[S, O]) { s.BeforeChange(e) }

// Warm is Prefetch.
//
//go:fix inline
func (e *Entry[S, O]) Warm() byte { return e.Prefetch() }
