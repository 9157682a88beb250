package stage

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
)

// SetPlan moves on to the rules of a plan. Each keeps as much of its state as its edit allows, also in another stage.
// The records that this causes, such as the ends of alerts, come with the next run.
func (s *Set) SetPlan(p *plan.Plan) {
	for len(s.Stages) < len(p.Stages) {
		s.Stages = append(s.Stages, newStage(1, s.Chain.progress, s.ids, s.Chain.interrupted))
		s.SetClock(s.clock)
	}
	s.shared.Store(new(s.Stages))
	s.keepSecrets(p)
	secrets := s.secrets(p)
	s.Redact(p) // also for the versions that go, since they may still end their alerts
	removed := make(map[string]*Rule, len(s.Rules))
	for _, r := range s.Rules {
		removed[r.Rule.ID] = r
	}
	planned := slices.Clone(p.Stages)
	for len(planned) < len(s.Stages) {
		planned = append(planned, &plan.Stage{})
	}
	for _, stage := range s.Stages {
		stage.Reporter.SetPlan(p)
	}
	s.Rules = nil
	for i, stage := range s.Stages {
		stage.setRules(planned[i].Rules, removed, secrets)
		s.Rules = append(s.Rules, stage.Rules...)
	}
	for id, r := range removed {
		if slices.Contains(p.Config.RulesElsewhere, id) {
			r.stop(record.Edited)
		} else {
			r.stop(record.Deleted)
		}
	}
	s.forgetSecrets(p)
	for i, stage := range s.Stages {
		stage.setClasses(p, planned[i].Classes)
	}
	if len(s.Stages) > 1 {
		slices.SortFunc(s.Rules, func(a, b *Rule) int { return strings.Compare(a.Rule.ID, b.Rule.ID) })
		s.Chain.setPlan(p, s.Stages, s.Rule)
	}
}

// Rule returns the rule with an id, or nil.
func (s *Set) Rule(id string) *Rule {
	if at, found := slices.BinarySearchFunc(s.Rules, id, func(r *Rule, id string) int { return strings.Compare(r.Rule.ID, id) }); found {
		return s.Rules[at]
	}
	return nil
}

// Parts returns the rule with an id, which must exist, after the inner parts of its query.
func (s *Set) Parts(id string) (parts []*Rule) {
	for _, part := range s.Rule(id).Rule.Parts() {
		parts = append(parts, s.Rule(part.ID))
	}
	return parts
}

// setRules takes the stage's rules out of those that were running, or begins them.
func (s *Stage) setRules(planned []*rule.Compiled, running map[string]*Rule, secrets func(*rule.Compiled) redact.Paths) {
	rules, alerts := make([]*Rule, len(planned)), make([]*record.Alerts, len(planned))
	for i, next := range planned {
		r := running[next.ID]
		delete(running, next.ID)
		if r == nil {
			r = &Rule{Alerts: s.Reporter.NewAlerts(next, secrets(next))}
		} else if r.Rule.Compiled != next {
			r.edit(next, secrets(next))
		}
		r.stage, rules[i], alerts[i] = s, r, r.Alerts
	}
	s.Rules = rules
	s.Reporter.SetRules(alerts)
}

func (r *Rule) edit(next *rule.Compiled, secrets redact.Paths) {
	if next.Paused {
		r.stop(record.Paused)
	} else if next.ResetReason(r.Rule.Rule) != "" {
		r.stop(record.Edited)
	}
	if next.Version != r.Rule.Version {
		r.beginVersion()
	}
	r.keepSecretFields(secrets)
	r.stage.Reporter.Edit(r.Alerts, next, secrets)
	for _, shard := range r.shards {
		shard.Edit(r.Rule)
	}
}

// beginVersion sets the errors and losses so far apart, since they say nothing of the new version.
func (r *Rule) beginVersion() {
	r.earlierErrors, r.earlierDropped = r.counters().Errors+r.Counters.Errors, r.Counts.Dropped
	r.earlierMixed = r.counters().MixedTypes
	r.offset.BeginVersion()
	r.Counters.BeginVersion()
}

// stop drops a rule's state, apart from its suppression, and ends its alerts for a reason.
func (r *Rule) stop(reason record.Reason) {
	r.stage.Reporter.Stop(r.Alerts, reason)
	for _, shard := range r.leaveClass() {
		shard.Discard()
	}
	r.maskErrors()
}

// leaveClass takes a rule's shards from it, and keeps their counters.
func (r *Rule) leaveClass() (shards []operator.Shard) {
	r.offset, r.pastCPU, shards = r.counters(), r.cpu(), r.shards
	if r.offset.Errors+r.Counters.Errors == r.earlierErrors { // the class's last error is an earlier version's, or another rule's
		r.offset.ForgetLastError()
	}
	if r.offset.MixedTypes == r.earlierMixed {
		r.offset.Mixed = nil
	}
	r.class, r.classCounters, r.shards = nil, nil, nil
	return shards
}

// setClasses puts each rule that is not paused in its class, and tells the workers which shards to run.
func (s *Stage) setClasses(p *plan.Plan, classes []*plan.Class) {
	old, classOf := s.classes, make(map[*rule.Compiled]*plan.Class, len(s.Rules))
	s.classes = make(map[string]*rule.Counters, len(classes))
	for _, c := range classes {
		s.classes[c.Name] = cmp.Or(old[c.Name], &rule.Counters{})
		for _, r := range c.Rules {
			classOf[r] = c
		}
	}
	shards := make(map[*rule.Compiled][]operator.Shard, len(s.Rules))
	for _, r := range s.Rules {
		class := classOf[r.Rule.Compiled]
		if class != nil && (r.class == nil || r.class.Name != class.Name) {
			s.enterClass(r, class)
		}
		r.class, shards[r.Rule.Compiled] = class, r.shards
	}
	for i, w := range s.workers {
		w.SetPlan(p, classes, func(r *rule.Compiled) operator.Shard { return shards[r][i] })
	}
}

// enterClass gives a rule shards in a class, and moves any state that it has in another to them.
func (s *Stage) enterClass(r *Rule, class *plan.Class) {
	old := r.leaveClass()
	r.classCounters, r.StoreID = s.classes[class.Name], s.ids.Next()
	r.offset.Events -= r.classCounters.Events
	r.offset.NilKeys -= r.classCounters.NilKeys
	r.offset.Errors -= r.classCounters.Errors
	r.offset.MixedTypes -= r.classCounters.MixedTypes
	for _, w := range s.workers {
		r.shards = append(r.shards, w.NewShard(r.Rule, class.Name))
	}
	for _, shard := range old {
		r.Counters.Fail(shard.MoveTo(r.shardOf, func(*event.Event) {}), nil)
		shard.Discard()
	}
}
