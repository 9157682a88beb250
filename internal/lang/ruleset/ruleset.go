// Package ruleset finds what is wrong with rules that are each valid alone, and what they read in vain.
package ruleset

import (
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/pattern"
)

// Review returns, by id, the problems and warnings of rules that are each valid alone.
type Review = func(all []rule.Rule) (problems, warnings map[string][]pattern.Problem)

// Reviewer returns the review for sources with these partitions. It gives warnings only where there are no problems.
func Reviewer(partitions map[string]plan.Partition) Review {
	var last lastReview
	return func(all []rule.Rule) (problems, warnings map[string][]pattern.Problem) {
		return review(all, last.next(all), partitions)
	}
}

func review(rules []rule.Rule, each []*alone, partitions map[string]plan.Partition) (problems, warnings map[string][]pattern.Problem) {
	s := set{byID: make(map[string]*alone, len(rules)), isRead: map[string]bool{}}
	all := make([]*rule.Compiled, len(rules))
	for i, a := range each {
		all[i], s.byID[a.reader.ID] = a.reader, a
		for _, id := range all[i].Inputs() {
			s.isRead[id] = true
		}
	}
	problems = rule.CheckCompiled(all)
	if len(problems) == 0 && len(s.isRead) > 0 {
		problems = checkPartitions(rules, partitions)
	}
	if len(problems) > 0 {
		return problems, nil
	}
	warnings = map[string][]pattern.Problem{}
	for i, r := range all {
		if found := slices.Concat(s.unread(r), s.silentInputs(r), s.featureKeys(r), s.recordUses(r), each[i].warnings()); found != nil {
			warnings[r.ID] = found
		}
	}
	return nil, warnings
}

func checkPartitions(rules []rule.Rule, partitions map[string]plan.Partition) map[string][]pattern.Problem {
	problems := map[string][]pattern.Problem{}
	for source, partition := range partitions {
		if partition.By != "" {
			ofSource := slices.DeleteFunc(slices.Clone(rules), func(r rule.Rule) bool { return r.Source != source && r.Source != "" })
			maps.Copy(problems, plan.CheckPartitions(partition, ofSource))
		}
	}
	return problems
}

type set struct {
	byID   map[string]*alone
	isRead map[string]bool
}

func (s set) compiled(id string) *rule.Compiled { return s.byID[id].whole() }

func warning(path []string, format string, args ...any) pattern.Problem {
	return pattern.Problem{Path: path, Message: fmt.Sprintf(format, args...)}
}

func feedPath(i int) []string { return []string{"from", strconv.Itoa(i)} }

func (s set) unread(r *rule.Compiled) []pattern.Problem {
	switch {
	case s.isRead[r.ID]:
	case r.Feature != nil:
		return []pattern.Problem{warning([]string{"feature"}, "no rule reads this feature, and it reports nothing itself; read it in a rule, as in feature(%q).NAME", r.ID)}
	case r.NoReport:
		return []pattern.Problem{warning([]string{"report"}, "no rule reads this one, so its records go nowhere; read them with `from: %s`, or remove report", r.ID)}
	}
	return nil
}

// silentInputs finds the inputs that can give the rule nothing.
func (s set) silentInputs(r *rule.Compiled) (warnings []pattern.Problem) {
	const shadow = "%s is a shadow rule, which feeds only shadow rules, so this one %s; remove shadow there, or add it here"
	for i, feed := range r.OuterFeeds() {
		switch input := s.byID[feed.Rule].reader; {
		case input.Shadow && !r.Shadow:
			warnings = append(warnings, warning(r.AtFeed(i, "").Path, shadow, input.ID, "gets none of its records"))
		case feed.Kind == "timeout" && input.Pattern.Within == 0 && !hasTimeLimit(input.Pattern.Elements):
			warnings = append(warnings, warning(r.AtFeed(i, "").Path, "%s has no time limit, so it never times out; give it a within", input.ID))
		}
	}
	for _, use := range firstOfEach(r.AllFeatures()) {
		if s.byID[use.Name].reader.Shadow && !r.Shadow {
			warnings = append(warnings, warning(use.Path, shadow, use.Name, "reads it as nil"))
		}
	}
	return warnings
}

func hasTimeLimit(elements []pattern.Element) bool {
	return slices.ContainsFunc(elements, func(e pattern.Element) bool { return e.Within > 0 || e.Gap > 0 || hasTimeLimit(e.Group) })
}

func firstOfEach(uses []rule.FeatureUse) (first []rule.FeatureUse) {
	seen := map[string]bool{}
	for _, use := range uses {
		if !seen[use.Name] {
			first, seen[use.Name] = append(first, use), true
		}
	}
	return first
}
