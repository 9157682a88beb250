package rule

import (
	"fmt"
	"maps"
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/pattern"
)

// ResetReason says why an engine would drop the state of the old rule if this one replaced it.
// It is empty if the state would be kept, as it is when only conditions and time limits change.
func (r Rule) ResetReason(old Rule) string {
	switch {
	case r.Source != old.Source:
		return "the source changed"
	case r.SQL != "" || old.SQL != "":
		return queryResetReason(r, old)
	case !slices.Equal(slices.Sorted(slices.Values(r.From)), slices.Sorted(slices.Values(old.From))):
		return "from changed"
	case !SameExpression(r.Filter, old.Filter):
		return "the filter changed"
	case !r.sameKey(old):
		return "the key changed"
	case shapeOf(r.Window) != shapeOf(old.Window):
		return "the window changed"
	case (r.Feature == nil) != (old.Feature == nil) || r.Feature != nil && *r.Feature != *old.Feature:
		return "the feature's span changed"
	case !slices.EqualFunc(r.Aggregates, old.Aggregates, sameAggregate) || !maps.Equal(r.Spans, old.Spans):
		return "the aggregates changed"
	case !slices.EqualFunc(r.Pattern.Elements, old.Pattern.Elements, sameShape):
		return "the steps, links or counts changed"
	case skipOf(r) != skipOf(old):
		return "the skip strategy changed"
	case !slices.Equal(r.Fields, old.Fields) && !slices.Equal(fieldsInState(r), fieldsInState(old)):
		return "a field that the filter, a key or an aggregate reads changed"
	}
	return ""
}

func (r Rule) sameKey(old Rule) bool {
	return slices.EqualFunc(keysByStep(r), keysByStep(old), KeyAt.same)
}

// fieldsInState describes the fields that a rule's state depends on.
func fieldsInState(r Rule) []string {
	c := Checked(r)
	return describeFields(FieldsReadBy(c.Exprs.Fields, slices.Concat(c.KeyExprs(), c.stateInputs, []*cond.Expr{c.Exprs.Filter})...))
}

// fieldsInKeys describes the fields that a rule's keys depend on.
func (r *Compiled) fieldsInKeys() []string {
	return describeFields(FieldsReadBy(r.Exprs.Fields, r.KeyExprs()...))
}

// describeFields returns texts that are equal for fields that give the same values, whatever their order.
func describeFields(fields []Field) (texts []string) {
	for _, field := range fields {
		texts = append(texts, fmt.Sprintf("%q %q %q", field.Name, field.Value, field.Value.Computed()))
	}
	slices.Sort(texts)
	return texts
}

// KeepsSuppression reports whether the rule suppresses matches by the same texts as the old one did.
func (r *Compiled) KeepsSuppression(old *Compiled) bool {
	sameBy := slices.EqualFunc(r.Suppress.By, old.Suppress.By, SameExpression)
	return r.Suppress.For > 0 && sameBy && (len(r.Suppress.By) > 0 || r.sameKey(old.Rule) && slices.Equal(r.fieldsInKeys(), old.fieldsInKeys()))
}

// SameExpression reports whether two expressions differ only in spaces, quotes and needless brackets.
func SameExpression(a, b string) bool {
	if a == b {
		return true
	}
	a, eachOfA := withoutEach(a)
	b, eachOfB := withoutEach(b)
	compiler := cond.NewChecker()
	x, _ := compiler.Compile(a, cond.Scope{})
	y, _ := compiler.Compile(b, cond.Scope{})
	return eachOfA == eachOfB && x != nil && y != nil && x.String() == y.String()
}

func sameShape(a, b pattern.Element) bool {
	return a.Link == b.Link && a.Name == b.Name && a.Count() == b.Count() && a.Optional == b.Optional && a.Greedy == b.Greedy &&
		a.Consecutive == b.Consecutive && a.AllowCombinations == b.AllowCombinations && slices.EqualFunc(a.Group, b.Group, sameShape)
}

func shapeOf(w *Window) window.Spec {
	if w == nil {
		return window.Spec{}
	}
	return window.Spec(*w).Shape()
}

func sameAggregate(a, b Output) bool {
	function, args, _ := cond.SplitCall(a.Expression)
	otherFunction, otherArgs, _ := cond.SplitCall(b.Expression)
	return a.Name == b.Name && function == otherFunction && slices.EqualFunc(args, otherArgs, SameExpression)
}

func skipOf(r Rule) pattern.Skip {
	if r.Pattern.Skip.Strategy == "" {
		return pattern.Skip{Strategy: pattern.NoSkip}
	}
	return r.Pattern.Skip
}
