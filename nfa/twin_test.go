package nfa_test

import (
	"cmp"
	"maps"
	"slices"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// twin is a slow, obvious matcher that shares no code with the package: attempts and ways are plain lists, and ways
// are found by walking the pattern's tree.
type twin struct {
	scenario
	holds   func(source string, e event, eventsOf func(step string) []event) bool
	root    *node
	steps   []*node
	live    []*attempt
	held    []result
	results []result
}

type attempt struct {
	events []taken
	ways   []way
	waited bool // it became a match by waiting, so it is no timeout
}

func newTwin(s scenario) *twin {
	t := &twin{scenario: s, holds: holds}
	t.root = grow(pattern.Element{Group: s.pattern.Elements}, nil, &t.steps)
	return t
}

// run offers the events and ends the input. It stops reading once more than limit attempts are open, and returns how
// many events it read.
func (t *twin) run(limit int) (read int) {
	for ; read < len(t.events) && len(t.live) <= limit; read++ {
		t.passDeadlines(t.events[read].time)
		t.offer(t.events[read])
	}
	t.passDeadlines(nfa.Never - 1)
	for _, a := range t.live {
		a.close(func(w way) bool { return w.to != nil })
		t.finish(a, a.last().Event.time)
	}
	t.live = nil
	t.settle()
	return read
}

func (a *attempt) last() taken { return a.events[len(a.events)-1] }

func (a *attempt) close(closes func(way) bool) { a.ways = slices.DeleteFunc(a.ways, closes) }

func (t *twin) eventsOf(a *attempt) func(step string) []event {
	return func(step string) (events []event) {
		for _, took := range a.events {
			if t.steps[took.Step].Name == step {
				events = append(events, took.Event)
			}
		}
		return events
	}
}

func (t *twin) meets(source string, e event, a *attempt) bool {
	return source == "" || t.holds(source, e, t.eventsOf(a))
}

func (t *twin) offer(e event) {
	var born []*attempt
	for _, a := range t.live {
		born = append(born, t.children(a, t.show(a, e), e)...)
		t.finish(a, a.last().Event.time)
	}
	start := &attempt{ways: startWays(t.root)}
	born = append(born, t.children(start, t.show(start, e), e)...)
	for _, a := range born {
		if slices.ContainsFunc(a.ways, func(w way) bool { return w.to == nil && len(w.guards)+len(w.leaves) == 0 }) {
			t.match(a, e.time)
		}
	}
	t.live = append(t.live, born...)
	t.settle()
}

// show closes the ways that the event closes, and returns those that take it.
func (t *twin) show(a *attempt, e event) (takers []way) {
	var canTake []*node
	for _, w := range a.ways {
		if takes, _ := t.see(a, w, e); takes {
			canTake = append(canTake, w.to)
		}
	}
	var open []way
	for _, w := range a.ways {
		if slices.ContainsFunc(w.leaves, func(n *node) bool { return n != w.to && slices.Contains(canTake, n) }) {
			continue
		}
		takes, closes := t.see(a, w, e)
		if takes {
			takers = append(takers, w)
		}
		if !closes {
			w.guards = slices.DeleteFunc(slices.Clone(w.guards), func(g guard) bool { return g.Link == pattern.LinkNotNext })
			open = append(open, w)
		}
	}
	a.ways = open
	return takers
}

// see tells what an event does to a way, greed aside.
func (t *twin) see(a *attempt, w way, e event) (takes, closes bool) {
	for _, g := range w.guards {
		if t.meets(g.Where, e, a) {
			if g.Link == pattern.LinkNotNext && !g.takesFirst {
				return false, true
			}
			closes = true
		}
	}
	if w.to == nil {
		return false, closes
	}
	takes = t.meets(w.to.Where, e, a)
	closes = closes || w.link == pattern.LinkNext || w.link == pattern.LinkFollowedBy && takes
	for n := w.to; n != nil; n = n.parent {
		if n.Until != "" && t.meets(n.Until, e, a) {
			takes = false
			closes = closes || len(a.events) > 0 && t.steps[a.last().Step].liesIn(n)
		}
	}
	return takes, closes
}

// children returns one new attempt for each step that takes the event.
func (t *twin) children(parent *attempt, takers []way, e event) (born []*attempt) {
	for i, w := range takers {
		if slices.ContainsFunc(takers[:i], func(v way) bool { return maps.Equal(v.repeats, w.repeats) }) {
			continue // it would only open the same ways again
		}
		at := slices.IndexFunc(born, func(a *attempt) bool { return a.last().Step == w.to.step })
		if at < 0 {
			at = len(born)
			born = append(born, &attempt{events: with(parent.events, taken{Step: w.to.step, Event: e})})
		}
		born[at].ways = append(born[at].ways, waysAfter(w, born[at].events, t.pattern.Within)...)
	}
	return born
}

// finish makes the attempt a match if a way to finish has nothing left to wait for.
func (t *twin) finish(a *attempt, time int64) {
	for _, w := range a.ways {
		growing := slices.ContainsFunc(a.ways, func(other way) bool { return slices.Contains(w.leaves, other.to) })
		if w.to == nil && len(w.guards) == 0 && !growing {
			a.waited = len(w.leaves) > 0
			t.match(a, time)
			return
		}
	}
}

func (t *twin) match(a *attempt, time int64) {
	a.close(func(w way) bool { return w.to == nil })
	if t.meets(t.having, a.last().Event, a) {
		t.held = append(t.held, result{events: a.events, time: time})
	}
}

func (t *twin) passDeadlines(upTo int64) {
	for {
		due := nfa.Never
		for _, a := range t.live {
			for _, w := range a.ways {
				due = min(due, w.deadline)
			}
		}
		if due > upTo {
			return
		}
		for _, a := range t.live {
			t.expire(a, due)
		}
		t.settle()
	}
}

func (t *twin) expire(a *attempt, due int64) {
	var waitingFor []int
	for _, w := range a.ways {
		if w.deadline == due {
			waitingFor = append(waitingFor, w.waitsFor()...)
		}
	}
	a.close(func(w way) bool { return w.to != nil && w.deadline == due })
	t.finish(a, due)
	if slices.ContainsFunc(a.ways, func(w way) bool { return w.deadline == due && w.guardedBy(pattern.LinkNotFollowedBy) }) {
		a.waited = true
		t.match(a, due)
	}
	a.close(func(w way) bool { return w.deadline == due })
	if len(a.ways) == 0 && !a.waited {
		slices.Sort(waitingFor)
		t.results = append(t.results, result{timeout: true, events: a.events, time: due, waitingFor: slices.Compact(waitingFor)})
	}
}

// settle forgets the attempts that have no way left, and applies the skip strategy.
func (t *twin) settle() {
	t.live = slices.DeleteFunc(t.live, func(a *attempt) bool { return len(a.ways) == 0 })
	slices.SortFunc(t.held, byPreference)
	for len(t.held) > 0 {
		best := t.held[0]
		older := func(a *attempt) bool { return a.events[0].Event.arrival < best.events[0].Event.arrival }
		if t.skips() && slices.ContainsFunc(t.live, older) {
			return
		}
		t.results = append(t.results, best)
		cut := t.cut(best.events)
		t.live = slices.DeleteFunc(t.live, func(a *attempt) bool { return a.events[0].Event.arrival < cut })
		t.held = slices.DeleteFunc(t.held[1:], func(m result) bool { return m.events[0].Event.arrival < cut })
	}
}

func byPreference(x, y result) int {
	a, b := x.events, y.events
	byEvent := func(a, b taken) int { return cmp.Compare(a.Event.arrival, b.Event.arrival) }
	return cmp.Or(
		byEvent(a[0], b[0]),
		byEvent(a[len(a)-1], b[len(b)-1]),
		cmp.Compare(len(b), len(a)),
		slices.CompareFunc(a, b, byEvent),
		slices.CompareFunc(a, b, func(a, b taken) int { return cmp.Compare(a.Step, b.Step) }),
	)
}

// cut returns the first arrival at which an attempt may start and outlive the match.
func (t *twin) cut(match []taken) uint64 {
	named := t.eventsOf(&attempt{events: match})(t.pattern.Skip.Step)
	switch strategy := t.pattern.Skip.Strategy; {
	case strategy == pattern.SkipToNext:
		return match[0].Event.arrival + 1
	case strategy == pattern.SkipPastLastEvent:
		return match[len(match)-1].Event.arrival + 1
	case strategy == pattern.SkipToFirst && len(named) > 0:
		return named[0].arrival
	case strategy == pattern.SkipToLast && len(named) > 0:
		return named[len(named)-1].arrival
	}
	return 0
}
