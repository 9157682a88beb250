package cond

import (
	"iter"
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// form is the kind of a node.
type form uint8

const (
	formLiteral form = iota
	formEvent        // the offered event
	formStep         // index is the step
	formMatch        // the key, or Scope.Values[index]
	formField        // path, in the event args[0]
	formMeta         // _time, _subject or _headers, of the event args[0]
	formMember       // args[0][args[1]]
	formSlice        // args[0][args[1]:args[2]]
	formArray
	formMap // args are key, value, key, value
	formUnary
	formBinary
	formCall
	formMethod // of args[0]

	// The forms below control which arguments are evaluated, or read a binding, so they have no apply.
	formNot
	formAnd
	formOr
	formDefault // ??
	formIf
	formLoop     // args are the list, the predicate, and reduce's or sortBy's third
	formPointer  // #, #index or #acc
	formLet      // args are the value and the body
	formVariable // index counts the lets between the variable and its own
	formFeature  // of that name; args are the offered event and any key, path has any aggregate, and index is its slot
)

// static is the type of a result, as far as it is known at compile time. Any result may be nil.
type static uint8

const (
	anything static = iota
	aBool
	aNumber
	aString
	aTime
	aDuration
	aList
	aMap
	anEvent
	eventList
)

var staticNames = [...]string{
	aBool: "true or false", aNumber: "a number", aString: "a string", aTime: "a time", aDuration: "a duration",
	aList: "a list", aMap: "a map", anEvent: "an event", eventList: "a list of events",
}

type (
	// applyFunc computes a node from the values of its arguments.
	applyFunc func(env *Env, n *node, args []value) value
	// A binary operator also has one of these two, which need no slice of arguments.
	operateFunc func(env *Env, n *node, a, b value) value
	holdsFunc   func(env *Env, n *node, a, b value) bool
)

// node is an expression with its names resolved. It is immutable once its
// fields are bound.
type node struct {
	form   form
	static static
	name   string // the operator, function or name, as it prints
	args   []*node
	offset int

	apply   applyFunc
	operate operateFunc // of arithmetic
	holds   holdsFunc   // of an operator that gives true or false

	constant    bool  // the value is known at compile time
	value       value // if constant
	index       int   // see the forms
	path        []string
	field       *event.Field
	quoted      bool // formField: print it as event["name"], since the bare name means something else
	orInEvent   bool // formField: it is written event.name, and so may lie in the field named event
	computed    bool // formField: it is one of the rule's fields
	fromFeature bool // and that depends on a feature
	inPredicate bool // it is inside a loop's predicate

	// These are set only in SQL.
	written     *sqlSource
	from        *Expr // of a leaf: what its value is taken or summed from
	threeValued bool  // the operator has SQL's meaning, which differs from that of a condition's
	isLeaf      bool  // the scope has given it, so its own parts mean nothing to a reader
}

// source returns n for a message, in the language in which it was written.
func (n *node) source() string {
	if n.written != nil {
		return n.written.String()
	}
	return n.String()
}

// all yields n and every node below it, parents first.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.args, func(arg *node) bool { return !arg.walk(yield) })
}

// has reports whether n or a node below it has one of the forms.
func (n *node) has(forms ...form) bool {
	return !n.walk(func(below *node) bool { return !slices.Contains(forms, below.form) })
}

// cost is the work of evaluating n once, apart from what depends on the data.
func (n *node) cost() int {
	units := 0
	for below := range n.all() {
		units += 1 + len(below.value.Text)/bytesPerUnit
	}
	return units
}

// parts returns the operands of a chain of && or of ||.
func (n *node) parts(chain form) []*node {
	if n.form != chain {
		return []*node{n}
	}
	return append(n.args[0].parts(chain), n.args[1].parts(chain)...)
}

// isField reports whether n is one of the offered event's own fields.
func (n *node) isField() bool {
	return n.form == formField && n.args[0].form == formEvent && !n.computed
}

func (n *node) isText() bool { return n.constant && n.value.Kind == event.String }

func (n *node) isNilLiteral() bool { return n.form == formLiteral && isNil(n.value) }

// constants returns the elements of an array of constants. For any other node it returns nil and false.
func (n *node) constants() (values []value, ok bool) {
	for _, arg := range n.args {
		if n.form != formArray || !arg.constant {
			return nil, false
		}
		values = append(values, arg.value)
	}
	return values, n.form == formArray
}

func literal(v value) *node {
	n := &node{form: formLiteral, constant: true, value: v}
	switch {
	case v.Kind == event.Bool:
		n.static = aBool
	case v.Kind == event.String:
		n.static = aString
	case v.IsNumber():
		n.static = aNumber
	case v.Kind == event.Time:
		n.static = aTime
	case v.Kind == event.Duration:
		n.static = aDuration
	}
	return n
}
