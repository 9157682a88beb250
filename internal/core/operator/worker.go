package operator

import (
	"slices"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
)

// Task is an event for one key of one class.
type Task struct {
	*plan.Routed
	// Cause is the index of the message that released the event.
	Cause int
	// Time is the event's, or for a late event the frontier.
	Time int64
	// Route is an index into Routes.
	Route int32
	Late  bool
}

func (t *Task) route() *plan.Route { return &t.Routes[t.Route] }

// Instant returns when the event is offered.
func (t *Task) Instant() record.Instant {
	return record.Instant{Cause: t.Cause, Time: t.Time, Phase: record.AtEvent, Serial: t.Arrival}
}

// Worker runs a stage's rules on the keys of some key groups. Keys do not affect each other, so it passes a key's
// deadlines only before that key's next event and after the last task. The reporter puts the results in order.
type Worker struct {
	call
	// Tasks are done by the next call of Run.
	Tasks      []Task
	done       int         // how many of them are
	unfinished bool        // the last run stopped early
	byKey      *tasksByKey // set while it finishes the time at which it stopped
	only       *shardBase  // if set, the one rule that the current task is for

	Meter Meter

	progress  *record.Progress
	encoder   *record.Encoder
	operators operators
	byName    map[string]*class
	classes   []*class // as the plan numbers them; those of other stages are nil
	own       []*class
	features  *plan.Features // nil in the first stage
	due       int64          // no shard has an earlier deadline
	// shards has those of all its classes, and dues for each a time before which it has no deadline.
	shards []member
	dues   []int64

	prefetcher prefetcher
	expiring   [prefetchBatch]entry
	candidates []int32
	starting   []member // the rules in which the task's event may start state
}

// class is a worker's state for a plan.Class.
type class struct {
	*plan.Class
	tables  []anyTable
	members []member // by rule
}

// member is a shard with its base, which saves a call for each event.
type member struct {
	Shard
	*shardBase
}

// takes reports whether the shard's rule is to be offered the worker's current task.
func (b *shardBase) takes(t *Task) bool {
	return (!t.Late || b.rule.Interest.Late) && (b.worker.only == nil || b.worker.only == b)
}

// NewWorker returns a worker that needs [Worker.SetPlan] before it runs.
func NewWorker(progress *record.Progress, interrupted *atomic.Bool) *Worker {
	w := &Worker{progress: progress, byName: map[string]*class{}}
	w.interrupted = interrupted
	w.operators = newOperators(&w.call)
	return w
}

// NewShard returns an empty shard for a rule of a class.
func (w *Worker) NewShard(r *record.Rule, className string) Shard {
	if w.byName[className] == nil {
		w.byName[className] = &class{}
	}
	return w.operators.newShard(shardBase{worker: w, rule: r, due: new(int64), inputEnd: nanos.Never, reached: make([]uint64, len(r.Steps))}, w.byName[className])
}

// SetPlan makes the worker run the classes of a stage. shardOf gives the worker's shard of a rule.
func (w *Worker) SetPlan(p *plan.Plan, classes []*plan.Class, shardOf func(*rule.Compiled) Shard) {
	w.encoder, w.env.Lists, w.limits, w.due = record.NewEncoder(p), p.Lists, p.Config.Limits, nanos.Dawn
	w.shards = nil
	old := w.byName
	w.byName, w.classes, w.own = make(map[string]*class, len(classes)), make([]*class, len(p.Classes)), nil
	for _, planned := range classes {
		c := &class{Class: planned, tables: old[planned.Name].tables}
		for _, r := range planned.Rules {
			s := shardOf(r)
			c.members = append(c.members, member{s, s.base()})
		}
		w.byName[planned.Name], w.classes[planned.Index], w.own = c, c, append(w.own, c)
		w.shards = append(w.shards, c.members...)
	}
	w.dues = slices.Repeat([]int64{nanos.Dawn}, len(w.shards))
	for i, m := range w.shards {
		m.due = &w.dues[i]
	}
}

// SetFeatures gives a worker of the chain the features of its plan.
func (w *Worker) SetFeatures(features *plan.Features) { w.features = features }

// Flush hands the results so far to a reporter.
func (w *Worker) Flush(to *record.Reporter) {
	to.Add(w.results...)
	to.Growth += w.growth
	clear(w.results)
	w.results, w.valueBytes, w.growth = w.results[:0], 0, 0
}

// do offers a task's event to the rules of its class, or only to one if that is given.
func (w *Worker) do(t *Task, route *plan.Route, only *shardBase) {
	w.only, w.route = only, route
	w.setEvent(&t.Event)
	c := w.classes[route.Class]
	if route.Start == plan.FilterFailed {
		noteFilterFailed(c, t, route)
		return
	}
	if len(c.Fields) > 0 {
		w.computeFields(c, t)
	}
	if len(c.Resolves.Conditions) > 0 && !t.Late {
		w.resolve(c, t)
	}
	w.findStarting(c, t)
	for _, table := range c.tables {
		table.offer(t, route, len(c.members) == 1)
	}
	for _, m := range w.starting {
		if m.startRound == w.round {
			m.start(t)
		}
	}
}

func (w *Worker) computeFields(c *class, t *Task) {
	w.failedFields = w.failedFields[:0]
	w.env.TakeMixed()
	for _, field := range c.Fields {
		err := w.env.Compute(field.Name, field.Value)
		mixed, isMixed := w.env.TakeMixed()
		if err == nil && !isMixed {
			continue
		}
		if err != nil {
			w.failedFields = append(w.failedFields, field.Name)
		}
		if c.Counted(field) {
			continue
		}
		for _, m := range c.members {
			if !m.takes(t) {
				continue
			}
			m.counters.Fail(err, w.event)
			if isMixed {
				m.counters.Mix(mixed, 1)
			}
		}
	}
}

// resolve comes before the event is offered, so that an event cannot resolve the alert that it sets off.
func (w *Worker) resolve(c *class, t *Task) {
	w.now = t.Instant()
	for _, at := range c.Resolves.Index.Candidates(w.event, &w.candidates) {
		m := c.members[c.Resolves.Rules[at]]
		w.setKey(m.shardBase, w.route.Key)
		if m.takes(t) && w.meets(c.Resolves.Conditions[at]) && !w.decidingFieldFailed() {
			w.add(&record.Resolved{Time: t.Time, Reason: m.reasonOfResolve()})
			m.resolveRound = w.round
		}
		w.countMixed()
	}
}

func (w *Worker) findStarting(c *class, t *Task) {
	w.starting = w.starting[:0]
	switch start := w.route.Start; {
	case w.explains != nil: // an explanation also says why an event starts nothing
		for _, m := range c.members {
			w.mayStart(m, t)
		}
	case start == plan.SeveralStarts:
		var failed *cond.Screen
		for _, at := range c.Starts.Index.Candidates(w.event, &w.candidates) {
			if int(at) < len(c.Screens) && c.Screens[at] != nil && (c.Screens[at] == failed || !w.mayPass(c.Screens[at])) {
				failed = c.Screens[at]
			} else if w.mayMeet(c.Starts.Conditions[at]) {
				w.mayStart(c.members[c.Starts.Rules[at]], t)
			}
		}
	case start != plan.NoStart:
		w.mayStart(c.members[c.Starts.Rules[start]], t)
		if c.StartsAreFinal {
			w.met = c.Starts.Conditions[start]
		}
	}
}

func (w *Worker) mayPass(s *cond.Screen) bool {
	return !slices.ContainsFunc(s.Bounds, func(bounds [2]*cond.Expr) bool { return !w.mayMeet(bounds[0]) && !w.mayMeet(bounds[1]) })
}

func (w *Worker) mayStart(m member, t *Task) {
	if m.startRound != w.round && m.takes(t) {
		m.startRound = w.round
		w.starting = append(w.starting, m)
	}
}
