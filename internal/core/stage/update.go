package stage

import (
	"cmp"

	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
)

// SetPlan moves on to the rules of a plan's stage. Each keeps as much of its state as its edit allows.
// The records that this causes, such as the ends of alerts, come with the next run.
func (s *Stage) SetPlan(p *plan.Plan, planned *plan.Stage, newSecrets bool) {
	s.Reporter.SetPlan(p)
	removed := make(map[string]*Rule, len(s.Rules))
	for _, r := range s.Rules {
		if newSecrets {
			r.Rule.Redact(p.Config.Redact) // also for a version that goes, since it may still end its alerts
		}
		removed[r.Rule.ID] = r
	}
	rules, alerts := make([]*Rule, len(planned.Rules)), make([]*record.Alerts, len(planned.Rules))
	for i, next := range planned.Rules {
		r := removed[next.ID]
		delete(removed, next.ID)
		if r == nil {
			r = &Rule{Alerts: s.Reporter.NewAlerts(next), reporter: s.Reporter}
		} else if r.Rule.Compiled != next {
			s.edit(r, next)
		}
		rules[i], alerts[i] = r, r.Alerts
	}
	for _, r := range removed {
		s.stop(r)
	}
	s.Rules = rules
	s.Reporter.SetRules(alerts)
	s.setClasses(p, planned.Classes)
}

func (s *Stage) edit(r *Rule, next *rule.Compiled) {
	if next.Paused || next.ResetReason(r.Rule.Rule) != "" {
		s.stop(r)
	}
	s.Reporter.Edit(r.Alerts, next)
	for _, shard := range r.shards {
		shard.Edit(r.Rule)
	}
}

// stop drops a rule's state, apart from its suppression.
func (s *Stage) stop(r *Rule) {
	s.Reporter.Stop(r.Alerts)
	r.offset = r.counters()
	r.pastCPU = r.cpu()
	for _, shard := range r.shards {
		shard.Discard()
	}
	r.class, r.shards = nil, nil
}

// setClasses starts the rules that are neither paused nor running, and tells the workers which shards to run.
func (s *Stage) setClasses(p *plan.Plan, classes []*plan.Class) {
	old, classOf := s.byName, make(map[*rule.Compiled]string, len(s.Rules))
	s.classes, s.byName = nil, make(map[string]*rule.Counters, len(classes))
	for _, c := range classes {
		s.byName[c.Name] = cmp.Or(old[c.Name], &rule.Counters{})
		s.classes = append(s.classes, s.byName[c.Name])
		for _, r := range c.Rules {
			classOf[r] = c.Name
		}
	}
	shards := make(map[*rule.Compiled][]operator.Shard, len(s.Rules))
	for _, r := range s.Rules {
		if r.shards == nil && !r.Rule.Paused {
			s.start(r, classOf[r.Rule.Compiled])
		}
		shards[r.Rule.Compiled] = r.shards
	}
	for i, w := range s.workers {
		w.SetPlan(p, classes, func(r *rule.Compiled) operator.Shard { return shards[r][i] })
	}
}

func (s *Stage) start(r *Rule, class string) {
	r.class, r.StoreID = s.byName[class], s.ids.Next()
	r.offset.Events -= r.class.Events
	r.offset.NilKeys -= r.class.NilKeys
	r.offset.Errors -= r.class.Errors
	for _, w := range s.workers {
		r.shards = append(r.shards, w.NewShard(r.Rule, class))
	}
}
