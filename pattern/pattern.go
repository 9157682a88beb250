// Package pattern describes a sequence of events as plain data, builds such descriptions in Go and validates them.
// Conditions are kept as text; this package does not read them. Start at [Begin] or [Pattern].
package pattern

import "time"

// Pattern is a list of elements and the settings that apply to all of them.
type Pattern struct {
	Elements []Element
	// Within bounds the time from an attempt's first event to its last, exclusively. Zero means no bound.
	Within time.Duration
	// Skip says which attempts a match ends. The zero value ends none.
	Skip Skip
}

// Element is a step, which has a Name, or a group, which has a non-nil Group.
type Element struct {
	Link  Link
	Name  string
	Group []Element
	// Where is the condition that a step's event meets. Empty means any event.
	Where string
	// Key replaces the rule's key for this step. The engine reads it, and package nfa does not.
	Key []string
	// Times is how often the element repeats. Nil means exactly once.
	Times *Count
	// Optional lets the element be left out altogether.
	Optional bool
	// Consecutive allows no other event between repeats.
	Consecutive bool
	// AllowCombinations lets a repeat pass over events that it could take.
	AllowCombinations bool
	// Greedy keeps an attempt from leaving the step while the step can take the event.
	Greedy bool
	// Until is the condition of an event that ends the repeats.
	Until string
	// Within bounds the time from the attempt's previous event to the element's first. Zero means no bound.
	Within time.Duration
	// Gap bounds the time from the attempt's previous event to each repeat. Zero means no bound.
	Gap time.Duration
}

// IsGroup reports whether the element holds other elements.
func (e Element) IsGroup() bool { return e.Group != nil }

// Count returns Times, or exactly once where it is nil.
func (e Element) Count() Count {
	if e.Times == nil {
		return Count{Min: 1, Max: 1}
	}
	return *e.Times
}

// Link ties an element to the one before it. Its value is the key that rule files use.
type Link string

// The links. LinkBegin is for the first element of a list, and only for that.
const (
	LinkBegin         Link = "begin"
	LinkNext          Link = "next"
	LinkFollowedBy    Link = "followedBy"
	LinkFollowedByAny Link = "followedByAny"
	LinkNotNext       Link = "notNext"
	LinkNotFollowedBy Link = "notFollowedBy"
)

// Negates reports whether the link forbids an event rather than takes one.
func (l Link) Negates() bool { return l == LinkNotNext || l == LinkNotFollowedBy }

// Count is an inclusive range of repeats.
type Count struct{ Min, Max int }

// Unbounded is the Max of a count that has none.
const Unbounded = -1

// Repeats reports whether the count allows more than one.
func (c Count) Repeats() bool { return c.Max == Unbounded || c.Max > 1 }

// Skip is a skip strategy. Step is for SkipToFirst and SkipToLast.
type Skip struct {
	Strategy Strategy
	Step     string
}

// Strategy says where a match cuts off the other attempts. Its value is the word that rule files use.
type Strategy string

// The strategies. The empty Strategy means NoSkip.
const (
	NoSkip            Strategy = "noSkip"
	SkipToNext        Strategy = "skipToNext"
	SkipPastLastEvent Strategy = "skipPastLastEvent"
	SkipToFirst       Strategy = "skipToFirst"
	SkipToLast        Strategy = "skipToLast"
)
