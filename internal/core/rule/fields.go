package rule

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
)

// Field is one of a rule's fields.
type Field struct {
	Name  string
	Value *cond.Expr
}

// maxFields bounds a rule's fields, which are searched by name.
const maxFields = 100

func (c *compiler) compileFields() {
	if len(c.Fields) > maxFields {
		c.report([]string{"fields"}, "fields has %d expressions, over the limit of %d; use fewer, or split the rule", len(c.Fields), maxFields)
		return
	}
	for _, field := range c.Fields {
		c.checkFieldName(field.Name)
		x := c.value(field.Expression, cond.Scope{}, "fields", field.Name)
		c.Exprs.Fields = append(c.Exprs.Fields, Field{field.Name, x})
		c.computed = append(c.computed, cond.Computed{Name: field.Name, FromFeature: x != nil && x.ReadsFeatures()})
	}
}

func (c *compiler) checkFieldName(name string) {
	path := []string{"fields", name}
	x, _ := cond.NewChecker().Compile(name, cond.Scope{Computed: []cond.Computed{{Name: name}}})
	switch {
	case slices.ContainsFunc(c.computed, func(earlier cond.Computed) bool { return earlier.Name == name }):
		c.report(path, "two fields are named %q; rename one", name)
	case !IsWord(name, "_") || x == nil || len(x.Computed()) == 0:
		c.report(path, "a condition could not read a field named %q; use letters, digits and _, and no word of the language", name)
	case slices.ContainsFunc(stepsOf(c.Pattern.Elements), func(step stepAt) bool { return step.Name == name }):
		c.report(path, "%q is also the name of a step, which would hide the field; rename one", name)
	}
}

// FieldsReadBy returns, in order, those of a rule's fields that some expressions need. An expression may be nil.
func FieldsReadBy(fields []Field, readers ...*cond.Expr) (needed []Field) {
	readers = slices.DeleteFunc(slices.Clone(readers), func(x *cond.Expr) bool { return x == nil })
	for _, field := range slices.Backward(fields) {
		reads := func(x *cond.Expr) bool { return x.ReadsWholeEvent() || slices.Contains(x.Computed(), field.Name) }
		if field.Value != nil && slices.ContainsFunc(readers, reads) {
			needed, readers = append(needed, field), append(readers, field.Value)
		}
	}
	slices.Reverse(needed)
	return needed
}
