package keyed

// At returns one of the shard's entries, by an index below Len. Low indexes tend to have early deadlines.
func (s *Shard[S, O]) At(index int) *Entry[S, O] { return s.timers[index].entry }
