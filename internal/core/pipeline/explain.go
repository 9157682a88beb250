package pipeline

import (
	"errors"

	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/trace"
)

// Observer is given each result of the key that is being explained, with its record's JSON, which is nil for a trace.
// The result is valid during the call.
type Observer func(result *record.Result, json []byte)

// NewExplainer returns a pipeline that traces what config's first rule does to one key. The other rules are its inputs.
// That key's results go to observer. If observer is nil, they are returned as records.
func NewExplainer(config plan.Config, key []string, observer Observer) (*Pipeline, error) {
	if len(config.Rules) == 0 || config.Rules[0].Paused || len(rule.WithInputs(config.Rules[0], config.Rules)) < len(config.Rules) {
		return nil, errors.New("an explanation is of one rule that is not paused, which comes before the rules that it reads")
	}
	config.FixedRules, config.Workers = false, 1 // so that the events which the rule cannot use get here too
	p, err := New(config)
	if err != nil {
		return nil, err
	}
	p.traced = p.stages.Rule(config.Rules[0].ID)
	joined, err := p.traced.Rule.JoinKey(key)
	if err != nil {
		return nil, err
	}
	p.tracer, p.observer = p.stages.Trace(p.Plan(), p.traced, joined), observer
	return p, nil
}

func (p *Pipeline) traceNotOffered(what trace.What, cause int, now int64, e *plan.Routed) {
	if p.tracer == nil || len(p.traced.Rule.From) > 0 {
		return
	}
	if result, ok := p.tracer.NotOffered(what, cause, now, &e.Event); ok {
		p.stages.First().Reporter.Add(result)
	}
}

// explain takes the place of encode.
func (p *Pipeline) explain(r *record.Result) {
	switch encoder := p.encoders[0]; {
	case r.Rule != p.tracer.Rule || r.Key != p.tracer.Key:
		if r.Kind() == record.KindMatch {
			encoder.Encode(r) // an explanation counts the failures of emit over all keys
		}
	case p.observer == nil:
		p.records = append(p.records, encoder.Encode(r))
	case r.Kind() == record.KindTrace:
		p.observer(r, nil)
	default:
		p.observer(r, encoder.Encode(r).JSON)
	}
}
