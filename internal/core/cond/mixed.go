package cond

import (
	"math/bits"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// Values of different types are unequal, which hides a number in quotes from a rule. This file notes such comparisons as they
// are made. Those of a field with constants are left to a [Watch], since an index may spare them from being made.

// types is a set of the types that can be equal to each other.
type types uint8

const (
	textType types = 1 << iota
	numberType
	boolType
	listType
	mapType
	timeType
	durationType
)

var typeOfKind = [kindZone + 1]types{
	event.String: textType, event.Int: numberType, event.Uint: numberType, event.Float: numberType, event.Bool: boolType,
	event.Array: listType, kindList: listType, event.Object: mapType, kindMap: mapType, kindEvent: mapType,
	event.Time: timeType, event.Duration: durationType,
}

func (t types) first() types { return t & -t }

func (t types) String() string {
	return [...]string{"a text", "a number", "true or false", "a list", "a map", "a time", "a duration"}[bits.TrailingZeros8(uint8(t))]
}

// Mixed is a comparison that has met values of different types, or a key that has met a list. The zero value is none.
type Mixed struct {
	at          *node
	left, right types // right is zero for a key
}

// TakeMixed returns the last that evaluations have met since the last call.
func (env *Env) TakeMixed() (m Mixed, met bool) {
	if env.mixed.at == nil {
		return m, false
	}
	m, env.mixed = env.mixed, Mixed{}
	return m, true
}

// PutMixed undoes [Env.TakeMixed].
func (env *Env) PutMixed(m Mixed) {
	if m.at != nil {
		env.mixed = m
	}
}

// MetMixed reports whether [Env.TakeMixed] has anything.
func (env *Env) MetMixed() bool { return env.mixed.at != nil }

// noteMixed notes the operator n if the types on its left and right have nothing in common. Nil has no type.
func (env *Env) noteMixed(n *node, left, right types) {
	if left&right == 0 && left != 0 && right != 0 && n.form == formBinary && n.watchedSide() < 0 {
		env.mixed = Mixed{n, left.first(), right.first()}
	}
}

func typesOf(values []value) (all types) {
	for _, v := range values {
		all |= typeOfKind[v.Kind]
	}
	return all
}

func (n *node) isMembership() bool { return n.name == "in" || n.name == "not in" }

// watchedSide returns which operand is a field of the offered event that n compares with constants, or -1.
func (n *node) watchedSide() int {
	switch {
	case n.form != formBinary:
	case accepted[n.name] != unordered && n.args[0].isField() && n.args[1].constant:
		return 0
	case accepted[n.name] != unordered && n.args[1].isField() && n.args[0].constant:
		return 1
	case n.isMembership() && n.args[0].isField() && n.args[1].form == formArray &&
		!slices.ContainsFunc(n.args[1].args, func(member *node) bool { return !member.constant }):
		return 0
	}
	return -1
}
