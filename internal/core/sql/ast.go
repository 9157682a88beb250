// Package sql turns the text of a query into parts, each of which runs on one operator.
//
// [Parse] gives the syntax tree of ast.go. [Split] resolves its names, and gives the parts of part.go. Package cond
// compiles their expressions, and package rule the rest.
package sql

import (
	"time"

	"github.com/cepd/cepd/internal/core/event"
)

// At is where a node begins in the query's text, in bytes. That of an operation is where its operator is.
type At int

// Offset returns the place as a problem has it.
func (at At) Offset() int { return int(at) }

// Name is an identifier, without its quotes.
type Name struct {
	At
	Text   string
	Quoted bool
}

// Query is a SELECT, with the queries that its WITH names.
type Query struct {
	At
	With    []NamedQuery
	Items   []Item
	From    Table
	Where   Expr
	GroupBy []Expr
	Having  Expr
	Windows []NamedOver
	// OrderBy can only name the time, by which rows are ordered anyway.
	OrderBy Expr
}

// NamedQuery is an entry of WITH.
type NamedQuery struct {
	Name  Name
	Query *Query
}

// NamedOver is an entry of WINDOW.
type NamedOver struct {
	Name Name
	Over *Over
}

// Item is an entry of SELECT or MEASURES. The Expr of * and of t.* is a Column with Star.
type Item struct {
	Expr Expr
	// Name is the alias, or else the last name of a column, or else the item's text.
	Name Name
}

// Table is what FROM reads. It has one of Name, Query, Window and Match, and the last two read Input.
type Table struct {
	At
	Name   Name
	Query  *Query
	Window *Window
	Match  *Match
	Input  *Table
	Alias  Name
}

// WindowKind is the name of a window function.
type WindowKind string

// The kinds of window.
const (
	Tumble  WindowKind = "TUMBLE"
	Hop     WindowKind = "HOP"
	Session WindowKind = "SESSION"
)

// Window is TUMBLE, HOP or SESSION, in either spelling.
type Window struct {
	At
	Kind WindowKind
	// Size is a session's gap. Only Hop has a Slide. Both are above zero. Shift is the offset, and may be negative.
	Size, Slide, Shift time.Duration

	time        Expr
	partitionBy []Expr // of a session
}

// Over says which rows a call reads.
type Over struct {
	At
	Frame Frame

	name        Name // of an entry of WINDOW, which gives the rest
	partitionBy []Expr
	orderBy     Expr
}

// Frame is the rows from some point up to the current one. OVER without one has RANGE UNBOUNDED PRECEDING.
type Frame struct {
	// Rows is set for ROWS. Otherwise it is RANGE, which includes later rows of the same time.
	Rows      bool
	Unbounded bool
	// Count is how many rows precede, and Range how much time. Either may be zero.
	Count int
	Range time.Duration
}

// Match is MATCH_RECOGNIZE. The names of its variables are in upper case, unless they were quoted.
type Match struct {
	At
	AllRows bool
	Skip    Skip
	Pattern *Pattern
	// Within is zero if there is none.
	Within  time.Duration
	Subsets []Subset
	Define  []Definition
	// Variables are those of Pattern, each once, in the order in which they first appear.
	Variables []string

	partitionBy []Expr
	orderBy     Expr
	measures    []Item
}

// SkipKind says where the search goes on after a match.
type SkipKind uint8

// The kinds of skip. SKIP TO A is ToLast.
const (
	PastLastRow SkipKind = iota
	ToNextRow
	ToFirst
	ToLast
)

// Skip is AFTER MATCH SKIP. The Variable of ToFirst and ToLast may be a subset.
type Skip struct {
	At
	Kind     SkipKind
	Variable string
}

// Subset is an entry of SUBSET.
type Subset struct {
	At
	Name      string
	Variables []string
}

// Definition is an entry of DEFINE.
type Definition struct {
	At
	Variable  string
	Condition Expr
}

// PatternKind is the kind of a node of a pattern.
type PatternKind uint8

// The kinds. Brackets leave no node, and () is a Sequence of nothing.
const (
	Variable    PatternKind = iota
	Sequence                // of Parts
	Alternation             // of Parts
	Permutation             // of Parts
	Exclusion               // {- Parts[0] -}
	Repetition              // of Parts[0]
)

// Unbounded is the Max of *, + and {n,}.
const Unbounded = -1

// Pattern is a node of a row pattern.
type Pattern struct {
	At
	Kind     PatternKind
	Variable string
	Parts    []*Pattern
	// Min, Max and Reluctant are a Repetition's.
	Min, Max  int
	Reluctant bool
}

// Expr is a *Literal, *Column, *Value, *Operation, *Cast, *Member or *Call. It is immutable, and trees share branches.
type Expr interface {
	Offset() int
	// String returns SQL that is the same for expressions that differ only in spelling.
	String() string
}

// Literal is NULL, a boolean, a number, a text, an INTERVAL (a Duration) or a TIMESTAMP (a Time).
type Literal struct {
	At
	Value event.Value
}

// Column is a field of an event. In a [Part], Path starts at the event: aliases are gone, and the time column is _time.
// _subject and _headers are as in any rule.
type Column struct {
	At
	// Variable is the pattern variable or the subset before the dot, or "".
	Variable string
	// Path is empty for the whole event, as an object.
	Path []string
	// Star is set for * and A.*. In a Part that is only the argument of COUNT or CLASSIFIER.
	Star bool

	quoted bool // the first name was
}

// ValueKind says what a [Value] stands for.
type ValueKind uint8

// The kinds. Those after Aggregate are only in a Group's results.
const (
	Aggregate   ValueKind = iota // of that Index in the part's Aggregates
	KeyPart                      // of that Index in the part's Key, with the type that it has in the events
	WindowStart                  // a timestamp
	WindowEnd                    // a timestamp
	WindowTime                   // a millisecond before the end
)

// Value is something that the part's operator works out. Only [Split] makes one.
type Value struct {
	At
	Kind  ValueKind
	Index int
}

// Operator is what an [Operation] does.
type Operator string

// The operators. NOT IN, NOT LIKE, NOT BETWEEN, IS NOT NULL and IS NOT DISTINCT FROM are a Not around the plain form.
// x IS TRUE is NOT (x IS DISTINCT FROM TRUE).
const (
	Or           Operator = "OR"
	And          Operator = "AND"
	Not          Operator = "NOT"
	Equal        Operator = "="
	NotEqual     Operator = "<>"
	Less         Operator = "<"
	LessEqual    Operator = "<="
	Greater      Operator = ">"
	GreaterEqual Operator = ">="
	IsNull       Operator = "IS NULL"
	IsDistinct   Operator = "IS DISTINCT FROM"
	Between      Operator = "BETWEEN" // the value, the lower bound, the upper
	In           Operator = "IN"      // the value, then the candidates; x IN list('a') has that call as its only one
	Like         Operator = "LIKE"    // the value, the pattern, and any ESCAPE
	Concat       Operator = "||"
	Add          Operator = "+"
	Subtract     Operator = "-"
	Multiply     Operator = "*"
	Divide       Operator = "/"
	Modulo       Operator = "%"
	Negate       Operator = "NEGATE"
	Element      Operator = "[]"    // a list or an object, and an index from 1 or a name
	Array        Operator = "ARRAY" // ARRAY[…]
	Case         Operator = "CASE"  // pairs of a condition and a result, then the ELSE; CASE x WHEN 1 has become x = 1
)

// Operation is an operator with its operands.
type Operation struct {
	At
	Operator Operator
	Args     []Expr
}

// Type is the target of a [Cast].
type Type string

// The types. Their other names, such as INT, STRING and FLOAT, are turned into these.
const (
	Boolean   Type = "BOOLEAN"
	Integer   Type = "BIGINT"
	Double    Type = "DOUBLE"
	Decimal   Type = "DECIMAL"
	Text      Type = "VARCHAR"
	Timestamp Type = "TIMESTAMP"
	Date      Type = "DATE"
	// Interval cannot be written. With Timestamp, it restores a value from the JSON that an inner query made of it.
	Interval Type = "INTERVAL"
)

// Cast is CAST or TRY_CAST.
type Cast struct {
	At
	Value Expr
	Type  Type
	// Scale is how many digits a Decimal keeps after the point.
	Scale int
	Try   bool
}

// Member is a name after a dot that follows something other than a column, as in feature('spend').total.
type Member struct {
	At
	Of   Expr
	Name string
}

// Call is a function, an aggregate or a navigation such as PREV. Those with words in their brackets have plain arguments here:
// EXTRACT('SECOND', t), FLOOR(t, 'HOUR'), CEIL(t, 'HOUR'), TIMESTAMPDIFF('SECOND', a, b), TIMESTAMPADD('SECOND', n, t),
// SUBSTRING(s, from, length), POSITION(part, s), and TRIM, LTRIM or RTRIM(s, characters).
type Call struct {
	At
	// Name is in upper case.
	Name     string
	Args     []Expr
	Distinct bool
	// Filter and Over may be nil.
	Filter Expr
	Over   *Over
	// Running and Final say that the word was written.
	Running, Final bool
}
