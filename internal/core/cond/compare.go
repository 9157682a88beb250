package cond

import (
	"cmp"
	"math"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// order is how two values compare. An operator is the set of orders that it accepts.
type order uint8

const (
	less order = 1 << iota
	same
	greater
	unordered order = 0
)

var accepted = map[string]order{
	"<": less, "<=": less | same, ">": greater, ">=": greater | same, "==": same, "!=": less | greater,
}

func orderOf[T cmp.Ordered](a, b T) order {
	switch {
	case a < b:
		return less
	case a > b:
		return greater
	case a == b:
		return same
	}
	return unordered
}

func (o order) reversed() order { return o&same | o&less<<2 | o&greater>>2 }

// compareNumbers compares as floats, and exactly only where two large numbers round to the same float.
// Unlike event.CompareNumbers it allows for NaN, which a damaged window state can hold.
func compareNumbers(a, b value) order {
	if o := orderOf(a.Float(), b.Float()); o != same || math.Abs(a.Float()) < 1<<53 {
		return o
	}
	return orderOf(event.CompareNumbers(a, b), 0)
}

// compare orders two values. Nil is unordered, and unlike types are an error.
func (env *Env) compare(n *node, a, b value) order {
	switch {
	case a.IsNumber() && b.IsNumber():
		return compareNumbers(a, b)
	case isNil(a) || isNil(b):
		return unordered
	case a.Kind == event.String && b.Kind == event.String:
		env.chargeText(n, min(len(a.Text), len(b.Text)))
		return orderOf(strings.Compare(a.Text, b.Text), 0)
	case a.Kind == b.Kind && (a.Kind == event.Time || a.Kind == event.Duration):
		return orderOf(a.Int(), b.Int())
	}
	env.noteMixed(n, typeOfKind[a.Kind], typeOfKind[b.Kind])
	env.fail(n, "cannot compare %s with %s", typeName(a), typeName(b))
	return unordered
}

// equal reports whether a and b are the same data. Unlike types are unequal.
// Nil equals nil here, as it must inside lists; the operators rule it out first.
func (env *Env) equal(n *node, a, b value, depth int) bool {
	switch {
	case a.IsNumber() && b.IsNumber():
		return compareNumbers(a, b) == same
	case isList(a) && isList(b):
		return slices.EqualFunc(env.elements(n, a), env.elements(n, b), func(x, y value) bool {
			return env.charge(n, 1+depth) && env.equal(n, x, y, depth+1)
		})
	case isMap(a) && isMap(b):
		return slices.EqualFunc(env.pairs(n, a), env.pairs(n, b), func(x, y pair) bool {
			return env.charge(n, 1+depth+len(x.key)/bytesPerUnit) && x.key == y.key && env.equal(n, x.value, y.value, depth+1)
		})
	case a.Kind != b.Kind:
		return false
	case a.Kind == event.Time:
		return a.Bits == b.Bits
	}
	return a.Bits == b.Bits && len(a.Text) == len(b.Text) && env.chargeText(n, len(a.Text)) && a.Text == b.Text
}

// comparison returns the implementation of <, <=, >, >=, == or !=.
func comparison(operator string) holdsFunc {
	accept := accepted[operator]
	if operator != "==" && operator != "!=" {
		return func(env *Env, n *node, a, b value) bool { return env.compare(n, a, b)&accept != 0 }
	}
	return func(env *Env, n *node, a, b value) bool {
		if a.Kind != b.Kind {
			env.noteMixed(n, typeOfKind[a.Kind], typeOfKind[b.Kind])
		}
		return !isNil(a) && !isNil(b) && env.equal(n, a, b, 0) == (accept == same)
	}
}

// within is `in`, for operands that are not nil.
func within(env *Env, n *node, x, container value) bool {
	switch {
	case container.Kind == kindNamed:
		if isList(x) {
			env.noteMixed(n, listType, textType)
		}
		_, found := env.findIn(n, container.Text, x)
		return found
	case container.IsSet():
		key := env.keyText(n, x)
		return slices.ContainsFunc(env.elements(n, container), func(v value) bool { return env.keyText(n, v) == key })
	case isList(container):
		var others types
		for _, v := range env.elements(n, container) {
			if !env.charge(n, 1) || env.equal(n, x, v, 0) {
				return true
			}
			others |= typeOfKind[v.Kind]
		}
		env.noteMixed(n, typeOfKind[x.Kind], others)
		return false
	case isMap(container):
		key := env.keyText(n, x)
		return slices.ContainsFunc(env.pairs(n, container), func(p pair) bool {
			return len(p.key) == len(key) && env.chargeText(n, len(key)) && p.key == key
		})
	}
	env.mismatch(n, x, container)
	return false
}

// hashable returns a value that is identical for equal scalars.
func hashable(v value) value {
	if v.Kind == event.Float {
		if whole, ok := event.WholeValue(v.Float()); ok {
			return whole
		}
	}
	if v.Kind != event.String {
		v.Text = ""
	}
	return v
}
