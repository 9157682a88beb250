package cond

import (
	"fmt"
	"math/bits"
	"slices"
	"strings"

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

// String says what has been met, and what to write. It holds none of an event's values.
func (m Mixed) String() string {
	text := shorten(m.at.source(), 100)
	switch {
	case m.right != 0:
		return fmt.Sprintf("%s compares %s with %s%s", text, m.left, m.right, m.advice())
	case m.at.written != nil:
		return fmt.Sprintf("%s is a list, which makes one key as a whole; name an element, as in %[1]s[1]", text)
	}
	return fmt.Sprintf("the key %s is a list, which makes one key as a whole; write each(%[1]s) for a key for each element", text)
}

// operand is one side of a comparison.
type operand struct {
	*node
	is types
}

func (o operand) String() string { return shorten(o.source(), 60) }

// isWritten reports whether the rule spells the value out.
func (o operand) isWritten() bool {
	_, isArray := o.constants()
	return o.constant || isArray
}

// advice returns "; write …", or nothing if no conversion makes sense.
func (m Mixed) advice() string {
	x, other := operand{m.at.args[0], m.left}, operand{m.at.args[1], m.right}
	if m.at.isMembership() && !other.isWritten() {
		return m.memberAdvice(x, other)
	}
	// x is the side to change.
	if x.isWritten() || !other.isWritten() && (x.is != listType && x.is != mapType && other.is&(textType|listType|mapType) != 0) {
		x, other = other, x
	}
	fix := whatToWrite(m.at, x, other)
	if m.at.written != nil {
		fix = whatToWriteInSQL(x, other)
	}
	if fix == "" {
		return ""
	}
	return "; write " + fix
}

// memberAdvice is for a list that is not written out.
func (m Mixed) memberAdvice(x, list operand) string {
	switch {
	case m.at.written != nil:
		return ""
	case x.is == listType:
		return fmt.Sprintf("; write any(%s, # %s %s)", x, m.at.name, list)
	case x.is == numberType && list.is == textType:
		return fmt.Sprintf("; write string(%s)", x)
	case x.is == textType && list.is == numberType:
		return fmt.Sprintf("; write int(%s)", x)
	}
	return ""
}

func whatToWrite(n *node, x, other operand) string {
	switch [2]types{x.is, other.is} {
	case [2]types{textType, numberType}:
		if accepted[n.name]&(less|greater) != 0 && n.name != "!=" || other.value.Kind == event.Float {
			return fmt.Sprintf("float(%s) or int(%[1]s)", x)
		}
		return fmt.Sprintf("int(%s)", x) + other.orQuoted()
	case [2]types{textType, boolType}:
		return fmt.Sprintf(`lower(%s) == "%t"`, x, !other.constant || other.value.Bool() == (n.name != "!="))
	case [2]types{numberType, textType}, [2]types{boolType, textType}:
		if other.constant && (x.is == boolType && strings.Contains("true false", other.value.Text) || isNumeral(other.value.Text)) && accepted[n.name] != unordered {
			return other.value.Text + " without quotes"
		}
		return fmt.Sprintf("string(%s)", x)
	case [2]types{numberType, boolType}:
		return fmt.Sprintf("%s != 0 for true", x)
	case [2]types{textType, timeType}:
		return fmt.Sprintf("date(%s)", x)
	case [2]types{timeType, textType}:
		return fmt.Sprintf("date(%s)", other)
	case [2]types{timeType, numberType}:
		return fmt.Sprintf("%s.Unix() for its seconds", x.asReceiver())
	case [2]types{numberType, timeType}:
		return fmt.Sprintf("%s.Unix() for its seconds", other.asReceiver())
	case [2]types{durationType, numberType}:
		return fmt.Sprintf(`seconds(%s), or compare it with one such as duration("5m")`, x)
	case [2]types{numberType, durationType}:
		return fmt.Sprintf("seconds(%s)", other)
	case [2]types{textType, durationType}:
		return fmt.Sprintf("duration(%s)", x)
	case [2]types{durationType, textType}:
		return fmt.Sprintf("duration(%s)", other)
	}
	switch {
	case x.is == mapType:
		return fmt.Sprintf("one of its fields, as in %s.FIELD", x)
	case x.is != listType:
		return ""
	case n.name == "==" || n.name == "contains":
		return fmt.Sprintf("%s in %s", other, x)
	case n.name == "!=" || n.name == "not contains":
		return fmt.Sprintf("%s not in %s", other, x)
	case x.node == n.args[0]:
		return fmt.Sprintf("any(%s, # %s %s)", x, n.name, other)
	}
	return fmt.Sprintf("any(%s, %s %s #)", x, other, n.name)
}

func whatToWriteInSQL(x, other operand) string {
	cast := map[types]string{textType: "VARCHAR", numberType: "DOUBLE", boolType: "BOOLEAN"}[other.is]
	switch {
	case x.is == listType && other.form != formArray:
		return fmt.Sprintf("ARRAY_CONTAINS(%s, %s)", x, other)
	case x.is == listType:
		return fmt.Sprintf("ARRAY_CONTAINS(%s, …) for each value", x)
	case x.is == mapType:
		return fmt.Sprintf("one of its fields, as in %s.FIELD", x)
	case cast == "":
		return ""
	}
	return fmt.Sprintf("CAST(%s AS %s)", x, cast)
}

func (o operand) orQuoted() string {
	if !o.constant {
		return ""
	}
	return fmt.Sprintf(", or %q in quotes", o.value.Key())
}

func (o operand) asReceiver() string {
	var p printer
	p.receiver(o.node)
	return shorten(p.String(), 60)
}

// isNumeral reports whether a text can be written as a number.
func isNumeral(text string) bool {
	digits := strings.Replace(strings.TrimPrefix(text, "-"), ".", "", 1)
	return digits != "" && strings.Trim(digits, "0123456789") == "" && (text[0] != '0' || len(text) == 1 || text[1] == '.')
}
