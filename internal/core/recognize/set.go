package recognize

// set is a hash set that is emptied in constant time. A Go map takes as long to clear as it has ever been large,
// which after one busy key would slow the rows of all others.
type set[T any] struct {
	slots []slot[T]
	// A slot is in use if it has the set's round.
	round uint64
	count int
}

type slot[T any] struct {
	round, hash uint64
	item        T
}

// reset must also come before the first add.
func (s *set[T]) reset() {
	s.round++
	s.count = 0
}

// add adds an item, unless it finds an equal one, which it then returns.
func (s *set[T]) add(hash uint64, item T, equal func(a, b T) bool) (old T, found bool) {
	if 2*s.count >= len(s.slots) {
		s.grow()
	}
	for at := hash; ; at++ {
		switch in := &s.slots[at&uint64(len(s.slots)-1)]; {
		case in.round != s.round:
			*in = slot[T]{s.round, hash, item}
			s.count++
			return old, false
		case in.hash == hash && equal(in.item, item):
			return in.item, true
		}
	}
}

func (s *set[T]) grow() {
	old := s.slots
	s.slots, s.count = make([]slot[T], max(16, 2*len(old))), 0
	for _, in := range old {
		if in.round == s.round {
			s.add(in.hash, in.item, func(T, T) bool { return false })
		}
	}
}

// mix adds a number to a hash.
func mix(hash, n uint64) uint64 {
	hash = (hash + n + 1) * 0x9e3779b97f4a7c15
	return hash ^ hash>>32
}
