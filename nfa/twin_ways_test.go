package nfa_test

import (
	"maps"
	"slices"
	"time"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// node is an element in the twin's tree. The root is a group around the whole pattern.
type node struct {
	pattern.Element
	parent   *node
	children []*node
	step     int
}

// grow builds the tree under an element, and appends its steps in written order.
func grow(e pattern.Element, parent *node, steps *[]*node) *node {
	n := &node{Element: e, parent: parent, step: len(*steps)}
	if !e.IsGroup() {
		*steps = append(*steps, n)
	}
	for _, child := range e.Group {
		n.children = append(n.children, grow(child, n, steps))
	}
	return n
}

// later returns the elements after n in its list.
func (n *node) later() []*node {
	return n.parent.children[slices.Index(n.parent.children, n)+1:]
}

func (n *node) liesIn(element *node) bool {
	return n != nil && (n == element || n.parent.liesIn(element))
}

// trailing reports whether no positive element comes after n.
func (n *node) trailing() bool {
	if n.parent == nil {
		return true
	}
	positive := func(n *node) bool { return !n.Link.Negates() }
	return !slices.ContainsFunc(n.later(), positive) && n.parent.trailing()
}

// contiguity returns the link between n's repeats.
func (n *node) contiguity() pattern.Link {
	switch {
	case n.Consecutive:
		return pattern.LinkNext
	case n.AllowCombinations:
		return pattern.LinkFollowedByAny
	}
	return pattern.LinkFollowedBy
}

// guard is a negation on a way.
type guard struct {
	*node
	takesFirst bool // the way may take the event that closes it
}

// way is one way for an attempt to go on.
type way struct {
	to       *node // nil for the way to finish
	link     pattern.Link
	repeats  map[*node]int // which repeat of the step, and of each group around it, the way leads into
	guards   []guard
	leaves   []*node // the greedy steps that it leaves or leaves out
	deadline int64
}

func (w way) guardedBy(link pattern.Link) bool {
	return slices.ContainsFunc(w.guards, func(g guard) bool { return g.Link == link })
}

// waitsFor returns the way's step or, for a way to finish, its negations.
func (w way) waitsFor() (steps []int) {
	if w.to != nil {
		return []int{w.to.step}
	}
	for _, g := range w.guards {
		steps = append(steps, g.step)
	}
	return steps
}

func with[T any](list []T, item T) []T { return append(slices.Clip(list), item) }

// walk collects the ways that open after an event.
type walk struct {
	now  int64
	ways []way
}

func (k *walk) bounded(w way, limit time.Duration) way {
	if limit > 0 {
		w.deadline = min(w.deadline, k.now+int64(limit))
	}
	return w
}

// after opens the ways from the end of one repeat of n.
func (k *walk) after(n *node, w way) {
	if n.parent == nil {
		k.finish(w)
		return
	}
	done, count := w.repeats[n], n.Count()
	belowMax := count.Max == pattern.Unbounded || done < count.Max
	if belowMax {
		k.repeat(n, w)
	}
	if done < count.Min {
		return
	}
	if n.Greedy && belowMax {
		w.leaves = with(w.leaves, n)
	}
	w.repeats = maps.Clone(w.repeats)
	delete(w.repeats, n)
	w.link = ""
	if w, passed := k.along(n.later(), w); passed {
		k.after(n.parent, w)
	}
}

func (k *walk) repeat(n *node, w way) {
	for _, next := range n.later() {
		if !next.Link.Negates() {
			break
		}
		if next.Link == pattern.LinkNotFollowedBy || w.repeats[n] >= n.Count().Min {
			w.guards = with(w.guards, guard{next, true})
		}
	}
	w.link = n.contiguity()
	k.into(n, k.bounded(w, n.Gap))
}

// along opens a way to each element up to the first required one, and reports whether it got past them all.
// A way that has no link yet uses that of the element it leads to.
func (k *walk) along(elements []*node, w way) (way, bool) {
	for _, n := range elements {
		if n.Link.Negates() {
			w.guards = with(w.guards, guard{n, false})
			continue
		}
		entry := k.bounded(w, n.Within)
		if entry.link == "" {
			entry.link = n.Link
		}
		k.into(n, entry)
		if !n.Optional {
			return w, false
		}
		if n.Greedy {
			w.leaves = with(w.leaves, n)
		}
	}
	return w, true
}

// into opens the ways that begin n's next repeat.
func (k *walk) into(n *node, w way) {
	w.repeats = maps.Clone(w.repeats)
	w.repeats[n]++
	if n.IsGroup() {
		k.along(n.children, w)
		return
	}
	w.to = n
	k.ways = append(k.ways, w)
}

func (k *walk) finish(w way) {
	w.to = nil
	w.guards = slices.DeleteFunc(slices.Clone(w.guards), func(g guard) bool { return !g.trailing() })
	for _, g := range w.guards {
		if g.Within > 0 {
			w.deadline = k.now + int64(g.Within)
		}
	}
	k.ways = append(k.ways, w)
}

func startWays(root *node) []way {
	var k walk
	k.along(root.children, way{link: pattern.LinkNext, repeats: map[*node]int{}, deadline: nfa.Never})
	return k.ways
}

// waysAfter returns the ways that open when a way has taken the last of these events.
func waysAfter(taker way, events []taken, within time.Duration) []way {
	w := way{repeats: taker.repeats, deadline: nfa.Never}
	if within > 0 {
		w.deadline = events[0].Event.time + int64(within)
	}
	k := walk{now: events[len(events)-1].Event.time}
	k.after(taker.to, w)
	return k.ways
}
