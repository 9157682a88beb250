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
	if p.By == "" || len(r.From) > 0 {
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
		problems := slices.Concat(set.checkKeys(r.Rule), set.checkFeatures(r))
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
	parts map[string]int // what partInKey has returned, by id
}

func newPartitioned(p Partition, rules []*rule.Compiled) partitioned {
	set := partitioned{by: p.By, rules: map[string]*rule.Compiled{}, parts: map[string]int{}}
	for _, r := range rules {
		set.rules[r.ID] = r
	}
	return set
}

const partitionAdvice = "add it, or give the rule a source without partitions"

func (p partitioned) checkKeys(r rule.Rule) []pattern.Problem {
	if p.partInKey(r) >= 0 {
		if len(r.Suppress.By) == 0 || p.partInSuppressBy(r) >= 0 {
			return nil
		}
		return []pattern.Problem{{Path: []string{"suppress", "by"}, Message: fmt.Sprintf(
			"the source is partitioned by %s, so a suppression that leaves that out would see only part of its matches; %s", p.by, partitionAdvice)}}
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

func (p partitioned) checkFeatures(r *rule.Compiled) (problems []pattern.Problem) {
	for _, use := range r.Features {
		feature := p.rules[use.Name].Rule
		at, forms, key := p.partInKey(feature), p.formsIn(r.Rule), use.Key
		if key == nil { // the feature's own key reads the feature's own fields
			forms, key = p.formsIn(rule.Rule{From: r.From, Fields: feature.Fields}), feature.Key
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
	return slices.ContainsFunc(f, func(form string) bool { return rule.SameExpression(form, source) })
}

// formsIn returns the expressions that give the partitions' text on a rule's events.
func (p partitioned) formsIn(r rule.Rule) forms {
	found := forms{p.by}
	for i, from := range r.From {
		var inKey string
		if input := p.rules[rule.FeedOf(from).Rule]; input != nil {
			inKey = p.formInKey(input.Rule)
		}
		if inKey == "" || i > 0 && inKey != found[0] {
			return nil
		}
		found[0] = inKey
	}
	for _, field := range r.Fields {
		same := found.has(field.Expression)
		found = slices.DeleteFunc(found, func(form string) bool { return readsField(form, field.Name) })
		if same {
			found = append(found, field.Name)
		}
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
	inMatch, inEvent := []string{p.formInKey(r)}, p.formsIn(r)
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
