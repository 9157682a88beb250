package rules

import (
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/lang/ruleset"
	"github.com/cepd/cepd/pattern"
)

// This file has the part of loading that looks from one rule to others.

// withOutside returns the rules of the [Options] that the set does not replace, and after them the set's own.
func (s Set) withOutside(outside []engine.Rule) []engine.Rule {
	own := make(map[string]bool, len(s.Rules))
	for _, d := range s.Rules {
		own[d.Rule.ID] = true
	}
	all := make([]engine.Rule, 0, len(outside)+len(s.Rules))
	for i := range outside {
		if !own[outside[i].ID] {
			all = append(all, outside[i])
		}
	}
	for _, d := range s.Rules {
		all = append(all, d.Rule)
	}
	return all
}

// inheritSources gives each rule that has from and no source that of its first input.
func (l *loader) inheritSources() {
	if !slices.ContainsFunc(l.set.Rules, func(d Definition) bool { return lacksSource(d.Rule) }) {
		return
	}
	byID := map[string]engine.Rule{}
	for _, r := range l.set.withOutside(l.options.Rules) {
		byID[r.ID] = r
	}
	var sourceOf func(id string) string
	sourceOf = func(id string) string {
		r := byID[id]
		if from := rule.FromOf(r); r.Source == "" && len(from) > 0 {
			delete(byID, id) // ends a cycle
			r.Source = sourceOf(rule.FeedOf(from[0]).Rule)
			byID[id] = engine.Rule{Source: r.Source}
		}
		return r.Source
	}
	for i := range l.set.Rules {
		if r := &l.set.Rules[i].Rule; lacksSource(*r) {
			r.Source = sourceOf(r.ID)
		}
	}
}

func lacksSource(r engine.Rule) bool { return r.Source == "" && len(rule.FromOf(r)) > 0 }

// reviewTogether reports the problems that the rules have with one another, and returns the warnings by id.
func (l *loader) reviewTogether() map[string][]pattern.Problem {
	review := l.options.Review
	if review == nil {
		review = ruleset.Reviewer(l.options.Partitions)
	}
	problems, warnings := review(l.set.all)
	readers := map[string]ruleReader{}
	for i, r := range l.readers {
		id := l.set.Rules[i].Rule.ID
		readers[id] = r
		for _, p := range problems[id] {
			v, _ := r.valueAt(p.Path)
			v.ReportInExpression(p.Offset, p.Message)
		}
		delete(problems, id)
	}
	if len(problems) == 0 {
		return warnings
	}
	before, _ := review(l.options.Rules)
	for _, outside := range l.options.Rules {
		for _, p := range problems[outside.ID] {
			if !slices.ContainsFunc(before[outside.ID], func(old pattern.Problem) bool { return old.Message == p.Message }) {
				l.reportBroken(outside, p, readers)
			}
		}
	}
	return warnings
}

// reportBroken reports the problem of a rule outside the files at the rule in them that has caused it.
func (l *loader) reportBroken(outside engine.Rule, p pattern.Problem, readers map[string]ruleReader) {
	suspects := []string{rule.Reader(outside).InputAt(p)}
	if _, found := readers[suspects[0]]; !found {
		for _, input := range rule.WithInputs(outside, l.set.all) {
			suspects = append(suspects, input.ID)
		}
	}
	for _, id := range suspects {
		if r, found := readers[id]; found {
			v, _ := r.valueAt([]string{"id"})
			v.Report("rule %s reads this one, and would no longer load: %s. Change it first, or send both together", outside.ID, p.Message)
			return
		}
	}
}
