package rule

import (
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/pattern"
)

// FeatureProgram is the compiled form of a feature.
type FeatureProgram struct {
	Feature    *window.Feature
	Aggregates []Aggregate
	// Names are those of the aggregates.
	Names []string
}

func (*FeatureProgram) isProgram() {}

func (c *compiler) compileFeature() {
	c.checkFeatureKeys()
	c.checkSpan(*c.Feature, "feature")
	if len(c.Aggregates) == 0 {
		c.report([]string{"feature"}, "a feature needs something to compute; add aggregate, as in {n: count()}")
	}
	program := &FeatureProgram{}
	program.Aggregates, program.Names = c.compileAggregates(*c.Feature)
	if len(c.problems) == 0 {
		program.Feature = window.CompileFeature(functionsOf(program.Aggregates))
	}
	c.Program, c.Interest = program, Interest{Starts: []*cond.Expr{nil}, Changes: []*cond.Expr{nil}}
}

func (c *compiler) checkFeatureKeys() {
	p := c.Pattern
	if len(p.Elements) > 0 || p.Within != 0 || p.Skip != (pattern.Skip{}) || c.Window != nil {
		c.report([]string{"feature"}, "a rule is a feature, a window or a pattern, and only one of them")
	}
	for _, key := range []struct {
		name string
		set  bool
	}{
		{"having", c.Having != ""}, {"emit", len(c.Emit) > 0}, {"suppress", c.Suppress.For != 0 || len(c.Suppress.By) > 0},
		{"for", c.For != 0}, {"resolve", c.Resolve != ""}, {"resolveAfter", c.ResolveAfter != 0}, {"report", c.NoReport},
		{"remind", c.Remind != 0}, {"message", c.Message != ""},
	} {
		if key.set {
			c.report([]string{key.name}, "a feature reports nothing, so it has no %s; put that in a rule that reads it", key.name)
		}
	}
	if len(c.LabelsFrom) > 0 {
		c.report([]string{"labels"}, "a feature has no match to work a label out from; give each label a plain value")
	}
}

func (c *compiler) checkSpan(s Span, path ...string) {
	switch {
	case s.Over <= 0:
		c.report(append(path, "over"), "say how far back it looks, as in over: 30d")
	case s.Over > window.MaxSpan:
		c.report(append(path, "over"), "over can be 3660d at most")
	case s.Every < 0:
		c.report(append(path, "every"), "a duration cannot be negative")
	case s.Every > s.Over:
		c.report(append(path, "every"), "every is longer than over; it is the step in which the span moves, as in {over: 30d, every: 1d}")
	}
}
