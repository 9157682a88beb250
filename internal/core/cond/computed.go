package cond

import (
	"slices"

	"github.com/cepd/cepd/internal/core/event"
)

// This file reads a rule's fields: the values that it works out for each event, which hide the event's own.

// Computed is one of a rule's fields, as an expression sees it.
type Computed struct {
	Name string
	// FromFeature says that its value depends on a feature.
	FromFeature bool
}

// eventField returns a field of an event, which is one of the rule's if that has the name.
func (r *resolver) eventField(base *node, name string) *node {
	n := field(base, name)
	if at := slices.IndexFunc(r.scope.Computed, func(c Computed) bool { return c.Name == name }); at >= 0 {
		n.computed, n.fromFeature = true, base.form == formEvent && r.scope.Computed[at].FromFeature
	}
	return n
}

// AggregatesVia returns the aggregates that x reads of a field, on any event, if the field's value is a whole feature.
func (x *Expr) AggregatesVia(name string, value *Expr) (uses []FeatureUse) {
	if value == nil || value.root.form != formFeature || len(value.root.path) > 0 {
		return nil
	}
	for n := range x.root.all() {
		if n.computed && len(n.path) > 1 && n.path[0] == name {
			uses = append(uses, FeatureUse{Name: value.root.name, Aggregate: n.path[1], Offset: n.offset})
		}
	}
	return uses
}

// computedOf returns the value that the rule worked out for an event. An event from before an edit may lack it.
func (env *Env) computedOf(e *event.Event, name string) (v value, found bool) {
	fields := env.Computed
	if e != env.Event {
		fields = e.Computed()
	}
	for i := range fields {
		if fields[i].Name == name {
			return fields[i].Value, true
		}
	}
	return value{}, false
}

func compileComputed(n *node) valueFunc {
	base, name, rest := compileEvent(n.args[0]), n.path[0], n.path[1:]
	return func(env *Env) value {
		e := base(env)
		if e == nil {
			return value{}
		}
		v, found := env.computedOf(e, name)
		if !found {
			return env.fieldOf(n, e)
		}
		return v.At(rest)
	}
}

// Compute appends a field's value to env.Computed. If it fails, that is nil.
func (env *Env) Compute(name string, x *Expr) error {
	v, err := x.Value(env)
	env.Computed = append(env.Computed, event.Computed{Name: name, Value: v})
	return err
}
