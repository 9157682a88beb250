package engine

import (
	"fmt"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
)

// windowHost feeds a worker's windows, and decides which of them are reported.
type windowHost struct {
	*host
	alarm    *alarm
	position uint64 // of the event that causes the tests; 0 for a deadline
	inputs   []window.Input
	values   windowValues
}

// windowValues works each aggregate of a test out when it is first read.
type windowValues struct {
	test   *window.Test
	values []event.Value
	known  []bool
}

func (v *windowValues) reset(t *window.Test, aggregates int) {
	if len(v.values) < aggregates {
		v.values, v.known = make([]event.Value, aggregates), make([]bool, aggregates)
	}
	v.test = t
	clear(v.known[:aggregates])
}

func (v *windowValues) Value(at int) event.Value {
	if !v.known[at] {
		v.values[at], v.known[at] = v.test.Value(at), true
	}
	return v.values[at]
}

func (h *windowHost) inputsOf(r *rule) []window.Input {
	h.inputs = h.inputs[:0]
	for i := range r.aggregates {
		a := &r.aggregates[i]
		in := window.Input{Skip: a.condition != nil && !h.meetsAlone(a.condition)}
		if a.value != nil && !in.Skip {
			var err error
			in.Value, err = a.value.Value(&h.env)
			if kind := in.Value.Kind; a.Func == window.Distinct && (kind == event.Array || kind == event.Object) {
				in.Value.Kind = event.String
				in.Value.Text, _, err = a.value.Key(&h.env)
			}
			h.note(err, h.event)
			in.Skip = err != nil
		}
		h.inputs = append(h.inputs, in)
	}
	return h.inputs
}

func (h *windowHost) BadValue(at int, kind event.Kind) {
	what := "a value that is not a finite number"
	if kind == event.String {
		what = "a text where it needs a number"
	}
	h.note(fmt.Errorf("%s passed over %s", h.runner.rule.Aggregates[at].Expression, what), h.event)
}

func (h *windowHost) Test(t *window.Test) (reported bool) {
	r, a := h.runner.rule, h.alarm
	if !r.firesOnce() {
		if reported = h.holds(t); reported {
			h.report(t)
		}
		return reported
	}
	if t.Late && a.isPast(t) {
		return false
	}
	if a.testedTo = max(a.testedTo, t.End); !h.holds(t) {
		h.stopHolding()
		return false
	}
	if !a.holds {
		a.holds, a.since = true, h.now.time
	}
	if !a.fired && h.now.time < nanos.Add(a.since, int64(r.For)) {
		if h.tracer != nil {
			h.tracer.add(trace.Effect{What: trace.Pending, Why: fmt.Sprintf("having has held for %v of %v", time.Duration(h.now.time-a.since), r.For)})
		}
		return false
	}
	// A match that was suppressed is tried again, so that a fault which outlasts the suppression is reported.
	if !a.fired || r.Suppress.For > 0 {
		h.report(t)
	} else if h.tracer != nil {
		h.tracer.add(trace.Effect{What: trace.Firing})
	}
	a.fired = true
	return true
}

// isPast reports whether a window has no more say: a newer one has been tested, or its alert has come and gone.
func (a *alarm) isPast(t *window.Test) bool {
	return t.End < a.testedTo || !a.holds && a.since != 0 && t.Start < a.since
}

func (h *windowHost) Gone(time int64) {
	fired := h.alarm.fired
	if h.stopHolding(); fired {
		h.alarm.since = time
	}
}

func (h *windowHost) stopHolding() {
	if h.alarm.fired {
		h.add(output{kind: Resolved})
	}
	if h.alarm.holds {
		*h.alarm = alarm{testedTo: h.alarm.testedTo}
	}
}

func (h *windowHost) holds(t *window.Test) bool {
	passes := true
	if having := h.runner.rule.having; having != nil {
		var err error
		passes, err = having.Test(h.envOfWindow(t))
		h.note(err, h.blamed())
	}
	if h.tracer != nil {
		h.tracer.tested(h, t, passes)
	}
	return passes
}

// blamed returns the event that causes the test, or nil.
func (h *windowHost) blamed() *event.Event {
	if h.now.phase == atEvent {
		return h.event
	}
	return nil
}

func (h *windowHost) envOfWindow(t *window.Test) *cond.Env {
	h.values.reset(t, len(h.runner.rule.aggregates))
	env := h.envOf(nil)
	env.History, env.Values = nil, &h.values
	return env
}

func (h *windowHost) report(t *window.Test) {
	r := h.runner.rule
	h.beginRule(Match, r, h.key)
	for _, part := range [...]uint64{uint64(t.Start), uint64(t.End), uint64(t.Update), uint64(t.Time), h.position} {
		h.identify(part)
	}
	h.time("start", t.Start)
	h.time("time", t.Time)
	h.json = append(event.AppendTime(append(h.json, `,"window":{"start":"`...), t.Start), '"')
	h.time("end", t.End)
	h.json = append(h.json, '}')
	if t.Update > 0 {
		h.number("update", int64(t.Update))
	}
	h.add(h.endMatch(h.envOfWindow(t), h.now.time, h.blamed()))
}
