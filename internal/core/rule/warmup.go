package rule

import (
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/nanos"
)

// This file says which rules are filled from history, and from how much of it.

// NeedsHistory reports whether a rule that starts is first filled from history.
func NeedsHistory(r Rule) bool { return !r.Paused && (r.Warmup > 0 || r.Feature != nil) }

// ToWarm returns the sorted ids of the rules that need history when next replaces old.
func ToWarm(old, next []Rule) (ids []string) {
	for _, r := range next {
		if !NeedsHistory(r) {
			continue
		}
		if kept, found := keptOf(r, old); !found || r.Warmup > kept.Warmup {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return ids
}

// WithNewInputs returns some ids, sorted and each once, with those of their inputs that begin without state when next
// replaces old. These keep the state that a warm-up gives them too, or their readers would get other records than always.
func WithNewInputs(ids []string, old, next []Rule) []string {
	ids = slices.Clone(ids)
	for _, r := range AllWithInputs(ids, next) {
		if _, found := keptOf(r, old); !found && !r.Paused {
			ids = append(ids, r.ID)
		}
	}
	slices.Sort(ids)
	return slices.Compact(ids)
}

// keptOf finds the rule among old whose state r takes over.
func keptOf(r Rule, old []Rule) (kept Rule, found bool) {
	at := slices.IndexFunc(old, func(o Rule) bool { return o.ID == r.ID })
	if at < 0 {
		return kept, false
	}
	return old[at], !old[at].Paused && r.ResetReason(old[at]) == ""
}

// AllWithInputs returns the rules with some ids and all that they read, in the order of all.
func AllWithInputs(ids []string, all []Rule) []Rule {
	needed := map[string]bool{}
	for _, r := range all {
		if slices.Contains(ids, r.ID) {
			for _, input := range WithInputs(r, all) {
				needed[input.ID] = true
			}
		}
	}
	rules := make([]Rule, 0, len(needed))
	for i := range all {
		if needed[all[i].ID] {
			rules = append(rules, all[i])
		}
	}
	return rules
}

// Lookback returns how much history warms a rule: its own, and before that what its inputs need.
func Lookback(r Rule, all []Rule) time.Duration { return sum(OwnLookback(r), InputLookback(r, all)) }

// OwnLookback returns a rule's warmup, or a feature's longest span if that is longer.
func OwnLookback(r Rule) time.Duration {
	if r.Feature != nil {
		return max(r.Warmup, Memory(r))
	}
	return r.Warmup
}

// InputLookback returns how much history a rule's inputs need before they give what they would had they always run.
func InputLookback(r Rule, all []Rule) time.Duration {
	known := map[string]time.Duration{}
	var of func(Rule) time.Duration
	of = func(r Rule) (longest time.Duration) {
		for _, id := range Inputs(r) {
			at := slices.IndexFunc(all, func(input Rule) bool { return input.ID == id })
			if _, found := known[id]; !found && at >= 0 && !all[at].Paused {
				known[id] = 0 // which ends a cycle
				known[id] = sum(max(all[at].Warmup, Memory(all[at])), of(all[at]))
			}
			longest = max(longest, known[id])
		}
		return longest
	}
	return of(r)
}

// Memory returns for how long an event bears on what a rule gives, as far as the rule's time limits say.
func Memory(r Rule) time.Duration {
	longest := r.Pattern.Within
	if longest == 0 {
		for elements := slices.Clone(r.Pattern.Elements); len(elements) > 0; elements = append(elements[1:], elements[0].Group...) {
			longest = sum(longest, elements[0].Within, elements[0].Gap)
		}
	}
	if w := r.Window; w != nil {
		longest = sum(w.Tumbling, w.Sliding, w.Session, w.AllowedLateness, w.Empty)
		if w.Monthly {
			longest = sum(longest, 32*day) // a change of the clocks can lengthen a month
		}
	}
	if f := r.Feature; f != nil {
		longest = sum(f.Over, f.Every)
	}
	if query := QueryOf(r); query != nil {
		for _, part := range query.Parts {
			longest = sum(longest, part.Memory())
		}
	}
	for _, span := range r.Spans {
		longest = max(longest, sum(span.Over, span.Every))
	}
	return sum(longest, r.For, r.Suppress.For)
}

// sum does not overflow.
func sum(durations ...time.Duration) (total time.Duration) {
	for _, d := range durations {
		total = time.Duration(nanos.Add(int64(total), int64(d)))
	}
	return total
}
