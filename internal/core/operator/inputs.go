package operator

import (
	"cmp"
	"slices"

	"github.com/cepd/cepd/internal/core/record"
	"github.com/cepd/cepd/internal/core/rule"
)

// This file keeps a rule from taking the silence of the rules that it reads for a recovery.

// inputs is what a rule with alerts knows of the rules that it reads, directly or through others.
type inputs struct {
	running []*record.Alerts
	// cutOff is why the rule cannot see a recovery, or empty.
	cutOff record.Reason
}

// SetInputs tells a shard of the rules that its own reads. alertsOf gives those of a rule by its id.
func SetInputs(in Shard, alertsOf func(id string) *record.Alerts) {
	b := in.base()
	b.inputs = inputs{}
	if b.rule.Resolve == "" {
		return
	}
	seen := map[string]bool{}
	for readers := []*record.Rule{b.rule}; len(readers) > 0; readers = readers[1:] {
		reader := readers[0]
		gives := func(id string) bool { return reader.Shadow || !alertsOf(id).Rule.Shadow }
		// A shadow beside other inputs is only being tried, and the rule does not depend on it.
		fed := len(reader.Feeds) == 0 || slices.ContainsFunc(reader.Feeds, func(feed rule.Feed) bool { return gives(feed.Rule) })
		if !fed && b.inputs.cutOff == "" {
			b.inputs.cutOff = record.Edited
		}
		for _, id := range reader.Inputs() {
			switch input := alertsOf(id); {
			case seen[id] || !gives(id):
			case input.Rule.Paused:
				b.inputs.cutOff = record.Paused
			default:
				seen[id] = true
				b.inputs.running, readers = append(b.inputs.running, input), append(readers, input.Rule)
			}
		}
	}
}

// reasonOfEnd returns the reason of an end that the rule's conditions have found.
func (in *inputs) reasonOfEnd() record.Reason { return cmp.Or(in.cutOff, record.Recovered) }

// gapAfter reports whether an input that runs has given nothing at some time after this one.
func (in *inputs) gapAfter(time int64) bool {
	return slices.ContainsFunc(in.running, func(a *record.Alerts) bool { return time < a.ReportsFrom() })
}

// reasonOfResolve is reasonOfEnd for an event that meets a pattern's resolve. Only the nil of a feature can fake that.
func (b *shardBase) reasonOfResolve() record.Reason {
	readsFeatures := func(field rule.Field) bool { return field.Value.ReadsFeatures() }
	if b.inputs.cutOff == record.Paused && (b.rule.Exprs.Resolve.ReadsFeatures() || slices.ContainsFunc(b.rule.DecidingFields, readsFeatures)) {
		return record.Paused
	}
	return record.Recovered
}
