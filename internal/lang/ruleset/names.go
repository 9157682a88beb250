package ruleset

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/pattern"
)

// This file finds names that are read as the event's own fields, where the writer most likely meant a part of the rule.

// stepsInKeys finds a step's key that begins with the name of an earlier step.
func stepsInKeys(r rule.Rule) (warnings []pattern.Problem) {
	var earlier []string
	var visit func([]pattern.Element)
	keys := rule.Keys(r)
	visit = func(elements []pattern.Element) {
		for _, e := range elements {
			visit(e.Group)
			for _, part := range e.Key {
				step, field, _ := strings.Cut(part, ".")
				at := slices.IndexFunc(keys, func(key rule.KeyAt) bool { return slices.Equal(key.Parts, e.Key) })
				if field != "" && at > 0 && slices.Contains(earlier, step) {
					warnings = append(warnings, warning(keys[at].Path, "a key reads only the offered event, so %s here is a field and not the step; "+
						"give that step `key: %s`, and this one the field that must equal it", step, field))
				}
			}
			earlier = append(earlier, e.Name)
		}
	}
	visit(r.Pattern.Elements)
	return warnings
}

// laterFields finds a field that reads one which is worked out after it, unless that one is made from the event's own of its name.
func (a *alone) laterFields() (warnings []pattern.Problem) {
	if len(a.reader.Fields) < 2 {
		return nil
	}
	fields := a.whole().Exprs.Fields
	for i, field := range fields {
		for _, later := range fields[i+1:] {
			if readsOwn(field.Value, later.Name) && !readsOwn(later.Value, later.Name) {
				warnings = append(warnings, warning([]string{"fields", field.Name},
					"fields are worked out in order, so %s here is still the event's own; move it above %s", later.Name, field.Name))
			}
		}
	}
	return warnings
}

func readsOwn(x *cond.Expr, name string) bool {
	return x != nil && slices.ContainsFunc(x.Fields(), func(f *event.Field) bool { return strings.HasPrefix(f.String()+".", name+".") })
}
