package nfa

import (
	"slices"

	"github.com/cepd/cepd/pattern"
)

// walk collects the ways out of one step. A way under construction is passed by value, so each branch extends its own.
type walk struct {
	*compiler
	from *node // nil for the ways that begin an attempt
	ways []way
}

func (c *compiler) startWays(roots []*node) []way {
	k := walk{compiler: c}
	k.enterList(roots, way{contiguity: everyEvent, limit: Never})
	for _, w := range k.ways {
		if where := c.steps[w.to].where; where != always {
			c.conditions[where].Starts = true
		}
	}
	return k.ways
}

// waysOut climbs from a step to the pattern's end. At each level the element may repeat, or be left for later ones.
func (c *compiler) waysOut(from *node) []way {
	k := walk{compiler: c, from: from}
	w := way{limit: Never}
	for n := from; n != nil; n = n.parent {
		w.level = n.level
		if n.Count().Repeats() {
			k.repeat(n, w)
		}
		w.leavesGreedy = from.Greedy
		for _, next := range n.later {
			if !next.Link.Negates() {
				w.contiguity = linkContiguity(next.Link)
				k.enter(next, w)
				if !next.Optional {
					return k.ways
				}
			}
			w = w.passingOver(next)
		}
	}
	return append(k.ways, k.finishWay(w))
}

func (k *walk) repeat(n *node, w way) {
	w.repeats = true
	w.limit = limitOf(n.Gap)
	switch {
	case n.Consecutive:
		w.contiguity = strict
	case n.AllowCombinations:
		w.contiguity = everyEvent
	default:
		w.contiguity = relaxed
	}
	for _, next := range n.later {
		if !next.Link.Negates() {
			break
		}
		if next.Link == pattern.LinkNotNext {
			w.notNextRepeat = with(w.notNextRepeat, next.step)
		} else {
			w.notFollowedBy = with(w.notFollowedBy, next.step)
		}
	}
	k.descend(n, w)
}

func (k *walk) enter(n *node, w way) {
	w.limit = min(w.limit, limitOf(n.Within))
	k.descend(n, w)
}

func (k *walk) descend(n *node, w way) {
	if n.IsGroup() {
		k.enterList(n.children, w)
		return
	}
	w.to = n.step
	w.leavesGreedy = w.leavesGreedy && n != k.from
	for outer := n; outer != nil; outer = outer.parent {
		switch {
		case outer.until == none:
		case outer.contains(k.from):
			w.untilCloses = with(w.untilCloses, outer.until)
		default:
			w.untilBlocks = with(w.untilBlocks, outer.until)
		}
	}
	k.ways = append(k.ways, w)
}

// enterList leads a way to a list's first element and, while elements are optional, to each one after it.
func (k *walk) enterList(nodes []*node, w way) {
	for _, n := range nodes {
		if !n.Link.Negates() {
			k.enter(n, w)
			if !n.Optional {
				return
			}
		}
		w = w.passingOver(n)
	}
}

// finishWay turns w into a way to finish, which only trailing negations guard.
func (k *walk) finishWay(w way) way {
	inner := func(step int) bool { return !k.leaves[step].trailing() }
	w.to, w.contiguity = finish, relaxed
	w.notNext = slices.DeleteFunc(slices.Clone(w.notNext), inner)
	w.notFollowedBy = slices.DeleteFunc(slices.Clone(w.notFollowedBy), inner)
	w.absence = len(w.notFollowedBy) > 0
	for _, step := range w.notFollowedBy {
		w.limit = min(w.limit, limitOf(k.leaves[step].Within))
	}
	return w
}

// passingOver returns the way as it is after a negation, or after an optional element that it leaves out.
func (w way) passingOver(n *node) way {
	switch {
	case n.Link == pattern.LinkNotNext:
		w.notNext = with(w.notNext, n.step)
	case n.Link == pattern.LinkNotFollowedBy:
		w.notFollowedBy = with(w.notFollowedBy, n.step)
	case n.Greedy:
		w.omitsGreedy = with(w.omitsGreedy, n.step)
	}
	return w
}

func linkContiguity(link pattern.Link) contiguity {
	switch link {
	case pattern.LinkNext:
		return strict
	case pattern.LinkFollowedByAny:
		return everyEvent
	default:
		return relaxed
	}
}

// with appends to a list that other ways may share.
func with(list []int, item int) []int { return append(slices.Clip(list), item) }
