// Package cond compiles and evaluates the expressions of rules: their names and load errors, what they mean for nil,
// numbers and mismatched types, the lists that they read, and the index that tells which conditions an event may meet.
//
// Start at [Compiler.Compile]. expr-lang parses the source (parse.go), resolving its names gives a tree of nodes
// (resolve.go), and the tree compiles to closures over event.Value (closure.go). An [Expr] runs these against an [Env].
// SQL resolves to the same nodes (sql.go). To add a function, give it a line in the table in functions.go or sql_functions.go.
package cond

import "github.com/cepd/cepd/internal/core/event"

// Access says whether an expression may read a step.
type Access uint8

// Reading a step that is not Readable is a load error.
const (
	Readable Access = iota
	Later           // comes after the step that the condition belongs to
	Own             // the step that the condition belongs to, when it cannot repeat
	Negation        // takes no event
)

// Step is a step of a pattern, as an expression sees it.
type Step struct {
	Name   string
	List   bool // it can take several events
	Access Access
}

// Scope holds the names that an expression can use beside fields.
type Scope struct {
	// Steps are numbered by their index.
	Steps []Step
	// Match is set for having and emit, where no event is offered and key can be read.
	Match bool
	// Values are the names that read Env.Values, such as a window's aggregates. They count only if Match is set.
	Values []string
	// Computed are the rule's fields that can be read.
	Computed []Computed
}

// History is the events that an attempt has taken, by step, oldest first.
type History interface {
	Len(step int) int
	// At is only called with 0 <= i < Len(step).
	At(step, i int) *event.Event
	AppendEvents(dst []*event.Event, step int) []*event.Event
}

// ListUse is one mention of a named list or a lookup table in an expression.
type ListUse struct {
	Name   string
	Table  bool
	Offset int // in bytes, from the start of the source
}
