package rules

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/yamlfile"
	"github.com/cepd/cepd/pattern"
)

// unsupported holds the keys that are set aside for what cepd does not do.
var unsupported = map[string]string{
	"window":       "window is not supported; write a pattern with a count and within",
	"aggregate":    "aggregate is not supported; compute the values in emit or having, over a step that repeats",
	"suppress":     "suppress is not supported; remove it (`skip: skipPastLastEvent` drops overlapping matches)",
	"shadow":       "shadow is not supported; remove it",
	"tests":        "tests is not supported; remove it, and try the rule with cepd run",
	"for":          "for is not supported; remove it",
	"resolve":      "resolve is not supported; remove it",
	"resolveAfter": "resolveAfter is not supported; remove it",
	"list":         "list documents are not supported; write the values in the condition, as in `x in [\"a\", \"b\"]`",
}

var ruleSchema = yamlfile.Schema{
	Example: "`id: NAME` and `pattern: [{begin: STEP}]`",
	Keys:    []string{"id", "description", "source", "filter", "key", "pattern", "within", "skip", "having", "timeouts", "labels", "emit"},
	Refused: unsupported,
}

// ruleReader turns one map into a rule. Where a value is bad it reports that, and goes on with a harmless one,
// so that validation finds the rule's other problems and no false ones.
type ruleReader struct {
	options Options
	// values holds what has been read, by the joined paths that validation uses.
	values map[string]yamlfile.Value
}

const pathSeparator = "\x00"

func below(path, key string) string { return path + pathSeparator + key }

func (r ruleReader) read(v yamlfile.Value) engine.Rule {
	var rule engine.Rule
	entries, ok := v.Entries(ruleSchema.Example)
	if !ok {
		return rule
	}
	if list, found := yamlfile.Find(entries, "list"); found {
		list.ReportKey("%s", unsupported["list"])
		return rule
	}
	if wrapper, found := yamlfile.Find(entries, "rules"); found && len(entries) == 1 {
		wrapper.ReportKey("a rule file is the list of rules itself; remove the key `rules:`")
		return rule
	}
	fields, _ := v.Fields(ruleSchema)
	for _, field := range fields {
		r.values[field.Name()] = field
		r.field(&rule, field)
	}
	if _, given := r.values["id"]; !given {
		v.Report("the rule has no id; add `id: NAME`")
	}
	_, isWindow := yamlfile.Find(entries, "window")
	if _, given := r.values["pattern"]; !given && !isWindow {
		v.Report("the rule has no pattern; add `pattern:` and below it `- begin: STEP`")
	}
	r.source(&rule, v)
	r.validate(rule)
	return rule
}

func (r ruleReader) field(rule *engine.Rule, v yamlfile.Value) {
	switch v.Name() {
	case "id":
		rule.ID, _ = v.Text()
	case "description":
		rule.Description = textOrBlank(v)
	case "source":
		rule.Source, _ = v.Text()
	case "filter":
		rule.Filter = expression(v)
	case "key":
		for i, item := range v.Items() {
			r.values[below("key", strconv.Itoa(i))] = item
			rule.Key, rule.KeyIsList = append(rule.Key, expression(item)), v.IsList()
		}
	case "pattern":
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
		rule.Labels = labels(v)
	case "emit":
		entries, _ := v.Entries("`emit: {total: a.amount + b.amount}`")
		for _, e := range entries {
			r.values[below("emit", e.Name())] = e
			rule.Emit = append(rule.Emit, engine.Output{Name: e.Name(), Expression: expression(e)})
		}
	}
}

func labels(v yamlfile.Value) map[string]string {
	entries, _ := v.Entries("`labels: {severity: high}`")
	if len(entries) == 0 {
		return nil
	}
	labels := make(map[string]string, len(entries))
	for _, e := range entries {
		if e.Name() == "" {
			e.ReportKey("the label has no name; write `NAME: VALUE`")
		}
		labels[e.Name()] = textOrBlank(e)
	}
	return labels
}

// source checks the rule's source against those that exist, or gives it the only one.
func (r ruleReader) source(rule *engine.Rule, whole yamlfile.Value) {
	sources := r.options.Sources
	switch v, given := r.values["source"]; {
	case len(sources) == 0 || given && v.Faulty() || slices.Contains(sources, rule.Source):
	case given:
		v.Report("unknown source %.64q; write one of the configured ones: %s", rule.Source, strings.Join(sources, ", "))
	case len(sources) == 1:
		rule.Source = sources[0]
	default:
		whole.Report("there are several sources, so the rule must name one; add `source:` with one of: %s", strings.Join(sources, ", "))
	}
}

// validate reports the engine's problems with the rule, except at values that are missing or have been reported.
func (r ruleReader) validate(rule engine.Rule) {
	if len(rule.Pattern.Elements) == 0 { // whatever names a step would be reported too
		rule.Having, rule.Emit, rule.Pattern.Skip = "", nil, pattern.Skip{}
	}
	for _, p := range rule.Validate(r.options.Limits.Pattern) {
		if v, found := r.valueAt(p.Path); found && !v.Faulty() {
			v.ReportInExpression(p.Offset, p.Message)
		}
	}
}

// valueAt returns the value that a path leads to, or the nearest one around it.
func (r ruleReader) valueAt(path []string) (yamlfile.Value, bool) {
	for n := len(path); n > 0; n-- {
		if v, found := r.values[strings.Join(path[:n], pathSeparator)]; found {
			return v, true
		}
	}
	return yamlfile.Value{}, false
}
