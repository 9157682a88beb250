package rules

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/suggest"
	"github.com/cepd/cepd/pattern"
)

// misplacedKeys returns hints for keys that people bring from other tools, or indent wrongly.
func misplacedKeys() map[string]string {
	hints := map[string]string{
		"name":    "a rule's name is its id; write `id: NAME`, and other text under description",
		"where":   "where belongs to a step; indent it under one, or write filter for a condition on all of the rule's events",
		"groupBy": "write key in place of groupBy",
		"events":  "events belongs to a test; put it under `tests:`, after `- name: TEXT`",
		"expect":  "expect belongs to a test; indent it as far as the test's events",
	}
	for _, key := range windowSchema.Keys {
		hints[key] = fmt.Sprintf("%s belongs inside window, as in `window: {%[1]s: …}`", key)
	}
	hints["over"] = "over belongs inside feature, as in `feature: {over: 30d}`, or to one aggregate, as in `n: {of: count(), over: 5m}`"
	hints["every"] = "every belongs inside window or feature, as in `window: {sliding: 5m, every: 1m}`"
	return hints
}

var (
	aggregateCall = regexp.MustCompile(`\b(count|sum|avg|distinct|collect|percentile|stddev|set)\([^()]*\)`)
	unknownList   = regexp.MustCompile(`^there is no (?:list|lookup table) "([^"]+)"`)
)

// advise returns the message for a problem in an expression. It improves on the compiler's message
// where the rest of the rule, which the compiler does not see, shows what the author meant.
func advise(p pattern.Problem, v yamlfile.Value, rule engine.Rule, lists []*engine.List) string {
	if missing := unknownList.FindStringSubmatch(p.Message); missing != nil {
		if meant := suggest.Nearest(missing[1], listNames(lists)); meant != "" {
			return fmt.Sprintf("%s; did you mean %s?", missing[0], meant)
		}
	}
	switch key := p.Path[0]; {
	case key == "resolve" && rule.Window == nil && strings.Contains(p.Message, "comes later"):
		return "resolve sees only the new event, not the steps of the match; it is already offered only the events of the same key"
	case key == "aggregate" && strings.HasPrefix(p.Message, "expected one call"):
		return "an aggregate is one call; give each call a name, and combine them in having or emit"
	case rule.Window != nil && (key == "having" || key == "emit" || key == "resolve"):
		if function := aggregateAt(expression(v), p.Offset); function != "" {
			return fmt.Sprintf("%s reads aggregates by name; write this call under aggregate, as in `aggregate: {n: %s(…)}`, and n here", key, function)
		}
	}
	return p.Message
}

// aggregateAt returns the function of the aggregate call that contains a byte of the source, or "".
func aggregateAt(source string, offset int) string {
	for _, call := range aggregateCall.FindAllStringSubmatchIndex(source, -1) {
		if call[0] <= offset && offset < call[1] {
			return source[call[2]:call[3]]
		}
	}
	return ""
}

func listNames(lists []*engine.List) []string {
	names := make([]string, len(lists))
	for i, l := range lists {
		names[i] = l.Name()
	}
	return names
}
