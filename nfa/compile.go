package nfa

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/cepd/cepd/pattern"
)

// Compile turns a pattern into a program. If the pattern has problems, the program cannot run,
// but it still lists the steps and conditions, so that those can be checked at the same time.
func Compile(p pattern.Pattern, limits pattern.Limits) (*Program, []pattern.Problem) {
	problems := p.Validate(limits)
	c := compiler{Program: &Program{within: limitOf(p.Within), skip: p.Skip.Strategy}}
	if c.skip == "" {
		c.skip = pattern.NoSkip
	}
	roots := c.number(p.Elements, nil, []string{"pattern"})
	c.skipStep = slices.IndexFunc(c.steps, func(s step) bool { return s.Name == p.Skip.Step })
	if len(problems) > 0 {
		return c.Program, problems
	}
	c.start = c.startWays(roots)
	for _, leaf := range c.leaves {
		if !leaf.Link.Negates() {
			c.addFans(leaf.step, c.waysOut(leaf))
		}
		if c.weight > maxWeight || len(c.fans) > math.MaxUint16 {
			return c.Program, []pattern.Problem{{Path: []string{"pattern"}, Message: "the pattern has too many optional steps and repeating groups; split the rule"}}
		}
	}
	c.opening = openingOf(c.Program)
	return c.Program, nil
}

type compiler struct {
	*Program
	leaves []*node // by step
}

// maxWeight keeps a program under about 40 MB. 256 optional steps in a row weigh a quarter of it.
const (
	maxWeight   = 1 << 21
	wayWeight   = 16
	weightBytes = 20
)

// node is an element in the pattern's tree.
type node struct {
	pattern.Element
	parent   *node
	children []*node
	later    []*node // the siblings after it
	level    int     // how many groups are around it
	step     int     // its number, or none for a group
	until    int     // its condition, or none
}

func (n *node) contains(inner *node) bool {
	for ; inner != nil; inner = inner.parent {
		if inner == n {
			return true
		}
	}
	return false
}

// trailing reports whether no positive element comes after the node.
func (n *node) trailing() bool {
	for ; n != nil; n = n.parent {
		if slices.ContainsFunc(n.later, func(l *node) bool { return !l.Link.Negates() }) {
			return false
		}
	}
	return true
}

// number builds the tree, and gives the steps and conditions their numbers.
func (c *compiler) number(elements []pattern.Element, parent *node, path []string) []*node {
	nodes := make([]*node, len(elements))
	for i, e := range elements {
		n := &node{Element: e, parent: parent, later: nodes[i+1:], step: none, until: none}
		if parent != nil {
			n.level = parent.level + 1
		}
		nodes[i] = n
		at := append(slices.Clip(path), strconv.Itoa(i))
		switch {
		case !e.IsGroup():
			c.addStep(n, at)
		case n.level < pattern.MaxGroupDepth:
			n.children = c.number(e.Group, n, append(slices.Clip(at), string(e.Link)))
		}
		if e.Until != "" {
			n.until = c.addCondition(e.Until, at, "until")
		}
	}
	return nodes
}

func (c *compiler) addStep(n *node, path []string) {
	s := step{Step: Step{Name: n.Name, Negation: n.Link.Negates()}, where: always, greedy: n.Greedy}
	for outer := n; outer != nil; outer = outer.parent {
		s.levels = append(s.levels, outer.Count())
		s.List = s.List || outer.Count().Repeats()
	}
	slices.Reverse(s.levels)
	n.step = len(c.steps)
	c.hasGreedy = c.hasGreedy || n.Greedy
	c.steps, c.leaves = append(c.steps, s), append(c.leaves, n)
	if n.Where != "" {
		c.steps[n.step].where = c.addCondition(n.Where, path, "where")
	}
}

func (c *compiler) addCondition(source string, path []string, key string) int {
	c.conditions = append(c.conditions, Condition{Source: source, Path: append(slices.Clip(path), key), Step: len(c.steps) - 1})
	return len(c.conditions) - 1
}

// addFans stores a step's ways, and works out which conditions they watch.
func (c *compiler) addFans(from int, ways []way) {
	c.steps[from].firstFan = len(c.fans)
	for part := range slices.Chunk(ways, fanWidth) {
		f := fan{from: from, ways: part, finish: none}
		for i := range part {
			w := &part[i]
			if w.to == finish {
				f.finish = i
			}
			c.weight += wayWeight + len(w.omitsGreedy) + len(w.notNext) + len(w.notFollowedBy) + len(w.untilCloses) + len(w.untilBlocks)
			watched := c.watched(w)
			f.watchFresh |= watched
			if w.contiguity == strict || len(w.notNext)+len(w.notNextRepeat) > 0 {
				f.watchFresh |= anyEvent
			}
			if w.contiguity != strict {
				f.watchLater |= watched
			}
		}
		c.fans = append(c.fans, f)
	}
	c.steps[from].endFan = len(c.fans)
}

// watched returns the conditions on which a way can take an event or close, and sets their Advances.
func (c *compiler) watched(w *way) (set watchSet) {
	conditions := slices.Clone(w.untilCloses)
	if w.to != finish {
		conditions = append(conditions, c.steps[w.to].where)
	}
	for _, negation := range w.notFollowedBy {
		conditions = append(conditions, c.steps[negation].where)
	}
	for _, condition := range conditions {
		set |= watch(condition)
		if condition != always {
			c.conditions[condition].Advances = true
		}
	}
	return set
}

// limitOf converts a time limit, in which zero means that there is none.
func limitOf(d time.Duration) int64 {
	if d == 0 {
		return Never
	}
	return min(int64(d), Never-1)
}
