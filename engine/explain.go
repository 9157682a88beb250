package engine

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/nfa"
)

// NewExplainer returns an engine that runs config's one rule as any other would, but returns only the records of one
// key, and among them [Trace] records of what each event and deadline did. key has a text for each part of the rule's key.
func NewExplainer(config Config, key []string) (*Engine, error) {
	if len(config.Rules) != 1 || config.Rules[0].Paused {
		return nil, errors.New("an explanation is of one rule that is not paused")
	}
	config.FixedRules, config.Workers = false, 1
	e, err := New(config)
	if err != nil {
		return nil, err
	}
	w := e.workers[0]
	t := &tracer{host: &w.host, rule: e.rules[0], env: cond.Env{Lists: w.host.env.Lists}}
	if t.key, err = t.rule.joinKey(key); err != nil {
		return nil, err
	}
	e.tracer, e.config.FixedRules = t, true
	return e, nil
}

// tracer turns what happens to one key into trace records.
type tracer struct {
	host    *host
	rule    *rule
	key     string
	env     cond.Env
	effects int // in this moment
}

const (
	mostEffects   = 200
	mostPositions = 12
)

func (t *tracer) output(at instant, effect trace.Effect) output {
	data, _ := json.Marshal(effect) //nolint:errchkjson // its raw parts are valid JSON
	return output{instant: at, rule: t.rule, key: t.key, kind: Trace, json: data}
}

func (t *tracer) add(effect trace.Effect) {
	if t.effects++; t.effects > mostEffects {
		effect = trace.Effect{What: trace.More}
	}
	if t.effects <= mostEffects+1 {
		*t.host.outputs = append(*t.host.outputs, t.output(t.host.now, effect))
	}
}

func (t *tracer) eventEffect(what trace.What, e *event.Event) trace.Effect {
	w := writer{voice: t.host.voice}
	w.event(t.rule, e)
	effect := trace.Effect{What: what, Time: timeOf(e.Time), Position: e.Position % (1 << fileShift), Event: w.json}
	if len(w.files) > 1 {
		effect.File = w.files[e.Position>>fileShift]
	}
	return effect
}

// traceUnoffered tells of an event that does not reach the rule, if it is the key's.
func (e *Engine) traceUnoffered(what trace.What, at instant, a *arrival) {
	t := e.tracer
	t.env.Event = &a.event
	if key, ok, _ := keyOf(t.rule.key, &t.env); !ok || key != t.key {
		return
	}
	effect := t.eventEffect(what, &a.event)
	switch what {
	case trace.Filtered:
		effect.Why = t.why(t.rule.filter, &t.env)
	case trace.Late:
		effect.Why = "the watermark was at " + timeOf(at.time-1).Format(time.RFC3339Nano)
	default:
	}
	at.phase, at.serial = atEvent, a.event.Arrival
	e.reporter.outputs = append(e.reporter.outputs, t.output(at, effect))
}

// watch begins a moment at the host's instant, if the host is at the traced key. A late event has begun its own.
func (w *worker) watch(what trace.What) {
	t, h := w.engine.tracer, &w.host
	if h.tracer = nil; h.key != t.key {
		w.machine.Observe(nil)
		return
	}
	h.tracer, t.effects = t, 0
	w.machine.Observe(t.observe)
	switch what {
	case trace.Event:
		t.add(t.eventEffect(what, h.event))
	case trace.Deadline:
		t.add(trace.Effect{What: what, Time: timeOf(h.now.time)})
	case trace.End:
		t.add(trace.Effect{What: what})
	default:
	}
}

var noteNames = [...]trace.What{
	nfa.Took: trace.Taken, nfa.Passed: trace.Passed, nfa.Broke: trace.Broken, nfa.Negated: trace.Negated, nfa.Until: trace.Until,
	nfa.Yielded: trace.Yielded, nfa.Expired: trace.Expired, nfa.Ended: trace.Ended, nfa.Held: trace.Held, nfa.Skipped: trace.Skipped,
}

func (t *tracer) observe(n nfa.Note[*event.Event]) {
	if t.effects > mostEffects {
		return
	}
	effect := trace.Effect{What: noteNames[n.Kind], Attempt: t.rule.partsOf(n.Attempt)}
	if n.Step >= 0 {
		effect.Step = t.rule.steps[n.Step].Name
	}
	if n.Condition >= 0 {
		condition := t.rule.conditions[n.Condition].whole
		if effect.Why = condition.String(); n.Kind == nfa.Passed || n.Kind == nfa.Broke {
			t.env.Event, t.env.History = t.host.event, n.Attempt
			effect.Why = t.why(condition, &t.env)
		}
	}
	t.add(effect)
}

func (r *rule) partsOf(a *attempt) (parts []trace.Part) {
	for step := range r.steps {
		part := trace.Part{Step: r.steps[step].Name, Count: a.Len(step)}
		for i := max(0, part.Count-mostPositions); i < part.Count; i++ {
			part.Positions = append(part.Positions, a.At(step, i).Position%(1<<fileShift))
		}
		if part.Count > 0 {
			parts = append(parts, part)
		}
	}
	return parts
}

// whyRefused says why having fails, without values where those could be secret.
func (t *tracer) whyRefused(env *cond.Env) string {
	if slices.Contains(t.rule.heading.secretKey, true) || slices.Contains(t.rule.heading.secretValues, true) {
		return t.rule.having.String()
	}
	return t.why(t.rule.having, env)
}

// why says why a condition fails, without the values of secrets.
func (t *tracer) why(x *cond.Expr, env *cond.Env) string {
	if t.host.secrets.InEnvelopeReadBy(x) {
		return x.String()
	}
	return x.Why(env, t.host.secrets.Touch)
}

func (t *tracer) tested(h *windowHost, test *window.Test, passes bool) {
	effect := trace.Effect{What: trace.Holds, Window: &trace.Window{Start: timeOf(test.Start), End: timeOf(test.End)}, Values: map[string]json.RawMessage{}}
	env := h.envOfWindow(test)
	for at, a := range t.rule.aggregates {
		name := t.rule.Aggregates[at].Name
		if effect.Values[name] = event.AppendString(nil, redact.Mask); !t.rule.heading.secretValues[at] {
			effect.Values[name], _ = a.read.AppendJSON(nil, env)
		}
	}
	if !passes {
		effect.What, effect.Why = trace.Refused, t.whyRefused(env)
	}
	t.add(effect)
}

// withhold makes an output of a match that is not reported, and in an explanation says why.
func (p *reporter) withhold(o *output, what trace.What, until int64) {
	if o.json = nil; p.engine.tracer == nil {
		return
	}
	effect := trace.Effect{What: what}
	if what == trace.Suppressed {
		effect.Why = fmt.Sprintf("matches are held back until %s", timeOf(until).Format(time.RFC3339Nano))
	}
	o.kind, o.json = Trace, p.engine.tracer.output(o.instant, effect).json
}
