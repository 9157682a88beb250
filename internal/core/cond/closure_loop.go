package cond

import "github.com/cepd/cepd/internal/core/event"

// loopBody computes a loop's result from its items.
type loopBody func(env *Env, items []value) value

func compileLoop(n *node) valueFunc {
	body, source := compileLoopBody(n), compileValue(n.args[0])
	return func(env *Env) value {
		items, ok := env.loopItems(n, source(env))
		if !ok {
			return value{}
		}
		outer, outerIndex := env.item, env.itemIndex
		result := body(env, items)
		env.item, env.itemIndex = outer, outerIndex
		return result
	}
}

func compileLoopBody(n *node) loopBody {
	switch n.name {
	case "all", "any", "none":
		return quantifierLoop(n)
	case "find", "findIndex", "findLast", "findLastIndex":
		return findLoop(n)
	case "count", "one", "filter":
		return filterLoop(n)
	case "sortBy":
		return sortLoop(n)
	case "reduce":
		return reduceLoop(n)
	}
	return mapLoop(n)
}

// loopItems returns the elements of a loop's list. It is not ok for any other value, and the loop then gives nil.
func (env *Env) loopItems(n *node, list value) (items []value, ok bool) {
	if isList(list) {
		return env.elements(n, list), true
	}
	if list.Kind == kindNamed { // visit charges for each member
		return env.list(n, list.Text).asItems(), true
	}
	if !isNil(list) {
		env.mismatch(n, list)
	}
	return nil, false
}

// visit binds # to items[i] and charges for one run of loop n's predicate.
// It returns false if i is out of range or the evaluation has failed.
func (env *Env) visit(n *node, cost int, items []value, i int) bool {
	if i < 0 || i >= len(items) {
		return false
	}
	env.item, env.itemIndex = items[i], i
	return env.charge(n, cost)
}

func quantifierLoop(n *node) loopBody {
	test, cost := compileTest(n.args[1]), n.args[1].cost()
	stopAt, ifStopped := n.name != "all", n.name == "any"
	return func(env *Env, items []value) value {
		for i := 0; env.visit(n, cost, items, i); i++ {
			if test(env) == stopAt {
				return event.BoolValue(ifStopped)
			}
		}
		return event.BoolValue(!ifStopped)
	}
}

func findLoop(n *node) loopBody {
	test, cost := compileTest(n.args[1]), n.args[1].cost()
	backward := n.name == "findLast" || n.name == "findLastIndex"
	wantsIndex := n.name == "findIndex" || n.name == "findLastIndex"
	return func(env *Env, items []value) value {
		first, stride := 0, 1
		if backward {
			first, stride = len(items)-1, -1
		}
		for i := first; env.visit(n, cost, items, i); i += stride {
			if !test(env) {
				continue
			}
			if wantsIndex {
				return intValue(i)
			}
			return items[i]
		}
		return value{}
	}
}

func filterLoop(n *node) loopBody {
	test, cost := compileTest(n.args[1]), n.args[1].cost()
	return func(env *Env, items []value) value {
		base := len(env.stack)
		for i := 0; env.visit(n, cost, items, i); i++ {
			if test(env) {
				env.push(items[i])
			}
		}
		if n.name == "filter" {
			return env.popList(n, base)
		}
		count := len(env.stack) - base
		env.stack = env.stack[:base]
		if n.name == "one" {
			return event.BoolValue(count == 1)
		}
		return intValue(count)
	}
}

// mapLoop computes the predicate for every item, and then sums, counts, groups or lists the results.
func mapLoop(n *node) loopBody {
	read, cost := compileValue(n.args[1]), n.args[1].cost()
	return func(env *Env, items []value) (result value) {
		base := len(env.stack)
		for i := 0; env.visit(n, cost, items, i); i++ {
			env.push(read(env))
		}
		switch results := env.stack[base:]; n.name {
		case "sum":
			result = env.sum(n, results)
		case "distinct":
			result = env.distinct(n, results)
		case "groupBy":
			result = env.groupBy(n, items, results)
		default:
			result = env.newList(n, results)
		}
		env.stack = env.stack[:base]
		return result
	}
}

func sortLoop(n *node) loopBody {
	keysOf := mapLoop(n)
	direction := func(*Env) value { return event.StringValue("asc") }
	if len(n.args) > 2 {
		direction = compileValue(n.args[2])
	}
	return func(env *Env, items []value) value {
		outer, outerIndex := env.item, env.itemIndex
		keys := keysOf(env, items)
		if env.err != nil {
			return value{}
		}
		env.item, env.itemIndex = outer, outerIndex // a # in the direction belongs to the enclosing loop
		return env.sortBy(n, items, env.cellsOf(keys), []value{direction(env)})
	}
}

// reduceLoop starts from the third argument, or else from the first item. With neither, it gives nil.
func reduceLoop(n *node) loopBody {
	read, cost := compileValue(n.args[1]), n.args[1].cost()
	var initial valueFunc
	if len(n.args) > 2 {
		initial = compileValue(n.args[2])
	}
	return func(env *Env, items []value) (result value) {
		first := 0
		if initial != nil {
			result = initial(env)
		} else if len(items) > 0 {
			result, first = items[0], 1
		}
		outer := env.accumulator
		for i := first; env.visit(n, cost, items, i); i++ {
			env.accumulator = result
			result = read(env)
		}
		env.accumulator = outer
		return result
	}
}
