package stage

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
)

// MakeRoom prepares for the plan in which a rule becomes next, and reports whether the rule is to adopt the warmed state.
// It is not if it keeps state of its own that reaches far enough back, or as far as the warmed one.
func (s *Set) MakeRoom(next rule.Rule, warmed *Rule, frontier int64) bool {
	r := s.Rule(next.ID)
	if r == nil || r.Rule.Paused {
		return true
	}
	if r.CoveredSince <= max(warmed.CoveredSince, nanos.Sub(frontier, int64(rule.OwnLookback(next)))) && next.ResetReason(r.Rule.Rule) == "" {
		return false
	}
	for _, part := range s.Parts(next.ID) {
		part.stop(record.Edited)
	}
	return true
}

// Adopt moves the state of the same rule in a warm-up into a rule that has just started. renumber gives an event its new Arrival.
func (r *Rule) Adopt(warmed *Rule, renumber func(*event.Event)) error {
	r.stage.Reporter.Adopt(r.Alerts, warmed.Alerts)
	for i, shard := range warmed.shards {
		if len(r.shards) == len(warmed.shards) && operator.TakeOver(r.shards[i], shard) {
			continue
		}
		if err := shard.MoveTo(r.shardOf, renumber); err != nil {
			return err
		}
	}
	return nil
}
