package rule

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/pattern"
)

// WindowProgram is the compiled form of a window rule.
type WindowProgram struct {
	Windows    *window.Program
	Aggregates []Aggregate
	// Resolve ends an alert, in place of having's failing. It may be nil.
	Resolve *cond.Expr
	// Deciding has the indexes of the aggregates that having and Resolve read.
	Deciding []int
}

func (*WindowProgram) isProgram() {}

func (c *compiler) compileWindow() {
	if p := c.Pattern; len(p.Elements) > 0 || p.Within != 0 || p.Skip != (pattern.Skip{}) {
		c.report([]string{"window"}, "a rule has a window or a pattern, not both; within and skip belong to a pattern")
	}
	if len(c.Aggregates) == 0 {
		c.report([]string{"window"}, "a window needs something to compute; add aggregate, as in {n: count()}")
	}
	program, scope := &WindowProgram{}, cond.Scope{Match: true}
	program.Aggregates, scope.Values = c.compileAggregates(Span{})
	windows, problems := window.Compile(window.Spec(*c.Window), functionsOf(program.Aggregates), window.Options{Watch: c.FiresOnce()})
	c.problems = append(c.problems, problems...)
	program.Windows, c.Program = windows, program
	c.Interest = Interest{Starts: []*cond.Expr{nil}, Changes: []*cond.Expr{nil}, Late: windows != nil && windows.TakesLate()}
	if len(c.Emit) == 0 && len(c.problems) == 0 {
		for _, name := range scope.Values {
			c.Outputs = append(c.Outputs, Output{Name: name, Expression: name})
		}
	}
	scope.Values, c.ValueInputs = append(scope.Values, "_time"), append(c.ValueInputs, nil)
	c.compileResult(scope)
	c.compileWindowResolve(program, scope)
	c.checkWindowAlerts()
}

func (c *compiler) checkExpectedKeys() {
	switch path := []string{"keys"}; {
	case c.ExpectedKeys == "":
	case c.Window == nil || c.Window.Empty == 0:
		c.report(path, "keys has windows tested that have had no event, so it needs a window with empty, as in {tumbling: 5m, empty: 1h}")
	case len(c.Key) == 0:
		c.report(path, "keys lists the values that the rule's key should take; add the key, as in key: host")
	case len(c.Key) > 1:
		c.report(path, `a list's members are single values, but the key has %d parts; join them into one, as in key: region + "/" + host`, len(c.Key))
	default:
		c.lists = append(c.lists, listUse{cond.ListUse{Name: c.ExpectedKeys}, path})
	}
}

func (c *compiler) compileWindowResolve(program *WindowProgram, scope cond.Scope) {
	if c.Resolve != "" && c.Resolve != "true" {
		program.Resolve = c.test(c.Resolve, scope, "resolve")
	}
	var inputs []*cond.Expr
	for i, a := range program.Aggregates {
		reads := func(x *cond.Expr) bool { return x != nil && slices.Contains(x.Values(), i) }
		if reads(c.Exprs.Having) || reads(program.Resolve) {
			program.Deciding, inputs = append(program.Deciding, i), append(inputs, a.Value, a.Condition)
		}
	}
	c.DecidingFields = FieldsReadBy(c.Exprs.Fields, inputs...)
}

func (c *compiler) checkWindowAlerts() {
	if c.ResolveAfter != 0 {
		c.report([]string{"resolveAfter"}, "resolveAfter is for pattern rules; a window rule resolves when its having fails or its window is gone")
	}
	if c.For < 0 {
		c.report([]string{"for"}, "a duration cannot be negative")
	}
	w := c.Window
	if c.For > 0 && w.Session > 0 && !w.OnEvent {
		c.report([]string{"for"}, "a session is tested only once, so having could never hold for a while; add trigger: event to the window")
	}
	if c.FiresOnce() && w.OnEvent && w.Every > 0 && w.Every < w.Sliding {
		key := "resolve"
		if c.For > 0 {
			key = "for"
		}
		c.report([]string{key}, "each event would test several windows, and the newest would undo what the oldest found; "+
			"with %s, remove every and trigger, since a sliding window is then tested at each event", key)
	}
}
