package operator

import (
	"sync/atomic"
	"time"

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

func (t *Task) instant() record.Instant {
	return record.Instant{Cause: t.Cause, Time: t.Time, Phase: record.AtEvent, Serial: t.Arrival}
}

// Worker runs a stage's rules on the keys of some key groups. Keys do not affect each other, so it passes a key's
// deadlines only before that key's next event and after the last task. The reporter puts the results in order.
type Worker struct {
	call
	// Tasks are done by the next call of Run.
	Tasks      []Task
	done       int  // how many of them are
	unfinished bool // the last run stopped early

	Meter Meter

	progress  *record.Progress
	encoder   *record.Encoder
	operators operators
	byName    map[string]*class
	classes   []*class // as the stage numbers them
	due       int64    // no shard has an earlier deadline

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
	return w.operators.newShard(shardBase{worker: w, rule: r, reached: make([]uint64, len(r.Steps))}, w.byName[className])
}

// SetPlan makes the worker run the classes of a stage. shardOf gives the worker's shard of a rule.
func (w *Worker) SetPlan(p *plan.Plan, classes []*plan.Class, shardOf func(*rule.Compiled) Shard) {
	w.encoder, w.env.Lists, w.limits, w.due = record.NewEncoder(p), p.Lists, p.Config.Limits, nanos.Dawn
	old := w.byName
	w.byName, w.classes = make(map[string]*class, len(classes)), make([]*class, len(classes))
	for i, planned := range classes {
		c := &class{Class: planned, tables: old[planned.Name].tables}
		for _, r := range planned.Rules {
			s := shardOf(r)
			c.members = append(c.members, member{s, s.base()})
		}
		w.byName[planned.Name], w.classes[i] = c, c
	}
}

// MaxResults is how many results a worker makes before it lets the reporter catch up. It bounds memory, and changes
// no record. Tests lower it.
var MaxResults = 1 << 14

// Run does the tasks and passes the deadlines that the frontier has reached. If the input has ended, it ends all state.
// It stops early once it has made many results, and goes on when it is called again. It returns its horizon,
// which no later result is before. That is record.End if it has finished.
func (w *Worker) Run(ended bool) (horizon record.Instant) {
	w.batch++
	w.unfinished = !w.work()
	w.setEvent(nil)
	horizon = record.End
	if !w.unfinished {
		if ended {
			for m := range w.members {
				m.end()
			}
		}
		return horizon
	}
	if w.done < len(w.Tasks) {
		horizon = w.Tasks[w.done].instant()
	}
	if deadline := w.progress.At(w.due, record.AtDeadline); w.due <= w.progress.Frontier && deadline.Before(horizon) {
		return deadline
	}
	return horizon
}

// work reports whether it has finished.
func (w *Worker) work() bool {
	if w.unfinished && !w.catchUp() {
		return false
	}
	return w.doTasks() && w.passDeadlines(w.progress.Frontier, true)
}

func (w *Worker) full() bool { return len(w.results) >= MaxResults || w.interrupted.Load() }

// doTasks reports whether it has done all. It stops only between two times, since the results of one time are sorted by rule and key.
func (w *Worker) doTasks() bool {
	for first := w.done; w.done < len(w.Tasks); w.done++ {
		t := &w.Tasks[w.done]
		if w.full() && (w.interrupted.Load() || w.done > first && w.Tasks[w.done-1].instant().Before(t.instant())) {
			return false
		}
		if (w.done-first)%prefetchBatch == 0 {
			w.prefetcher.tasks(w.Tasks[w.done:min(len(w.Tasks), w.done+prefetchBatch)], w.classes)
		}
		w.do(t)
	}
	clear(w.Tasks)
	w.Tasks, w.done = w.Tasks[:0], 0
	return true
}

// catchUp passes the deadlines up to the next task in order of time, so that the horizon moves even if it has to stop.
// It reports whether it has passed all.
func (w *Worker) catchUp() bool {
	until := w.progress.Frontier
	if w.done < len(w.Tasks) {
		until = w.Tasks[w.done].Time
	}
	for w.due <= until {
		if w.full() {
			return false
		}
		w.passDeadlines(min(until, nanos.Add(w.due, int64(time.Minute))), false)
	}
	return true
}

// Flush hands the results so far to a reporter.
func (w *Worker) Flush(to *record.Reporter) {
	to.Add(w.results...)
	to.Growth += w.growth
	clear(w.results)
	w.results, w.growth = w.results[:0], 0
}

func (w *Worker) members(yield func(member) bool) {
	for _, c := range w.classes {
		for _, m := range c.members {
			if !yield(m) {
				return
			}
		}
	}
}

func (w *Worker) do(t *Task) {
	w.setEvent(&t.Event)
	c := w.classes[t.route().Class]
	if len(c.Resolves.Conditions) > 0 && !t.Late {
		w.resolve(c, t)
	}
	w.findStarting(c, t)
	for _, table := range c.tables {
		table.offer(t)
	}
	for _, m := range w.starting {
		if m.startRound == w.round {
			m.start(t)
		}
	}
}

// resolve comes before the event is offered, so that an event cannot resolve the alert that it sets off.
func (w *Worker) resolve(c *class, t *Task) {
	w.now = t.instant()
	w.candidates = c.Resolves.Index.AppendCandidates(w.candidates[:0], w.event)
	for _, at := range w.candidates {
		m := c.members[c.Resolves.Rules[at]]
		w.setKey(m.shardBase, t.route().Key)
		if w.meets(c.Resolves.Conditions[at]) {
			w.add(&record.Resolved{Time: t.Time, Reason: record.ByEvent})
			m.resolveRound = w.round
		}
	}
}

func (w *Worker) findStarting(c *class, t *Task) {
	w.starting = w.starting[:0]
	switch start := t.route().Start; {
	case w.explains != nil: // an explanation also says why an event starts nothing
		w.mayStart(c.members[0], t)
	case start == plan.SeveralStarts:
		w.candidates = c.Starts.Index.AppendCandidates(w.candidates[:0], w.event)
		for _, at := range w.candidates {
			if w.mayMeet(c.Starts.Conditions[at]) {
				w.mayStart(c.members[c.Starts.Rules[at]], t)
			}
		}
	case start != plan.NoStart:
		w.mayStart(c.members[c.Starts.Rules[start]], t)
	}
}

func (w *Worker) mayStart(m member, t *Task) {
	if m.startRound != w.round && (!t.Late || m.rule.Interest.Late) {
		m.startRound = w.round
		w.starting = append(w.starting, m)
	}
}

// passDeadlines passes the deadlines up to a time, in no particular order, and reports whether it has passed all.
// It collects due entries across shards, so that they can be prefetched together.
func (w *Worker) passDeadlines(until int64, mayStop bool) bool {
	if w.due > until {
		return true
	}
	defer clear(w.expiring[:])
	due := w.expiring[:0]
	for m := range w.members {
		for due = m.appendDue(due, until); len(due) == cap(due); due = m.appendDue(due[:0], until) {
			w.expire(due, until)
			if mayStop && w.full() {
				return false
			}
		}
	}
	w.expire(due, until)
	w.due = nanos.Never
	for m := range w.members {
		w.due = min(w.due, m.earliest())
	}
	return true
}

func (w *Worker) expire(due []entry, frontier int64) {
	w.prefetcher.states(due, true)
	for _, e := range due {
		e.expire(frontier)
	}
}
