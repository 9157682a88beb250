package ruleset

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/text/suggest"
	"github.com/cepd/cepd/pattern"
)

// This file compares what a rule reads with what the records of its inputs hold.

// commonFields can be in the records of any rule. The other fields depend on the rule, and [set.recordFields] adds them.
var commonFields = []string{"id", "kind", "rule", "version", "key", "time", "shadow"}

// recordFields lists the fields that a rule's events can have, with those inside data, events, labels and window as dotted names.
type recordFields []string

func (s set) recordFields(r *rule.Compiled) recordFields {
	fields := slices.Clone(commonFields)
	for _, feed := range r.OuterFeeds() {
		input := s.compiled(feed.Rule)
		for name := range input.Labels {
			fields = append(fields, "labels."+name)
		}
		for name := range input.LabelsFrom {
			fields = append(fields, "labels."+name)
		}
		if feed.Kind == "resolved" {
			fields = append(fields, "match", "reason")
			continue
		}
		fields = append(fields, "start")
		for _, step := range input.Steps {
			fields = append(fields, "events."+step.Name)
		}
		if feed.Kind == "timeout" || input.AlertOnTimeout {
			fields = append(fields, "waitingFor")
		}
		if feed.Kind == "timeout" {
			continue
		}
		if input.Message != "" {
			fields = append(fields, "message")
		}
		fields = append(fields, "firing", "suppressed", "truncated")
		for _, output := range input.Outputs {
			fields = append(fields, "data."+output.Name)
		}
		if input.Part != nil {
			for _, column := range input.Part.Columns {
				fields = append(fields, strings.TrimSuffix("data."+column.Name, "."))
			}
		}
		if input.Window != nil {
			fields = append(fields, "window.start", "window.end", "update")
		}
	}
	slices.Sort(fields)
	return slices.Compact(fields)
}

// has is also true for a field that holds one of the fields, or lies in one.
func (f recordFields) has(name string) bool {
	return slices.ContainsFunc(f, func(field string) bool {
		return name == field || strings.HasPrefix(field, name+".") || strings.HasPrefix(name, field+".")
	})
}

// advise says what to write in place of a field that is not there.
func (f recordFields) advise(name string) string {
	if inData := "data." + name; f.has(inData) {
		return "write " + inData
	}
	if meant := suggest.Nearest(name, f); meant != "" {
		return "did you mean " + meant + "?"
	}
	name = strings.TrimPrefix(name, "data.")
	return fmt.Sprintf("the input's key is key, and for anything else give it `emit: {%s: …}` and write data.%[1]s", strings.ReplaceAll(name, ".", "_"))
}

func (s set) recordUses(r *rule.Compiled) (warnings []pattern.Problem) {
	if len(r.OuterFeeds()) == 0 {
		return nil
	}
	r = s.compiled(r.ID)
	if r.Query != nil {
		return s.columnUses(r.Parts()[0])
	}
	fields, expressions := s.recordFields(r), expressionsOf(r.Rule)
	for _, field := range r.EventFields {
		if name := field.String(); !fields.has(name) {
			path, _ := placeOf(name, expressions)
			warnings = append(warnings, warning(path, "the rule's events are records of %s, and none has %s; %s",
				strings.Join(r.From, ", "), name, fields.advise(name)))
		}
	}
	return slices.Concat(warnings, neverEqual(r, expressions), s.keyShapes(r))
}

// columnUses is recordUses for the first part of a query.
func (s set) columnUses(r *rule.Compiled) (warnings []pattern.Problem) {
	fields := s.recordFields(r)
	for _, field := range r.EventFields {
		if name := field.String(); !fields.has(name) {
			column, advice := strings.TrimPrefix(name, "data."), "add it to that rule's SELECT or emit"
			if fields.has(column) {
				advice = "for the record's own, write _record." + column
			}
			warnings = append(warnings, warning([]string{"sql"}, "%s gives no column %s, so that is always NULL; %s", r.From[0], column, advice))
		}
	}
	return warnings
}

var comparisonWithText = regexp.MustCompile(`(?:^|[^\w.\]])(rule|kind)\s*==\s*["']([^"']*)["']`)

// neverEqual finds tests for a rule or a kind of record that from does not name.
func neverEqual(r *rule.Compiled, expressions []expression) (warnings []pattern.Problem) {
	values := map[string][]string{}
	for _, feed := range r.Feeds {
		values["rule"], values["kind"] = append(values["rule"], feed.Rule), append(values["kind"], feed.Kind)
	}
	for _, field := range r.Fields {
		delete(values, field.Name)
	}
	for _, x := range expressions {
		for _, test := range comparisonWithText.FindAllStringSubmatch(x.source, -1) {
			if possible := values[test[1]]; possible != nil && !slices.Contains(possible, test[2]) {
				warnings = append(warnings, warning(x.path, "%s is never %.64q here, as from gives only %s; correct it, or add to from",
					test[1], test[2], strings.Join(slices.Compact(slices.Sorted(slices.Values(possible))), ", ")))
			}
		}
	}
	return warnings
}

// keyShapes finds inputs whose records are grouped by their keys, though those cannot be equal.
func (s set) keyShapes(r *rule.Compiled) []pattern.Problem {
	if keys := rule.Keys(r.Rule); len(keys) > 1 || !slices.Contains(keys[0].Parts, "key") || !slices.ContainsFunc(r.EventFields, isKey) {
		return nil
	}
	first := s.byID[r.Feeds[0].Rule].reader
	for i, feed := range r.Feeds {
		if other := s.byID[feed.Rule].reader; keyShape(other.Given) != keyShape(first.Given) {
			return []pattern.Problem{warning(feedPath(i), "%s has %s and %s has %s, so their records never meet under `key: key`; "+
				"have both emit what they share, and write `key: data.NAME`", first.ID, keyShape(first.Given), other.ID, keyShape(other.Given))}
		}
	}
	return nil
}

func isKey(field *event.Field) bool { return field.String() == "key" }

func keyShape(r rule.Rule) string {
	switch parts := rule.KeyParts(r); {
	case parts == 0:
		return "no key"
	case parts == 1 && !r.KeyIsList:
		return "a plain key"
	default:
		return fmt.Sprintf("a key that is a list of %d", parts)
	}
}

// featureKeys finds features that are read by their own key, on events that cannot give it.
func (s set) featureKeys(r *rule.Compiled) (warnings []pattern.Problem) {
	r = r.Parts()[0]
	byOwnKey := slices.DeleteFunc(slices.Clone(r.Features), func(use rule.FeatureUse) bool { return use.Key != nil })
	for _, use := range firstOfEach(byOwnKey) {
		const format = "the key of feature %s reads %s, %s, so all its values are nil here; say which key to look up, as in feature(%[1]q, %[4]s)"
		switch {
		case len(r.Feeds) > 0:
			fields := s.recordFields(r)
			if name := s.fieldOfKey(use.Name, func(name string) bool { return !fields.has(name) }); name != "" {
				warnings = append(warnings, warning(use.Path, format, use.Name, name, "which this rule's records lack", "key"))
			}
		case len(s.byID[use.Name].reader.From) > 0:
			if name := s.fieldOfKey(use.Name, func(string) bool { return true }); name != "" {
				warnings = append(warnings, warning(use.Path, format, use.Name, name, "a field of records, and this rule reads the source's events", "FIELD"))
			}
		}
	}
	return warnings
}

// fieldOfKey returns the first wanted field of the event that a feature's key needs, or "".
func (s set) fieldOfKey(id string, wanted func(name string) bool) string {
	feature := s.compiled(id)
	expressions := feature.KeyExprs()
	for _, field := range rule.FieldsReadBy(feature.Exprs.Fields, expressions...) {
		expressions = append(expressions, field.Value)
	}
	for _, x := range expressions {
		if x == nil || strings.Contains(x.String(), "??") { // it may serve both kinds of event
			continue
		}
		for _, field := range x.Fields() {
			if wanted(field.String()) {
				return field.String()
			}
		}
	}
	return ""
}
