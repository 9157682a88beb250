package operator

import (
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/trace"
)

// Tracer turns what happens to one key of one rule into traces. A moment is an event or a deadline, with its effects.
type Tracer struct {
	Key     string
	rule    *record.Rule
	worker  *Worker
	files   []string
	secrets redact.Paths
	env     cond.Env
	effects int // in the current moment
}

// maxEffects bounds the traces of one moment.
const maxEffects = 200

// Trace has the worker, whose only rule is r, explain a key.
func (w *Worker) Trace(p *plan.Plan, r *record.Rule, key string) *Tracer {
	w.explains = &Tracer{Key: key, rule: r, worker: w, files: p.Config.Files, secrets: p.Config.Redact, env: cond.Env{Lists: p.Lists}}
	return w.explains
}

// begin begins a moment at the call's instant, if the call is for the traced key. A late event has begun its own already.
func (t *Tracer) begin(what trace.What) {
	c := &t.worker.call
	if c.key != t.Key {
		c.tracer = nil
		return
	}
	c.tracer, t.effects = t, 0
	switch what {
	case trace.Event:
		t.add(t.eventEffect(what, c.event))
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

func (t *Tracer) eventEffect(what trace.What, e *event.Event) trace.Effect {
	file, line := plan.SplitPosition(e.Position)
	effect := trace.Effect{What: what, Time: nanos.Time(e.Time), Position: line, Event: t.worker.encoder.Event(t.rule, e)}
	if len(t.files) > 1 {
		effect.File = t.files[file]
	}
	return effect
}

// NotOffered returns the trace of an event that is filtered, late or a duplicate, or false if it is of another key.
func (t *Tracer) NotOffered(what trace.What, cause int, now int64, e *event.Event) (record.Result, bool) {
	t.env.Event = e
	if key, ok, _ := rule.KeyOf(t.rule.Exprs.Key, &t.env); !ok || key != t.Key {
		return record.Result{}, false
	}
	effect := t.eventEffect(what, e)
	switch what {
	case trace.Filtered:
		effect.Why = t.whyFails(t.rule.Exprs.Filter, e, nil)
	case trace.Late:
		effect.Why = "the watermark was at " + nanos.Time(now-1).Format(time.RFC3339Nano)
	default:
	}
	at := record.Instant{Cause: cause, Time: now, Phase: record.AtEvent, Serial: e.Arrival}
	return record.Result{Instant: at, Rule: t.rule, Key: t.Key, Body: &record.Trace{Effect: effect}}, true
}

// whyFails says why an event fails a condition after an attempt, which may be nil.
func (t *Tracer) whyFails(x *cond.Expr, e *event.Event, after *record.Attempt) string {
	t.env.Event, t.env.History = e, after
	return t.why(x, &t.env)
}

// whyRefused says why having has just failed, but without values if those could be secret.
func (t *Tracer) whyRefused() string {
	if slices.Contains(t.rule.SecretKey, true) || slices.Contains(t.rule.SecretValues, true) {
		return t.rule.Exprs.Having.String()
	}
	return t.why(t.rule.Exprs.Having, &t.worker.env)
}

func (t *Tracer) why(x *cond.Expr, env *cond.Env) string {
	if t.secrets.InEnvelopeReadBy(x) {
		return x.String()
	}
	return x.Why(env, t.secrets.Touch)
}
