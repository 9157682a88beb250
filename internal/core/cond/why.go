package cond

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// Why returns the first && part of x that fails and the values that it read,
// as in "amount >= 100: amount is 40", or the error. It returns "" if x is true.
//
// A value for whose name secret is true shows as "[redacted]", and so does what is
// computed from it. secret may be nil. It should also be true for a field that
// contains a secret field, or is inside one.
func (x *Expr) Why(env *Env, secret func(name string) bool) string {
	for _, part := range x.root.parts(formAnd) {
		holds := compileTest(part)(env)
		if err := env.finish(); err != nil {
			return err.Error()
		}
		if !holds {
			return explain(env, part, secret)
		}
	}
	return ""
}

func explain(env *Env, part *node, secret func(name string) bool) string {
	var facts []string
	for _, n := range shownParts(part, false) {
		shown := mask
		if secret == nil || !mayShow(n, secret) {
			shown = env.describe(n, compileValue(n)(env))
		}
		// An operand that the condition never reached may fail; it is then left out.
		if fact := shorten(n.source(), 200) + " is " + shown; env.finish() == nil && !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	if len(facts) == 0 {
		return part.source()
	}
	return part.source() + ": " + strings.Join(facts, ", ")
}

// shownParts returns the parts of n whose values explain its result: what it reads, and what it computes from lists
// and steps. bound is set inside a predicate or a let, where a part that uses # or a variable has no value of its own.
func shownParts(n *node, bound bool) []*node {
	whole := n.isLeaf
	switch n.form {
	case formField, formMeta, formMember, formStep, formMatch, formFeature:
		whole = true
	case formLoop:
		whole = whole || n.static != aBool
	case formCall:
		whole = whole || n.name == "lookup" || slices.ContainsFunc(n.args, func(arg *node) bool {
			return arg.form == formStep || arg.form == formLoop
		})
	default:
	}
	if whole && !n.constant && (!bound || !n.has(formPointer, formVariable)) {
		return []*node{n}
	}
	var found []*node
	for i, arg := range n.args {
		found = append(found, shownParts(arg, bound || i == 1 && (n.form == formLoop || n.form == formLet))...)
	}
	return found
}

// describe shows a scalar, and only the shape of anything else.
func (env *Env) describe(n *node, v value) string {
	switch {
	case isNil(v) && n.written != nil:
		return "NULL"
	case isNil(v):
		return "nil"
	case isList(v):
		return fmt.Sprintf("a list of %d", len(env.elements(n, v)))
	case v.Kind == kindEvent:
		return "an event"
	case isMap(v):
		return "a map"
	case v.Kind == event.String:
		return string(event.AppendString(nil, shorten(v.Text, 100)))
	}
	return v.Key()
}
