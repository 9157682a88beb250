package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/pattern"
)

// This file checks that all that a rule needs of one key lies in one partition.

// Check returns why a rule would see only part of the events that it needs. It cannot tell for the records that
// a rule reads, or for the keys that it looks up in features; an engine checks those.
func (p Partition) Check(r rule.Rule) (problems []pattern.Problem) {
	if p.By == "" || len(rule.FromOf(r)) > 0 {
		return nil
	}
	return newPartitioned(p, nil).checkKeys(r)
}

// CheckPartitions is [Partition.Check] for all of a source's rules, by id. They must have passed [rule.CheckSet].
func CheckPartitions(p Partition, rules []rule.Rule) map[string][]pattern.Problem {
	return p.checkAll(readersOf(rules))
}

// PartInKey returns which part of the keys of r, which is one of rules, is p.By, or -1.
func PartInKey(p Partition, r rule.Rule, rules []rule.Rule) int {
	return newPartitioned(p, readersOf(rule.WithInputs(r, rules))).partInKey(r)
}

// PartInSuppressBy is [PartInKey] for suppress.by.
func PartInSuppressBy(p Partition, r rule.Rule, rules []rule.Rule) int {
	return newPartitioned(p, readersOf(rule.WithInputs(r, rules))).partInSuppressBy(r)
}

func readersOf(rules []rule.Rule) []*rule.Compiled {
	readers := make([]*rule.Compiled, len(rules))
	for i, r := range rules {
		readers[i] = rule.Reader(r)
	}
	return readers
}

func (p Partition) checkAll(rules []*rule.Compiled) map[string][]pattern.Problem {
	if p.By == "" {
		return nil
	}
	set, all := newPartitioned(p, rules), map[string][]pattern.Problem{}
	for _, r := range rules {
		problems := slices.Concat(set.checkKeys(r.Given), set.checkFeatures(r))
		if r.ExpectedKeys != "" && p.Count == 0 {
			problems = append(problems, pattern.Problem{Path: []string{"keys"}, Message: "to tell which members are its own, a partition needs its Count"})
		}
		if len(problems) > 0 {
			all[r.ID] = problems
		}
	}
	return all
}

// partitioned is the rules of a partitioned source.
type partitioned struct {
	by    string
	rules map[string]*rule.Compiled
	// parts and queries have what partInKey and partsOf have returned, by id.
	parts   map[string]int
	queries map[string][]partitionedPart
}

func newPartitioned(p Partition, rules []*rule.Compiled) partitioned {
	set := partitioned{by: p.By, rules: map[string]*rule.Compiled{}, parts: map[string]int{}, queries: map[string][]partitionedPart{}}
	for _, r := range rules {
		set.rules[r.ID] = r
	}
	return set
}

const partitionAdvice = "add it, or give the rule a source without partitions"

func (p partitioned) checkKeys(r rule.Rule) []pattern.Problem {
	if r.SQL != "" {
		return p.checkQuery(r)
	}
	if p.partInKey(r) >= 0 {
		return p.checkSuppression(r)
	}
	forms, keys := p.formsIn(r), rule.Keys(r)
	at := max(0, slices.IndexFunc(keys, func(key rule.KeyAt) bool { return !slices.ContainsFunc(key.Parts, forms.has) }))
	message := fmt.Sprintf("the source is partitioned by %s, so a rule whose key leaves that out would see only part of its events; %s", p.by, partitionAdvice)
	switch {
	case len(r.From) > 0 && len(forms) > 0:
		message += fmt.Sprintf(". In the records that it reads, that is %s", forms[0])
	case len(r.From) > 0:
		message += ". The rules that it reads must have it at the same place in their keys"
	case len(forms) == 0:
		message += ". One of its fields hides it"
	case len(keys) > 1:
		message += ". Every step's key must have it at the same place"
	}
	return []pattern.Problem{{Path: keys[at].Path, Message: message}}
}

func (p partitioned) checkSuppression(r rule.Rule) []pattern.Problem {
	if r.Suppress.For == 0 || len(r.Suppress.By) == 0 && p.partInKey(r) >= 0 || p.partInSuppressBy(r) >= 0 {
		return nil
	}
	return []pattern.Problem{{Path: []string{"suppress", "by"}, Message: fmt.Sprintf(
		"the source is partitioned by %s, so a suppression that leaves that out would see only part of its matches; %s", p.by, partitionAdvice)}}
}

func (p partitioned) checkFeatures(r *rule.Compiled) (problems []pattern.Problem) {
	if before := r.Before(); before != nil {
		problems = p.checkFeatures(before)
	}
	for _, use := range r.Features {
		feature, inEvents := p.rules[use.Name].Rule, p.formsIn(rule.Rule{From: r.From})
		if r.Part != nil {
			inEvents = p.partOf(r.Definition()).inEvents
		}
		at, forms, key := p.partInKey(feature), inEvents.after(r.Fields), use.Key
		if key == nil { // the feature's own key reads the feature's own fields
			forms, key = inEvents.after(feature.Fields), feature.Key
		}
		if at >= 0 && (at >= len(key) || !forms.has(key[at])) {
			problems = append(problems, pattern.Problem{Path: use.Path, Offset: use.Offset, Message: fmt.Sprintf(
				"the source is partitioned by %s, so this key of feature %s could lie in another partition; look up the event's own %[1]s, "+
					"or give the rules a source without partitions", p.by, use.Name)})
		}
	}
	return problems
}

// forms are expressions that give the same text.
type forms []string

func (f forms) has(source string) bool {
	return slices.ContainsFunc(f, func(form string) bool { return rule.SameExpression(form, source) || plain(form) == plain(source) })
}

// plain spells an expression so that it equals another which gives the same text. Every valid event has the partitions' key,
// so event.x is as good as x.
func plain(source string) string {
	if x, _ := cond.NewChecker().Compile(source, cond.Scope{}); x != nil {
		return x.Plain()
	}
	return source
}

// formsIn returns the expressions that give the partitions' text on a rule's events.
func (p partitioned) formsIn(r rule.Rule) forms {
	found := forms{p.by}
	for i, from := range r.From {
		var inRecords forms
		if input := p.rules[rule.FeedOf(from).Rule]; input != nil {
			inRecords = p.formsInMatch(input.Given, "data.")
		}
		if i > 0 {
			inRecords = slices.DeleteFunc(inRecords, func(form string) bool { return !slices.Contains(found, form) })
		}
		found = inRecords
	}
	return found.after(r.Fields)
}

// after returns the forms once some fields have been worked out.
func (f forms) after(fields []rule.Output) forms {
	f = slices.Clone(f)
	for _, field := range fields {
		same := f.has(field.Expression)
		f = slices.DeleteFunc(f, func(form string) bool { return readsField(form, field.Name) })
		if same {
			f = append(f, field.Name)
		}
	}
	return f
}

// formsInMatch returns the expressions that give the partitions' text on a rule's match, in which a query's columns follow a prefix.
func (p partitioned) formsInMatch(r rule.Rule, prefix string) (found forms) {
	if inKey := p.formInKey(r); inKey != "" {
		found = append(found, inKey)
	}
	for _, column := range p.partOf(r).inRows {
		found = append(found, prefix+column)
	}
	return found
}

func readsField(source, name string) bool {
	x, _ := cond.NewChecker().Compile(source, cond.Scope{Computed: []cond.Computed{{Name: name}}})
	return x != nil && len(x.Computed()) > 0
}

// formInKey returns the expression that takes the partitions' text from the key of a rule's match, or "".
func (p partitioned) formInKey(r rule.Rule) string {
	switch at := p.partInKey(r); {
	case at < 0:
		return ""
	case rule.KeyParts(r) > 1 || r.KeyIsList:
		return "key[" + strconv.Itoa(at) + "]"
	}
	return "key"
}

func (p partitioned) partInKey(r rule.Rule) int {
	if r.SQL != "" {
		return p.partOf(r).inKey
	}
	if at, known := p.parts[r.ID]; known {
		return at
	}
	p.parts[r.ID] = -1
	forms, keys := p.formsIn(r), rule.Keys(r)
	for at := range keys[0].Parts {
		if !slices.ContainsFunc(keys, func(key rule.KeyAt) bool { return at >= len(key.Parts) || !forms.has(key.Parts[at]) }) {
			p.parts[r.ID] = at
			break
		}
	}
	return p.parts[r.ID]
}

// partInSuppressBy finds it read from the key or from a step.
func (p partitioned) partInSuppressBy(r rule.Rule) int {
	inMatch, inEvent := p.formsInMatch(r, ""), p.formsIn(r)
	for elements := slices.Clone(r.Pattern.Elements); len(elements) > 0; elements = append(elements[1:], elements[0].Group...) {
		for _, form := range inEvent {
			if step := elements[0].Name; step != "" {
				inMatch = append(inMatch, step+"."+form, step+"[0]."+form, step+"[-1]."+form)
			}
		}
	}
	return slices.IndexFunc(r.Suppress.By, func(part string) bool {
		return slices.Contains(inMatch, strings.Join(strings.Fields(part), ""))
	})
}
