package plan

import (
	"iter"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/rule"
)

// router finds the routes of env.Event into a stage. It is for one goroutine.
type router struct {
	stage  *Stage
	env    cond.Env
	routes []Route

	classes, starts []int32         // the candidates for the event
	counters        []rule.Counters // by class
	counted         []int32         // the classes whose counters are not zero
}

func (p *Plan) newRouter() router {
	first := p.Stages[0]
	return router{stage: first, env: cond.Env{Lists: p.Lists}, counters: make([]rule.Counters, len(first.Classes))}
}

// Reroute gives events that were prepared under another plan the routes of this one. It does not count them again.
func (p *Plan) Reroute(refs iter.Seq[*Ref]) {
	r := p.newRouter()
	for ref := range refs {
		r.env.Event = &ref.Event
		r.findRoutes()
		*ref = r.attachRoutes(ref.Routed)
	}
}

// findRoutes sets r.routes to the classes that can use the event, and counts the event for each class whose filter it passes.
func (r *router) findRoutes() {
	r.routes = r.routes[:0]
	r.classes = r.stage.filters.AppendCandidates(r.classes[:0], r.env.Event)
	for _, at := range r.classes {
		c := r.stage.Classes[at]
		if c.filter != nil {
			passes, err := c.filter.Test(&r.env)
			if err != nil {
				r.countersOf(at).Fail(err, r.env.Event.Clone())
			}
			if !passes {
				continue
			}
		}
		counters := r.countersOf(at)
		counters.Events++
		switch key, ok, err := rule.KeyOf(c.key, &r.env); {
		case err != nil:
			counters.Fail(err, r.env.Event.Clone())
		case !ok:
			counters.NilKeys++
		default:
			if start := r.findStart(&c.Starts); start != NoStart || c.changes == nil || !c.changes.Rejects(&r.env) {
				r.routes = append(r.routes, Route{Class: at, Key: key, Start: start})
			}
		}
	}
}

// findStart returns the event's Route.Start.
func (r *router) findStart(starts *Triggers) int32 {
	if len(starts.Conditions) == 1 && starts.Conditions[0] == nil {
		return 0
	}
	found := int32(NoStart)
	r.starts = starts.Index.AppendCandidates(r.starts[:0], r.env.Event)
	for _, at := range r.starts {
		if condition := starts.Conditions[at]; condition != nil {
			// An error must reach the rule, to be counted there.
			if meets, err := condition.Test(&r.env); !meets && err == nil {
				continue
			}
		}
		if found != NoStart {
			return SeveralStarts
		}
		found = at
	}
	return found
}

// attachRoutes gives r.routes to a lasting copy of the event.
func (r *router) attachRoutes(e *Routed) Ref {
	r.env.Event = &e.Event
	e.Routes = append(e.inline[:0], r.routes...)
	for i := range e.Routes {
		route := &e.Routes[i]
		if key := r.stage.Classes[route.Class].key; len(key) == 1 {
			route.Key, _, _ = rule.KeyOf(key, &r.env) // the text found earlier may lie in the scanner's buffer
		}
		route.Hash, route.Group = keyed.HashOf(route.Key), int16(keyed.GroupOf(route.Key))
	}
	return RefTo(e)
}

func (r *router) countersOf(class int32) *rule.Counters {
	c := &r.counters[class]
	if c.Events == 0 && c.Errors == 0 {
		r.counted = append(r.counted, class)
	}
	return c
}

func (r *router) takeCounters() (taken []ClassCounters) {
	for _, class := range r.counted {
		taken = append(taken, ClassCounters{class, r.counters[class]})
		r.counters[class] = rule.Counters{}
	}
	r.counted = r.counted[:0]
	return taken
}
