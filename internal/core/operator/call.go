package operator

import (
	"cmp"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/trace"
)

// call is what an operator is working on, and what all operators need for that. Its worker sets it up before each call.
type call struct {
	shard *shardBase
	rule  *record.Rule
	key   string
	now   record.Instant
	event *event.Event // of the current task
	route *plan.Route
	// tracer is the worker's while the key is the one that is being explained, and else nil.
	tracer *Tracer

	limits      plan.Limits
	interrupted *atomic.Bool
	env         cond.Env
	results     []record.Result
	valueBytes  int   // of the texts and lists in the values of results
	growth      int64 // at least the logical bytes added since the budget last asked

	batch      uint64     // counts the worker's lists of tasks
	round      uint64     // counts the tasks
	answers    []answer   // by expression id
	met        *cond.Expr // one that routing has found the event to meet, or nil
	copy, bare *event.Event
	kept       *event.Event // whichever of those two keep returned last
	// failedFields names those of the event's fields that an error has made nil.
	failedFields []string
	explains     *Tracer // nil unless the engine explains a key
}

// answer is the result of a condition that reads the event alone. Rules with the same condition share it.
type answer struct {
	round   uint64
	meets   bool
	err     error
	mixed   cond.Mixed
	isMixed bool
}

// setEvent begins a task.
func (c *call) setEvent(e *event.Event) {
	c.round++
	c.event, c.met, c.copy, c.bare = e, nil, nil, nil
	c.env.Event, c.env.History, c.env.Computed = e, nil, c.env.Computed[:0]
}

func (c *call) setKey(s *shardBase, key string) {
	c.shard, c.rule, c.key = s, s.rule, key
	c.env.TakeMixed() // it is not this rule's
}

// countMixed counts mixed types on the rule, once for all that its expressions have met since setKey.
func (c *call) countMixed() {
	if m, met := c.env.TakeMixed(); met {
		c.shard.counters.Mix(m, 1)
	}
}

// at sets the instant, and begins a moment of the explanation if the key is being explained.
func (c *call) at(now record.Instant, what trace.What) {
	c.now = now
	if c.explains != nil {
		c.explains.begin(what)
	}
}

func (c *call) answer(x *cond.Expr) *answer {
	if missing := x.ID() + 1 - len(c.answers); missing > 0 {
		c.answers = append(c.answers, make([]answer, missing)...)
	}
	a := &c.answers[x.ID()]
	if a.round != c.round {
		a.round = c.round
		earlier, _ := c.env.TakeMixed()
		a.meets, a.err = x.Test(&c.env)
		a.mixed, a.isMixed = c.env.TakeMixed()
		c.env.PutMixed(earlier)
	}
	c.env.PutMixed(a.mixed)
	return a
}

// mayMeet is false only if the event surely fails a guard, which may be nil. An error or mixed types pass, to be counted later.
func (c *call) mayMeet(guard *cond.Expr) bool {
	if guard == nil || c.tracer != nil {
		return true
	}
	a := c.answer(guard)
	return a.meets || a.err != nil || a.isMixed
}

// meets tests a condition that reads the event alone.
func (c *call) meets(x *cond.Expr) bool {
	if x == c.met {
		return true
	}
	a := c.answer(x)
	c.fail(a.err, c.event)
	return a.meets
}

// decidingFieldFailed reports whether an error has hit a field that says whether the rule's alerts go on.
func (c *call) decidingFieldFailed() bool {
	for _, field := range c.rule.DecidingFields {
		if slices.Contains(c.failedFields, field.Name) {
			return true
		}
	}
	return false
}

// fail counts an error, unless it is nil, on the rule.
func (c *call) fail(err error, e *event.Event) { c.shard.counters.FailAt(err, e, c.now.Time) }

// keep returns a copy of the event for a state to hold. All states share it. It has slots only if the rule will read them.
func (c *call) keep() *event.Event {
	if c.copy == nil && c.shard.readsSteps {
		c.copy = c.withFields(c.event.Clone())
	} else if c.copy == nil && c.bare == nil {
		c.bare = c.withFields(c.event.WithoutSlots())
	}
	c.kept = cmp.Or(c.copy, c.bare)
	return c.kept
}

// withFields attaches the rule's fields, if it has any, to a copy of the event.
func (c *call) withFields(e *event.Event) *event.Event {
	if len(c.env.Computed) == 0 {
		return e
	}
	fields := slices.Clone(c.env.Computed)
	for i := range fields {
		f := &fields[i]
		f.Value.Text, f.Secret = strings.Clone(f.Value.Text), c.rule.HidesField(f) // the text may lie in a batch of events
	}
	return e.With(fields)
}

func (c *call) add(body record.Body) {
	c.results = append(c.results, record.Result{Instant: c.now, Rule: c.rule, Key: c.key, Body: body})
	c.results[len(c.results)-1].MeasureIfShort()
}

// addMatch adds a match, with the text by which it is suppressed.
func (c *call) addMatch(m *record.Match) {
	if len(c.rule.Exprs.SuppressBy) > 0 {
		m.Bind(&c.env, c.rule, c.key)
	}
	c.setSuppressBy(m)
	c.add(m)
}

// setSuppressBy reads the match's values from c.env.
func (c *call) setSuppressBy(m *record.Match) {
	m.SuppressBy, m.Suppressible = c.key, true
	if by := c.rule.Exprs.SuppressBy; len(by) > 0 {
		var err error
		m.SuppressBy, m.Suppressible, err = rule.KeyOf(by, &c.env)
		c.fail(err, m.Event)
	}
}
