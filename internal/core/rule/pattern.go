package rule

import (
	"cmp"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

// PatternProgram is the compiled form of a pattern rule.
type PatternProgram struct {
	NFA *nfa.Program
	// Conditions has each where and until, numbered as the NFA numbers them.
	Conditions []Condition
}

// Condition is a where or an until.
type Condition struct {
	Whole *cond.Expr
	// Guard is the part that reads the event alone, or nil if there is none.
	Guard *cond.Expr
	// Key is its step's. The condition fails unless that gives the key to which the event is offered. Zero is any.
	Key KeySet
}

func (*PatternProgram) isProgram() {}

const (
	defaultResolveAfter = 7 * 24 * time.Hour
	// assumedWithin stands in for the within of a pattern that has none, to bound how long a match may be held.
	assumedWithin = 30 * 24 * time.Hour
)

func (c *compiler) compilePattern(limits pattern.Limits) {
	if len(c.Aggregates) > 0 {
		c.report([]string{"aggregate"}, "aggregate needs a window or a feature; in a pattern rule, compute over a step in emit, as in sum(fails, .amount)")
	}
	p := c.Pattern
	if c.keyOfStep != nil {
		p.Elements = withConditions(p.Elements)
	}
	automaton, problems := nfa.Compile(p, limits)
	c.problems = append(c.problems, problems...)
	program := &PatternProgram{NFA: automaton}
	c.Program, c.Steps, c.programBytes = program, automaton.Steps(), automaton.Size()
	if len(c.Steps) <= limits.Steps { // each condition's scope lists every step, so too many steps would take quadratic time
		program.Conditions = c.compileConditions(automaton)
	}
	match := c.scopeAt(len(c.Steps))
	match.Match = true
	c.compileResult(match)
	c.compilePatternAlerts()
}

func (c *compiler) compileConditions(automaton *nfa.Program) (conditions []Condition) {
	if automaton.StartsOnAnyEvent() {
		c.Interest.Starts, c.Interest.FeatureStarts = append(c.Interest.Starts, nil), append(c.Interest.FeatureStarts, nil)
	}
	if automaton.AdvancesOnAnyEvent() {
		c.Interest.Changes = append(c.Interest.Changes, nil)
	}
	steps := stepsOf(c.Pattern.Elements)
	for _, source := range automaton.Conditions() {
		compiled := Condition{Whole: c.test(source.Source, c.scopeAt(source.Step), source.Path...)}
		var guard *cond.Expr
		if compiled.Whole != nil {
			compiled.Guard, guard = compiled.Whole.Guard(), compiled.Whole.PlainGuard()
		}
		// A group's until has no key of its own.
		if c.keyOfStep != nil && len(steps) == len(c.Steps) && len(source.Path) == len(steps[source.Step].path)+1 {
			compiled.Key = 1 << c.keyOfStep[source.Step]
		}
		if source.Starts {
			c.Interest.Starts, c.Interest.FeatureStarts = append(c.Interest.Starts, guard), append(c.Interest.FeatureStarts, compiled.Guard)
		}
		if source.Advances {
			c.Interest.Changes = append(c.Interest.Changes, guard)
		}
		conditions = append(conditions, compiled)
	}
	if len(c.Features) == 0 {
		c.Interest.FeatureStarts = nil
	}
	return conditions
}

// scopeAt returns the names that a condition of a step can use.
func (c *compiler) scopeAt(own int) cond.Scope {
	scope := cond.Scope{Steps: make([]cond.Step, len(c.Steps))}
	for i, step := range c.Steps {
		access := cond.Readable
		switch {
		case step.Negation:
			access = cond.Negation
		case i > own:
			access = cond.Later
		case i == own && !step.List:
			access = cond.Own
		}
		scope.Steps[i] = cond.Step{Name: step.Name, List: step.List, Access: access}
	}
	return scope
}

func (c *compiler) compilePatternAlerts() {
	if c.For != 0 {
		c.report([]string{"for"}, "for is for window rules; in a pattern, wait with a trailing notFollowedBy and its within")
	}
	if c.Resolve != "" {
		// No step is readable, since a key goes on firing long after its attempt has ended.
		c.Exprs.Resolve = c.test(c.Resolve, c.scopeAt(-1), "resolve")
		c.DecidingFields = FieldsReadBy(c.Exprs.Fields, c.Exprs.Resolve)
	}
	if c.ResolveAfter < 0 || c.ResolveAfter > 0 && c.Resolve == "" {
		c.report([]string{"resolveAfter"}, "resolveAfter needs a resolve beside it; write resolve: false to resolve by time alone")
	}
	c.AlertTimeout = cmp.Or(c.ResolveAfter, defaultResolveAfter)
	if skipOf(c.Rule).Strategy != pattern.NoSkip && !c.AlertOnTimeout {
		c.MaxDelay = cmp.Or(c.Pattern.Within, assumedWithin)
	}
}
