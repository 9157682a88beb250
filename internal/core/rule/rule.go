// Package rule defines rules and lists, and compiles them. [Compile] picks the kind of rule,
// and pattern.go, window.go, feature.go and query.go each compile one to a [Program].
//
// Package engine exports Rule, Window, Span, Suppress, Output and List, so their exported fields and methods are promised.
package rule

import (
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/pattern"
)

// Rule is a pattern, a window, a feature or a query, the events that it is offered and what its records carry.
// Filter, Key, Having, Emit and the pattern's conditions are expressions.
type Rule struct {
	// ID is 1 to 64 of the characters A-Z, a-z, 0-9, _ and -.
	ID string
	// Description is for people. The engine does not read it.
	Description string
	// Version is shown in records, and is part of their ids. Zero means 1.
	Version int
	// Paused keeps the rule from seeing events. A paused rule drops all its state except its suppression.
	Paused bool
	// Shadow marks the rule's records as a trial.
	Shadow bool
	// Source names the source that the rule reads. An engine ignores it, so give each engine only the rules of its source.
	Source string
	// From makes the records of other rules this rule's events. Each is ID for matches, ID.timeout or ID.resolved.
	From []string
	// Fields are worked out for each event, in this order, and are read like the event's own.
	Fields []Output
	// Filter picks the events that exist for the rule. Empty means all.
	Filter string
	// Key splits the events into sequences that are matched apart. None means one key for all events.
	// One part may be each(list), which gives a key for each element.
	Key []string
	// KeyIsList makes records show a key of one expression as a list, as they do for several.
	KeyIsList bool
	// Pattern is the sequence of events to find.
	Pattern pattern.Pattern
	// Window, if set, takes the place of Pattern.
	Window *Window
	// Feature, if set, takes the place of Pattern. The rule then reports nothing, and other rules read its aggregates.
	Feature *Span
	// Aggregates are what a window or a feature computes, each a call such as sum(amount).
	Aggregates []Output
	// Spans gives some of the aggregates, by name, a span of their own.
	Spans map[string]Span
	// ExpectedKeys names a list whose members' windows are tested even if they have never had an event.
	ExpectedKeys string
	// Having is a test on a window's aggregates, or on the whole match before the skip strategy sees it. Empty passes all.
	Having string
	// NoTimeouts turns the rule's timeout records off.
	NoTimeouts bool
	// AlertOnTimeout makes a pattern's timeouts the rule's matches. Attempts that complete are then not reported.
	AlertOnTimeout bool
	// NoReport makes the rule's matches, timeouts and ends of alerts exist only for the rules that read them.
	NoReport bool
	// Labels are copied into the rule's records.
	Labels map[string]string
	// LabelsFrom are further labels, each an expression that reads the match, as Emit does.
	LabelsFrom map[string]string
	// Message becomes a match's message. Double braces in it hold expressions that read the match: "Card {{key}} is at risk".
	Message string
	// Emit becomes a match's data, in this order.
	Emit []Output
	// Suppress holds back matches that follow another too closely.
	Suppress Suppress
	// For makes a window rule's key fire once, when Having has held for this long.
	For time.Duration
	// Resolve, if set, makes a key fire once, and be resolved by its first event after the match that meets this condition.
	// In a window rule it reads the aggregates at each later test, and "true" stands for Having's failing.
	Resolve string
	// Remind is how often a key that is firing gets a reminder. Zero gives none.
	Remind time.Duration
	// ResolveAfter is when a key is resolved without such an event. Zero means 7 days.
	ResolveAfter time.Duration
	// Warmup is how much event time the rule must have seen before it reports, or reads as other than nil if it is a feature.
	// A service fills a new rule from that much of its stream.
	Warmup time.Duration
	// SQL, if set, is a query that takes the place of From, Fields, Filter, Key, Pattern, Window, Having and Emit.
	// Each of its rows is a match, whose columns Message, LabelsFrom and Suppress.By read by name. In its FROM, events and
	// Source stand for the engine's input, and any other name for a rule. An engine takes the column in ORDER BY for the event's time.
	SQL string
	// TTL is when a query forgets what PREV, LAG and unbounded frames need of a silent key. Zero means 30 days.
	TTL time.Duration
}

// Window says which of a key's events are aggregated together. Exactly one of its first five fields and Monthly is set.
type Window struct {
	// Tumbling and Sliding are lengths. Session is the gap that ends one.
	Tumbling, Sliding, Session time.Duration
	// Count holds the last so many events.
	Count int
	// Global holds all of a key's events.
	Global bool
	// Every is how often a sliding window ends. Zero tests it at each event.
	Every time.Duration
	// EveryCount is how many events pass between tests of a count window. Zero means Count.
	EveryCount int
	// Offset shifts the bounds, which are otherwise aligned to the epoch, or with Zone to that zone's days.
	Offset time.Duration
	Zone   string
	// OnEvent tests a time window at each event, and reports it at most once.
	OnEvent bool
	// Purge empties a window when it is reported.
	Purge bool
	// Keep evicts all but the last so many events. Zero evicts none.
	Keep int
	// AllowedLateness is how long a late event can still update a closed window.
	AllowedLateness time.Duration
	// TTL is when a silent key's count or global window is forgotten. Zero means 30 days.
	TTL time.Duration
	// Empty is how long a silent key's windows go on being tested.
	Empty time.Duration
	// Monthly makes tumbling windows of calendar months, in Zone or else in UTC.
	Monthly bool
}

// Span is how far an aggregate looks back.
type Span struct {
	Over time.Duration
	// Every moves the span's start back to a multiple of it, so that a key keeps one value for each Every. Zero is exact.
	Every time.Duration
}

// Suppress holds back a match that comes less than For after the last one that was let through. Zero turns it off.
type Suppress struct {
	For time.Duration
	// By gives the texts that matches share to count as the same. It reads the match, as Emit does. None means the key.
	By []string
	// Allow is how many matches are let through in the time that the first of them begins. Zero means 1.
	Allow int
}

// Output is an expression with a name.
type Output struct{ Name, Expression string }

// Validate returns every reason why the rule cannot run with these lists. A problem's Path uses the keys of a rule file.
func (r Rule) Validate(limits pattern.Limits, lists ...*List) []pattern.Problem {
	_, problems := r.Measure(limits, lists...)
	return problems
}

// Measure is Validate, and also estimates the bytes of memory that the rule takes in each engine, before it has any state.
// An engine bounds each rule, but not their sum: whoever takes rules from others should.
func (r Rule) Measure(limits pattern.Limits, lists ...*List) (bytes int, problems []pattern.Problem) {
	bytes, problems, _ = Check(r, cond.NewChecker(), limits, lists)
	return bytes, problems
}

// Check is [Rule.Measure] with the warnings of its expressions, and with a checker that the caller keeps, so that an engine need not parse the rule's expressions again.
func Check(r Rule, checker *cond.Compiler, limits pattern.Limits, lists []*List) (bytes int, problems, warnings []pattern.Problem) {
	checked, problems := Compile(r, checker, limits)
	return checked.Size(), append(problems, checked.CheckLists(lists)...), checked.Warnings
}
