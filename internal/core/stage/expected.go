package stage

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/plan"
)

// expectation is what a rule's expected keys were last made to agree with.
type expectation struct {
	list    *cond.List // nil if it expects none
	storeID uint64     // it changes when the rule gets other shards
}

// Expect makes the keys that each rule expects those of its list, as of a time.
// The ends of alerts that this causes come with the next run.
func (s *Set) Expect(p *plan.Plan, now int64) {
	for _, r := range s.Rules {
		next := expectation{p.Lists.Named(r.Rule.ExpectedKeys), r.StoreID}
		if r.Rule.Window == nil || r.shards == nil || r.expected == next {
			continue
		}
		listed := func(key string) bool {
			return next.list != nil && next.list.Has(key) && plan.InPartition(p.Config.Partition, key)
		}
		keys, onlyEntries := next.list.ChangedKeys(r.expected.list)
		if !onlyEntries || next.storeID != r.expected.storeID {
			keys = r.Members(p)
			for _, shard := range r.shards {
				operator.DismissUnlisted(shard, listed, now)
			}
		}
		r.expected = next
		for _, key := range keys {
			if listed(key) {
				operator.Expect(r.shardOf(key), key, now)
			} else {
				operator.Dismiss(r.shardOf(key), key, now)
			}
		}
	}
}

// Members returns the keys that the rule is to expect in the plan's partition, sorted.
func (r *Rule) Members(p *plan.Plan) []string {
	list := p.Lists.Named(r.Rule.ExpectedKeys)
	if list == nil || r.Rule.Paused {
		return nil
	}
	return slices.DeleteFunc(list.Keys(), func(key string) bool { return !plan.InPartition(p.Config.Partition, key) })
}
