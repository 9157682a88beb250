package pipeline

import (
	"cmp"
	"errors"
	"slices"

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

// Retrace is Update for an explainer. The explained rule must be among the rules, unpaused and with as many parts to its key.
func (p *Pipeline) Retrace(config plan.Config) error {
	config.FixedRules, config.Workers = false, 1
	next, err := p.compiler.Compile(config)
	if err != nil {
		return err
	}
	p.setPlan(next)
	p.tracer = p.stages.Trace(next, p.traced, p.tracer.Key)
	p.catchUp(false)
	return nil
}

// ForgetSuppression drops what a rule would suppress by, as the end of a warm-up does.
func (p *Pipeline) ForgetSuppression(ruleID string) {
	suppressed := p.stages.Rule(ruleID).Suppressed
	for _, e := range suppressed.Entries() {
		suppressed.Remove(e)
	}
}

// TracesRecords reports whether the explained rule's events are records, or the rows of an inner query.
func (p *Pipeline) TracesRecords() bool { return len(p.traced.Rule.From) > 0 }

// TraceWaiting traces the key's events that wait for the watermark, in order.
func (p *Pipeline) TraceWaiting() {
	if p.TracesRecords() {
		return
	}
	waiting := slices.SortedFunc(p.buffered.All(), func(a, b *plan.Ref) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Arrival, b.Arrival))
	})
	for _, ref := range waiting {
		if result, ok := p.tracer.NotOffered(trace.Waiting, 0, p.progress.Frontier, &ref.Event); ok {
			p.explain(&result)
		}
	}
}

func (p *Pipeline) traceNotOffered(what trace.What, cause int, now int64, e *plan.Routed) {
	if p.tracer == nil || p.TracesRecords() {
		return
	}
	if result, ok := p.tracer.NotOffered(what, cause, now, &e.Event); ok {
		p.stages.First().Reporter.Add(result)
	}
}

// explain takes the place of encode.
func (p *Pipeline) explain(r *record.Result) {
	switch encoder := p.encoders[0]; {
	case r.Rule == nil || r.Rule.Alerts != p.traced.Alerts || r.Key != p.tracer.Key:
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
