package cond

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

type value = event.Value

// The kinds that exist only during an evaluation. They point into the Env's
// scratch, so that making one allocates nothing. A Time may also carry the
// name of a zone as its Text.
const (
	kindEvent = event.Duration + 1 + iota // Bits indexes Env.events
	kindList                              // Bits is a span of Env.cells
	kindMap                               // the same: key, value, key, value, sorted by key
	kindNamed                             // Text names one of Env.Lists
	kindZone                              // Text names a time zone
)

var typeNames = [...]string{
	event.Nil: "nil", event.Bool: "bool", event.Int: "int", event.Uint: "int", event.Float: "float",
	event.String: "string", event.Array: "array", event.Object: "map", event.Time: "time",
	event.Duration: "duration", kindEvent: "event", kindList: "array", kindMap: "map",
	kindNamed: "named list", kindZone: "timezone",
}

func typeName(v value) string { return typeNames[v.Kind] }

func isNil(v value) bool  { return v.Kind == event.Nil }
func isList(v value) bool { return v.Kind == event.Array || v.Kind == kindList }
func isMap(v value) bool {
	return v.Kind == event.Object || v.Kind == kindMap || v.Kind == kindEvent
}

func intValue(n int) value         { return event.IntValue(int64(n)) }
func durationValue(ns int64) value { return value{Kind: event.Duration, Bits: uint64(ns)} }

// truth reads v, the result of n, as a condition.
func (env *Env) truth(n *node, v value) bool {
	if v.Kind > event.Bool {
		env.fail(n, "is %s, not true or false", typeName(v))
		return false
	}
	return v.Bits != 0
}

func (env *Env) eventValue(e *event.Event) value {
	if e == nil {
		return value{}
	}
	env.work++
	env.events = append(env.events, e)
	return value{Kind: kindEvent, Bits: uint64(len(env.events) - 1)}
}

// eventOf returns nil unless v is an event.
func (env *Env) eventOf(v value) *event.Event {
	if v.Kind != kindEvent {
		return nil
	}
	return env.events[v.Bits]
}

func (env *Env) push(v value) { env.stack = append(env.stack, v) }

// popList pops the values on the stack from base up, and returns them as a list.
func (env *Env) popList(n *node, base int) value {
	list := env.newList(n, env.stack[base:])
	env.stack = env.stack[:base]
	return list
}

func (env *Env) newList(n *node, items []value) value {
	if !env.charge(n, 1+len(items)) {
		return value{}
	}
	start := len(env.cells)
	env.cells = append(env.cells, items...)
	return env.listFrom(start)
}

// listFrom returns the list of the cells from start on.
func (env *Env) listFrom(start int) value {
	return value{Kind: kindList, Bits: uint64(start)<<32 | uint64(len(env.cells))}
}

func (env *Env) cellsOf(v value) []value { return env.cells[v.Bits>>32 : uint32(v.Bits)] }

// elements returns the elements of a list, which callers must not change.
func (env *Env) elements(n *node, list value) []value {
	if list.Kind == kindList {
		return env.cellsOf(list)
	}
	if !env.charge(n, 1+len(list.Text)/bytesPerUnit) {
		return nil
	}
	start := len(env.cells)
	for v := range list.Elements() {
		env.cells = append(env.cells, v)
	}
	env.charge(n, len(env.cells)-start)
	return env.cells[start:]
}

type pair struct {
	key   string
	value value
}

// pairs returns the members of a map, sorted by key.
func (env *Env) pairs(n *node, m value) []pair {
	var pairs []pair
	if m.Kind == kindMap {
		for cell := range slices.Chunk(env.cellsOf(m), 2) {
			pairs = append(pairs, pair{cell[0].Text, cell[1]})
		}
		env.charge(n, len(pairs))
		return pairs
	}
	if e := env.eventOf(m); e != nil {
		m = e.Root()
	}
	if !env.chargeText(n, len(m.Text)) {
		return nil
	}
	for key, v := range m.Members() {
		pairs = append(pairs, pair{key, v})
	}
	return env.sortPairs(n, pairs)
}

// sortPairs sorts by key, and keeps the last of a repeated key.
func (env *Env) sortPairs(n *node, pairs []pair) []pair {
	slices.Reverse(pairs)
	slices.SortStableFunc(pairs, func(a, b pair) int {
		if !env.charge(n, 1+min(len(a.key), len(b.key))/bytesPerUnit) {
			return 0
		}
		return strings.Compare(a.key, b.key)
	})
	return slices.CompactFunc(pairs, func(a, b pair) bool { return env.err != nil || a.key == b.key })
}

func (env *Env) newMap(n *node, pairs []pair) value {
	pairs = env.sortPairs(n, pairs)
	if !env.charge(n, 1+2*len(pairs)) {
		return value{}
	}
	start := len(env.cells)
	for _, p := range pairs {
		env.cells = append(env.cells, event.StringValue(p.key), p.value)
	}
	return value{Kind: kindMap, Bits: env.listFrom(start).Bits}
}

// position resolves an index, which counts from the end if negative.
func position(i int64, length int) (at int, ok bool) {
	if i < 0 {
		i += int64(length)
	}
	return int(i), i >= 0 && i < int64(length)
}
