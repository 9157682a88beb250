package plan

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/wire"
)

// Stage is a set of rules that do not depend on each other, and can therefore run side by side.
type Stage struct {
	// Rules is sorted by id. Paused rules are among them, but in no class.
	Rules   []*rule.Compiled
	Classes []*Class
	filters *cond.Index // over the classes' filters
}

// Class is the rules that have the same filter and key. An event is filtered, keyed and looked up once for all of them.
type Class struct {
	// Name is the same for the same filter and key in every plan.
	Name  string
	Rules []*rule.Compiled
	// Starts has the conditions under which an event can give a key new state. Resolves has those that end an alert.
	Starts, Resolves Triggers
	// TakesLate is set if one of the rules takes late events.
	TakesLate bool

	filter *cond.Expr
	key    []*cond.Expr
	// changes passes the events that can change a key's state or alert. It is nil if every event is to be routed.
	changes *cond.Prefilter
}

// Triggers is a list of conditions on an event, each of one rule. A nil condition is met by any event.
type Triggers struct {
	Conditions []*cond.Expr
	// Rules has the index in Class.Rules of each condition's rule.
	Rules []int
	// Index finds the conditions that an event may meet.
	Index *cond.Index
}

func (t *Triggers) add(ruleIndex int, conditions ...*cond.Expr) {
	for _, x := range conditions {
		t.Conditions = append(t.Conditions, x)
		t.Rules = append(t.Rules, ruleIndex)
	}
}

// newStage sorts rules into classes. With dropUnused, events that no rule can use get no route.
func newStage(rules []*rule.Compiled, dropUnused bool) *Stage {
	s := &Stage{Rules: rules}
	byName := map[string]*Class{}
	var filters []*cond.Expr
	for _, r := range rules {
		if r.Paused {
			continue
		}
		name := className(r)
		if byName[name] == nil {
			byName[name] = &Class{Name: name, filter: r.Exprs.Filter, key: r.Exprs.Key}
			s.Classes = append(s.Classes, byName[name])
			filters = append(filters, r.Exprs.Filter)
		}
		byName[name].Rules = append(byName[name].Rules, r)
	}
	for _, c := range s.Classes {
		c.index(dropUnused)
	}
	s.filters = cond.NewIndex(filters)
	return s
}

func className(r *rule.Compiled) string {
	var name []byte
	if r.Exprs.Filter != nil {
		name = wire.AppendText(name, r.Exprs.Filter.String())
	}
	name = append(name, 0)
	for _, part := range r.Exprs.Key {
		name = wire.AppendText(name, part.String())
	}
	return string(name)
}

func (c *Class) index(dropUnused bool) {
	var changes []*cond.Expr
	for i, r := range c.Rules {
		c.Starts.add(i, r.Interest.Starts...)
		if r.Exprs.Resolve != nil {
			c.Resolves.add(i, r.Exprs.Resolve)
			changes = append(changes, r.Exprs.Resolve)
		}
		changes = append(changes, r.Interest.Changes...)
		c.TakesLate = c.TakesLate || r.Interest.Late
	}
	c.Starts.Index = cond.NewIndex(c.Starts.Conditions)
	c.Resolves.Index = cond.NewIndex(c.Resolves.Conditions)
	if dropUnused && !slices.Contains(changes, nil) {
		c.changes = cond.NewPrefilter(changes)
	}
}
