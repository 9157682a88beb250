package engine

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/pattern"
)

// aggregate is how an event feeds one of a window's aggregates.
type aggregate struct {
	window.Aggregate
	value, condition *cond.Expr // either may be nil
	read             *cond.Expr // gives its result
}

// compileWindow returns the scope in which a window's aggregates are read.
func (c *ruleCompiler) compileWindow() cond.Scope {
	if p := c.Pattern; len(p.Elements) > 0 || p.Within != 0 || p.Skip != (pattern.Skip{}) {
		c.report([]string{"window"}, "a rule has a window or a pattern, not both; within and skip belong to a pattern")
	}
	if len(c.Aggregates) == 0 {
		c.report([]string{"window"}, "a window needs something to compute; add aggregate, as in {n: count()}")
	}
	scope := cond.Scope{Match: true}
	var functions []window.Aggregate
	for _, output := range c.Aggregates {
		a := c.compileAggregate(output)
		a.read = c.compileAggregateName(output.Name, scope.Values)
		scope.Values, c.aggregates, functions = append(scope.Values, output.Name), append(c.aggregates, a), append(functions, a.Aggregate)
	}
	program, problems := window.Compile(window.Spec(*c.Window), functions, window.Options{Watch: c.firesOnce()})
	c.window, c.problems = program, append(c.problems, problems...)
	if len(c.Emit) == 0 && len(c.problems) == 0 {
		for _, name := range scope.Values {
			c.outputs = append(c.outputs, Output{Name: name, Expression: name})
		}
	}
	return scope
}

func (c *ruleCompiler) compileAggregateName(name string, earlier []string) *cond.Expr {
	path := []string{"aggregate", name}
	if slices.Contains(earlier, name) {
		c.report(path, "two aggregates are named %q; rename one", name)
		return nil
	}
	x, _ := c.compiler.Compile(name, cond.Scope{Match: true, Values: append(slices.Clip(earlier), name)})
	if !isWord(name, "_") || name == "key" || x == nil || !x.ReadsValues() {
		c.report(path, "having could not read an aggregate named %q; use letters, digits and _, and no word of the language", name)
	}
	return x
}

func (c *ruleCompiler) compileAggregate(output Output) aggregate {
	path := []string{"aggregate", output.Name}
	var a aggregate
	function, args, problem := cond.SplitCall(output.Expression)
	if problem != nil {
		c.adopt(nil, []cond.Problem{*problem}, path)
		return a
	}
	parsed, valueArg, conditionArg, err := window.ParseAggregate(function, args)
	if err != nil {
		c.report(path, "%v", err)
		return a
	}
	a.Aggregate = parsed
	// Padding keeps a problem's offset that of the whole call.
	inPlace := func(arg int) string {
		return strings.Repeat(" ", strings.LastIndex(output.Expression, args[arg])) + args[arg]
	}
	if valueArg >= 0 {
		a.value = c.value(inPlace(valueArg), cond.Scope{}, path...)
	}
	if conditionArg >= 0 {
		a.condition = c.test(inPlace(conditionArg), cond.Scope{}, path...)
	}
	return a
}

func (c *ruleCompiler) checkWindowAlerts() {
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
	if c.firesOnce() && w.OnEvent && w.Every > 0 && w.Every < w.Sliding {
		key := "resolve"
		if c.For > 0 {
			key = "for"
		}
		c.report([]string{key}, "each event would test several windows, and the newest would undo what the oldest found; "+
			"with %s, remove every and trigger, since a sliding window is then tested at each event", key)
	}
}
