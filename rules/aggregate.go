package rules

import (
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
)

var (
	featureSchema   = yamlfile.Schema{Example: "`feature: {over: 30d, every: 1d}`", Keys: []string{"over", "every"}}
	aggregateSchema = yamlfile.Schema{Example: "`{of: count(), over: 5m}`", Keys: []string{"of", "over", "every"}}
)

func (r ruleReader) feature(v yamlfile.Value) *engine.Span {
	fields, ok := v.Fields(featureSchema)
	if ok && !yamlfile.Has(fields, "over") {
		v.Report("the feature does not say how far it looks back; write `feature: {over: 30d}`")
	}
	span := r.span(v, fields, "feature")
	return &span
}

// aggregates reads the aggregates, and the spans of those that have their own.
func (r ruleReader) aggregates(v yamlfile.Value) (aggregates []engine.Output, spans map[string]engine.Span) {
	entries, _ := v.Entries("`aggregate: {n: count(), total: sum(amount)}`")
	for _, e := range entries {
		path := below("aggregate", e.Name())
		r.values[path] = e
		if !e.IsMap() {
			aggregates = append(aggregates, engine.Output{Name: e.Name(), Expression: expression(e)})
			continue
		}
		call, span := r.aggregateWithSpan(e, path)
		aggregates = append(aggregates, engine.Output{Name: e.Name(), Expression: call})
		if span == (engine.Span{}) {
			continue
		}
		if spans == nil {
			spans = map[string]engine.Span{}
		}
		spans[e.Name()] = span
	}
	return aggregates, spans
}

// aggregateWithSpan reads {of, over, every}. The span is zero if there is none, or if it is bad.
func (r ruleReader) aggregateWithSpan(v yamlfile.Value, path string) (call string, span engine.Span) {
	fields, _ := v.Fields(aggregateSchema)
	of, given := yamlfile.Find(fields, "of")
	if !given {
		v.Report("%s does not say what to compute; write `{of: count(), over: 5m}`", v.Name())
		return "count()", span
	}
	r.values[path] = of // the compiler's offsets are in the call
	if every, given := yamlfile.Find(fields, "every"); given && !yamlfile.Has(fields, "over") {
		every.ReportKey("an aggregate's every needs an over beside it; write `{of: count(), over: 1h, every: 1m}`")
		return expression(of), span
	}
	span = r.span(v, fields, path)
	if v.Faulty() {
		return expression(of), engine.Span{}
	}
	return expression(of), span
}

// span reads over and every from the fields of v. If one is bad it marks v as faulty, since comparing them would only mislead.
func (r ruleReader) span(v yamlfile.Value, fields []yamlfile.Value, path string) engine.Span {
	read := func(key, ifZero string) time.Duration {
		field, given := yamlfile.Find(fields, key)
		if !given {
			return 0
		}
		r.values[below(path, key)] = field
		d := durationWithHint(field, ifZero)
		if field.Faulty() {
			v.MarkFaulty()
		}
		return d
	}
	return engine.Span{Over: read("over", "write a length, as in `over: 5m`"), Every: read("every", "for an exact span, remove it")}
}
