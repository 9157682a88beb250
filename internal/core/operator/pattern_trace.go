package operator

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/nfa"
)

var effectOfNote = [...]trace.What{
	nfa.Took: trace.Taken, nfa.Passed: trace.Passed, nfa.Broke: trace.Broken, nfa.Negated: trace.Negated, nfa.Until: trace.Until,
	nfa.Yielded: trace.Yielded, nfa.Expired: trace.Expired, nfa.Ended: trace.Ended, nfa.Held: trace.Held, nfa.Skipped: trace.Skipped,
}

// observe traces what the machine does to an attempt.
func (o *patternOperator) observe(n nfa.Note[*event.Event]) {
	if o.tracer.full() {
		o.machine.Observe(nil)
		return
	}
	effect := trace.Effect{What: effectOfNote[n.Kind], Attempt: o.describe(n.Attempt)}
	if n.Step >= 0 {
		effect.Step = o.rule.Steps[n.Step].Name
	}
	if n.Condition >= 0 {
		condition := &o.program().Conditions[n.Condition]
		switch {
		case n.Kind != nfa.Passed && n.Kind != nfa.Broke:
			effect.Why = condition.Whole.String()
		case !o.isKeyOf(condition):
			effect.Why = o.tracer.whyOtherKey(condition.Key)
		default:
			effect.Why = o.tracer.whyFails(condition.Whole, n.Attempt)
		}
	}
	o.tracer.add(effect)
}

// describe returns how many events each step of an attempt has, and the positions of the last few.
func (o *patternOperator) describe(a *record.Attempt) (parts []trace.Part) {
	const maxPositions = 12
	for at, step := range o.rule.Steps {
		part := trace.Part{Step: step.Name, Count: a.Len(at)}
		for i := max(0, part.Count-maxPositions); i < part.Count; i++ {
			part.Positions = append(part.Positions, plan.NumberOf(a.At(at, i)))
		}
		if part.Count > 0 {
			parts = append(parts, part)
		}
	}
	return parts
}
