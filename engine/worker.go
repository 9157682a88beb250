package engine

import (
	"slices"

	"github.com/cepd/cepd/internal/event"
	"github.com/cepd/cepd/internal/keyed"
	"github.com/cepd/cepd/internal/nanos"
	"github.com/cepd/cepd/internal/trace"
	"github.com/cepd/cepd/internal/window"
	"github.com/cepd/cepd/nfa"
)

type (
	attempt  = nfa.Attempt[*event.Event]
	runState = nfa.State[*event.Event]
	// run is one key's attempts under one rule. A key with no attempt has none.
	run = keyed.Entry[runState, *runner]
)

// worker matches the events of its key groups. Runs do not affect each other, so a run's deadlines are passed
// only when it is offered an event and when the tasks are done. Sorting puts the outputs in order.
type worker struct {
	engine  *Engine
	index   int
	runners []*runner
	due     int64 // no run has an earlier deadline

	tasks   []task
	outputs []output

	machine *nfa.Machine[*event.Event]
	host    host
	codec   nfa.Codec[*event.Event]
	round   uint64 // counts the tasks
	warmer  warmer
	// starting is the runners whose rule the task's event may start, and spare is the state in which it is tried.
	starting []*runner
	startsAt []int32
	spare    runState

	windows     *window.Machine
	windowHost  windowHost
	spareWindow windowState
}

// task is an event for one key of one class.
type task struct {
	*arrival
	cause int
	// time is the event's, or for a late one the frontier.
	time    int64
	routeAt int32
	late    bool
}

func (t *task) route() *route { return &t.routes[t.routeAt] }

func (t *task) instant() instant {
	return instant{cause: t.cause, time: t.time, phase: atEvent, serial: t.event.Arrival}
}

// runner is one worker's share of a rule.
type runner struct {
	rule *rule
	// It has runs or windows, and shard is whichever it has.
	runs    *keyed.Shard[runState, *runner]
	windows *keyed.Shard[windowState, *runner]
	shard   interface {
		Len() int
		Earliest() int64
		Discard()
		Restored()
	}
	// startRound is the worker's round if the task's event may begin an attempt, and has not been offered yet.
	startRound uint64
	// resolveRound is the worker's round if the task's event meets the rule's resolve.
	resolveRound   uint64
	attempts, held int
	reached        []uint64 // by step
	tally
}

func newWorker(e *Engine, index int) *worker {
	w := &worker{engine: e, index: index, due: nanos.Never}
	w.host = host{writer: writer{voice: &e.voice}, outputs: &w.outputs}
	w.machine = nfa.NewMachine[*event.Event](&w.host)
	w.windowHost.host = &w.host
	w.windows = window.NewMachine(&w.windowHost)
	return w
}

func (w *worker) newRunner(r *rule) *runner {
	rn := &runner{rule: r, reached: make([]uint64, len(r.steps))}
	if r.window != nil {
		rn.windows = keyed.NewShard(r.space.windows[w.index], rn)
		rn.shard = rn.windows
	} else {
		rn.runs = keyed.NewShard(r.space.runs[w.index], rn)
		rn.shard = rn.runs
	}
	return rn
}

func (w *worker) work(ended bool) {
	for block := range slices.Chunk(w.tasks, warmedAtOnce) {
		w.warmer.tasks(block, w.index)
		for i := range block {
			w.do(&block[i])
		}
	}
	clear(w.tasks)
	w.tasks = w.tasks[:0]
	if frontier := w.engine.progress.frontier; w.due <= frontier {
		w.passDeadlines(frontier)
	}
	if ended {
		w.endRuns()
	}
	w.host.offer(nil)
}

func (w *worker) do(t *task) {
	w.round++
	w.host.offer(&t.event)
	c := t.route().class
	if len(c.windowed) > 0 {
		w.feedWindows(c, t)
	}
	if len(c.starters) > 0 && !t.late {
		w.match(c, t)
	}
}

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

func (w *worker) passDeadlines(frontier int64) {
	var room [warmedAtOnce]*run
	due := room[:0]
	for _, rn := range w.runners {
		if rn.windows != nil {
			w.passWindowDeadlines(rn, frontier)
			continue
		}
		for due = rn.runs.AppendDue(due, frontier); len(due) == cap(due); due = rn.runs.AppendDue(due[:0], frontier) {
			w.expireAll(due, frontier)
		}
	}
	w.expireAll(due, frontier)
	w.due = nanos.Never
	for _, rn := range w.runners {
		w.due = min(w.due, rn.shard.Earliest())
	}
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

// at says what the host's key is about to be shown, and when.
func (w *worker) at(now instant, what trace.What) {
	if w.host.now = now; w.engine.tracer != nil {
		w.watch(what)
	}
}

func (w *worker) atDeadline(deadline int64) {
	w.at(instant{cause: w.engine.progress.causeOf(deadline), time: deadline, phase: atDeadline}, trace.Deadline)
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
