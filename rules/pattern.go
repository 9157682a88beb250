package rules

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/suggest"
	"github.com/cepd/cepd/pattern"
)

var (
	linkKeys      = []string{"begin", "next", "followedBy", "followedByAny", "notNext", "notFollowedBy"}
	elementSchema = yamlfile.Schema{
		Example: "`- begin: STEP` with `where: CONDITION` below it",
		Keys: slices.Concat(linkKeys, []string{
			"where", "key", "times", "oneOrMore", "timesOrMore", "optional", "consecutive", "allowCombinations", "greedy", "until", "within", "gap",
		}),
	}
	skipSchema = yamlfile.Schema{
		Example: "`{skipToFirst: STEP}`",
		Keys:    []string{string(pattern.SkipToFirst), string(pattern.SkipToLast)},
	}
)

// mostValuesOfStep is an upper bound on the keys of one step and of the groups around it. It lets reading stop
// as soon as a pattern is surely over the limit on steps: a huge pattern would take half a gigabyte to read.
const mostValuesOfStep = 256

func (r ruleReader) elements(v yamlfile.Value, path string) []pattern.Element {
	elements := []pattern.Element{}
	if !v.IsList() {
		v.Report("a pattern is a list; start each element with a dash, as in `- begin: STEP`")
		return elements
	}
	for i, item := range v.Items() {
		if steps := r.options.Limits.Pattern.Steps; (len(r.values)-r.beforePattern)/mostValuesOfStep > steps {
			r.values["pattern"].Report("the pattern is far over the limit of %d steps; use a count for repeats, or raise limits.steps", steps)
			break
		}
		elements = append(elements, r.element(item, below(path, strconv.Itoa(i))))
	}
	return elements
}

func (r ruleReader) element(v yamlfile.Value, path string) pattern.Element {
	var e pattern.Element
	r.values[path] = v
	fields, ok := v.Fields(elementSchema)
	for _, field := range fields {
		switch name := field.Name(); {
		case slices.Contains(linkKeys, name):
			r.link(&e, field, path)
		case name == "times" || name == "oneOrMore" || name == "timesOrMore":
			r.count(&e, field, path)
		case name == "key":
			r.values[below(path, name)] = field
			r.stepKey(&e, field, below(path, name))
		default:
			r.values[below(path, name)] = field
			setElementKey(&e, field)
		}
	}
	if ok && e.Link == "" {
		v.Report("the element has no link; start it with one of %s, as in `- followedBy: STEP`", strings.Join(linkKeys, ", "))
	}
	return e
}

func (r ruleReader) stepKey(e *pattern.Element, v yamlfile.Value, path string) {
	e.Key = r.expressions(v, path)
	if len(e.Key) == 0 && !v.Faulty() {
		v.Report("the step's key is empty; remove it to use the rule's key")
	}
	*r.listsStepKey = *r.listsStepKey || v.IsList()
}

func setElementKey(e *pattern.Element, v yamlfile.Value) {
	switch v.Name() {
	case "where":
		e.Where = expression(v)
	case "until":
		e.Until = expression(v)
	case "optional":
		e.Optional = boolean(v)
	case "consecutive":
		e.Consecutive = boolean(v)
	case "allowCombinations":
		e.AllowCombinations = boolean(v)
	case "greedy":
		e.Greedy = boolean(v)
	case "within":
		e.Within = duration(v)
	case "gap":
		e.Gap = duration(v)
	}
}

func (r ruleReader) link(e *pattern.Element, v yamlfile.Value, path string) {
	if e.Link != "" {
		v.ReportKey("the element already has the link %s; start a new one with a dash, as in `- %s: STEP`", e.Link, v.Name())
		return
	}
	e.Link = pattern.Link(v.Name())
	path = below(path, v.Name())
	r.values[path] = v
	switch {
	case v.IsList():
		e.Group = r.elements(v, path)
	case v.IsMap():
		v.Report("%s takes a step's name, with where beside it, or a list of elements for a group", v.Name())
	case !v.IsBlank(): // validation reports a missing name
		e.Name, _ = v.Text()
	}
}

func (r ruleReader) count(e *pattern.Element, v yamlfile.Value, path string) {
	count, ok := pattern.Count{Min: 1, Max: pattern.Unbounded}, true
	switch v.Name() {
	case "oneOrMore":
		if !boolean(v) && !v.Faulty() {
			return
		}
	case "timesOrMore":
		count.Min, ok = wholeNumber(v)
	case "times":
		count, ok = times(v)
	}
	if e.Times != nil {
		v.ReportKey("the element already has a count; keep one of times, oneOrMore and timesOrMore")
		return
	}
	if !ok {
		count = pattern.Count{Min: 1, Max: 2}
	}
	e.Times = &count
	r.values[below(path, "times")] = v
}

func times(v yamlfile.Value) (pattern.Count, bool) {
	bounds := v.Items()
	if v.IsList() && len(bounds) != 2 {
		v.Report("times is a number or two of them; write `times: 3`, `times: [2, 4]` or `timesOrMore: 2`")
		return pattern.Count{}, false
	}
	least, leastOK := wholeNumber(bounds[0])
	most, mostOK := wholeNumber(bounds[len(bounds)-1])
	return pattern.Count{Min: least, Max: most}, leastOK && mostOK
}

func (r ruleReader) skip(v yamlfile.Value) pattern.Skip {
	if !v.IsMap() {
		return plainSkip(v)
	}
	fields, _ := v.Fields(skipSchema)
	if entries, _ := v.Entries(skipSchema.Example); len(entries) != 1 {
		v.Report("skip takes one strategy; write {skipToFirst: STEP} or {skipToLast: STEP}")
	}
	if len(fields) == 0 {
		return pattern.Skip{}
	}
	r.values[below("skip", fields[0].Name())] = fields[0]
	step, _ := fields[0].Text()
	return pattern.Skip{Strategy: pattern.Strategy(fields[0].Name()), Step: step}
}

func plainSkip(v yamlfile.Value) pattern.Skip {
	word, _ := v.Text()
	plain := []string{string(pattern.NoSkip), string(pattern.SkipToNext), string(pattern.SkipPastLastEvent)}
	if slices.Contains(skipSchema.Keys, word) {
		v.Report("%s needs a step; write `skip: {%[1]s: STEP}`", word)
	} else if meant := suggest.Nearest(word, plain); meant != "" && meant != word {
		v.Report("unknown skip strategy %q; did you mean %s?", word, meant)
	}
	return pattern.Skip{Strategy: pattern.Strategy(word)}
}
