package operator

import (
	"encoding/json"
	"math/bits"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/trace"
)

// Tracer turns what happens to one key of one rule into traces. A moment is an event or a deadline, with its effects.
type Tracer struct {
	Key     string
	Rule    *record.Rule
	worker  *Worker
	files   []string
	env     cond.Env // has the moment's event
	effects int      // in the current moment
}

// maxEffects bounds the traces of one moment.
const maxEffects = 200

// Trace has the worker explain a key of one of its rules.
func (w *Worker) Trace(p *plan.Plan, r *record.Rule, key string) *Tracer {
	w.explains = &Tracer{Key: key, Rule: r, worker: w, files: p.Config.Files, env: cond.Env{Lists: p.Lists}}
	return w.explains
}

// begin begins a moment at the call's instant, if the call is for the traced key. A late event has begun its own already.
func (t *Tracer) begin(what trace.What) {
	c := &t.worker.call
	if c.key != t.Key || c.rule != t.Rule {
		c.tracer = nil
		return
	}
	c.tracer, t.effects = t, 0
	switch what {
	case trace.Event:
		t.setEvent(c.event, true)
		t.add(t.eventEffect(what))
	case trace.Deadline:
		t.add(trace.Effect{What: what, Time: nanos.Time(c.now.Time)})
	case trace.End:
		t.add(trace.Effect{What: what})
	default:
	}
}

func (t *Tracer) full() bool { return t.effects > maxEffects }

func (t *Tracer) add(effect trace.Effect) {
	if t.full() {
		return
	}
	t.effects++
	if t.full() {
		effect = trace.Effect{What: trace.More}
	}
	t.worker.add(&record.Trace{Effect: effect})
}

// setEvent works out the rule's fields for an event. Features can be read only at the event's turn.
func (t *Tracer) setEvent(e *event.Event, atTurn bool) {
	t.env.Event, t.env.History, t.env.Computed, t.env.Features = e, nil, nil, nil
	if features := t.worker.features; features != nil && atTurn {
		t.env.Features = features.For(t.Rule.Shadow)
	}
	for _, field := range t.Rule.Exprs.Fields {
		if atTurn || !field.Value.ReadsFeatures() {
			_ = t.env.Compute(field.Name, field.Value) // the rule counts its own errors
		}
	}
}

func (t *Tracer) eventEffect(what trace.What) trace.Effect {
	e := t.env.Event
	effect := trace.Effect{What: what, Time: nanos.Time(e.Time), Position: plan.NumberOf(e), Event: t.worker.encoder.Event(t.Rule, e.With(t.env.Computed))}
	if file, _ := plan.SplitPosition(e.Position); len(t.files) > 1 && !e.IsRecord() {
		effect.File = t.files[file]
	}
	if t.env.Features == nil || len(t.Rule.Features) == 0 {
		return effect
	}
	effect.Values = map[string]json.RawMessage{}
	for _, x := range t.Rule.Exprs.OnEvent {
		x.FeatureValues(&t.env, t.Rule.Secrets.Touch, func(source string, value []byte) { effect.Values[source] = value })
	}
	return effect
}

// NotOffered returns the trace of an event that is filtered, late or a duplicate, or false if it is of another key.
func (t *Tracer) NotOffered(what trace.What, cause int, now int64, e *event.Event) (record.Result, bool) {
	t.setEvent(e, what == trace.Filtered)
	if !slices.ContainsFunc(t.Rule.Exprs.Keys, t.gives) {
		return record.Result{}, false
	}
	effect := t.eventEffect(what)
	switch what {
	case trace.Filtered:
		effect.Why = t.whyFails(t.Rule.Exprs.Filter, nil)
	case trace.Late:
		effect.Why = "the watermark was at " + nanos.Time(now-1).Format(time.RFC3339Nano)
	default:
	}
	at := record.Instant{Cause: cause, Time: now, Phase: record.AtEvent, Serial: e.Arrival}
	return record.Result{Instant: at, Rule: t.Rule, Key: t.Key, Body: &record.Trace{Effect: effect}}, true
}

// gives reports whether a key gives the moment's event the text that is being explained.
func (t *Tracer) gives(key rule.Key) bool {
	texts, _ := key.Append(nil, &t.env)
	return slices.Contains(texts, t.Key)
}

// whyOtherKey says why a step with one of the rule's keys cannot have the moment's event.
func (t *Tracer) whyOtherKey(key rule.KeySet) string {
	parts := rule.Keys(t.Rule.Rule)[bits.TrailingZeros16(uint16(key))].Parts
	return "the step's key is " + strings.Join(parts, ", ") + ", by which the event belongs to another key"
}

// whyFails says why the moment's event fails a condition after an attempt, which may be nil.
func (t *Tracer) whyFails(x *cond.Expr, after *record.Attempt) string {
	t.env.History = after
	return t.why(x, &t.env)
}

// whyRefused says why having has just failed, but without values if those could be secret. A query's expressions know which are.
func (t *Tracer) whyRefused() string {
	if t.Rule.Part == nil && (slices.Contains(t.Rule.SecretKey, true) || slices.Contains(t.Rule.SecretValues, true)) {
		return t.Rule.Exprs.Having.Source()
	}
	return t.why(t.Rule.Exprs.Having, &t.worker.env)
}

func (t *Tracer) why(x *cond.Expr, env *cond.Env) string {
	if t.Rule.Secrets.InEnvelopeReadBy(x) {
		return x.Source()
	}
	return x.Why(env, t.Rule.Secrets.Touch)
}
