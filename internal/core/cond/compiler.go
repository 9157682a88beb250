package cond

import (
	"fmt"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/pattern"
)

// Compiler compiles expressions over one schema. It is not safe for concurrent
// use, but what it has compiled may run while it compiles more.
type Compiler struct {
	schema *event.Schema // nil in a checker
	kept   []*checked    // by a checker
	// interned is weak, since a service compiles every edit of its life with one compiler.
	interned weakMap[string, Expr]
	count    int
	slots    map[string]int // by feature
	cost     Cost
	warnings []pattern.Problem
}

// NewCompiler returns a compiler that adds the fields it meets to schema.
func NewCompiler(schema *event.Schema) *Compiler {
	return &Compiler{schema: schema, slots: map[string]int{}}
}

// NewChecker returns a compiler that finds the same problems and costs, but whose expressions cannot run and have no
// fields. As long as it is alive, no compiler parses one of its sources again.
func NewChecker() *Compiler { return &Compiler{} }

// Compile returns an expression, or else its problems in order of position.
// Expressions that read no step, key or value are one *Expr if they are equal.
func (c *Compiler) Compile(source string, scope Scope) (*Expr, []pattern.Problem) {
	return c.compile(check(source, scope, false))
}

// CompileCondition is Compile, and also refuses what can never be a boolean.
func (c *Compiler) CompileCondition(source string, scope Scope) (*Expr, []pattern.Problem) {
	return c.compile(check(source, scope, true))
}

func (c *Compiler) compile(source *checked) (*Expr, []pattern.Problem) {
	c.warnings = source.warnings
	c.cost.Length += source.cost.Length
	c.cost.Bytes += source.cost.Bytes
	if len(source.problems) > 0 {
		return nil, slices.Clone(source.problems)
	}
	if c.schema == nil {
		c.kept = append(c.kept, source)
		return c.intern(source.root), nil
	}
	return c.intern(c.bind(source.root)), nil
}

// Warnings says what will surprise in the expression that was compiled last. Callers must not change the slice.
func (c *Compiler) Warnings() []pattern.Problem { return c.warnings }

// bind returns a tree whose fields are those of the schema. It shares the branches that have none.
func (c *Compiler) bind(n *node) *node {
	args := make([]*node, len(n.args))
	for i, arg := range n.args {
		args[i] = c.bind(arg)
	}
	if n.form != formField && n.form != formFeature && slices.Equal(args, n.args) {
		return n
	}
	bound := *n
	bound.args = args
	switch {
	case n.orInEvent:
		bound.field = c.schema.EventField(n.path...)
	case n.form == formField:
		bound.field = c.schema.Field(n.path...)
	case n.form == formFeature:
		bound.index = c.slotOf(n.name)
	}
	return &bound
}

func (c *Compiler) slotOf(feature string) int {
	if _, known := c.slots[feature]; !known {
		c.slots[feature] = len(c.slots)
	}
	return c.slots[feature]
}

func (c *Compiler) intern(root *node) *Expr {
	x := &Expr{id: c.count, root: root, text: root.String()}
	x.collectReads()
	c.cost.Bytes += x.bytes()
	if !root.readsMatch() {
		// The key has the offsets of the lists and features, so that they are right for every source that shares x.
		key := x.text
		if x.lists != nil || x.computed != nil || x.features != nil || x.readsFeatures {
			key = fmt.Sprint(x.text, "\x00", x.lists, x.features, x.computed, x.readsFeatures)
		}
		if root.written != nil {
			key += "\x00" + root.source()
		}
		if known := c.interned.get(key); known != nil {
			return known
		}
		c.interned.put(key, x)
	}
	c.count++
	if c.schema != nil {
		x.test, x.value = compileTest(root), compileValue(root)
	}
	x.guard = x
	if x.readsSteps || root.written != nil && x.ReadsValues() {
		x.guard, x.onlyLast = c.guard(root, (*node).readsMatch), onlyLastOf(root)
	}
	x.plainGuard = x.guard
	if x.guard != nil && x.guard.readsFeatures {
		x.plainGuard = c.guard(x.guard.root, (*node).readsFeatures)
	}
	return x
}

func (n *node) readsMatch() bool { return n.has(formStep, formMatch) }

// guard returns the && of root's top-level parts, apart from those to leave out, or nil if none is left.
func (c *Compiler) guard(root *node, leaveOut func(*node) bool) *Expr {
	var guard *node
	for _, part := range root.parts(formAnd) {
		switch {
		case leaveOut(part):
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

// Cost is what compiling expressions has taken, whether or not they were valid or had been compiled before.
type Cost struct {
	// Length is the bytes of source, and the instructions of regular expressions.
	Length int
	// Bytes is about the memory that the results hold.
	Bytes int
}

// TakeCost returns the cost of what has been compiled since the last call.
func (c *Compiler) TakeCost() Cost {
	cost := c.cost
	c.cost = Cost{}
	return cost
}

// What the parts of an expression take, rounded up from measurements. Its regular expressions come on top.
const (
	exprBytes   = 512
	sourceBytes = 5
	nodeBytes   = 256
)

func (x *Expr) bytes() int {
	bytes := exprBytes + sourceBytes*len(x.text)
	for range x.root.all() {
		bytes += nodeBytes
	}
	return bytes
}
