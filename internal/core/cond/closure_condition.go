package cond

import (
	"math"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// compileTest compiles n as a condition.
func compileTest(n *node) testFunc {
	switch {
	case n.form == formNot && !n.threeValued:
		operand := compileTest(n.args[0])
		return func(env *Env) bool { return !operand(env) }
	case n.form == formAnd:
		left, right := compileTest(n.args[0]), compileTest(n.args[1])
		return func(env *Env) bool { return left(env) && right(env) }
	case n.form == formOr:
		left, right := compileTest(n.args[0]), compileTest(n.args[1])
		return func(env *Env) bool { return left(env) || right(env) }
	case n.holds != nil:
		return compileComparison(n)
	}
	operand := compileValue(n)
	return func(env *Env) bool { return env.truth(n, operand(env)) }
}

func compileComparison(n *node) testFunc {
	if test := compileFieldTest(n); test != nil {
		return test
	}
	if test := compileSetTest(n); test != nil {
		return test
	}
	if test := compileInAggregate(n); test != nil {
		return test
	}
	left, right := compileValue(n.args[0]), compileValue(n.args[1])
	return func(env *Env) bool { return n.holds(env, n, left(env), right(env)) }
}

// get returns a field of the offered event.
func (env *Env) get(f *event.Field) value {
	if env.Event == nil {
		return value{}
	}
	return env.Event.Get(f)
}

// compileFieldTest compiles the comparison of a field with a constant, or returns nil.
func compileFieldTest(n *node) testFunc {
	accept, subject, constant := accepted[n.name], n.args[0], n.args[1]
	if accept == unordered || n.inPredicate || !subject.isField() || !constant.constant {
		return nil
	}
	f, c := subject.field, constant.value
	switch {
	case c.Kind == event.String && n.name == "==":
		text := event.NewConstant(c.Text)
		return func(env *Env) bool { return env.Event != nil && env.Event.Has(f, text) }
	case c.Kind == event.Bool && n.name == "==":
		return func(env *Env) bool {
			v := env.get(f)
			return v.Kind == event.Bool && v.Bits == c.Bits
		}
	case c.IsNumber() && math.Abs(c.Float()) < 1<<53:
		// Comparing as floats is exact here: an integer large enough to be rounded stays on its side of the bound.
		bound := c.Float()
		return func(env *Env) bool {
			v := env.get(f)
			if v.IsNumber() {
				return orderOf(v.Float(), bound)&accept != 0
			}
			return n.holds(env, n, v, c)
		}
	}
	return func(env *Env) bool { return n.holds(env, n, env.get(f), c) }
}

// compileSetTest compiles `in` or `not in` an array of constants, or returns nil.
func compileSetTest(n *node) testFunc {
	members, ok := n.args[1].constants()
	if !ok || n.name != "in" && n.name != "not in" {
		return nil
	}
	subject, wanted, set := compileValue(n.args[0]), n.name == "in", newConstantSet(members)
	forNil := wanted && slices.ContainsFunc(n.args[1].args, (*node).isNilLiteral)
	return func(env *Env) bool {
		if v := subject(env); !isNil(v) {
			return set.has(env, n, v) == wanted
		}
		return forNil
	}
}

type constantSet struct {
	few    []string // the texts, if they are so few that a linear search is faster
	types  types
	texts  map[string]bool
	others map[value][]value // the other members, by their hashable form
}

func newConstantSet(members []value) *constantSet {
	const fewTexts = 6
	set := &constantSet{types: typesOf(members), texts: map[string]bool{}, others: map[value][]value{}}
	for _, m := range members {
		if m.Kind != event.String {
			set.others[hashable(m)] = append(set.others[hashable(m)], m)
			continue
		}
		set.texts[m.Text] = true
		set.few = append(set.few, m.Text)
	}
	if len(set.few) > fewTexts {
		set.few = nil
	}
	return set
}

func (s *constantSet) has(env *Env, n *node, v value) bool {
	switch {
	case s.types&typeOfKind[v.Kind] == 0:
		env.noteMixed(n, typeOfKind[v.Kind], s.types)
		return false
	case v.Kind != event.String:
		return slices.ContainsFunc(s.others[hashable(v)], func(m value) bool { return env.equal(n, v, m, 0) })
	case s.few != nil:
		return slices.Contains(s.few, v.Text)
	}
	return s.texts[v.Text]
}
