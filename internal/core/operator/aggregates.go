package operator

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
)

// aggregator is what the operators of windows and features share.
type aggregator struct {
	*call
	inputs []window.Input
	// passedOver has the aggregates from which an error has kept the offered event.
	passedOver []int
}

// readInputs returns what the event gives each aggregate.
func (o *aggregator) readInputs(aggregates []rule.Aggregate) []window.Input {
	o.inputs, o.passedOver = slices.Grow(o.inputs[:0], len(aggregates))[:len(aggregates)], o.passedOver[:0]
	clear(o.inputs)
	for i := range aggregates {
		a, in := &aggregates[i], &o.inputs[i]
		var err error
		if a.Condition != nil {
			answer := o.answer(a.Condition)
			in.Skip, err = !answer.meets, answer.err
		}
		if a.Value != nil && !in.Skip {
			in.Value, err = a.Value.Value(&o.env)
			if kind := in.Value.Kind; (kind == event.Array || kind == event.Object) && a.Func.Hashes() {
				in.Value.Text, _, err = a.Value.Key(&o.env)
			}
		}
		if err != nil {
			in.Skip = true
			o.passOver(i, err)
		}
	}
	return o.inputs
}

// BadValue implements part of window.Host.
func (o *aggregator) BadValue(aggregate int, kind event.Kind) {
	what := "a value that is not a finite number"
	if kind == event.String {
		what = "a text where it needs a number (float(x) converts one)"
		if o.rule.SQL != "" {
			what = "a text where it needs a number (CAST(x AS DOUBLE) converts one)"
		}
	}
	o.passOver(aggregate, fmt.Errorf("%s passed over %s", o.rule.Aggregates[aggregate].Expression, what))
}

func (o *aggregator) passOver(aggregate int, err error) {
	o.fail(err, o.event)
	o.passedOver = append(o.passedOver, aggregate)
}

// traceTest completes the effect of a test of the Env's values, which has just been made.
func (o *aggregator) traceTest(effect trace.Effect, aggregates []rule.Aggregate, passes bool) {
	effect.What, effect.Values = trace.Holds, showValues(o.rule, aggregates, o.env.Values)
	if !passes {
		effect.What, effect.Why = trace.Refused, o.tracer.whyRefused()
	}
	o.tracer.add(effect)
}

// showValues returns a rule's aggregates by name, with the secret ones masked.
func showValues(r *record.Rule, aggregates []rule.Aggregate, values cond.Values) map[string]json.RawMessage {
	shown := make(map[string]json.RawMessage, len(r.Aggregates))
	for i, a := range r.Aggregates {
		value := event.StringValue(redact.Mask)
		if shows := aggregates[i].Shows(); shows == nil || !r.Secrets.ReadBy(shows) {
			value = values.Value(i)
		}
		shown[a.Name] = cond.AppendValue(nil, value)
	}
	return shown
}
