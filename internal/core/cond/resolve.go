package cond

import (
	"fmt"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/text/printable"
	"github.com/cepd/cepd/pattern"
)

// resolver turns expr's tree into nodes, and finds the load errors.
type resolver struct {
	*parsed
	scope    Scope
	problems []pattern.Problem

	variables []*node // the enclosing lets, innermost last
	loop      *node   // the loop whose predicate is being resolved
	size      int     // nodes so far
	depth     int
	foldEnv   Env // evaluates constants
	foldWork  int // the work spent on that
	// The instructions and the memory of all literal regular expressions so far.
	regexps, regexpBytes int
}

func (r *resolver) at(source ast.Node) int { return r.offset(source.Location().From) }

// report adds a problem, and returns a placeholder node that causes no further problems.
func (r *resolver) report(offset int, format string, args ...any) *node {
	problem := pattern.Problem{Offset: offset, Message: printable.Text(fmt.Sprintf(format, args...))}
	if !slices.ContainsFunc(r.problems, func(p pattern.Problem) bool { return p.Offset == offset && p.Message == problem.Message }) {
		r.problems = append(r.problems, problem)
	}
	return placeholder(offset)
}

func placeholder(offset int) *node { return &node{form: formVariable, name: "…", offset: offset} }

func (r *resolver) resolve(source ast.Node) *node {
	// The parser shares an operand in `a ?: b` and `a < b < c`. Here it is copied, so the parser's limit is not enough.
	r.size++
	if r.size > maxNodes || r.depth >= maxDepth {
		r.size = maxNodes
		return r.report(0, "the expression has over %d parts or %d levels; put long sets of values in a list", maxNodes, maxDepth)
	}
	r.depth++
	n := r.build(source)
	r.depth--
	n.inPredicate = r.loop != nil
	switch source.(type) {
	case *ast.MemberNode, *ast.SliceNode, *ast.ChainNode: // these start where their base does
	default:
		n.offset = r.at(source)
	}
	r.fold(n)
	return n
}

func (r *resolver) resolveAll(sources ...ast.Node) []*node {
	nodes := make([]*node, len(sources))
	for i, source := range sources {
		if source == nil {
			nodes[i] = literal(value{})
		} else {
			nodes[i] = r.resolve(source)
		}
	}
	return nodes
}

func (r *resolver) build(source ast.Node) *node {
	switch s := source.(type) {
	case *ast.NilNode:
		return literal(value{})
	case *ast.BoolNode:
		return literal(event.BoolValue(s.Value))
	case *ast.IntegerNode:
		if n, ok := r.unsigned[s.Location().From]; ok {
			return literal(event.UintValue(n))
		}
		return literal(intValue(s.Value))
	case *ast.FloatNode:
		return literal(event.FloatValue(s.Value))
	case *ast.StringNode:
		return literal(event.StringValue(s.Value))
	case *ast.IdentifierNode:
		return r.identifier(s.Value, r.at(s))
	case *ast.PointerNode:
		return r.pointer(s)
	case *ast.ChainNode: // every member of nil is nil, with or without ?.
		return r.resolve(s.Node)
	case *ast.MemberNode:
		base := r.resolve(s.Node)
		n := r.member(base, r.resolve(s.Property))
		n.orInEvent = n.orInEvent || base.form == formEvent && n.isField() && n.path[0] != "event"
		return n
	case *ast.SliceNode:
		return r.slice(r.resolveAll(s.Node, s.From, s.To))
	case *ast.UnaryNode:
		return r.unary(s)
	case *ast.BinaryNode:
		return r.binary(s, false)
	case *ast.ConditionalNode:
		args := r.resolveAll(s.Cond, s.Exp1, s.Exp2)
		return &node{form: formIf, args: args, static: either(args[1], args[2])}
	case *ast.ArrayNode:
		return &node{form: formArray, static: aList, args: r.resolveAll(s.Nodes...), apply: makeList}
	case *ast.MapNode:
		return r.mapLiteral(s)
	case *ast.VariableDeclaratorNode:
		return r.let(s)
	case *ast.BuiltinNode:
		return r.builtin(s)
	case *ast.CallNode:
		return r.callee(s)
	case *ast.SequenceNode:
		return r.report(r.at(s), "only the part after the last ; would count; join conditions with && or ||")
	}
	return r.report(r.at(source), `bytes are not supported; write a string, as in "text"`)
}

// either returns the static type of a result that comes from a or from b.
func either(a, b *node) static {
	if a.static == b.static {
		return a.static
	}
	return anything
}

func (r *resolver) mapLiteral(source *ast.MapNode) *node {
	n := &node{form: formMap, name: "a map key", static: aMap, apply: makeMap}
	for _, member := range source.Pairs {
		if member, ok := member.(*ast.PairNode); ok {
			n.args = append(n.args, r.resolveAll(member.Key, member.Value)...)
		}
	}
	return n
}

func (r *resolver) let(source *ast.VariableDeclaratorNode) *node {
	if source.Name == "event" {
		return r.report(r.at(source), "event is the offered event; give the variable another name")
	}
	n := &node{form: formLet, name: source.Name, args: r.resolveAll(source.Value)}
	r.variables = append(r.variables, n)
	n.args = append(n.args, r.resolve(source.Expr))
	r.variables = r.variables[:len(r.variables)-1]
	if n.namesFeature() {
		return n.args[1]
	}
	n.static = n.args[1].static
	return n
}

func (r *resolver) pointer(source *ast.PointerNode) *node {
	n := &node{form: formPointer, name: "#" + source.Name}
	switch {
	case r.loop == nil:
		return r.report(r.at(source), "%s is only known in a predicate", n.name)
	case n.name == "#":
		n.static = elementOf(r.loop.args[0])
	case n.name == "#index":
		n.static = aNumber
	case n.name != "#acc" || r.loop.name != "reduce":
		return r.report(r.at(source), "%s is not known here; write #, #index or, in reduce, #acc", n.name)
	}
	return n
}

func elementOf(list *node) static {
	if list.static == eventList {
		return anEvent
	}
	return anything
}

// fold evaluates a scalar whose arguments are all constants. If that fails, the error is left for run time,
// except that it is a load error in SQL, and for a malformed date, duration or zone.
func (r *resolver) fold(n *node) {
	if n.apply == nil || n.constant || len(n.args) == 0 || n.isListUse() || n.static == aList || r.foldWork > workLimit {
		return
	}
	args := make([]value, len(n.args))
	for i, arg := range n.args {
		if !arg.constant {
			return
		}
		args[i] = arg.value
	}
	v := n.apply(&r.foldEnv, n, args)
	r.foldWork += r.foldEnv.work
	err := r.foldEnv.finish()
	switch {
	case err == nil && !isList(v) && !isMap(v) && len(v.Text) <= maxFolded:
		n.constant, n.value = true, v
	case err == nil:
	case n.written != nil && len(r.problems) == 0, n.form == formCall && slices.Contains([]string{"date", "duration", "timezone"}, n.name):
		r.report(n.offset, "%v", err)
	}
}

// maxFolded is the longest text that is folded, so that a short source cannot pin much memory.
const maxFolded = 1 << 10
