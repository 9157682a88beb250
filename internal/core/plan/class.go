package plan

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/wire"
)

// Class is the rules of a stage that have the same from, fields, filter and keys. An event is filtered, keyed and
// looked up once for all of them.
type Class struct {
	// Name is the same for the same class in every plan.
	Name string
	// Index is its place in Plan.Classes, and Stage that of its stage in Plan.Stages.
	Index int32
	Stage int
	Rules []*rule.Compiled
	// Starts has the conditions under which an event can give a key new state. Resolves has those that end an alert.
	Starts, Resolves Triggers
	// Screens are those of Starts with the parts that read features. It may be shorter than Starts.
	Screens []*cond.Screen
	// TakesLate is set if one of the rules takes late events.
	TakesLate bool
	// StartsAreFinal is set if testing one of Starts at an event's turn gives what routing has found, as none reads a list.
	StartsAreFinal bool
	// Shadow is set if the rules may read shadow rules.
	Shadow bool
	Fields []rule.Field

	// windowsFireOnce is set if one of the rules needs to hear of a FilterFailed.
	windowsFireOnce bool

	depth  int // of its features
	filter *cond.Expr
	keys   []rule.Key
	// plainKey is the one expression of a key that needs nothing but the event, or nil.
	plainKey *cond.Expr
	// Routing works out only the fields that it needs: first for the filter, and then for the rest.
	filterFields, routeFields []rule.Field
	// changes passes the events that can change a key's state or alert. It is nil if every event is to be routed.
	changes *cond.Prefilter
}

// Triggers is a list of conditions on an event, each of one rule. A nil condition is met by any event.
type Triggers struct {
	Conditions []*cond.Expr
	// Rules has the index in Class.Rules of each condition's rule.
	Rules []int
	// Index finds the conditions that an event may meet.
	Index *cond.Selector
}

func (t *Triggers) add(ruleIndex int, conditions ...*cond.Expr) {
	for _, x := range conditions {
		t.Conditions = append(t.Conditions, x)
		t.Rules = append(t.Rules, ruleIndex)
	}
}

func className(r *rule.Compiled, stage, depth int) string {
	name := wire.AppendBool(wire.AppendCount(wire.AppendCount(nil, stage), depth), r.Shadow && r.ReadsRules())
	for _, from := range slices.Sorted(slices.Values(r.From)) {
		name = wire.AppendText(name, from)
	}
	name = append(name, 0)
	for _, field := range r.Exprs.Fields {
		name = wire.AppendText(wire.AppendText(name, field.Name), field.Value.String())
	}
	name = append(name, 0)
	if r.Exprs.Filter != nil {
		name = wire.AppendText(name, r.Exprs.Filter.String())
	}
	for _, key := range r.Exprs.Keys {
		name = wire.AppendInt(append(name, 0), int64(key.Each))
		for _, part := range key.Parts {
			name = wire.AppendText(name, part.String())
		}
	}
	return string(name)
}

// compile fills in what follows from the rules. With dropUnused, events that none of them can use get no route.
func (c *Class) compile(dropUnused bool, compiler *cond.Compiler) {
	first := c.Rules[0]
	c.Shadow, c.Fields, c.filter, c.keys = first.Shadow && first.ReadsRules(), first.Exprs.Fields, first.Exprs.Filter, first.Exprs.Keys
	if key := c.keys[0]; len(c.keys) == 1 && len(key.Parts) == 1 && key.Each == rule.NoEach && len(c.Fields) == 0 && !key.Parts[0].ReadsFeatures() {
		c.plainKey = key.Parts[0]
	}
	var changes, featureStarts []*cond.Expr
	for i, r := range c.Rules {
		c.Starts.add(i, r.Interest.Starts...)
		if starts := r.Interest.FeatureStarts; starts != nil {
			featureStarts = append(featureStarts, make([]*cond.Expr, len(c.Starts.Conditions)-len(starts)-len(featureStarts))...)
			featureStarts = append(featureStarts, starts...)
		}
		if r.Exprs.Resolve != nil {
			c.Resolves.add(i, r.Exprs.Resolve)
			changes = append(changes, r.Exprs.Resolve.PlainGuard())
		}
		changes = append(changes, r.Interest.Changes...)
		c.TakesLate = c.TakesLate || r.Interest.Late
		c.windowsFireOnce = c.windowsFireOnce || r.Window != nil && r.FiresOnce()
	}
	c.StartsAreFinal = len(c.Fields) == 0 && !slices.ContainsFunc(c.Starts.Conditions, func(x *cond.Expr) bool { return x != nil && len(x.Lists()) > 0 })
	c.Screens = compiler.Screens(featureStarts)
	c.Starts.Index = cond.NewSelector(c.Starts.Conditions)
	c.Resolves.Index = cond.NewSelector(c.Resolves.Conditions)
	if dropUnused && !slices.Contains(changes, nil) {
		c.changes = cond.NewPrefilter(changes)
	}
	if len(c.Fields) > 0 {
		c.filterFields = rule.FieldsReadBy(c.Fields, c.filter)
		c.routeFields = rule.FieldsReadBy(c.Fields, slices.Concat(first.KeyExprs(), c.Starts.Conditions, changes)...)
		c.routeFields = slices.DeleteFunc(c.routeFields, func(f rule.Field) bool { return slices.Contains(c.filterFields, f) })
	}
}

// Counted reports whether routing works a field out, and so counts its errors.
func (c *Class) Counted(f rule.Field) bool {
	return slices.Contains(c.filterFields, f) || slices.Contains(c.routeFields, f)
}

// needsFeatures reports whether an event can be routed to the class only at its turn.
func (c *Class) needsFeatures() bool {
	needed := append(c.Rules[0].KeyExprs(), c.filter)
	for _, field := range slices.Concat(c.filterFields, c.routeFields) {
		needed = append(needed, field.Value)
	}
	return slices.ContainsFunc(needed, func(x *cond.Expr) bool { return x != nil && x.ReadsFeatures() })
}

// classSet is the classes that one kind of event is routed to.
type classSet struct {
	classes []*Class
	filters *cond.Index
	watch   *cond.Watch
}

func newClassSet(classes []*Class) *classSet {
	filters := make([]*cond.Expr, len(classes))
	for i, c := range classes {
		filters[i] = c.filter
	}
	return &classSet{classes, cond.NewIndex(filters), newWatch(classes)}
}

func (p *Plan) indexClasses() {
	var early, deferred []*Class
	byFeed := map[rule.Feed][]*Class{}
	for _, c := range p.Classes {
		feeds := c.Rules[0].Feeds
		for _, feed := range feeds {
			byFeed[feed] = append(byFeed[feed], c)
		}
		if len(feeds) == 0 && c.needsFeatures() {
			deferred = append(deferred, c)
		} else if len(feeds) == 0 {
			early = append(early, c)
		}
		if len(feeds) == 0 && c.Stage != FirstStage {
			p.ChainReadsSource, p.ChainTakesLate = true, p.ChainTakesLate || c.TakesLate
		}
	}
	p.early, p.deferred, p.readers = newClassSet(early), newClassSet(deferred), map[rule.Feed]*classSet{}
	for feed, classes := range byFeed {
		p.readers[feed] = newClassSet(classes)
	}
}

// IsRead reports whether a running rule takes these records.
func (p *Plan) IsRead(feed rule.Feed) bool { return p.readers[feed] != nil }
