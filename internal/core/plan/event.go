package plan

import (
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/rule"
)

// Routed is an event with its routes. It shares a block of memory with its neighbours in the input,
// so whatever keeps the event for long must copy it.
type Routed struct {
	event.Event
	Routes []Route
	inline [1]Route // backs Routes, since most events have one
}

// Route leads an event to one key of one class.
type Route struct {
	Key  string
	Hash keyed.Hash
	// Class is an index into Plan.Classes.
	Class int32
	// Start is the index of the only one of the class's Starts that the event meets, or one of the constants below.
	Start int32
	// Group is the key's group, or InChain.
	Group int16
	// Keys says which of the class's keys have given it, if there are several.
	Keys rule.KeySet
}

// InChain is the Route.Group of a class that is not of the first stage. Such routes come last.
const InChain = -1

// The values of Route.Start that are no index.
const (
	NoStart = cond.NoneMet
	// SeveralStarts also marks an event on which one gives an error or meets mixed types, which must reach the rule, to be counted there.
	SeveralStarts = cond.Undecided
	// FilterFailed marks an event that an error has kept from passing the filter. No rule takes it, but its absence
	// from a window is no recovery.
	FilterFailed = -3
)

// Ref points to a routed event, and repeats what the watermark buffer needs to know of it. The event itself is seldom
// in the cache, and a miss would stall the one goroutine that all events pass through.
type Ref struct {
	*Routed
	// Bytes is the event's logical size.
	Bytes uint32
	// Group is the key group of the event's only route into the first stage, or NoRoute or SeveralRoutes.
	Group int16
}

// The values of Ref.Group that are no group.
const (
	NoRoute       = -1
	SeveralRoutes = -2
)

// routedBytes is about what a buffered event takes beside its text.
const routedBytes = 200

// RefTo returns the Ref of an event whose routes are set.
func RefTo(r *Routed) Ref {
	ref := Ref{Routed: r, Bytes: uint32(len(r.Raw())) + routedBytes, Group: NoRoute}
	if len(r.Routes) > 1 && r.Routes[1].Group != InChain {
		ref.Group = SeveralRoutes
	} else if len(r.Routes) > 0 && r.Routes[0].Group != InChain {
		ref.Group = r.Routes[0].Group
	}
	return ref
}

// Detach returns a copy that does not keep the block of its neighbours alive.
func (r *Routed) Detach() *Routed {
	own := &Routed{Event: *r.Clone()}
	own.Routes = append(own.inline[:0], r.Routes...)
	for i := range own.Routes {
		own.Routes[i].Key = rule.CopyKey(own.Routes[i].Key, &own.Event)
	}
	return own
}

// slab allocates routed events in blocks, which saves two allocations for each event.
type slab struct {
	events []Routed
	bytes  []byte
	routes []Route
}

const (
	slabEvents = 128
	slabBytes  = 32 << 10
)

func (s *slab) copyOf(e *event.Event) *Routed {
	if len(s.events) == 0 {
		s.events = make([]Routed, slabEvents)
	}
	size := e.Size()
	if len(s.bytes) < size {
		s.bytes = make([]byte, max(size, slabBytes))
	}
	r := &s.events[0]
	e.CopyTo(&r.Event, s.bytes[:size])
	s.events, s.bytes = s.events[1:], s.bytes[size:]
	return r
}

// roomFor returns an empty slice that holds so many routes of an event.
func (s *slab) roomFor(r *Routed, routes int) []Route {
	if routes <= len(r.inline) {
		return r.inline[:0]
	}
	if len(s.routes) < routes {
		s.routes = make([]Route, max(routes, 2*slabEvents))
	}
	room := s.routes[:0:routes]
	s.routes = s.routes[routes:]
	return room
}
