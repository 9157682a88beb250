package ruleset

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/pattern"
)

// This file tells a service, which knows what events there are, about the fields that a rule reads.

func setOf(rules ...rule.Rule) set {
	s := set{byID: map[string]*alone{}}
	for _, r := range rules {
		s.byID[r.ID] = newAlone(&rule.Compiled{Rule: r, Given: r})
	}
	return s
}

// SourceFields returns the fields that a valid rule reads of its source's events. A rule that reads records has none.
func SourceFields(r rule.Rule) []*event.Field {
	if len(rule.FromOf(r)) > 0 {
		return nil
	}
	return setOf(r).compiled(r.ID).Parts()[0].EventFields
}

// RecordFields returns the fields of the records that a valid rule reads, as it would name them. Its inputs are among others.
func RecordFields(r rule.Rule, others []rule.Rule) []string {
	s := setOf(append(slices.Clip(others), r)...)
	reader := s.compiled(r.ID)
	fields := s.recordFields(reader)
	if reader.Query == nil {
		return fields
	}
	for i, name := range fields {
		column, isColumn := strings.CutPrefix(name, "data.")
		if !isColumn {
			column = "_record." + name
		}
		fields[i] = column
	}
	return fields
}

// WarningAt returns a warning at the place where a rule most likely reads a field.
func WarningAt(r rule.Rule, field, message string) pattern.Problem {
	path, offset := placeOf(field, expressionsOf(r))
	return pattern.Problem{Path: path, Offset: offset, Message: message}
}
