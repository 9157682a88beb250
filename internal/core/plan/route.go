package plan

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/rule"
)

// Features are the features as rules read them. Only shadow rules read shadows.
type Features struct{ Live, Shadow cond.Features }

// For returns those for a shadow rule, or for another.
func (f *Features) For(shadow bool) cond.Features {
	if shadow {
		return f.Shadow
	}
	return f.Live
}

// Router finds the routes of an event. It is for one goroutine.
type Router struct {
	plan     *Plan
	features *Features // nil in Prepare
	env      cond.Env
	routes   []Route

	classes  []int32 // the candidates for the event
	starts   cond.Selection
	keys     []string        // of one class
	counters []rule.Counters // by class
	counted  []int32         // the classes whose counters are not zero
	tally    cond.Tally
}

// NewRouter returns a router. features may be nil if it is not for the chain.
func (p *Plan) NewRouter(features *Features) *Router {
	return &Router{plan: p, features: features, env: cond.Env{Lists: p.Lists, NotesKeys: true}, counters: make([]rule.Counters, len(p.Classes))}
}

// Reroute gives events that were prepared under another plan the routes of this one. It does not count them again.
func (p *Plan) Reroute(refs iter.Seq[*Ref]) {
	r := p.NewRouter(nil)
	for ref := range refs {
		*ref = r.Reroute(*ref)
	}
}

// Reroute is [Plan.Reroute] for one event.
func (r *Router) Reroute(ref Ref) Ref {
	r.env.Event, r.routes = &ref.Event, r.routes[:0]
	r.addRoutes(r.plan.early, false)
	return r.attachRoutes(ref.Routed, ref.inline[:0])
}

// InChain returns the routes of a source's event into the chain, in the order in which it is to take them.
// They are valid until the next call.
func (r *Router) InChain(e *Routed) []Route {
	routes := e.Routes
	for len(routes) > 0 && routes[0].Group != InChain {
		routes = routes[1:]
	}
	if len(r.plan.deferred.classes) == 0 {
		return routes
	}
	r.env.Event, r.routes = &e.Event, r.routes[:0]
	r.addRoutes(r.plan.deferred, false)
	r.hashRoutes()
	r.routes = append(r.routes, routes...)
	slices.SortStableFunc(r.routes, func(a, b Route) int { return cmp.Compare(a.Class, b.Class) })
	return r.routes
}

// OfRecord is InChain for a record that is read, which may be that of a shadow rule.
func (r *Router) OfRecord(e *event.Event, feed rule.Feed, shadow bool) []Route {
	r.env.Event, r.routes = e, r.routes[:0]
	r.addRoutes(r.plan.readers[feed], shadow)
	r.hashRoutes()
	return r.routes
}

func (r *Router) hashRoutes() {
	for i := range r.routes {
		r.routes[i].Hash, r.routes[i].Group = keyed.HashOf(r.routes[i].Key), InChain
	}
}

// addRoutes adds the classes that can use env.Event to r.routes, and counts the event for each whose filter it passes.
func (r *Router) addRoutes(set *classSet, onlyShadows bool) {
	r.env.TakeMixed() // what the settings' expressions have met is no rule's
	if !onlyShadows {
		set.watch.Check(&r.env, &r.tally)
	}
	for _, at := range set.filters.Candidates(r.env.Event, &r.classes) {
		c := set.classes[at]
		if onlyShadows && !c.Shadow {
			continue
		}
		if r.features != nil {
			r.env.Features = r.features.For(c.Shadow)
		}
		errorsBefore := r.counters[c.Index].Errors
		if len(c.Fields) > 0 {
			r.compute(c, c.filterFields)
		}
		if r.passes(c) {
			r.addKeys(c)
		} else if c.windowsFireOnce && r.counters[c.Index].Errors > errorsBefore {
			r.addFilterFailed(c)
		}
		r.noteMixed(c)
		r.env.Computed = r.env.Computed[:0]
	}
}

func (r *Router) compute(c *Class, fields []rule.Field) {
	for _, field := range fields {
		if err := r.env.Compute(field.Name, field.Value); err != nil {
			r.fail(c, err)
		}
	}
}

func (r *Router) passes(c *Class) bool {
	if c.filter == nil {
		return true
	}
	passes, err := c.filter.Test(&r.env)
	if err != nil {
		r.fail(c, err)
	}
	return passes
}

// addKeys adds a route for each key that a class gives the event, unless no rule can use it.
func (r *Router) addKeys(c *Class) {
	counters, first := r.countersOf(c.Index), len(r.routes)
	counters.Events++
	var err error
	if c.plainKey == nil {
		err = r.addAnyKeys(c)
	} else if key, ok, keyErr := c.plainKey.Key(&r.env); ok {
		r.routes = append(r.routes, Route{}) // copying a literal that has just been written would stall
		r.routes[first].Class, r.routes[first].Key = c.Index, key
	} else {
		err = keyErr
	}
	if err != nil {
		r.fail(c, err)
	}
	if len(r.routes) == first {
		if err == nil {
			counters.NilKeys++
		}
		return
	}
	r.noteMixed(c)
	start := c.Starts.Index.Only(&r.env, &r.starts)
	if start == NoStart && c.changes != nil && c.changes.Rejects(&r.env) {
		r.routes = r.routes[:first]
	}
	r.env.TakeMixed() // the rule that it is of counts it
	for i := first; i < len(r.routes); i++ {
		r.routes[i].Start = start
	}
}

// addFilterFailed adds the routes of an event on which a class's filter has failed. That error is the only one counted.
func (r *Router) addFilterFailed(c *Class) {
	first, counters := len(r.routes), r.counters[c.Index]
	_ = r.addAnyKeys(c)
	r.counters[c.Index] = counters
	for i := first; i < len(r.routes); i++ {
		r.routes[i].Start = FilterFailed
	}
}

// addAnyKeys adds a route for each different text of a class's keys, and returns the last error of those.
func (r *Router) addAnyKeys(c *Class) (failure error) {
	r.compute(c, c.routeFields)
	first := len(r.routes)
	for i, key := range c.keys {
		var err error
		r.keys, err = key.Append(r.keys[:0], &r.env)
		failure = cmp.Or(err, failure)
		for _, text := range r.keys {
			if len(key.Parts) == 1 && r.features == nil {
				text = strings.Clone(text) // it may lie in the scanner's buffer
			}
			r.routes = append(r.routes, Route{Class: c.Index, Key: text, Keys: 1 << i})
		}
	}
	if len(r.routes) > first+1 {
		r.routes = r.routes[:first+mergeRoutes(r.routes[first:])]
	}
	return failure
}

// mergeRoutes makes one of the routes that have the same key, and returns how many are left.
func mergeRoutes(routes []Route) int {
	slices.SortFunc(routes, func(a, b Route) int { return strings.Compare(a.Key, b.Key) })
	last := 0
	for _, route := range routes[1:] {
		if route.Key == routes[last].Key {
			routes[last].Keys |= route.Keys
		} else {
			last++
			routes[last] = route
		}
	}
	return last + 1
}

// attachRoutes gives r.routes to a lasting copy of the event, in room if they fit.
func (r *Router) attachRoutes(e *Routed, room []Route) Ref {
	r.env.Event = &e.Event
	e.Routes = room
	e.Routes = append(e.Routes, r.routes...)
	for i := range e.Routes {
		route := &e.Routes[i]
		c := r.plan.Classes[route.Class]
		if c.plainKey != nil {
			route.Key, _, _ = c.plainKey.Key(&r.env) // the text found earlier may lie in the scanner's buffer
		}
		route.Hash, route.Group = keyed.HashOf(route.Key), InChain
		if c.Stage == FirstStage {
			route.Group = int16(keyed.GroupOf(route.Key))
		}
	}
	return RefTo(e)
}

func (r *Router) fail(c *Class, err error) { r.countersOf(c.Index).Fail(err, r.env.Event.Clone()) }

func (r *Router) countersOf(class int32) *rule.Counters {
	c := &r.counters[class]
	if c.Events == 0 && c.Errors == 0 && c.MixedTypes == 0 {
		r.counted = append(r.counted, class)
	}
	return c
}

// TakeCounters returns what the classes' fields, filters and keys have made of events since the last call.
func (r *Router) TakeCounters() (taken []ClassCounters) {
	for _, class := range r.counted {
		taken = append(taken, ClassCounters{Class: r.plan.Classes[class], Counters: r.counters[class]})
		r.counters[class] = rule.Counters{}
	}
	r.counted = r.counted[:0]
	return r.appendMixed(taken)
}
