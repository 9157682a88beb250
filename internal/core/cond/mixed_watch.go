package cond

import (
	"fmt"
	"math/bits"
	"slices"
	"sync"

	"github.com/cepd/cepd/internal/core/event"
)

// Watch counts the comparisons of a field with constants that meet a value of another type. It reads only the kinds of those
// fields, until one is unexpected. A comparison then counts if the filter and the tests before it let the event reach it,
// as far as the event alone tells. It is safe for concurrent use.
type Watch struct {
	rules    []Watched
	expected []event.Expectation
	suspects []*[typeCount]suspects // for each of expected, by the type that it is found to have
}

const typeCount = 7

// Watched is a rule's expressions on the offered event.
type Watched struct {
	// Rule and Class only tell the caller whose a count is.
	Rule  string
	Class int32
	// All has those that are [Expr.IsWatched]. Filter may be nil. Fields have the Names.
	All, Fields []*Expr
	Names       []string
	Filter      *Expr
}

// suspects are the comparisons that are mixed when one field has one type. They are collected when it first has.
type suspects struct {
	once   sync.Once
	groups []*group
	index  *Index // of the groups' tests
}

// group is the comparisons that the same tests lead to. Many rules can share it, and it is counted once for all.
type group struct {
	test    *Expr    // nil if every event reaches them
	fields  *Watched // nil unless the test reads a rule's fields
	members []suspect
}

type suspect struct {
	rule  *Watched
	mixed Mixed
}

// NewWatch returns the watch of some rules.
func NewWatch(rules []Watched) *Watch {
	w, places := &Watch{rules: rules}, map[*event.Field]int{}
	for _, r := range rules {
		for _, x := range r.All {
			for _, e := range x.watched {
				if at, known := places[e.Field]; known {
					w.expected[at].Kinds &= e.Kinds
				} else {
					places[e.Field] = len(w.expected)
					w.expected, w.suspects = append(w.expected, e), append(w.suspects, new([typeCount]suspects))
				}
			}
		}
	}
	return w
}

func kindsOf(t types) (kinds uint16) {
	for kind, is := range typeOfKind {
		if is&t != 0 {
			kinds |= 1 << kind
		}
	}
	return kinds
}

// watched returns the field that n compares with constants, and their types, or none.
func (n *node) watched() (*event.Field, types) {
	side := n.watchedSide()
	if side < 0 {
		return nil, 0
	}
	return n.args[side].field, typesOf(n.args[1-side].writtenValues())
}

// IsWatched reports whether x has a comparison that a [Watch] counts.
func (x *Expr) IsWatched() bool { return len(x.watched) > 0 }

func (n *node) writtenValues() []value {
	if values, isArray := n.constants(); isArray {
		return values
	}
	return []value{n.value}
}

// Tally is what watches have counted on one goroutine. The zero value is empty.
type Tally struct {
	counts map[*group]uint64
	order  []*group
}

// Check counts what env.Event meets.
func (w *Watch) Check(env *Env, tally *Tally) {
	for from := 0; from < len(w.expected); from++ {
		i, kind := env.Event.Unexpected(w.expected[from:])
		if i < 0 {
			return
		}
		from += i
		w.count(env, tally, from, typeOfKind[kind])
	}
}

func (w *Watch) count(env *Env, tally *Tally, place int, found types) {
	s := &w.suspects[place][bits.TrailingZeros8(uint8(found))]
	s.once.Do(func() { s.collect(w.rules, w.expected[place].Field, found) })
	for _, at := range s.index.Candidates(env.Event, &env.candidates) {
		if g := s.groups[at]; g.isReached(env) {
			if tally.counts == nil {
				tally.counts = map[*group]uint64{}
			}
			if tally.counts[g] == 0 {
				tally.order = append(tally.order, g)
			}
			tally.counts[g]++
		}
	}
}

func (g *group) isReached(env *Env) bool {
	if g.test == nil {
		return true
	}
	for i := 0; g.fields != nil && i < len(g.fields.Fields); i++ {
		if x := g.fields.Fields[i]; !x.readsFeatures {
			_ = env.Compute(g.fields.Names[i], x) // the rule counts its own errors
		}
	}
	reached, _ := g.test.Test(env)
	env.Computed, env.mixed = env.Computed[:0], Mixed{}
	return reached
}

// Take visits each count since the last call.
func (t *Tally) Take(visit func(rule *Watched, m Mixed, count uint64)) {
	for _, g := range t.order {
		for _, m := range g.members {
			visit(m.rule, m.mixed, t.counts[g])
		}
	}
	clear(t.counts)
	t.order = t.order[:0]
}

// collector finds the suspects of one field and type.
type collector struct {
	field  *event.Field
	found  types
	groups []*group
	byText map[string]*group

	of *Watched
	// twins has the constants of the found type that the expression compares the field with: x == 5 || x == "5" is no mistake.
	twins map[string]bool
}

// approach is the tests that an event passes on its way to a part of an expression. The zero value has none.
type approach struct {
	test  *node
	text  string
	parts int
}

// maxApproach bounds the tests of an approach, or those of a long chain would take the square of its length.
const maxApproach = 16

func (s *suspects) collect(rules []Watched, f *event.Field, found types) {
	c := collector{field: f, found: found, byText: map[string]*group{}}
	for i := range rules {
		c.of = &rules[i]
		for _, x := range c.of.All {
			if slices.Contains(x.fields, f) {
				c.expression(x)
			}
		}
	}
	tests := make([]*Expr, len(c.groups))
	for i, g := range c.groups {
		tests[i] = g.test
	}
	s.groups, s.index = c.groups, NewIndex(tests)
}

func (c *collector) expression(x *Expr) {
	c.twins = map[string]bool{}
	for n := range x.root.all() {
		if f, _ := n.watched(); f == c.field {
			for _, v := range n.args[1-n.watchedSide()].writtenValues() {
				c.twins[v.Key()] = c.twins[v.Key()] || typeOfKind[v.Kind] == c.found
			}
		}
	}
	var a approach
	if filter := c.of.Filter; filter != nil && filter != x {
		for _, part := range filter.root.parts(formAnd) {
			if !part.readsComputed() || !slices.Contains(c.of.Fields, x) {
				a = c.after(a, part, true)
			}
		}
	}
	c.visit(x.root, a)
}

func (c *collector) visit(n *node, a approach) {
	if c.isMixed(n) {
		c.add(n, a)
	}
	switch n.form {
	case formAnd, formOr:
		for _, part := range n.parts(n.form) {
			c.visit(part, a)
			a = c.after(a, part, n.form == formAnd)
		}
	case formIf:
		c.visit(n.args[0], a)
		c.visit(n.args[1], c.after(a, n.args[0], true))
		c.visit(n.args[2], c.after(a, n.args[0], false))
	default:
		for _, arg := range n.args {
			c.visit(arg, a)
		}
	}
}

func (c *collector) isMixed(n *node) bool {
	f, wanted := n.watched()
	return f == c.field && wanted != 0 && wanted&c.found == 0
}

// after adds a test that has an outcome, unless it needs more than the event or is itself a suspect.
func (c *collector) after(a approach, test *node, outcome bool) approach {
	if a.parts == maxApproach || c.isMixed(test) || test.has(formStep, formMatch, formPointer, formVariable) || test.readsFeatures() {
		return a
	}
	if !outcome {
		test = &node{form: formNot, name: "!", static: aBool, args: []*node{test}}
	}
	text := a.text + "\n" + test.String()
	if a.test != nil {
		test = &node{form: formAnd, name: "&&", static: aBool, args: []*node{a.test, test}}
	}
	return approach{test, text, a.parts + 1}
}

func (c *collector) add(n *node, a approach) {
	side := n.watchedSide()
	values := n.args[1-side].writtenValues()
	if c.twins[values[0].Key()] {
		return
	}
	g := &group{}
	if a.test != nil && a.test.readsComputed() {
		g.fields, a.text = c.of, fmt.Sprint(c.of.Class, a.text)
	}
	if c.byText[a.text] == nil {
		if a.test != nil {
			g.test = &Expr{root: a.test, test: compileTest(a.test)}
		}
		c.byText[a.text], c.groups = g, append(c.groups, g)
	}
	g = c.byText[a.text]
	if len(g.members) > 0 && g.members[len(g.members)-1].rule == c.of {
		return
	}
	sides := [2]types{typesOf(values).first(), typesOf(values).first()}
	sides[side] = c.found
	g.members = append(g.members, suspect{c.of, Mixed{n, sides[0], sides[1]}})
}

func (n *node) readsComputed() bool {
	return !n.walk(func(below *node) bool { return !below.computed })
}
