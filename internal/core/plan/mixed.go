package plan

import "github.com/cepd/cepd/internal/core/cond"

// This file counts the comparisons of mixed types that routing makes, or spares the rules.

func newWatch(classes []*Class) *cond.Watch {
	var watched []cond.Watched
	for _, c := range classes {
		for _, r := range c.Rules {
			if len(r.Exprs.Watched) == 0 {
				continue
			}
			of := cond.Watched{Rule: r.ID, Class: c.Index, All: r.Exprs.Watched, Filter: r.Exprs.Filter}
			for _, field := range c.Fields {
				of.Names, of.Fields = append(of.Names, field.Name), append(of.Fields, field.Value)
			}
			watched = append(watched, of)
		}
	}
	return cond.NewWatch(watched)
}

// noteMixed counts what a class's fields, filter or keys have just met.
func (r *Router) noteMixed(c *Class) {
	if m, met := r.env.TakeMixed(); met {
		r.countersOf(c.Index).Mix(m, 1)
	}
}

// appendMixed appends what the watches have counted since the last call.
func (r *Router) appendMixed(taken []ClassCounters) []ClassCounters {
	r.tally.Take(func(of *cond.Watched, m cond.Mixed, count uint64) {
		taken = append(taken, ClassCounters{Class: r.plan.Classes[of.Class], Rule: of.Rule})
		taken[len(taken)-1].Mix(m, count)
	})
	return taken
}
