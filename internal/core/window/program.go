// Package window keeps the windows of window rules: which events a window holds, when it is tested, and the
// running aggregates over it. It does no I/O and reads no clock, and its results are the same whether or
// not a state has been encoded and decoded on the way.
//
// [Compile] turns a [Spec] into a [Program], and each key has a [State]. Start reading at [Machine.Offer], which
// leads to aligned.go, session.go or single.go by the kind of window.
package window

import (
	"cmp"
	"slices"
	"time"

	"github.com/cepd/cepd/pattern"
)

// Spec is a rule's window. Exactly one of Tumbling, Sliding, Session, Count, Global and Monthly is set.
type Spec struct {
	Tumbling, Sliding, Session time.Duration
	Count                      int
	Global                     bool
	Every                      time.Duration // with Sliding; zero tests at each event
	EveryCount                 int           // with Count; zero means Count
	Offset                     time.Duration
	Zone                       string
	OnEvent, Purge             bool
	Keep                       int
	AllowedLateness            time.Duration
	TTL                        time.Duration // zero means 30 days
	Empty                      time.Duration
	Monthly                    bool // tumbling, by calendar months
}

// Options are the settings of a Program that do not come from the window.
type Options struct {
	// Watch asks for calls of Host.Gone. They can cost a key one more deadline.
	Watch bool
}

const defaultTTL = 30 * day

// layout is how a key's windows are stored and driven.
type layout uint8

const (
	separate layout = iota // windows on a grid, each with its own content
	paned                  // overlapping windows on a grid, which share panes
	sessions
	trailing // one window that ends at the newest event
	counted  // one window of a number of events
	global   // one window without an end
)

// Program is a compiled window with its aggregates. It is read-only, so goroutines may share it.
type Program struct {
	spec       Spec
	aggregates []Aggregate
	watch      bool
	layout     layout
	grid       grid
	// rowLimit is the most events that a window holds, if it stores them one by one so that they can leave.
	// It is zero if events are merged as they come.
	rowLimit int
	// lifetime is how long a session or a single window lasts after its last event.
	lifetime        int64
	lateness, empty int64
}

// Compile checks a window, whose aggregates come from ParseAggregate and have passed [Spec.CheckSpan].
// It returns a program or every problem.
func Compile(spec Spec, aggregates []Aggregate, options Options) (*Program, []pattern.Problem) {
	zone, problems := check(spec)
	if len(problems) > 0 {
		return nil, problems
	}
	p := &Program{
		spec: spec, aggregates: slices.Clone(aggregates), watch: options.Watch, rowLimit: spec.Keep,
		lifetime: int64(cmp.Or(spec.Session, spec.Sliding, spec.TTL, defaultTTL)),
		lateness: int64(spec.AllowedLateness), empty: int64(spec.Empty),
	}
	for i := range p.aggregates {
		if a := &p.aggregates[i]; a.Over == spec.Sliding {
			a.Over = 0
		}
	}
	switch {
	case spec.Monthly:
		p.grid = monthlyGrid(spec.Offset, zone)
	case spec.slide() > 0:
		p.grid = newGrid(cmp.Or(spec.Tumbling, spec.Sliding), spec.slide(), spec.Offset, zone)
		if spec.overlaps() && !spec.OnEvent {
			p.layout = paned
		}
	case spec.Session > 0:
		p.layout = sessions
	case spec.Sliding > 0:
		p.layout, p.rowLimit = trailing, cmp.Or(spec.Keep, unlimited)
	case spec.Global:
		p.layout = global
	default:
		p.layout = counted
		if spec.overlaps() {
			p.rowLimit = cmp.Or(spec.Keep, spec.Count)
		}
	}
	return p, nil
}

// TakesLate reports whether late events should be given to Machine.OfferLate.
func (p *Program) TakesLate() bool { return p.lateness > 0 }

func (p *Program) onGrid() bool { return p.layout == separate || p.layout == paned }

// Shape returns the spec without its time limits. A state can continue under any program with the same shape and aggregates.
func (s Spec) Shape() Spec {
	s.TTL, s.Empty, s.AllowedLateness = 0, 0, 0
	return s
}

// slide is the time between the starts of windows on a grid, or the longest such time. It is zero for other windows.
func (s Spec) slide() time.Duration {
	if s.Monthly {
		return longestMonth
	}
	if s.Sliding > 0 {
		return s.Every
	}
	return s.Tumbling
}

// overlaps reports whether every lets an event lie in several windows.
func (s Spec) overlaps() bool {
	return s.Every > 0 && s.Every < s.Sliding || s.EveryCount > 0 && s.EveryCount < s.Count
}
