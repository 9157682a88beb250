package rules

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/pattern"
)

var ruleSchema = yamlfile.Schema{
	Example: "`id: NAME` and `pattern: [{begin: STEP}]`",
	Keys: []string{
		"id", "description", "source", "from", "fields", "filter", "key", "keys", "pattern", "within", "skip", "window", "feature",
		"aggregate", "having", "timeouts", "report", "suppress", "for", "resolve", "resolveAfter", "shadow", "labels", "emit", "warmup", "tests",
		"alertOn", "remind", "message", "sql", "ttl",
	},
	Refused: misplacedKeys(),
}

// ruleReader turns one map into a rule. It reports a bad value and goes on with a harmless substitute,
// so that validation finds the rule's other problems and no false ones.
type ruleReader struct {
	options   Options
	allowance *allowance
	whole     yamlfile.Value
	kind      ruleKind
	// values holds each value that has been read, by its pattern.Problem path joined with pathSeparator.
	values map[string]yamlfile.Value
	// beforePattern is how many values there were before the pattern was read.
	beforePattern int
	// listsStepKey is set when a step's key is written as a list.
	listsStepKey *bool
}

const pathSeparator = "\x00"

func below(path, key string) string { return path + pathSeparator + key }

func (r ruleReader) has(key string) bool { _, given := r.values[key]; return given }

func (r ruleReader) read() (engine.Rule, ruleKind) {
	rule := engine.Rule{ID: r.options.DefaultID}
	r.listsStepKey = new(bool)
	fields, _ := r.whole.Fields(ruleSchema)
	for _, field := range fields {
		r.values[field.Name()] = field
	}
	kind, found := kindOf(fields)
	switch {
	case found:
	case r.has("aggregate"):
		r.whole.Report("the rule has aggregates but no window; add one, as in `window: {sliding: 5m}`, or `feature: {over: 1h}` for other rules to read")
	default:
		r.whole.Report("the rule has no pattern; add `pattern:` and below it `- begin: STEP`, or a `window:` to count and sum")
	}
	for _, field := range fields {
		if why, refused := kind.refused[field.Name()]; refused {
			field.ReportKey("%s", why)
		} else {
			r.field(&rule, kind, field)
		}
	}
	rule.KeyIsList = rule.KeyIsList || *r.listsStepKey
	if !r.has("id") && rule.ID == "" {
		r.whole.Report("the rule has no id; add `id: NAME`")
	}
	r.source(&rule)
	return rule, kind
}

func (r ruleReader) field(rule *engine.Rule, kind ruleKind, v yamlfile.Value) {
	switch v.Name() {
	case "id":
		rule.ID, _ = v.Text()
	case "description":
		rule.Description = textOrBlank(v)
	case "source":
		rule.Source, _ = v.Text()
	case "from":
		rule.From = r.inputs(v)
	case "fields":
		rule.Fields = r.outputs(v, "`fields: {domain: lower(host)}`")
	case "keys":
		rule.ExpectedKeys = expectedKeys(v)
	case "report":
		rule.NoReport = !boolean(v)
	case "feature":
		rule.Feature = r.feature(v)
	case "filter":
		rule.Filter = expression(v)
	case "key":
		rule.Key = r.expressions(v, "key")
		rule.KeyIsList = v.IsList() && len(rule.Key) > 0
	case "pattern":
		r.beforePattern = len(r.values)
		rule.Pattern.Elements = r.elements(v, "pattern")
	case "within":
		rule.Pattern.Within = duration(v)
	case "skip":
		rule.Pattern.Skip = r.skip(v)
	case "having":
		rule.Having = expression(v)
	case "timeouts":
		rule.NoTimeouts = !boolean(v)
	case "labels":
		rule.Labels, rule.LabelsFrom = r.labels(v)
	case "message":
		rule.Message = message(v)
	case "alertOn":
		rule.AlertOnTimeout = alertsOnTimeout(v)
	case "remind":
		rule.Remind = durationWithHint(v, "for no reminders, remove it")
	case "emit":
		rule.Emit = r.outputs(v, "`emit: {total: a.amount + b.amount}`")
	case "window":
		rule.Window = r.window(v)
	case "aggregate":
		rule.Aggregates, rule.Spans = r.aggregates(v)
	case "suppress":
		rule.Suppress = r.suppress(v)
	case "for":
		rule.For = durationWithHint(v, "to fire at once, remove it")
	case "resolve":
		rule.Resolve = kind.readResolve(v)
	case "resolveAfter":
		rule.ResolveAfter = durationWithHint(v, "for the default of 7d, remove it")
	case "warmup":
		rule.Warmup = durationWithHint(v, "to read no history, remove it")
	case "sql":
		rule.SQL = query(v)
	case "ttl":
		rule.TTL = durationWithHint(v, "for the default of 30d, remove it")
	case "shadow":
		rule.Shadow = boolean(v)
	}
}

// expressions reads one expression or a list of them.
func (r ruleReader) expressions(v yamlfile.Value, path string) (sources []string) {
	for i, item := range v.Items() {
		r.values[below(path, strconv.Itoa(i))] = item
		sources = append(sources, expression(item))
	}
	return sources
}

// inputs reads from, which is one name or a list of them.
func (r ruleReader) inputs(v yamlfile.Value) (names []string) {
	items := v.Items()
	if len(items) == 0 && !v.Faulty() {
		v.Report("from is empty; name a rule, or remove it to read the source's events")
	}
	for i, item := range items {
		r.values[below("from", strconv.Itoa(i))] = item
		name, _ := item.Text()
		names = append(names, name)
	}
	return names
}

func expectedKeys(v yamlfile.Value) string {
	if v.IsList() {
		v.Report("keys names a list; write `keys: hosts`, and the members in a document with `list: hosts` and `values:`. To split the events, write key")
	}
	name, _ := v.Text()
	return name
}

func (r ruleReader) outputs(v yamlfile.Value, example string) (outputs []engine.Output) {
	entries, _ := v.Entries(example)
	for _, e := range entries {
		r.values[below(v.Name(), e.Name())] = e
		outputs = append(outputs, engine.Output{Name: e.Name(), Expression: expression(e)})
	}
	return outputs
}

// source checks the rule's source against those that exist, or gives it the only one.
func (r ruleReader) source(rule *engine.Rule) {
	r.sourceOfQuery(rule)
	sources := r.options.Sources
	switch v, given := r.values["source"]; {
	case len(sources) == 0 || given && v.Faulty() || slices.Contains(sources, rule.Source):
	case given:
		v.Report("unknown source %.64q; write one of the configured ones: %s", rule.Source, strings.Join(sources, ", "))
	case len(sources) == 1:
		rule.Source = sources[0]
	case r.has("from") || r.has("sql") && !readsSource(*rule): // it gets that of its inputs, once those are read
	default:
		r.whole.Report("there are several sources, so the rule must name one; add `source:` with one of: %s", strings.Join(sources, ", "))
	}
}

// place gives positions to the warnings about a valid rule, and returns them in the order of the text.
func (r ruleReader) place(found []pattern.Problem) (warnings []Problem) {
	for _, w := range found {
		v, _ := r.valueAt(w.Path)
		if w.Offset > 0 {
			warnings = append(warnings, v.WarningInside(w.Offset, w.Message))
		} else {
			warnings = append(warnings, v.Warning(w.Message))
		}
	}
	slices.SortStableFunc(warnings, func(a, b Problem) int { return cmp.Or(a.Line-b.Line, a.Column-b.Column) })
	return slices.Compact(warnings) // a query's expression is compiled for each place that reads it
}

// valueAt returns the value at a path, or at its longest prefix that has a value. Failing that, it returns the whole rule.
func (r ruleReader) valueAt(path []string) (v yamlfile.Value, found bool) {
	for n := len(path); n > 0; n-- {
		if v, found := r.values[strings.Join(path[:n], pathSeparator)]; found {
			return v, true
		}
	}
	return r.whole, false
}
