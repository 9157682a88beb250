package cond

import (
	"fmt"
	"maps"
	"slices"

	"github.com/expr-lang/expr/ast"

	"github.com/cepd/cepd/internal/text/suggest"
)

// loops are the functions that take a predicate, with the types of their results.
var loops = map[string]static{
	"all": aBool, "any": aBool, "none": aBool, "one": aBool,
	"count": aNumber, "sum": aNumber, "distinct": aNumber, "findIndex": aNumber, "findLastIndex": aNumber,
	"filter": aList, "map": aList, "sortBy": aList, "groupBy": aMap,
	"find": anything, "findLast": anything, "reduce": anything,
}

func (r *resolver) builtin(source *ast.BuiltinNode) *node {
	name := source.Name
	if r.distinct[source.Location().From] {
		name = "distinct"
	}
	if _, ok := loops[name]; ok {
		return r.loopCall(name, source.Arguments)
	}
	return r.call(name, r.at(source), source.Arguments)
}

func (r *resolver) loopCall(name string, sources []ast.Node) *node {
	n := &node{form: formLoop, name: name, static: loops[name], args: r.resolveAll(sources[0])}
	list := n.args[0]
	if list.static == anEvent {
		return r.notAList(list)
	}
	outer := r.loop
	r.loop = n
	var predicate ast.Node = &ast.PointerNode{}
	if len(sources) > 1 {
		predicate = sources[1]
	} else if list.static == eventList {
		r.report(list.offset, "%s needs to know what to read of each event; write %[1]s(%s, .FIELD), or len(%[2]s) to count them",
			name, shorten(list.String(), 60))
	}
	if block, ok := predicate.(*ast.PredicateNode); ok {
		predicate = block.Node
	}
	n.args = append(n.args, r.resolve(predicate))
	r.loop = outer
	if len(sources) > 2 {
		n.args = append(n.args, r.resolve(sources[2]))
	}
	switch {
	case name == "find" || name == "findLast":
		n.static = elementOf(list)
	case (name == "filter" || name == "sortBy") && list.static == eventList:
		n.static = eventList
	}
	return n
}

func (r *resolver) callee(source *ast.CallNode) *node {
	switch callee := source.Callee.(type) {
	case *ast.IdentifierNode:
		return r.call(callee.Value, r.at(source), source.Arguments)
	case *ast.MemberNode:
		if name, ok := callee.Property.(*ast.StringNode); ok {
			return r.method(name.Value, r.at(source), append([]ast.Node{callee.Node}, source.Arguments...))
		}
	}
	return r.report(r.at(source), "only a function can be called")
}

func (r *resolver) method(name string, offset int, sources []ast.Node) *node {
	f, ok := methods[name]
	if !ok {
		if _, isFunction := functions[name]; isFunction {
			return r.report(offset, "%s is a function, not a method; write %[1]s(x)", name)
		}
		if name == "String" {
			return r.report(offset, `unknown method String; write string(x), or _time.Format("Monday") for the name of a weekday`)
		}
		return r.report(offset, "unknown method %s%s; only times and durations have methods",
			name, didYouMean(name, slices.Collect(maps.Keys(methods))))
	}
	if len(sources) != len(f.params) {
		return r.report(offset, "%s takes %s, not %d", name, arguments(len(f.params)-1), len(sources)-1)
	}
	n := &node{form: formMethod, name: name, args: r.resolveAll(sources...)}
	f.bind(r, n)
	if n.static == anything { // Truncate and Round keep the type
		n.static = n.args[0].static
	}
	return n
}

func (r *resolver) call(name string, offset int, sources []ast.Node) *node {
	n := &node{form: formCall, name: name, offset: offset, args: r.resolveAll(sources...)}
	f, ok := functions[name]
	switch {
	case name == "feature":
		return r.feature(n)
	case name == "each":
		return r.report(offset, "each can only be a whole part of a key, as in key: each(hosts) or key: [tenant, each(hosts)]")
	case name == "now":
		return r.report(offset, "now() would differ on a replay; write _time, the event's own time")
	case capitalHints[name] != "":
		return r.report(offset, "%s", capitalHints[name])
	case otherNames[name] != "":
		return r.report(offset, "%s", otherNames[name])
	case !ok:
		known := slices.AppendSeq(slices.Collect(maps.Keys(functions)), maps.Keys(loops))
		return r.report(offset, "unknown function %s%s", name, didYouMean(name, append(known, "feature")))
	case len(n.args) < len(f.params)-f.optional || len(n.args) > len(f.params) && !f.variadic:
		return r.report(offset, "%s takes %s, not %d", name, f.arity(), len(n.args))
	}
	for i, arg := range n.args {
		switch wants := f.param(i); {
		case arg.static == anEvent && (wants == listParam || name == "len" && arg.form == formStep):
			return r.notAList(arg)
		case wants&(listParam|mapParam) == 0 || wants == orderedParam:
			r.requireScalar(arg)
			n.args[i] = r.plainValue(arg)
		case name == "lookup":
			n.args[i] = r.plainValue(arg)
		}
	}
	f.bind(r, n)
	if first := n.args[0]; first.static == eventList {
		switch name {
		case "first", "last":
			n.static = anEvent
		case "take", "reverse", "uniq":
			n.static = eventList
		}
	}
	return n
}

// otherNames has hints for the names that functions have in aggregates or in other languages.
var otherNames = map[string]string{
	"avg": "avg is only an aggregate; in an expression write mean, as in mean(xs) or mean(map(xs, .amount))",
	"log": "log has no base; write ln, log2 or log10",
	"pow": "there is no pow; write x ** y",
}

// isElementOfField reports whether n is first or last of a field of the offered event, which people take for an earlier event's.
func (n *node) isElementOfField() bool {
	return n.form == formCall && (n.name == "first" || n.name == "last") && n.args[0].form == formField && n.args[0].args[0].form == formEvent
}

func arguments(count int) string {
	if count == 1 {
		return "1 argument"
	}
	return fmt.Sprintf("%d arguments", count)
}

// didYouMean names the nearest of known in parentheses, if any is near.
func didYouMean(name string, known []string) string {
	if nearest := suggest.NearestOrPrefix(name, slices.Sorted(slices.Values(known))); nearest != "" {
		return " (did you mean " + nearest + "?)"
	}
	return ""
}
