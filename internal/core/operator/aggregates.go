package operator

import (
	"encoding/json"
	"fmt"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/window"
)

// aggregator is what the operators of windows and features share.
type aggregator struct {
	*call
	inputs []window.Input
}

// readInputs returns what the event gives each aggregate.
func (o *aggregator) readInputs(aggregates []rule.Aggregate) []window.Input {
	o.inputs = o.inputs[:0]
	for i := range aggregates {
		a := &aggregates[i]
		in := window.Input{Skip: a.Condition != nil && !o.meets(a.Condition)}
		if a.Value != nil && !in.Skip {
			var err error
			in.Value, err = a.Value.Value(&o.env)
			if kind := in.Value.Kind; (kind == event.Array || kind == event.Object) && a.Func.Hashes() {
				in.Value.Text, _, err = a.Value.Key(&o.env)
			}
			o.fail(err, o.event)
			in.Skip = err != nil
		}
		o.inputs = append(o.inputs, in)
	}
	return o.inputs
}

// BadValue implements part of window.Host.
func (o *aggregator) BadValue(aggregate int, kind event.Kind) {
	what := "a value that is not a finite number"
	if kind == event.String {
		what = "a text where it needs a number"
	}
	o.fail(fmt.Errorf("%s passed over %s", o.rule.Aggregates[aggregate].Expression, what), o.event)
}

// showValues returns a rule's aggregates by name, with the secret ones masked.
func showValues(r *record.Rule, values cond.Values) map[string]json.RawMessage {
	shown := make(map[string]json.RawMessage, len(r.Aggregates))
	for i, a := range r.Aggregates {
		value := event.StringValue(redact.Mask)
		if !r.SecretValues[i] {
			value = values.Value(i)
		}
		shown[a.Name] = cond.AppendValue(nil, value)
	}
	return shown
}
