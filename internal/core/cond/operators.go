package cond

import (
	"slices"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/cepd/cepd/internal/core/event"
)

var arithmetic = map[string]operateFunc{
	"+": add, "-": subtract, "*": multiply, "/": divide, "%": remainder, "**": power, "..": span,
}

var textTests = map[string]func(text, part string) bool{
	"contains": strings.Contains, "startsWith": strings.HasPrefix, "endsWith": strings.HasSuffix,
}

func (r *resolver) unary(source *ast.UnaryNode) *node {
	// The parser gives `a not in b` as two nodes with one location. It is one
	// comparison, false for nil, where `not (a in b)` is true.
	if inner, ok := source.Node.(*ast.BinaryNode); ok && inner.Location() == source.Location() {
		return r.binary(inner, true)
	}
	n := &node{form: formUnary, name: source.Operator, args: r.resolveAll(source.Node), apply: negate}
	r.requireScalar(n.args[0])
	switch n.name {
	case "!", "not":
		return &node{form: formNot, name: "!", static: aBool, args: n.args}
	case "+":
		n.apply = unaryPlus
	}
	if n.args[0].static == aNumber {
		n.static = aNumber
	}
	return n
}

func (r *resolver) binary(source *ast.BinaryNode, negated bool) *node {
	n := &node{form: formBinary, name: source.Operator, static: aBool, args: r.resolveAll(source.Left, source.Right)}
	for i, arg := range n.args {
		if takesPlainValue(n, i) {
			n.args[i] = r.plainValue(arg)
		}
	}
	r.checkOperands(n)
	switch n.name {
	case "&&", "and":
		n.form, n.name = formAnd, "&&"
		return n
	case "||", "or":
		n.form, n.name = formOr, "||"
		return n
	case "??":
		n.form, n.static = formDefault, either(n.args[0], n.args[1])
		return n
	case "^":
		n.name = "**"
	}
	n.operate = arithmetic[n.name]
	if n.operate != nil {
		n.static = arithmeticResult(n)
		n.apply = func(env *Env, n *node, args []value) value { return n.operate(env, n, args[0], args[1]) }
		return n
	}
	n.holds = r.test(n, negated)
	n.apply = applyTest
	if negated {
		n.name = "not " + n.name
	}
	return n
}

// takesPlainValue reports whether an operand of a binary operator cannot be meant as an event.
func takesPlainValue(n *node, i int) bool {
	other := n.args[1-i]
	isPlain := other.static >= aBool && other.static <= aDuration
	switch n.name {
	case "??":
		return isPlain
	case "in":
		return i == 0 && other.static != eventList && (other.form != formArray || !slices.ContainsFunc(other.args, func(m *node) bool { return m.static == anEvent }))
	case "==", "!=":
		return isPlain || other.form == formField
	}
	return true
}

// checkOperands refuses a step beside an operator that cannot take it.
func (r *resolver) checkOperands(n *node) {
	for i, arg := range n.args {
		other := n.args[1-i]
		scalar := other.static >= aBool && other.static <= aDuration
		switch n.name {
		case "??":
		case "in":
			if i == 0 && other.form == formArray && !other.has(formStep) {
				r.requireScalar(arg)
			} else if i == 1 && arg.form == formStep && arg.static == eventList && other.static != anEvent {
				r.report(arg.offset, "%s is a list of events, not of values; write map(%[1]s, .FIELD)", arg.name)
			}
		case "==", "!=":
			// A step that is a list is empty, never nil.
			if scalar || arg.static == eventList && other.isNilLiteral() {
				r.requireScalar(arg)
			}
		default:
			r.requireScalar(arg)
		}
	}
}

// arithmeticResult returns the static type of an arithmetic operator. It assumes that an operand
// of unknown type is a number, which is enough to tell that the result is no boolean and no event.
func arithmeticResult(n *node) static {
	a, b := n.args[0].static, n.args[1].static
	switch {
	case n.name == "..":
		return aList
	case a == aString || b == aString:
		return aString
	case a == b && (a == aTime || a == aDuration) && n.name != "/":
		return aDuration
	case a == aTime || b == aTime:
		return aTime
	case a != b && (a == aDuration || b == aDuration):
		return aDuration
	}
	return aNumber
}

// test returns the implementation of an operator that gives true or false.
func (r *resolver) test(n *node, negated bool) holdsFunc {
	if (n.name == "==" || n.name == "!=") && slices.ContainsFunc(n.args, (*node).isNilLiteral) {
		wantNil := n.name == "=="
		return func(_ *Env, _ *node, a, b value) bool { return (isNil(a) && isNil(b)) == wantNil }
	}
	if accepted[n.name] != unordered {
		return comparison(n.name)
	}
	holds, forNil := holdsFunc(within), false
	switch right := n.args[1]; n.name {
	case "in":
		forNil = !negated && right.form == formArray && slices.ContainsFunc(right.args, (*node).isNilLiteral)
	case "matches":
		holds = r.matches(right)
	default:
		holds = onText(textTests[n.name])
	}
	return func(env *Env, n *node, a, b value) bool {
		if isNil(a) || isNil(b) {
			return forNil
		}
		return holds(env, n, a, b) != negated
	}
}

func onText(test func(text, part string) bool) holdsFunc {
	return func(env *Env, n *node, a, b value) bool {
		if a.Kind != event.String || b.Kind != event.String {
			env.notTexts(n, a, b)
			return false
		}
		return env.chargeText(n, len(a.Text)) && test(a.Text, b.Text)
	}
}

// notTexts fails a test of texts.
func (env *Env) notTexts(n *node, a, b value) {
	if b.Kind == event.String {
		env.noteMixed(n, typeOfKind[a.Kind], textType)
	}
	env.mismatch(n, a, b)
}
