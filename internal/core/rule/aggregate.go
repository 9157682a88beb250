package rule

import (
	"maps"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/pattern"
)

// Aggregate is one of a window's or a feature's aggregates, with the expressions that feed it.
type Aggregate struct {
	window.Aggregate
	Value, Condition *cond.Expr // either may be nil
}

// Shows returns the expression whose results the aggregate can reveal, or nil if it only counts.
func (a *Aggregate) Shows() *cond.Expr {
	if a.Func == window.Distinct {
		return nil
	}
	return a.Value
}

// compileAggregates gives a span to those that have none of their own.
func (c *compiler) compileAggregates(span Span) (aggregates []Aggregate, names []string) {
	for _, output := range c.Aggregates {
		a := c.compileAggregate(output)
		c.checkAggregateName(output.Name, names)
		a.Over, a.Every = span.Over, span.Every
		if own, ok := c.Spans[output.Name]; ok {
			c.checkOwnSpan(own, output.Name)
			a.Over, a.Every = own.Over, own.Every
		}
		aggregates, names = append(aggregates, a), append(names, output.Name)
		c.ValueInputs = append(c.ValueInputs, a.Shows())
		c.stateInputs = append(c.stateInputs, a.Value, a.Condition)
	}
	for _, name := range slices.Sorted(maps.Keys(c.Spans)) {
		if !slices.Contains(names, name) {
			c.report([]string{"aggregate"}, "there is a span for %q, which is no aggregate", name)
		}
	}
	return aggregates, names
}

func functionsOf(aggregates []Aggregate) (functions []window.Aggregate) {
	for _, a := range aggregates {
		functions = append(functions, a.Aggregate)
	}
	return functions
}

func (c *compiler) checkOwnSpan(s Span, name string) {
	if c.Feature != nil {
		c.checkSpan(s, "aggregate", name)
	} else if err := window.Spec(*c.Window).CheckSpan(s.Over, s.Every); err != nil {
		c.report([]string{"aggregate", name, "over"}, "%v", err)
	}
}

func (c *compiler) checkAggregateName(name string, earlier []string) {
	path := []string{"aggregate", name}
	if slices.Contains(earlier, name) {
		c.report(path, "two aggregates are named %q; rename one", name)
		return
	}
	x, _ := c.cond.Compile(name, cond.Scope{Match: true, Values: append(slices.Clip(earlier), name)})
	if !IsWord(name, "_") || name == "key" || x == nil || !x.ReadsValues() {
		c.report(path, "having could not read an aggregate named %q; use letters, digits and _, and no word of the language", name)
	}
}

func (c *compiler) compileAggregate(output Output) Aggregate {
	path := []string{"aggregate", output.Name}
	var a Aggregate
	function, args, problem := cond.SplitCall(output.Expression)
	if problem != nil || !window.IsFunc(function) {
		if advice := c.adviseOnFormula(output); advice != "" {
			c.report(path, "%s", advice)
			return a
		}
	}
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
	if valueArg >= 0 {
		a.Value = c.value(padded(output.Expression, args[valueArg]), cond.Scope{}, path...)
	}
	if a.Value != nil && (a.Func == window.Collect || a.Func == window.Set) {
		a.Elements = a.Value.TimeKind()
	}
	if conditionArg >= 0 {
		a.Condition = c.test(padded(output.Expression, args[conditionArg]), cond.Scope{}, path...)
	}
	return a
}
