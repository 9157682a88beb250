package engine

import (
	"github.com/cepd/cepd/internal/cond"
	"github.com/cepd/cepd/internal/event"
)

// host answers the questions of a worker's machine, and turns its results into outputs.
type host struct {
	writer
	outputs *[]output

	// What the machine is working on.
	runner *runner
	key    string
	now    instant
	event  *event.Event
	bare   *event.Event // event without its slots, once an attempt has asked for that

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
	h.event, h.bare = e, nil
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
	if guard == nil {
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
	var meets bool
	var err error
	if c.whole == c.guard {
		a := h.answer(c.guard)
		meets, err = a.meets, a.err
	} else if h.mayMeet(c.guard) {
		h.env.History = after
		meets, err = c.whole.Test(&h.env)
	}
	if err != nil {
		h.runner.fail(err, h.event)
	}
	return meets
}

// Keep leaves the slots behind where the rule will never read them.
func (h *host) Keep() *event.Event {
	if h.runner.rule.readsSteps {
		return h.event
	}
	if h.bare == nil {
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
	if err != nil {
		h.runner.fail(err, match.Last())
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

func (h *host) Match(match *attempt, time int64) {
	r := h.runner.rule
	h.beginAttempt(Match, r, h.key, match, time)
	if len(r.emit) > 0 {
		if err := h.data(r, h.envOf(match)); err != nil {
			h.runner.fail(err, match.Last())
		}
	}
	h.add(output{kind: Match, json: h.endRule(r)})
}

func (h *host) Timeout(of *attempt, deadline int64, waitingFor []int) {
	r := h.runner.rule
	if r.NoTimeouts {
		return
	}
	h.beginAttempt(Timeout, r, h.key, of, deadline)
	h.waitingFor(r, waitingFor)
	h.add(output{kind: Timeout, json: h.endRule(r)})
}

func (h *host) overflow(dropped int) { h.add(output{kind: Overflow, dropped: dropped}) }

func (h *host) add(o output) {
	o.instant, o.rule, o.key = h.now, h.runner.rule, h.key
	*h.outputs = append(*h.outputs, o)
}
