package rule

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/pattern"
)

// WindowProgram is the compiled form of a window rule.
type WindowProgram struct {
	Windows    *window.Program
	Aggregates []Aggregate
}

// Aggregate is one of a window's aggregates, with the expressions that feed it and read it.
type Aggregate struct {
	window.Aggregate
	Value, Condition *cond.Expr // either may be nil
	Result           *cond.Expr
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
	var functions []window.Aggregate
	for _, output := range c.Aggregates {
		a := c.compileAggregate(output)
		a.Result = c.compileAggregateName(output.Name, scope.Values)
		scope.Values = append(scope.Values, output.Name)
		program.Aggregates = append(program.Aggregates, a)
		functions = append(functions, a.Aggregate)
		shown := a.Value
		if a.Func == window.Distinct {
			shown = nil // it only counts the values
		}
		c.ValueInputs = append(c.ValueInputs, shown)
	}
	windows, problems := window.Compile(window.Spec(*c.Window), functions, window.Options{Watch: c.FiresOnce()})
	c.problems = append(c.problems, problems...)
	program.Windows, c.Program = windows, program
	c.Interest = Interest{Starts: []*cond.Expr{nil}, Changes: []*cond.Expr{nil}, Late: windows != nil && windows.TakesLate()}
	if len(c.Emit) == 0 && len(c.problems) == 0 {
		for _, name := range scope.Values {
			c.Outputs = append(c.Outputs, Output{Name: name, Expression: name})
		}
	}
	c.compileResult(scope)
	c.checkWindowAlerts()
}

func (c *compiler) compileAggregateName(name string, earlier []string) *cond.Expr {
	path := []string{"aggregate", name}
	if slices.Contains(earlier, name) {
		c.report(path, "two aggregates are named %q; rename one", name)
		return nil
	}
	x, _ := c.cond.Compile(name, cond.Scope{Match: true, Values: append(slices.Clip(earlier), name)})
	if !IsWord(name, "_") || name == "key" || x == nil || !x.ReadsValues() {
		c.report(path, "having could not read an aggregate named %q; use letters, digits and _, and no word of the language", name)
	}
	return x
}

func (c *compiler) compileAggregate(output Output) Aggregate {
	path := []string{"aggregate", output.Name}
	var a Aggregate
	function, args, problem := cond.SplitCall(output.Expression)
	if problem != nil {
		c.addProblems([]pattern.Problem{*problem}, path)
		return a
	}
	parsed, valueArg, conditionArg, err := window.ParseAggregate(function, args)
	if err != nil {
		c.report(path, "%v", err)
		return a
	}
	a.Aggregate = parsed
	// The padding makes a problem's offset count from the start of the whole call.
	padded := func(arg int) string {
		return strings.Repeat(" ", strings.LastIndex(output.Expression, args[arg])) + args[arg]
	}
	if valueArg >= 0 {
		a.Value = c.value(padded(valueArg), cond.Scope{}, path...)
	}
	if conditionArg >= 0 {
		a.Condition = c.test(padded(conditionArg), cond.Scope{}, path...)
	}
	return a
}

func (c *compiler) checkWindowAlerts() {
	if c.Resolve != "" && c.Resolve != "true" {
		c.report([]string{"resolve"}, "a window rule resolves when its having fails; write resolve: true")
	}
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
