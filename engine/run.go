package engine

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/nfa"
)

// This file is what a worker does for pattern rules. window.go is the same for window rules.

type (
	attempt  = nfa.Attempt[*event.Event]
	runState = nfa.State[*event.Event]
	// run is one key's attempts under one rule. A key with no attempt has none.
	run = keyed.Entry[runState, *runner]
)

// match offers a task's event to the class's pattern rules.
func (w *worker) match(c *class, t *task) {
	if len(c.resolvers) > 0 {
		w.resolve(c, t)
	}
	w.findStarting(t.route())
	for r := c.runs[w.index].First(t.route().key, t.route().hash); r != nil; {
		next := r.Next()
		w.advance(r, t)
		r = next
	}
	for _, rn := range w.starting {
		if rn.startRound == w.round {
			w.begin(rn, t)
		}
	}
}

// resolve comes first, so that an event does not resolve the alert that it sets off.
func (w *worker) resolve(c *class, t *task) {
	w.host.key, w.host.now = t.route().key, t.instant()
	w.startsAt = c.resolves.AppendCandidates(w.startsAt[:0], &t.event)
	for _, at := range w.startsAt {
		w.host.runner = c.resolvers[at].runners[w.index]
		if w.host.meetsAlone(c.resolvers[at].resolve) {
			w.host.add(output{kind: Resolved})
			w.host.runner.resolveRound = w.round
		}
	}
}

func (w *worker) findStarting(r *route) {
	w.starting = w.starting[:0]
	switch c := r.class; {
	case w.engine.tracer != nil: // it says why an event starts nothing, too
		w.mayStart(w.engine.tracer.rule)
	case r.starter == severalStarters:
		w.startsAt = c.starts.AppendCandidates(w.startsAt[:0], w.host.event)
		for _, at := range w.startsAt {
			if w.host.mayMeet(c.startGuards[at]) {
				w.mayStart(c.starters[at])
			}
		}
	case r.starter != noStarter:
		w.mayStart(c.starters[r.starter])
	}
}

func (w *worker) mayStart(r *rule) {
	if rn := r.runners[w.index]; rn.startRound != w.round {
		rn.startRound, w.starting = w.round, append(w.starting, rn)
	}
}

// advance offers a task's event to a run of its key.
func (w *worker) advance(r *run, t *task) {
	rn := r.Owner()
	w.open(r)
	changed := w.expire(r, t.time)
	if rn.resolveRound == w.round && r.State.MarkHeld(t.time) {
		changed = true
	}
	mayStart := rn.startRound == w.round
	rn.startRound = 0
	w.close(r, w.offer(&r.State, t, mayStart) || changed)
}

// begin offers a task's event to a rule that has no run for its key.
func (w *worker) begin(rn *runner, t *task) {
	w.host.runner, w.host.key = rn, t.route().key
	if w.offer(&w.spare, t, true); w.spare.Attempts() == 0 {
		return
	}
	w.add(rn, ownKey(t.route().key, w.host.kept()), t.route().hash, w.spare)
	w.spare = runState{}
}

func (w *worker) add(rn *runner, key string, hash keyed.Hash, state runState) {
	rn.runs.Add(key, hash, state, state.Deadline())
	w.due = min(w.due, state.Deadline())
	rn.attempts, rn.held = rn.attempts+state.Attempts(), rn.held+state.Held()
}

func (w *worker) offer(state *runState, t *task, mayStart bool) (changed bool) {
	program := w.host.runner.rule.program
	w.at(t.instant(), trace.Event)
	if !w.machine.Offer(program, state, mayStart) {
		return false
	}
	if limit := w.engine.config.Limits.Attempts; state.Attempts() > limit {
		w.host.add(output{kind: Overflow, dropped: w.machine.Trim(program, state, limit), position: t.event.Position})
	}
	return true
}

// expire passes a run's deadlines up to a time, and reports whether it had any.
func (w *worker) expire(r *run, until int64) (passed bool) {
	for deadline := r.State.Deadline(); deadline <= until; deadline = r.State.Deadline() {
		w.atDeadline(deadline)
		w.machine.Expire(r.Owner().rule.program, &r.State)
		passed = true
	}
	return passed
}

func (w *worker) expireAll(runs []*run, frontier int64) {
	w.warmer.states(runs, true)
	for _, r := range runs {
		w.open(r)
		w.close(r, w.expire(r, frontier))
	}
}

// endRuns ends the runs that have no deadline.
func (w *worker) endRuns() {
	for _, rn := range w.runners {
		for rn.runs != nil && rn.runs.Len() > 0 {
			r := rn.runs.Due(nanos.Never)
			w.open(r)
			w.at(instant{time: nanos.Never, phase: atDeadline}, trace.End)
			w.machine.End(rn.rule.program, &r.State)
			w.close(r, true)
		}
	}
}

// open and close go around whatever may change a run.
func (w *worker) open(r *run) {
	rn := r.Owner()
	rn.runs.Open(r)
	w.host.runner, w.host.key = rn, r.Key()
	rn.attempts, rn.held = rn.attempts-r.State.Attempts(), rn.held-r.State.Held()
}

func (w *worker) close(r *run, changed bool) {
	rn := r.Owner()
	rn.attempts, rn.held = rn.attempts+r.State.Attempts(), rn.held+r.State.Held()
	switch {
	case r.State.Attempts() == 0:
		rn.runs.Remove(r)
	case changed:
		rn.runs.Changed(r, r.State.Deadline())
		w.due = min(w.due, r.State.Deadline())
	}
}
