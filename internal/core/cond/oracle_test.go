package cond

import (
	"strconv"

	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"github.com/cepd/cepd/internal/core/event"
)

// compileOracle compiles n for expr's VM, against which the tests check the closures. The VM does the branching,
// looping and variables, and takes none of the closures' shortcuts. Every operator and function becomes a call of
// its node's apply, so the rules for nil, numbers and types are shared.
func compileOracle(n *node) valueFunc {
	l := lowering{config: conf.CreateNew()}
	program, err := compiler.Compile(&parser.Tree{Node: l.lower(n)}, l.config)
	if err != nil {
		return func(env *Env) value { return env.fail(n, "expr cannot compile this") }
	}
	return func(env *Env) value {
		machine := vm.VM{MemoryBudget: workLimit}
		result, err := machine.Run(program, env)
		if err != nil {
			// Either a call has failed already, or the VM has reached its own limit.
			return env.fail(n, "cut off after %d operations", workLimit)
		}
		return env.fromVM(n, result)
	}
}

// fromVM converts what the VM's own instructions make.
func (env *Env) fromVM(n *node, v any) value {
	switch v := v.(type) {
	case value:
		return v
	case bool:
		return event.BoolValue(v)
	case int:
		return intValue(v)
	case []any:
		base := len(env.stack)
		for _, item := range v {
			env.push(env.fromVM(n, item))
		}
		return env.popList(n, base)
	}
	return value{}
}

// lowering turns nodes back into a tree for expr's compiler.
type lowering struct {
	config *conf.Config
	names  int
}

// fresh returns a name that no source can spell.
func (l *lowering) fresh() string {
	l.names++
	return " " + strconv.Itoa(l.names)
}

// call returns a call of f. An error that f records stops the VM.
func (l *lowering) call(n *node, f func(env *Env, args []value) any, args ...ast.Node) ast.Node {
	name := l.fresh()
	l.config.Functions[name] = &builtin.Function{Name: name, Func: func(params ...any) (any, error) {
		env, _ := params[0].(*Env)
		base := len(env.stack)
		for _, param := range params[1:] {
			env.push(env.fromVM(n, param))
		}
		if env.err != nil {
			return nil, env.err
		}
		result := f(env, env.stack[base:])
		env.stack = env.stack[:base]
		return result, env.err
	}}
	return &ast.CallNode{Callee: identifier(name), Arguments: append([]ast.Node{identifier("$env")}, args...)}
}

func identifier(name string) ast.Node { return &ast.IdentifierNode{Value: name} }

func (l *lowering) lower(n *node) ast.Node {
	switch n.form {
	case formLiteral:
		return &ast.ConstantNode{Value: n.value}
	case formNot:
		return &ast.UnaryNode{Operator: "!", Node: l.test(n.args[0])}
	case formAnd, formOr:
		return &ast.BinaryNode{Operator: n.name, Left: l.test(n.args[0]), Right: l.test(n.args[1])}
	case formIf:
		return &ast.ConditionalNode{Cond: l.test(n.args[0]), Exp1: l.lower(n.args[1]), Exp2: l.lower(n.args[2])}
	case formDefault:
		return l.ifNil(n, l.lower(n.args[0]), l.lower(n.args[1]), func(first ast.Node) ast.Node { return first })
	case formLet:
		return &ast.VariableDeclaratorNode{Name: "." + n.name, Value: l.lower(n.args[0]), Expr: l.lower(n.args[1])}
	case formVariable:
		return identifier("." + n.name)
	case formPointer:
		return &ast.PointerNode{Name: n.name[1:]}
	case formField:
		return l.call(n, func(env *Env, args []value) any { return env.fieldOf(n, env.eventOf(args[0])) }, l.lower(n.args[0]))
	case formMeta:
		return l.call(n, func(env *Env, args []value) any { return env.metaOf(n, env.eventOf(args[0]), n.name) }, l.lower(n.args[0]))
	case formLoop:
		return l.ifNil(n, l.lower(n.args[0]), &ast.NilNode{}, func(list ast.Node) ast.Node { return l.loop(n, list) })
	default:
		return l.call(n, func(env *Env, args []value) any { return n.apply(env, n, args) }, l.lowerAll(n.args)...)
	}
}

func (l *lowering) lowerAll(nodes []*node) []ast.Node {
	lowered := make([]ast.Node, len(nodes))
	for i, n := range nodes {
		lowered[i] = l.lower(n)
	}
	return lowered
}

// test lowers n to the bool that the VM's jumps need.
func (l *lowering) test(n *node) ast.Node {
	return l.call(n, func(env *Env, args []value) any { return env.truth(n, args[0]) }, l.lower(n))
}

// ifNil evaluates subject once, and goes on to then if it is nil.
func (l *lowering) ifNil(n *node, subject, then ast.Node, otherwise func(subject ast.Node) ast.Node) ast.Node {
	name := l.fresh()
	held := l.call(n, func(_ *Env, args []value) any { return args[0] }, subject)
	return &ast.VariableDeclaratorNode{Name: name, Value: held, Expr: &ast.ConditionalNode{
		Cond: l.call(n, func(_ *Env, args []value) any { return isNil(args[0]) }, identifier(name)),
		Exp1: then,
		Exp2: otherwise(identifier(name)),
	}}
}

// loop lowers a loop over a list that is not nil.
func (l *lowering) loop(n *node, list ast.Node) ast.Node {
	items := l.call(n, func(env *Env, args []value) any {
		items, _ := env.loopItems(n, args[0])
		env.charge(n, len(items))
		boxed := make([]any, len(items))
		for i, v := range items {
			boxed[i] = v
		}
		return boxed
	}, list)
	third := l.lowerAll(n.args[2:])
	switch n.name {
	case "reduce":
		return l.reduce(n, list, append([]ast.Node{items, l.predicate(n, l.lower)}, third...))
	case "map", "sum", "distinct", "sortBy", "groupBy":
		mapped := &ast.BuiltinNode{Name: "map", Arguments: []ast.Node{items, l.predicate(n, l.lower)}}
		return l.call(n, func(env *Env, args []value) any { return env.finishMap(n, args[0], args[1], args[2:]) },
			append([]ast.Node{list, mapped}, third...)...)
	}
	return &ast.BuiltinNode{Name: n.name, Arguments: []ast.Node{items, l.predicate(n, l.test)}}
}

// reduce gives nil where expr's fails: over nothing, with no first value.
func (l *lowering) reduce(n *node, list ast.Node, args []ast.Node) ast.Node {
	reduce := &ast.BuiltinNode{Name: "reduce", Arguments: args}
	if len(args) > 2 {
		return reduce
	}
	empty := l.call(n, func(env *Env, args []value) any {
		items, _ := env.loopItems(n, args[0])
		return len(items) == 0
	}, list)
	return &ast.ConditionalNode{Cond: empty, Exp1: &ast.NilNode{}, Exp2: reduce}
}

// predicate lowers the loop's predicate, and charges for each item.
func (l *lowering) predicate(loop *node, lower func(*node) ast.Node) ast.Node {
	// An operator takes about this many times as long in the VM as in a closure.
	const vmFactor = 4
	body, cost := lower(loop.args[1]), vmFactor*loop.args[1].cost()
	charge := l.call(loop, func(env *Env, _ []value) any { return env.charge(loop, cost) })
	return &ast.PredicateNode{Node: &ast.SequenceNode{Nodes: []ast.Node{charge, body}}}
}

// finishMap completes a loop from its list and what the predicate gave for each item.
func (env *Env) finishMap(n *node, list, mapped value, third []value) value {
	items := func() []value { items, _ := env.loopItems(n, list); return items }
	switch results := env.elements(n, mapped); n.name {
	case "sum":
		return env.sum(n, results)
	case "distinct":
		return env.distinct(n, results)
	case "sortBy":
		return env.sortBy(n, items(), results, third)
	case "groupBy":
		return env.groupBy(n, items(), results)
	}
	return mapped
}
