package cond

import (
	"bytes"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

func element(i int) applyFunc {
	return func(env *Env, n *node, args []value) value { return env.member(n, args[0], intValue(i)) }
}

func take(env *Env, n *node, args []value) value {
	items := env.elements(n, args[0])
	return env.newList(n, items[:min(max(args[1].Int(), 0), int64(len(items)))])
}

func reverse(env *Env, n *node, args []value) value {
	list := env.newList(n, env.elements(n, args[0]))
	slices.Reverse(env.cellsOf(list))
	return list
}

func uniq(env *Env, n *node, args []value) value {
	base, seen := len(env.stack), map[string]bool{}
	for _, v := range env.elements(n, args[0]) {
		// As JSON, 5 and 5.0 are the same, and "5" is different.
		if text := toJSON(env, n, []value{v}).Text; !seen[text] {
			seen[text] = true
			env.push(v)
		}
	}
	return env.popList(n, base)
}

func concat(env *Env, n *node, args []value) value {
	base := len(env.stack)
	for _, list := range args {
		if items := env.elements(n, list); env.charge(n, len(items)) {
			env.stack = append(env.stack, items...)
		}
	}
	return env.popList(n, base)
}

func flatten(env *Env, n *node, args []value) value {
	base := len(env.stack)
	env.pushLeaves(n, args, true, 0)
	return env.popList(n, base)
}

// pushLeaves pushes items, flattening nested lists to any depth.
func (env *Env) pushLeaves(n *node, items []value, keepNil bool, depth int) {
	for _, v := range items {
		switch {
		case !env.charge(n, 1+depth):
			return
		case isList(v):
			env.pushLeaves(n, env.elements(n, v), keepNil, depth+1)
		case keepNil || !isNil(v):
			env.push(v)
		}
	}
}

// reduction makes a function such as max, which applies of to its arguments with all lists
// flattened. It skips nil, and gives nil if no value is left.
func reduction(of applyFunc) applyFunc {
	return func(env *Env, n *node, args []value) (result value) {
		base := len(env.stack)
		env.pushLeaves(n, args, false, 0)
		if len(env.stack) > base {
			result = of(env, n, env.stack[base:])
		}
		env.stack = env.stack[:base]
		return result
	}
}

func extreme(wanted order) applyFunc {
	return reduction(func(env *Env, n *node, items []value) value {
		best := items[0]
		for _, v := range items {
			if env.err == nil && env.compare(n, v, best) == wanted {
				best = v
			}
		}
		return best
	})
}

// zeroOfMean returns the total that a mean starts from.
func zeroOfMean(first value) value {
	if first.Kind == event.Duration {
		return durationValue(0)
	}
	return event.FloatValue(0) // as an int, it could overflow where the mean does not
}

func average(env *Env, n *node, items []value) value {
	total := zeroOfMean(items[0])
	for _, v := range items {
		total = add(env, n, total, v)
	}
	return divide(env, n, total, intValue(len(items)))
}

var (
	mean   = reduction(average)
	median = reduction(func(env *Env, n *node, items []value) value {
		slices.SortFunc(items, func(a, b value) int { return env.sortOrder(n, a, b, less) })
		return average(env, n, items[(len(items)-1)/2:len(items)/2+1])
	})
)

// sum adds numbers or durations. It passes over nil, and is 0 over nothing.
func (env *Env) sum(n *node, items []value) value {
	total, first := intValue(0), true
	for _, v := range items {
		if !isNil(v) {
			total = env.addToSum(n, total, v, first)
			first = false
		}
	}
	return total
}

func (env *Env) addToSum(n *node, total, v value, first bool) value {
	switch {
	case !v.IsNumber() && v.Kind != event.Duration:
		return env.mismatch(n, v)
	case first:
		return v
	}
	return add(env, n, total, v)
}

// distinct counts the different key texts among items, passing over nil.
func (env *Env) distinct(n *node, items []value) value {
	env.text, env.texts = env.text[:0], env.texts[:0]
	for _, v := range items {
		if start := len(env.text); !isNil(v) {
			env.text = env.appendKey(env.text, n, v)
			env.texts = append(env.texts, env.text[start:])
		}
	}
	slices.SortFunc(env.texts, bytes.Compare)
	return intValue(len(slices.CompactFunc(env.texts, bytes.Equal)))
}

// sortOrder puts nil last, in either direction.
func (env *Env) sortOrder(n *node, a, b value, first order) int {
	switch {
	case !env.charge(n, 1) || isNil(a) && isNil(b):
		return 0
	case isNil(a):
		return 1
	case isNil(b):
		return -1
	}
	switch env.compare(n, a, b) {
	case first:
		return -1
	case first.reversed():
		return 1
	default:
		return 0
	}
}

func sortList(env *Env, n *node, args []value) value {
	items := env.elements(n, args[0])
	return env.sortBy(n, items, items, args[1:])
}

// sortBy is stable. The direction is "asc" or "desc", if it is given.
func (env *Env) sortBy(n *node, items, keys, direction []value) value {
	first := less
	switch {
	case len(direction) == 0 || direction[0] == event.StringValue("asc"):
	case direction[0] == event.StringValue("desc"):
		first = greater
	default:
		return env.fail(n, `the order is neither "asc" nor "desc"`)
	}
	positions := make([]int, len(items))
	for i := range positions {
		positions[i] = i
	}
	slices.SortStableFunc(positions, func(a, b int) int { return env.sortOrder(n, keys[a], keys[b], first) })
	base := len(env.stack)
	for _, i := range positions {
		env.push(items[i])
	}
	return env.popList(n, base)
}

// groupBy leaves out the items whose key is nil.
func (env *Env) groupBy(n *node, items, keys []value) value {
	var order []string
	groups := map[string][]value{}
	for i, key := range keys {
		if isNil(key) || !env.chargeText(n, len(key.Text)) {
			continue
		}
		text := env.keyText(n, key)
		if groups[text] == nil {
			order = append(order, text)
		}
		groups[text] = append(groups[text], items[i])
	}
	pairs := make([]pair, len(order))
	for i, key := range order {
		pairs[i] = pair{key, env.newList(n, groups[key])}
	}
	return env.newMap(n, pairs)
}

func pairKey(_ *Env, _ *node, p pair) value   { return event.StringValue(p.key) }
func pairValue(_ *Env, _ *node, p pair) value { return p.value }
func pairList(env *Env, n *node, p pair) value {
	return env.newList(n, []value{event.StringValue(p.key), p.value})
}

func eachPair(pick func(*Env, *node, pair) value) applyFunc {
	return func(env *Env, n *node, args []value) value {
		base := len(env.stack)
		for _, p := range env.pairs(n, args[0]) {
			env.push(pick(env, n, p))
		}
		return env.popList(n, base)
	}
}

func fromPairs(env *Env, n *node, args []value) value {
	var members []value
	for _, v := range env.elements(n, args[0]) {
		var member []value
		if isList(v) && env.charge(n, 1) {
			member = env.elements(n, v)
		}
		if len(member) != 2 {
			return env.fail(n, "an element is not a pair of a key and a value")
		}
		members = append(members, member...)
	}
	return makeMap(env, n, members)
}

func merge(env *Env, n *node, args []value) value {
	var pairs []pair
	for _, m := range args {
		if env.err == nil {
			pairs = append(pairs, env.pairs(n, m)...)
		}
	}
	return env.newMap(n, pairs)
}
