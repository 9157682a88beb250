package cond

import (
	"fmt"
	"maps"
	"slices"
	"weak"

	"github.com/cepd/cepd/internal/core/event"
)

// Compiler compiles expressions over one schema. It is not safe for concurrent
// use, but what it has compiled may run while it compiles more.
type Compiler struct {
	schema *event.Schema
	// interned is weak, since a service compiles every edit of its life with one compiler.
	interned map[string]weak.Pointer[Expr]
	sweepAt  int // the size of interned at which dead entries are next removed
	count    int
	cost     Cost
}

// NewCompiler returns a compiler that adds the fields it meets to schema.
func NewCompiler(schema *event.Schema) *Compiler {
	return &Compiler{schema: schema, interned: map[string]weak.Pointer[Expr]{}}
}

// Compile returns an expression, or else its problems in order of position.
// Expressions that read no step, key or value are one *Expr if they are equal.
func (c *Compiler) Compile(source string, scope Scope) (*Expr, []Problem) {
	return c.compile(source, scope, false)
}

// CompileCondition is Compile, and also refuses what can never be a boolean.
func (c *Compiler) CompileCondition(source string, scope Scope) (*Expr, []Problem) {
	return c.compile(source, scope, true)
}

func (c *Compiler) compile(source string, scope Scope, condition bool) (*Expr, []Problem) {
	c.cost.Length += min(len(source), maxSource)
	syntax, problem := parse(source)
	if problem != nil {
		return nil, []Problem{*problem}
	}
	r := resolver{parsed: syntax, scope: scope}
	root := r.resolve(syntax.root)
	c.cost.Length += r.regexps
	c.cost.Bytes += r.regexpBytes
	r.checkListUses(root, false)
	if condition {
		r.requireCondition(root)
	}
	if len(r.problems) > 0 {
		slices.SortStableFunc(r.problems, func(a, b Problem) int { return a.Offset - b.Offset })
		return nil, r.problems
	}
	for n := range root.all() {
		if n.form == formField {
			n.field = c.schema.Field(n.path...)
		}
	}
	return c.intern(root), nil
}

// requireCondition refuses n, or an operand of its logic, if it is never a boolean.
func (r *resolver) requireCondition(n *node) {
	switch {
	case n.form == formAnd || n.form == formOr || n.form == formNot:
		for _, arg := range n.args {
			r.requireCondition(arg)
		}
	case n.form == formStep:
		r.requireScalar(n)
	case n.static != anything && n.static != aBool:
		r.report(n.offset, "%s is %s, not a condition; compare it with something", shorten(n.String(), 60), staticNames[n.static])
	case n.constant && n.value.Kind != event.Bool:
		r.report(n.offset, "%s is never true or false", shorten(n.String(), 60))
	}
}

func (c *Compiler) intern(root *node) *Expr {
	x := &Expr{id: c.count, root: root, text: root.String()}
	x.noteReads()
	c.cost.Bytes += x.bytes()
	if !root.has(formStep, formMatch) {
		// With the lists' offsets in the key, they are right for every source that shares x.
		key := fmt.Sprint(x.text, x.lists)
		if known := c.interned[key].Value(); known != nil {
			return known
		}
		c.sweep()
		c.interned[key] = weak.Make(x)
	}
	c.count++
	x.test, x.value, x.guard = compileTest(root), compileValue(root), x
	if x.readsSteps {
		x.guard = c.guard(root)
	}
	return x
}

func (c *Compiler) sweep() {
	if len(c.interned) >= c.sweepAt {
		maps.DeleteFunc(c.interned, func(_ string, x weak.Pointer[Expr]) bool { return x.Value() == nil })
		c.sweepAt = 2*len(c.interned) + 1
	}
}

func (c *Compiler) guard(root *node) *Expr {
	var guard *node
	for _, part := range root.parts(formAnd) {
		switch {
		case part.has(formStep, formMatch):
		case guard == nil:
			guard = part
		default:
			guard = &node{form: formAnd, name: "&&", static: aBool, args: []*node{guard, part}}
		}
	}
	if guard == nil {
		return nil
	}
	return c.intern(guard)
}
