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
// A field for which redact is true shows as "[redacted]", and so does what is
// computed from it. redact may be nil. It should also be true for a field that
// contains a secret field, or is inside one.
func (x *Expr) Why(env *Env, redact func(*event.Field) bool) string {
	for _, part := range x.root.parts(formAnd) {
		holds := compileTest(part)(env)
		if err := env.finish(); err != nil {
			return err.Error()
		}
		if !holds {
			return explain(env, part, redact)
		}
	}
	return ""
}

func explain(env *Env, part *node, redact func(*event.Field) bool) string {
	var facts []string
	for _, n := range shownParts(part, false) {
		shown := "[redacted]"
		if redact == nil || !mayLeak(n, redact) {
			shown = env.describe(n, compileValue(n)(env))
		}
		// An operand that the condition never reached may fail; it is then left out.
		if fact := shorten(n.String(), 200) + " is " + shown; env.finish() == nil && !slices.Contains(facts, fact) {
			facts = append(facts, fact)
		}
	}
	if len(facts) == 0 {
		return part.String()
	}
	return part.String() + ": " + strings.Join(facts, ", ")
}

// shownParts returns the parts of n whose values explain its result: what it reads, and what it computes from lists
// and steps. bound is set inside a predicate or a let, where a part that uses # or a variable has no value of its own.
func shownParts(n *node, bound bool) []*node {
	whole := false
	switch n.form {
	case formField, formMeta, formMember, formStep, formMatch:
		whole = true
	case formLoop:
		whole = n.static != aBool
	case formCall:
		whole = n.name == "lookup" || slices.ContainsFunc(n.args, func(arg *node) bool {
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

// mayLeak reports whether n's result may derive from a redacted field. It assumes
// so if n reads an event in any way other than by naming its fields.
func mayLeak(n *node, redact func(*event.Field) bool) bool {
	for below := range n.all() {
		if below.form == formField && redact(below.field) {
			return true
		}
		for i, arg := range below.args {
			byName := below.form == formField || below.form == formMeta
			keepsType := below.static == anEvent || below.static == eventList
			counts := below.form == formLoop && i == 0 && below.name != "reduce" && below.name != "groupBy" ||
				below.form == formCall && below.name == "len"
			if (arg.static == anEvent || arg.static == eventList) && !byName && !keepsType && !counts {
				return true
			}
		}
	}
	return false
}

// describe shows a scalar, and only the shape of anything else.
func (env *Env) describe(n *node, v value) string {
	switch {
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
