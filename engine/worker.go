package engine

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/trace"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/nfa"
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

// at says what the host's key is about to be shown, and when.
func (w *worker) at(now instant, what trace.What) {
	if w.host.now = now; w.engine.tracer != nil {
		w.watch(what)
	}
}

func (w *worker) atDeadline(deadline int64) {
	w.at(instant{cause: w.engine.progress.causeOf(deadline), time: deadline, phase: atDeadline}, trace.Deadline)
}
