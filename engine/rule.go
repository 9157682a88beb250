package engine

import (
	"github.com/cepd/cepd/internal/cond"
	"github.com/cepd/cepd/internal/event"
	"github.com/cepd/cepd/pattern"
)

// Rule is a pattern, the events that it is offered and what its records carry.
// Filter, Key, Having, Emit and the pattern's conditions are expressions.
type Rule struct {
	// ID is 1 to 64 of the characters A-Z, a-z, 0-9, _ and -.
	ID          string
	Description string
	// Source names the source that the rule reads. The engine does not look at it: give it only its own rules.
	Source string
	// Filter picks the events that exist for the rule. Empty means all.
	Filter string
	// Key splits the events into sequences that are matched apart. None means one key for all events.
	Key []string
	// KeyIsList makes records show a key of one expression as a list, as they do for several.
	KeyIsList bool
	Pattern   pattern.Pattern
	// Having is a test on the whole match, before the skip strategy sees it. Empty passes all.
	Having string
	// NoTimeouts turns the rule's timeout records off.
	NoTimeouts bool
	// Labels are copied into the rule's records.
	Labels map[string]string
	// Emit becomes a match's data, in this order.
	Emit []Output
}

// Output is one entry of a match's data.
type Output struct{ Name, Expression string }

// Validate returns every reason why the rule cannot run. A problem's Path uses the keys of a rule file.
func (r Rule) Validate(limits pattern.Limits) []pattern.Problem {
	_, problems := compileRule(r, cond.NewCompiler(event.NewSchema()), limits)
	return problems
}
