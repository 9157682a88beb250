package cond

import "github.com/cepd/cepd/internal/core/event"

// loopBody computes a loop's result from its items.
type loopBody func(env *Env, items []value) value

// bodyOf returns what compiles a loop's body, or nil for a loop that is left to the VM.
func bodyOf(loop string) func(*node) loopBody {
	switch loop {
	case "all", "any", "none":
		return searchLoop
	case "count", "one", "filter":
		return selectLoop
	case "map", "sum", "distinct":
		return mapLoop
	}
	return nil
}

func compileLoop(n *node) valueFunc {
	body, source := bodyOf(n.name)(n), compileValue(n.args[0])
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

// loopItems returns what a loop goes over. If there is no such thing, the loop gives nil.
func (env *Env) loopItems(n *node, list value) (items []value, ok bool) {
	if isList(list) {
		return env.elements(n, list), true
	}
	if !isNil(list) {
		env.mismatch(n, list)
	}
	return nil, false
}

// turn makes an item the # of loop n, and reports whether the loop may go on.
func (env *Env) turn(n *node, cost int, items []value, i int) bool {
	if i >= len(items) {
		return false
	}
	env.item, env.itemIndex = items[i], i
	return env.charge(n, cost)
}

func searchLoop(n *node) loopBody {
	test, cost := compileTest(n.args[1]), n.args[1].cost()
	stopAt, ifStopped := n.name != "all", n.name == "any"
	return func(env *Env, items []value) value {
		for i := 0; env.turn(n, cost, items, i); i++ {
			if test(env) == stopAt {
				return event.BoolValue(ifStopped)
			}
		}
		return event.BoolValue(!ifStopped)
	}
}

func selectLoop(n *node) loopBody {
	test, cost := compileTest(n.args[1]), n.args[1].cost()
	return func(env *Env, items []value) value {
		mark := len(env.stack)
		for i := 0; env.turn(n, cost, items, i); i++ {
			if test(env) {
				env.push(items[i])
			}
		}
		if n.name == "filter" {
			return env.popList(n, mark)
		}
		count := len(env.stack) - mark
		env.stack = env.stack[:mark]
		if n.name == "one" {
			return event.BoolValue(count == 1)
		}
		return intValue(count)
	}
}

func mapLoop(n *node) loopBody {
	read, cost := compileValue(n.args[1]), n.args[1].cost()
	return func(env *Env, items []value) (result value) {
		mark := len(env.stack)
		for i := 0; env.turn(n, cost, items, i); i++ {
			env.push(read(env))
		}
		switch results := env.stack[mark:]; n.name {
		case "sum":
			result = env.sum(n, results)
		case "distinct":
			result = env.distinct(n, results)
		default:
			result = env.newList(n, results)
		}
		env.stack = env.stack[:mark]
		return result
	}
}
