package cond

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/pattern"
)

// This file turns SQL's syntax tree into the nodes that conditions are made of.

// SQLScope says what the columns and the calls over several rows stand for. In the zero value a column is a field
// of the offered event, and there are no such calls.
type SQLScope struct {
	// Leaf, if set, is asked about each part of an expression, outermost first.
	Leaf func(sql.Expr) (Leaf, bool)
	// Part, if set, lets messages show a Value as what it stands for.
	Part *sql.Part
}

// Leaf is what a scope puts in the place of a part of an expression.
type Leaf struct {
	build  func(r *sqlResolver, offset int) *node
	static static
	from   *Expr
}

// ComputedLeaf is one of the rule's fields for the offered event, which has read a feature.
func ComputedLeaf(name string) Leaf {
	return Leaf{build: func(*sqlResolver, int) *node {
		n := field(offered(), name)
		n.computed, n.fromFeature = true, true
		return n
	}}
}

// ValueLeaf is one of Env.Values.
func ValueLeaf(index int) Leaf {
	return Leaf{build: func(*sqlResolver, int) *node { return valueNode(index) }}
}

func valueNode(index int) *node {
	return &node{form: formMatch, name: fmt.Sprint("$", index), index: index, apply: readValue}
}

// KeyLeaf is a part of Env.Key. A key is text, so the value at an index of Env.Values is taken instead unless it is nil.
func KeyLeaf(part, index int) Leaf {
	return Leaf{build: func(*sqlResolver, int) *node {
		text := &node{form: formMatch, name: "key", apply: func(env *Env, _ *node, _ []value) value { return keyPart(env.Key[part]) }}
		return &node{form: formDefault, name: "??", args: []*node{valueNode(index), text}}
	}}
}

// InlineLeaf is an expression in a scope of its own.
func InlineLeaf(x sql.Expr, scope SQLScope) Leaf {
	return Leaf{build: func(r *sqlResolver, _ int) *node {
		outer := r.names
		r.names.Leaf = scope.Leaf
		defer func() { r.names = outer }()
		return new(*r.resolveSQL(x))
	}}
}

// RefusedLeaf is a load error.
func RefusedLeaf(format string, args ...any) Leaf {
	return Leaf{build: func(r *sqlResolver, offset int) *node { return r.report(offset, format, args...) }}
}

// As says that the leaf is of a kind, unless it is NULL. event.Nil says nothing.
func (l Leaf) As(kind event.Kind) Leaf {
	l.static = literal(value{Kind: kind}).static
	return l
}

// Of says that the leaf is picked or summed from the results of x, which may be nil. It is then as secret as they are,
// and a timestamp or an interval if they are.
func (l Leaf) Of(x *Expr) Leaf {
	if x == nil {
		return l
	}
	l.from = x
	return l.As(x.TimeKind())
}

// CompileSQL returns an expression, or else its problems in order of position.
func (c *Compiler) CompileSQL(x sql.Expr, scope SQLScope) (*Expr, []pattern.Problem) {
	return c.compile(checkSQL(x, scope, false))
}

// CompileSQLCondition is CompileSQL, and also refuses what can never be a boolean.
func (c *Compiler) CompileSQLCondition(x sql.Expr, scope SQLScope) (*Expr, []pattern.Problem) {
	return c.compile(checkSQL(x, scope, true))
}

// NullKey is the text of a key's part that is NULL. No event gives it, since it is not UTF-8.
const NullKey = "\xff"

// SQLKey returns x, which may be nil, with NullKey in the place of NULL.
func (c *Compiler) SQLKey(x *Expr) *Expr {
	if x == nil {
		return nil
	}
	return c.intern(&node{form: formDefault, name: "??", args: []*node{x.root, literal(event.StringValue(NullKey))}, written: x.root.written})
}

func checkSQL(x sql.Expr, scope SQLScope, condition bool) *checked {
	r := sqlResolver{names: scope}
	root := r.resolveSQL(x)
	if condition {
		r.requireBoolean(root)
	}
	slices.SortStableFunc(r.problems, func(a, b pattern.Problem) int { return a.Offset - b.Offset })
	var v reviewer
	if condition && len(r.problems) == 0 {
		v.review(root)
	}
	return &checked{root: root, problems: r.problems, warnings: v.warnings, cost: Cost{Length: r.size + r.regexps, Bytes: r.regexpBytes}}
}

// sqlSource is the SQL that a node comes from. It is printed only for a message.
type sqlSource struct {
	x    sql.Expr
	part *sql.Part
}

func (s *sqlSource) String() string {
	if s.part == nil {
		return s.x.String()
	}
	return s.part.Inline(s.x).String()
}

type sqlResolver struct {
	resolver
	names SQLScope
	// current is the source of the node that is being built, and of any that it needs beside its operands.
	current *sqlSource
}

func (r *sqlResolver) resolveSQL(x sql.Expr) *node {
	r.size++
	if r.size > maxNodes || r.depth >= maxDepth {
		r.size = maxNodes
		if len(r.problems) == 0 {
			r.report(x.Offset(), "the expression has over %d parts or %d levels; put long sets of values in a list", maxNodes, maxDepth)
		}
		return placeholder(x.Offset())
	}
	outer := r.current
	r.depth++
	r.current = &sqlSource{x, r.names.Part}
	n := r.finish(r.buildSQL(x))
	r.depth--
	r.current = outer
	return n
}

// finish gives a node its source, and its value if that is constant.
func (r *sqlResolver) finish(n *node) *node {
	n.offset = r.current.x.Offset()
	if r.size < maxNodes { // a larger one may be too long to print
		n.written = r.current
	}
	r.fold(n)
	return n
}

func (r *sqlResolver) resolveEach(all []sql.Expr) []*node {
	nodes := make([]*node, len(all))
	for i, x := range all {
		nodes[i] = r.resolveSQL(x)
	}
	return nodes
}

func (r *sqlResolver) buildSQL(x sql.Expr) *node {
	if r.names.Leaf != nil {
		if leaf, ok := r.names.Leaf(x); ok {
			n := leaf.build(r, x.Offset())
			n.static, n.from, n.isLeaf = cmp.Or(leaf.static, n.static), cmp.Or(leaf.from, n.from), true
			return n
		}
	}
	switch x := x.(type) {
	case *sql.Literal:
		return literal(x.Value)
	case *sql.Column:
		if x.Star {
			return r.report(x.Offset(), "* stands only in COUNT(*) or by itself after SELECT; name a column")
		}
		return r.column(x)
	case *sql.Operation:
		return r.operation(x)
	case *sql.Cast:
		return r.cast(r.resolveSQL(x.Value), x)
	case *sql.Member:
		return r.memberOf(r.resolveSQL(x.Of), x.Name)
	case *sql.Call:
		return r.sqlCall(x)
	}
	return r.report(x.Offset(), "a window's results cannot be read here")
}

// column returns a column of the offered event, or the whole event.
func (r *sqlResolver) column(c *sql.Column) *node {
	n := offered()
	for i, name := range c.Path {
		if i == 0 && metaNames[name] != anything {
			n = meta(n, name)
		} else {
			n = r.memberOf(n, name)
		}
	}
	return n
}

func (r *sqlResolver) memberOf(base *node, name string) *node {
	n := r.member(base, literal(event.StringValue(name)))
	if n == base {
		n.static = anything
	}
	return n
}

func (r *sqlResolver) requireBoolean(n *node) {
	if n.static != anything && n.static != aBool {
		r.report(n.offset, "%s is %s, not a condition; compare it with something", shorten(n.source(), 60), staticNames[n.static])
	}
}
