package rules

import (
	"sync"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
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
				problems[i] = l.readers[i].validate(&l.set.Rules[i], lists)
			}
		})
	}
	running.Wait()
	for i, r := range l.readers {
		switch {
		case !r.allowance.compilesTooLarge():
			r.report(problems[i], l.set.Rules[i].Rule, lists)
		case i == 0 || l.readers[i-1].allowance != r.allowance: // which of these rules were compiled depends on timing, so none is named
			r.whole.Report("the rules from here on compile to over %d MiB together; %s", r.allowance.mostCompiled>>20, r.allowance.advice)
		}
	}
}

// validate returns the engine's problems with the parts of the rule that could be read. It changes no YAML value.
func (r ruleReader) validate(d *Definition, lists []*engine.List) []pattern.Problem {
	if r.allowance.compilesTooLarge() {
		return nil
	}
	read := d.Rule
	if r.kind.standIn(r, &read) { // every expression that names a missing step or aggregate would be a problem too
		read.Having, read.Emit, read.Pattern.Skip, read.Suppress.By, read.For = "", nil, pattern.Skip{}, nil, 0
		read.Message, read.LabelsFrom, read.Remind, read.AlertOnTimeout = "", nil, 0, false
		if read.Window != nil {
			read.Resolve = ""
		}
	}
	d.checker = cond.NewChecker()
	bytes, problems, warnings := rule.Check(read, d.checker, r.options.Limits.Pattern, lists)
	d.inExpressions = warnings
	r.allowance.compiled.Add(int64(bytes))
	if time, known := r.options.Times[read.Source]; known {
		if wrong := rule.CheckTime(read, plan.TimeFields(time)); wrong != nil {
			return wrong // the others may come of taking that column for a time
		}
	}
	return problems
}

// report gives positions to the problems that validate has found, except at values that are missing or have been reported.
func (r ruleReader) report(problems []pattern.Problem, rule engine.Rule, lists []*engine.List) {
	for _, p := range problems {
		switch v, found := r.valueAt(p.Path); {
		case found && (v.Faulty() || (p.Path[0] == "window" || p.Path[0] == "feature") && r.values[p.Path[0]].Faulty()):
		case found:
			v.ReportInExpression(p.Offset, advise(p, v, rule, lists))
		case !r.whole.Faulty() && (len(p.Path) == 0 || p.Path[0] != "pattern"):
			r.whole.ReportInside(0, p.Message)
		}
	}
	for _, p := range r.options.Partitions[rule.Source].Check(rule) {
		if v, _ := r.valueAt(p.Path); !v.Faulty() {
			if p.Offset > 0 {
				v.ReportInExpression(p.Offset, p.Message)
			} else {
				v.Report("%s", p.Message)
			}
		}
	}
}
