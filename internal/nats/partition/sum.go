package partition

import (
	"maps"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/stage"
)

// SumStatus returns the figures of a source from the figures of its partitions. The watermark is the earliest that has moved.
func SumStatus(parts []engine.Status) (sum engine.Status) {
	for _, part := range parts {
		sum.Messages += part.Messages
		sum.Late += part.Late
		sum.Invalid += part.Invalid
		sum.Duplicates += part.Duplicates
		sum.Buffered += part.Buffered
		sum.Forced += part.Forced
		sum.Stalled = sum.Stalled || part.Stalled
		if sum.Watermark.IsZero() || !part.Watermark.IsZero() && part.Watermark.Before(sum.Watermark) {
			sum.Watermark = part.Watermark
		}
	}
	// A partition that has had no event cannot know which fields are unseen, so the partitions with events are added first.
	for _, informed := range []bool{true, false} {
		for _, part := range parts {
			if part.Messages > part.Invalid == informed {
				sum.Rules = addRules(sum.Rules, part.Rules, informed)
			}
		}
	}
	sum.UnseenFields = unseenInAll(parts)
	return sum
}

// unseenInAll returns the settings' fields that no partition has seen. Those that have had only invalid events count if all have.
func unseenInAll(parts []engine.Status) map[string][]string {
	informed := slices.DeleteFunc(slices.Clone(parts), func(s engine.Status) bool { return s.Messages == s.Invalid })
	if len(informed) == 0 {
		informed = slices.DeleteFunc(slices.Clone(parts), func(s engine.Status) bool { return s.Messages == 0 })
	}
	if len(informed) == 0 {
		return nil
	}
	unseen := maps.Clone(informed[0].UnseenFields)
	for setting, names := range unseen {
		unseen[setting] = slices.DeleteFunc(slices.Clone(names), func(name string) bool {
			return slices.ContainsFunc(informed, func(s engine.Status) bool { return !slices.Contains(s.UnseenFields[setting], name) })
		})
	}
	return unseen
}

func addRules(sums, rules []engine.RuleStatus, informed bool) []engine.RuleStatus {
	for _, r := range rules {
		at, found := slices.BinarySearchFunc(sums, r.ID, func(s engine.RuleStatus, id string) int { return strings.Compare(s.ID, id) })
		if !found {
			r.UnseenFields = slices.Clone(r.UnseenFields)
			sums = slices.Insert(sums, at, r)
			continue
		}
		sum := &sums[at]
		addRule(sum, r)
		if informed {
			sum.UnseenFields = slices.DeleteFunc(sum.UnseenFields, func(field string) bool { return !slices.Contains(r.UnseenFields, field) })
		}
	}
	return sums
}

func addRule(sum *engine.RuleStatus, r engine.RuleStatus) {
	sum.Version = min(sum.Version, r.Version) // an edit is in force once every partition has it
	sum.Paused = sum.Paused && r.Paused
	sum.Uncovered = sum.Uncovered || r.Uncovered
	if r.CoveredSince.After(sum.CoveredSince) {
		sum.CoveredSince = r.CoveredSince
	}
	if r.ReportsFrom.After(sum.ReportsFrom) {
		sum.ReportsFrom = r.ReportsFrom
	}
	sum.Events += r.Events
	sum.Matches += r.Matches
	sum.Timeouts += r.Timeouts
	sum.Suppressed += r.Suppressed
	sum.Resolved += r.Resolved
	sum.Reminders += r.Reminders
	sum.Dropped += r.Dropped
	sum.NilKeys += r.NilKeys
	sum.Errors += r.Errors
	sum.EarlierErrors += r.EarlierErrors
	sum.EarlierDropped += r.EarlierDropped
	sum.MixedTypes += r.MixedTypes
	sum.EarlierMixedTypes += r.EarlierMixedTypes
	sum.MixedTypesAdvice = stage.Union(sum.MixedTypesAdvice, r.MixedTypesAdvice)
	sum.AmbiguousFields = stage.Union(sum.AmbiguousFields, r.AmbiguousFields)
	sum.Attempts += r.Attempts
	sum.Held += r.Held
	sum.Keys += r.Keys
	sum.UnwatchedKeys += r.UnwatchedKeys
	sum.Firing += r.Firing
	sum.CPU += r.CPU
	sum.Bytes += r.Bytes
	sum.BusiestKeys = stage.Busiest(slices.Concat(sum.BusiestKeys, r.BusiestKeys))
	if sum.LastError == "" || r.LastErrorTime.After(sum.LastErrorTime) {
		sum.LastError, sum.LastErrorEvent, sum.LastErrorTime = r.LastError, r.LastErrorEvent, r.LastErrorTime
	}
}

// SumSteps returns the figures of a rule's steps from their figures in each partition.
func SumSteps(parts [][]engine.StepStatus) (sums []engine.StepStatus) {
	for _, step := range slices.Concat(parts...) {
		if at := slices.IndexFunc(sums, func(s engine.StepStatus) bool { return s.Name == step.Name }); at < 0 {
			sums = append(sums, step)
		} else {
			sums[at].Reached += step.Reached
			sums[at].Open += step.Open
		}
	}
	return sums
}
