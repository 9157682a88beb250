package engine

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
)

// arrival is an event on its way to the rules. It shares its memory with its neighbours in the input,
// so whatever keeps the event copies it.
type arrival struct {
	event  event.Event
	routes []route
	inline [1]route // most events have one route
}

// route leads an event to one key of one class.
type route struct {
	class *class
	key   string
	hash  keyed.Hash
	// starter is the one of class.starters that the event may begin an attempt of, or noStarter or severalStarters.
	starter int32
	group   int16
}

const (
	noStarter       = -1
	severalStarters = -2
)

// ticket is an arrival, and what the buffer must know of it. An arrival was written by another core, or long ago,
// and reading it there would stall the one goroutine that all events pass through.
type ticket struct {
	*arrival
	size  uint32 // logical bytes
	group int16  // that of its one route, or notOneRoute
}

const (
	notOneRoute = -1
	// arrivalOverhead is about what a buffered event takes beside its text.
	arrivalOverhead = 200
)

func ticketOf(a *arrival) ticket {
	t := ticket{arrival: a, size: uint32(len(a.event.Raw())) + arrivalOverhead, group: notOneRoute}
	if len(a.routes) == 1 {
		t.group = a.routes[0].group
	}
	return t
}

// apart returns a copy that keeps no neighbour alive.
func (a *arrival) apart() *arrival {
	own := &arrival{event: *a.event.Clone()}
	own.routes = append(own.inline[:0], a.routes...)
	for i := range own.routes {
		own.routes[i].key = ownKey(own.routes[i].key, &own.event)
	}
	return own
}

// slab hands out arrivals from blocks, which spares two allocations an event.
type slab struct {
	arrivals []arrival
	bytes    []byte
}

const (
	slabArrivals = 128
	slabBytes    = 32 << 10
)

func (s *slab) copyOf(e *event.Event) *arrival {
	if len(s.arrivals) == 0 {
		s.arrivals = make([]arrival, slabArrivals)
	}
	size := e.Size()
	if len(s.bytes) < size {
		s.bytes = make([]byte, max(size, slabBytes))
	}
	a := &s.arrivals[0]
	a.event = e.CopyTo(s.bytes[:size])
	s.arrivals, s.bytes = s.arrivals[1:], s.bytes[size:]
	return a
}
