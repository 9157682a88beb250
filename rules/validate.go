package rules

import (
	"sync"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

// validators is how many rules are compiled at once. Each may take over 100 MB.
const validators = 2

// validate compiles the rules side by side, and then reports their problems in order.
func (l *loader) validate(lists []*engine.List) {
	problems := make([][]pattern.Problem, len(l.readers))
	var running sync.WaitGroup
	for first := range min(validators, len(l.readers)) {
		running.Go(func() {
			for i := first; i < len(l.readers); i += validators {
				problems[i] = l.readers[i].validate(l.set.Rules[i].Rule, lists)
			}
		})
	}
	running.Wait()
	for i, r := range l.readers {
		switch {
		case !r.room.compilesTooLarge():
			r.report(problems[i], l.set.Rules[i].Rule, lists)
		case i == 0 || l.readers[i-1].room != r.room: // which of its rules were compiled is chance, so none is named
			r.whole.Report("the rules from here on compile to over %d MiB together; %s", r.room.mostCompiled>>20, r.room.advice)
		}
	}
}

// validate returns the engine's problems with the parts of the rule that could be read. It changes no value.
func (r ruleReader) validate(rule engine.Rule, lists []*engine.List) []pattern.Problem {
	if r.room.compilesTooLarge() {
		return nil
	}
	noSteps := rule.Window == nil && len(rule.Pattern.Elements) == 0
	badAggregates := rule.Window != nil && r.has("aggregate") && r.values["aggregate"].Faulty()
	if noSteps || badAggregates { // whatever names one of them would be reported too
		rule.Having, rule.Emit, rule.Pattern.Skip, rule.Suppress.By, rule.Aggregates, rule.For = "", nil, pattern.Skip{}, nil, nil, 0
	}
	if badAggregates {
		rule.Aggregates = []engine.Output{{Name: "n", Expression: "count()"}}
	}
	bytes, problems := rule.Measure(r.options.Limits.Pattern, lists...)
	r.room.compiled.Add(int64(bytes))
	return problems
}

// report places the problems that validate has found, except at values that are missing or have been reported.
func (r ruleReader) report(problems []pattern.Problem, rule engine.Rule, lists []*engine.List) {
	for _, p := range problems {
		switch v, found := r.valueAt(p.Path); {
		case found && (v.Faulty() || p.Path[0] == "window" && r.values["window"].Faulty()):
		case found:
			v.ReportInExpression(p.Offset, advise(p, v, rule, lists))
		case !r.whole.Faulty() && (len(p.Path) == 0 || p.Path[0] != "pattern"):
			r.whole.ReportInside(0, p.Message)
		}
	}
	for _, p := range r.options.Partitions[rule.Source].Check(rule) {
		if v, _ := r.valueAt(p.Path); !v.Faulty() {
			v.Report("%s", p.Message)
		}
	}
}
