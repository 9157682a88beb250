package checkpoint

// The cepd that wrote engine images of version 1 had no [packer], and a state full of padded events compresses a thousandfold.
// So that its savepoints open, what the head of such an image accounts for is not held to the ratio. Version 1 never changes.

// legacyHead is what matters of the head of an image of version 1.
type legacyHead struct {
	Version int `json:"version"`
	// Arrivals is the number of the newest event.
	Arrivals uint64 `json:"arrivals"`
	// Budget adds up to at least the logical size of the keys' states.
	Budget struct {
		Measured int64 `json:"measured"`
		Growth   int64 `json:"growth"`
	} `json:"budget"`
}

// The tags of a part's items.
const (
	legacyEvent = iota
	legacyBuffered
	legacyState
	legacyRemoved
)

const (
	// legacyStateFactor is generous: a state is stored in fewer bytes than its logical size.
	legacyStateFactor = 2
	// maxLegacyEvent is the most that NATS carries in a message.
	maxLegacyEvent = 64 << 20
)

// legacyPart charges only for what is neither one of the head's events nor within stateBytes.
func (s *survey) legacyPart(head legacyHead, stateBytes *int64) {
	length := s.length()
	end := s.size + length
	// Events that keys refer to are written once in a part, and so are those that wait in the buffer.
	events := [...]uint64{legacyEvent: head.Arrivals, legacyBuffered: head.Arrivals}
	for plausible := true; plausible && s.err == nil && s.size < end; {
		start := s.size
		switch tag := s.number(); {
		case tag <= legacyBuffered && events[tag] > 0:
			events[tag]--
			plausible = s.legacyEvent(head, min(end, start+maxLegacyEvent))
		case tag == legacyState || tag == legacyRemoved:
			limit := min(end, start+max(*stateBytes, 0)+s.allowance)
			s.number() // the store
			plausible = s.textBefore(limit) && (tag == legacyRemoved || s.textBefore(limit))
			*stateBytes -= s.size - start
			if *stateBytes < 0 {
				s.charge(-*stateBytes)
				*stateBytes = 0
			}
		default:
			plausible = false
		}
		if !plausible {
			s.charge(s.size - start)
		}
	}
	if s.size > end {
		s.fail(ErrDamaged)
	}
	s.charge(end - s.size)
	s.skip(end - s.size)
}

// legacyEvent reports whether an event of the head's follows, and ends before limit.
func (s *survey) legacyEvent(head legacyHead, limit int64) bool {
	arrival := s.number()
	s.number() // its time
	s.number() // its position
	start := s.size
	if arrival > head.Arrivals || !s.textBefore(limit) || s.size-start <= int64(len("{}")) {
		return false
	}
	if hasEnvelope := s.number() == 1; !hasEnvelope {
		return true
	}
	ok := s.textBefore(limit) // the subject
	for headers := s.length(); ok && headers > 0; headers-- {
		ok = s.textBefore(limit)
		for values := s.length(); ok && values > 0; values-- {
			ok = s.textBefore(limit)
		}
	}
	return ok
}

// textBefore skips a text without charge, unless it would end after limit.
func (s *survey) textBefore(limit int64) bool {
	n := s.length()
	if s.size+n > limit {
		return false
	}
	s.skip(n)
	return s.err == nil
}
