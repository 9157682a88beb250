package record

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/redact"
	"github.com/cepd/cepd/internal/core/sql"
)

// row writes the columns of a query's match as an object.
func (e *Encoder) row(r *Rule, m *Match) {
	e.json = append(e.json, '{')
	for i, column := range r.Part.Columns {
		v := m.Values[i]
		if column.Name == "" {
			e.star(r, v)
			continue
		}
		if len(e.secrets) > 0 && r.secretResults[i] && v.Kind != event.Nil {
			v = event.StringValue(redact.Mask)
		}
		e.json = append(cond.AppendValue(append(append(e.json, r.emits[i]...), ':'), v), ',')
	}
	e.json = closeWith(e.json, '}')
}

// star writes the members of an object that no column hides, each followed by a comma.
func (e *Encoder) star(r *Rule, object event.Value) {
	var maskAll bool
	if len(e.secrets) > 0 && object.Kind == event.Object {
		var secrets redact.Paths
		secrets, maskAll = r.SecretsUnderStar(e.secrets)
		object.Text = secrets.Hide(object.Text)
	}
	for name, literal := range object.Literals() {
		if name != "" && slices.ContainsFunc(r.Part.Columns, func(column sql.Output) bool { return column.Name == name }) {
			continue
		}
		if maskAll {
			literal = quote(redact.Mask)
		}
		e.json = append(append(append(event.AppendString(e.json, name), ':'), event.OneLine(literal)...), ',')
	}
}

// hasBudget reports whether a rule's records count against Limits.BurstBytes. A row for each event is no burst,
// and dropping the rows of an inner part would make the query's own rows wrong.
func (r *Rule) hasBudget() bool {
	return r.Part == nil || !r.IsInner() && (r.Part.Group != nil || r.Part.Match != nil)
}
