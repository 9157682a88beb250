package engine

import (
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
)

// plan is how events reach the rules. It is immutable, so that batches can be prepared while another is applied.
type plan struct {
	timing      *timing
	dedupe      *cond.Expr // nil if there is none
	lists       *cond.Lists
	partition   Partition
	partitionBy *cond.Expr // nil if there is none
	limits      Limits
	files       int
	sifts       bool // events that no rule can use are dropped
	classes     []*class
	filters     *cond.Index // over the classes' filters
	fields      []*event.Field
	unseen      []sighting

	readsEnvelope bool
	preparers     sync.Pool
}

// sighting is whether any event has had a field.
type sighting struct {
	field *event.Field
	seen  *atomic.Bool
}

// class is the rules that have the same filter and key. An event is filtered, keyed and looked up once for all of them.
type class struct {
	*space
	filter *cond.Expr
	key    []*cond.Expr

	// An event can begin an attempt of starters[i] only if it meets startGuards[i].
	starters    []*rule
	startGuards []*cond.Expr
	starts      *cond.Index

	windowed  []*rule
	takesLate bool // one of windowed does

	// An event can resolve an alert of resolvers[i] only if resolves lists i.
	resolvers []*rule
	resolves  *cond.Index

	// An event that meets none of useGuards can change no open attempt or alert, unless usesAll is set.
	useGuards []*cond.Expr
	uses      *cond.Sieve
	usesAll   bool
}

// space is what a class keeps between events.
type space struct {
	name string
	// By worker.
	runs    []*keyed.Table[runState, *runner]
	windows []*keyed.Table[windowState, *runner]
	tally
}

// spaceName is equal for rules of one class.
func (r *compiledRule) spaceName() string {
	var name []byte
	if r.filter != nil {
		name = strconv.AppendInt(name, int64(r.filter.ID()), 10)
	}
	for _, part := range r.key {
		name = strconv.AppendInt(append(name, ' '), int64(part.ID()), 10)
	}
	return string(name)
}

func newSpace(name string, workers int) *space {
	s := &space{name: name}
	for range workers {
		s.runs = append(s.runs, new(keyed.Table[runState, *runner]))
		s.windows = append(s.windows, new(keyed.Table[windowState, *runner]))
	}
	return s
}

func (e *Engine) makePlan(g *generation) *plan {
	p := &plan{
		timing: g.timing, dedupe: g.dedupe, lists: listsOf(e.config.Lists), fields: slices.Clone(g.timing.fields()),
		limits: e.config.Limits, files: len(e.config.Files), sifts: e.config.FixedRules,
	}
	p.partition, p.partitionBy = e.config.Partition, g.partitionBy
	for _, x := range []*cond.Expr{g.timing.expression, g.dedupe, g.partitionBy} {
		if x != nil {
			p.fields, p.readsEnvelope = append(p.fields, x.Fields()...), p.readsEnvelope || x.ReadsSubject() || x.ReadsHeaders()
		}
	}
	bySpace := map[*space]*class{}
	for _, r := range e.rules {
		if r.Paused {
			continue
		}
		c := bySpace[r.space]
		if c == nil {
			c = &class{space: r.space, filter: r.filter, key: r.key}
			bySpace[r.space] = c
			p.classes = append(p.classes, c)
		}
		c.add(r)
		p.fields = append(p.fields, r.fields...)
		p.readsEnvelope = p.readsEnvelope || r.readsSubject || r.readsHeaders
	}
	slices.SortFunc(p.fields, func(a, b *event.Field) int { return a.Slot() - b.Slot() })
	p.fields = slices.Compact(p.fields)
	for _, field := range p.fields {
		if e.seen[field] == nil {
			e.seen[field] = new(atomic.Bool)
		}
		if !e.seen[field].Load() {
			p.unseen = append(p.unseen, sighting{field, e.seen[field]})
		}
	}
	filters := make([]*cond.Expr, len(p.classes))
	for i, c := range p.classes {
		filters[i] = c.filter
		c.index(p.sifts)
	}
	p.filters = cond.NewIndex(filters)
	return p
}

func (c *class) add(r *rule) {
	if r.window != nil {
		c.windowed, c.takesLate, c.usesAll = append(c.windowed, r), c.takesLate || r.window.TakesLate(), true
		return
	}
	if r.resolve != nil {
		c.resolvers, c.useGuards = append(c.resolvers, r), append(c.useGuards, r.resolve)
	}
	if r.program.StartsOnAnyEvent() {
		c.starters, c.startGuards = append(c.starters, r), append(c.startGuards, nil)
	}
	c.usesAll = c.usesAll || r.program.AdvancesOnAnyEvent()
	for _, condition := range r.conditions {
		if condition.starts {
			c.starters, c.startGuards = append(c.starters, r), append(c.startGuards, condition.guard)
		}
		if condition.advances {
			c.useGuards = append(c.useGuards, condition.guard)
			c.usesAll = c.usesAll || condition.guard == nil
		}
	}
}

func (c *class) index(sifts bool) {
	c.starts = cond.NewIndex(c.startGuards)
	resolves := make([]*cond.Expr, len(c.resolvers))
	for i, r := range c.resolvers {
		resolves[i] = r.resolve
	}
	c.resolves = cond.NewIndex(resolves)
	if c.usesAll = c.usesAll || !sifts; !c.usesAll {
		c.uses = cond.NewSieve(c.useGuards)
	}
}
