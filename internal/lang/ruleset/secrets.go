package ruleset

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/rule"
)

// Hidden is what a source's redact masks in the published records of one rule.
type Hidden struct {
	Rule  string
	Paths redact.Paths
}

// HiddenKey finds a key of a rule that is masked in the records that it reads from NATS.
// It returns the rule that makes those records and the key's path, or "" if there is none.
func HiddenKey(reader rule.Rule, hidden []Hidden) (producer string, path []string) {
	compiled := rule.Checked(reader).Parts()[0]
	for i, key := range rule.Keys(reader) {
		expressions := slices.Clone(compiled.Exprs.Keys[i].Parts)
		for _, field := range rule.FieldsReadBy(compiled.Exprs.Fields, expressions...) {
			expressions = append(expressions, field.Value)
		}
		for _, h := range hidden {
			if slices.ContainsFunc(expressions, h.masks) {
				return h.Rule, key.Path
			}
		}
	}
	return "", nil
}

// masks goes by an expression's text for the events in a record, since a field's path ends at an index.
func (h Hidden) masks(x *cond.Expr) bool {
	return x != nil && slices.ContainsFunc(h.Paths, func(path string) bool {
		name := path[strings.LastIndex(path, ".")+1:]
		return redact.Paths{path}.ReadBy(x) && strings.Contains(x.String(), name)
	})
}
