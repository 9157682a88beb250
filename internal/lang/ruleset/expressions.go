package ruleset

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/pattern"
)

// expression is the text of one of a rule's expressions, with its path in a rule file.
type expression struct {
	source string
	path   []string
}

func expressionsOf(r rule.Rule) []expression {
	var all []expression
	add := func(source string, path ...string) {
		if source != "" {
			all = append(all, expression{source, slices.Clone(path)})
		}
	}
	addAll := func(sources []string, path ...string) {
		for i, source := range sources {
			add(source, append(path, strconv.Itoa(i))...)
		}
	}
	addOutputs := func(outputs []rule.Output, key string) {
		for _, output := range outputs {
			add(output.Expression, key, output.Name)
		}
	}
	var addElements func([]pattern.Element, []string)
	addElements = func(elements []pattern.Element, list []string) {
		for i, e := range elements {
			path := slices.Concat(list, []string{strconv.Itoa(i)})
			addAll(e.Key, append(path, "key")...)
			add(e.Where, append(path, "where")...)
			add(e.Until, append(path, "until")...)
			addElements(e.Group, append(path, string(e.Link)))
		}
	}
	addOutputs(r.Fields, "fields")
	add(r.SQL, "sql")
	add(r.Filter, "filter")
	addAll(r.Key, "key")
	addElements(r.Pattern.Elements, []string{"pattern"})
	addOutputs(r.Aggregates, "aggregate")
	add(r.Resolve, "resolve")
	add(r.Having, "having")
	addOutputs(r.Emit, "emit")
	addAll(r.Suppress.By, "suppress", "by")
	add(r.Message, "message")
	for _, name := range slices.Sorted(maps.Keys(r.LabelsFrom)) {
		add(r.LabelsFrom[name], "labels", name)
	}
	return all
}

// placeOf returns the path of the expression that most likely reads a field: the first that has its name, if it can on its own.
// The offset is that of the name.
func placeOf(field string, expressions []expression) (path []string, offset int) {
	for _, before := range []string{`(?:^|[^\w."'])`, `\.`, `["']`} {
		name := regexp.MustCompile(before + `(` + regexp.QuoteMeta(field) + `)(?:\W|$)`)
		for _, x := range expressions {
			if at := name.FindStringSubmatchIndex(x.source); at != nil {
				return x.path, at[2]
			}
		}
	}
	return []string{"from"}, 0
}

var elementOfName = regexp.MustCompile(`(?:^|[^\w.])((first|last)\(\s*([A-Za-z_][\w.]*)\s*\))`)

// earlierEvents finds last(amount) where it is meant as the amount of an earlier event. The sign of that is that the same
// expression compares amount with it, or calculates with amount, which so is no list.
func earlierEvents(r rule.Rule) (warnings []pattern.Problem) {
	for _, x := range expressionsOf(r) {
		if x.path[0] != "pattern" || !strings.Contains(x.source, "st(") { // the second test is only for speed
			continue
		}
		for _, found := range elementOfName.FindAllStringSubmatch(x.source, 8) {
			call, name := regexp.QuoteMeta(found[1]), regexp.QuoteMeta(found[3])
			asScalar := regexp.MustCompile(`(^|[^\w.])` + name + `\s*([-+*/<>]|[=!]=\s*` + call + `)|([-+*/<>]=?|` + call + `\s*[=!]=)\s*` + name + `\s*($|[^\w.[(\s])`)
			if asScalar.MatchString(x.source) {
				warnings = append(warnings, warning(x.path, "%s reads an element of a list, not an earlier event, and so fails on a plain %s; "+
					"name the step, as in STEP.%[2]s, or STEP[-1].%[2]s for one that repeats", found[1], found[3]))
				break
			}
		}
	}
	return warnings
}
