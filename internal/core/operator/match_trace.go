package operator

import (
	"encoding/json"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/recognize"
	"github.com/cepd/cepd/internal/core/trace"
)

var effectOfMatchNote = [...]trace.What{
	recognize.Took: trace.Taken, recognize.Refused: trace.Broken, recognize.Tentative: trace.Tentative, recognize.Held: trace.Held,
	recognize.Covered: trace.Covered, recognize.Ended: trace.Ended, recognize.Skipped: trace.Skipped, recognize.Expired: trace.Expired,
	recognize.Forgotten: trace.Forgotten,
}

// observe traces what the machine does to an attempt, and reports whether the moment has room for more.
func (o *matchOperator) observe(n recognize.Note) bool {
	effect := trace.Effect{What: effectOfMatchNote[n.Kind], Attempt: o.describe(n.Rows)}
	if n.Kind == recognize.Took || n.Kind == recognize.Refused {
		effect.Step = o.rule.Steps[n.Variable].Name
	}
	if n.Kind == recognize.Refused && effect.Attempt == nil {
		effect.What = trace.Passed
	}
	if n.Kind == recognize.Refused {
		o.env.Values = o.machine
		effect.Why = o.tracer.why(o.program.Conditions[n.Variable], &o.env)
	}
	o.tracer.add(effect)
	return !o.tracer.full()
}

func (o *matchOperator) traceRefused(rows recognize.Rows) {
	if o.tracer != nil && !o.tracer.full() {
		o.tracer.add(trace.Effect{What: trace.Refused, Attempt: o.describe(rows), Why: o.tracer.why(o.rule.Exprs.Having, &o.env)})
	}
}

// describe returns the rows in their order, with the positions of the last few of each span.
// Of many spans, the earlier ones are summed by variable.
func (o *matchOperator) describe(rows recognize.Rows) (parts []trace.Part) {
	const maxSpans, maxPositions = 12, 12
	summed, partOf := len(rows.Spans)-maxSpans, map[int]int{}
	for variable, events := range rows.Runs {
		at, found := partOf[variable]
		if !found || summed <= 0 {
			at, partOf[variable], parts = len(parts), len(parts), append(parts, trace.Part{Step: o.rule.Steps[variable].Name})
		}
		part := &parts[at]
		for _, e := range lastOf(events, maxPositions) {
			part.Positions = append(part.Positions, plan.NumberOf(e))
		}
		part.Count, part.Positions = part.Count+len(events), lastOf(part.Positions, maxPositions)
		summed--
	}
	return parts
}

func lastOf[T any](all []T, count int) []T { return all[max(0, len(all)-count):] }

func (o *matchOperator) Inspect(s *matchState, into *KeyState) {
	const maxListed = 100
	program := o.programOfRule()
	into.Open, into.Held = s.Attempts()
	s.Open(program.Program, func(a recognize.Open) bool {
		start := a.Rows.Events[0].Time
		open := OpenAttempt{Start: nanos.Time(start), Events: map[string][]json.RawMessage{}}
		byVariable := map[string][]*event.Event{}
		for variable, events := range a.Rows.Runs {
			name := o.rule.Steps[variable].Name
			byVariable[name] = lastOf(append(byVariable[name], lastOf(events, maxListed)...), maxListed)
		}
		for name, events := range byVariable {
			for _, e := range events {
				open.Events[name] = append(open.Events[name], o.shard.worker.encoder.Event(o.rule, e))
			}
		}
		var wait Wait
		if program.Within > 0 {
			wait.Until = nanos.Time(nanos.Add(start, int64(program.Within)))
		}
		for _, variable := range a.Next {
			open.WaitingFor = append(open.WaitingFor, Wait{Step: o.rule.Steps[variable].Name, Until: wait.Until})
		}
		if a.Matched {
			open.WaitingFor = append(open.WaitingFor, wait)
		}
		into.Attempts = append(into.Attempts, open)
		return len(into.Attempts) < maxListed
	})
}
