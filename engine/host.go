package engine

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/trace"
)

// host answers the questions of a worker's machine, and turns its results into outputs.
type host struct {
	writer
	outputs *[]output
	growth  int64 // at least the logical bytes added since the budget last asked

	// What the machine is working on.
	runner *runner
	key    string
	now    instant
	event  *event.Event
	tracer *tracer // set while that is being explained
	// Copies of the event, with its slots and without, once an attempt has asked for them.
	copy, bare *event.Event

	env      cond.Env
	keyParts []string
	round    uint64   // counts the events
	answers  []answer // by expression id
}

// answer is what a condition on the event alone gave, so that rules share the work.
type answer struct {
	round uint64
	meets bool
	err   error
}

func (h *host) offer(e *event.Event) {
	h.round++
	h.event, h.copy, h.bare = e, nil, nil
	h.env.Event, h.env.History = e, nil
}

func (h *host) answer(x *cond.Expr) *answer {
	if missing := x.ID() + 1 - len(h.answers); missing > 0 {
		h.answers = append(h.answers, make([]answer, missing)...)
	}
	a := &h.answers[x.ID()]
	if a.round != h.round {
		a.round = h.round
		a.meets, a.err = x.Test(&h.env)
	}
	return a
}

// mayMeet lets an error through, so that Meets counts it.
func (h *host) mayMeet(guard *cond.Expr) bool {
	if guard == nil || h.tracer != nil {
		return true
	}
	a := h.answer(guard)
	return a.meets || a.err != nil
}

func (h *host) MayMeet(condition int) bool {
	return h.mayMeet(h.runner.rule.conditions[condition].guard)
}

func (h *host) Meets(condition int, after *attempt) bool {
	c := &h.runner.rule.conditions[condition]
	if c.whole == c.guard {
		return h.meetsAlone(c.whole)
	}
	if !h.mayMeet(c.guard) {
		return false
	}
	h.env.History = after
	meets, err := c.whole.Test(&h.env)
	h.note(err, h.event)
	return meets
}

// meetsAlone tests a condition that reads only the event.
func (h *host) meetsAlone(x *cond.Expr) bool {
	a := h.answer(x)
	h.note(a.err, h.event)
	return a.meets
}

// note counts an error, if there is one, on the rule.
func (h *host) note(err error, e *event.Event) {
	if err != nil {
		h.runner.fail(err, e)
	}
}

func (h *host) Keep(step int, after *attempt) *event.Event {
	if after == nil || after.LastStep() < step {
		h.runner.reached[step]++
	}
	h.growth += partBytes + attemptBytes + entryBytes + eventBytes + int64(len(h.event.Raw())+len(h.key))
	return h.kept()
}

// kept returns the one copy of the event that attempts share. It has no slots if the rule will not read them.
func (h *host) kept() *event.Event {
	switch {
	case h.copy != nil:
		return h.copy
	case h.runner.rule.readsSteps:
		h.copy = h.event.Clone()
		return h.copy
	case h.bare == nil:
		h.bare = h.event.Bare()
	}
	return h.bare
}

func (h *host) Accepts(match *attempt) bool {
	having := h.runner.rule.having
	if having == nil {
		return true
	}
	passes, err := having.Test(h.envOf(match))
	h.note(err, match.Last())
	if !passes && h.tracer != nil {
		h.tracer.add(trace.Effect{What: trace.Refused, Attempt: h.runner.rule.partsOf(match), Why: h.tracer.whyRefused(&h.env)})
	}
	return passes
}

// envOf returns the environment in which having and emit read a match.
func (h *host) envOf(match *attempt) *cond.Env {
	r := h.runner.rule
	h.keyParts = r.appendKeyParts(h.keyParts[:0], h.key)
	h.env.History, h.env.Key, h.env.KeyIsList = match, h.keyParts, r.keyIsList()
	return &h.env
}

// Match takes the time of the event that resolved the match while it was held, or Never.
func (h *host) Match(match *attempt, time, resolvedAt int64) {
	r := h.runner.rule
	h.beginAttempt(Match, r, h.key, match, time)
	o := h.endMatch(h.envOf(match), time, match.Last())
	if resolvedAt == nanos.Never && h.now.time == nanos.Never { // the input has ended, and every deadline has passed
		resolvedAt = r.alertEnds(&note{since: time})
	}
	if r.resolve != nil && resolvedAt != nanos.Never {
		h.addResolved(o, resolvedAt)
	} else {
		h.add(o)
	}
}

// addResolved adds a match whose alert is over before it has begun, and the end of that alert. Matches that come out
// together share one end if the key was still firing when they came about.
func (h *host) addResolved(match output, resolvedAt int64) {
	outputs := *h.outputs
	last := len(outputs) - 1
	for last >= 0 && outputs[last].kind == Trace {
		last--
	}
	if last >= 0 {
		end := outputs[last]
		if end.over && end.instant == h.now && end.rule == h.runner.rule && end.key == h.key && (match.ownTime < end.ownTime || resolvedAt == end.ownTime) {
			*h.outputs, resolvedAt = slices.Delete(outputs, last, last+1), end.ownTime
		}
	}
	match.over = true
	h.add(match)
	h.add(output{kind: Resolved, over: true, ownTime: resolvedAt})
}

// endMatch finishes a match's record. last is the event to blame for an error.
func (h *host) endMatch(env *cond.Env, time int64, last *event.Event) output {
	r := h.runner.rule
	if len(r.emit) > 0 {
		h.note(h.data(r, env), last)
	}
	if r.Resolve != "" {
		h.json = append(h.json, `,"firing":true`...)
	}
	o := output{kind: Match, json: h.endRule(r), ownTime: time, suppressBy: h.key, suppressible: r.Suppress.For > 0}
	if len(r.suppressBy) > 0 {
		var err error
		o.suppressBy, o.suppressible, err = keyOf(r.suppressBy, env)
		h.note(err, last)
	}
	return o
}

func (h *host) Timeout(of *attempt, deadline int64, waitingFor []int) {
	r := h.runner.rule
	if h.tracer != nil {
		h.tracer.add(trace.Effect{What: trace.Timeout, Attempt: r.partsOf(of)})
	}
	if r.NoTimeouts {
		return
	}
	h.beginAttempt(Timeout, r, h.key, of, deadline)
	h.waitingFor(r, waitingFor)
	h.add(output{kind: Timeout, json: h.endRule(r)})
}

func (h *host) add(o output) {
	o.instant, o.rule, o.key, o.shadow = h.now, h.runner.rule, h.key, h.runner.rule.Shadow
	*h.outputs = append(*h.outputs, o)
}
