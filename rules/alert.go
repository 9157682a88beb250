package rules

import (
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/quantity"
)

var suppressSchema = yamlfile.Schema{Example: "`suppress: {for: 1h, by: [a.merchant]}`", Keys: []string{"for", "by", "allow"}}

func (r ruleReader) suppress(v yamlfile.Value) engine.Suppress {
	const ifZero = "to let every match through, remove suppress"
	if !v.IsMap() {
		return engine.Suppress{For: durationWithHint(v, ifZero)}
	}
	fields, _ := v.Fields(suppressSchema)
	s := engine.Suppress{For: time.Second}
	if period, given := yamlfile.Find(fields, "for"); given {
		s.For = durationWithHint(period, ifZero)
	} else {
		v.Report("suppress does not say for how long; add `for: 1h`")
	}
	if by, given := yamlfile.Find(fields, "by"); given {
		s.By = r.expressions(by, below("suppress", "by"))
		if len(s.By) == 0 && !by.Faulty() {
			by.Report("by is empty; remove it to suppress by the key, or write `by: 1` to hold back the matches of all keys")
		}
	}
	if allow, given := yamlfile.Find(fields, "allow"); given {
		s.Allow = allowedMatches(allow)
	}
	return s
}

func allowedMatches(v yamlfile.Value) int {
	text, ok := v.Text()
	n, err := strconv.Atoi(strings.ReplaceAll(text, "_", ""))
	if ok && (err != nil || n < 1 || n > rule.MaxAllow) {
		v.Report("allow is how many matches are let through; write a whole number from 1 to %d", rule.MaxAllow)
		return 1
	}
	return n
}

// alertsOnTimeout reads alertOn.
func alertsOnTimeout(v yamlfile.Value) bool {
	text, ok := v.Text()
	if ok && text != "timeout" && text != "match" {
		v.Report("alertOn is timeout or match, not %.64q", text)
	}
	return text == "timeout"
}

func message(v yamlfile.Value) string {
	if v.IsBlank() {
		return ""
	}
	if v.IsMap() {
		v.Report("YAML reads a message that begins with { as a map; put the whole message in quotes")
	}
	text, _ := v.Text()
	return strings.TrimSpace(text)
}

var labelSchema = yamlfile.Schema{Example: "`team: {from: STEP.team}`", Keys: []string{"from"}}

// labels returns those with a fixed value, and the expressions of the others.
func (r ruleReader) labels(v yamlfile.Value) (fixed, from map[string]string) {
	entries, _ := v.Entries("`labels: {severity: high}`")
	fixed, from = map[string]string{}, map[string]string{}
	for _, e := range entries {
		if e.Name() == "" {
			e.ReportKey("the label has no name; write `NAME: VALUE`")
		}
		if !e.IsMap() {
			fixed[e.Name()] = textOrBlank(e)
			continue
		}
		fields, ok := e.Fields(labelSchema)
		if source, given := yamlfile.Find(fields, "from"); given {
			r.values[below("labels", e.Name())] = source
			from[e.Name()] = expression(source)
		} else if ok {
			e.Report("the label has no value; write a text, or `{from: EXPRESSION}` to work it out from the match")
		}
	}
	return nilIfEmpty(fixed), nilIfEmpty(from)
}

func nilIfEmpty(m map[string]string) map[string]string {
	if len(m) == 0 {
		return nil
	}
	return m
}

// resolveCondition reads the resolve of a pattern rule.
func resolveCondition(v yamlfile.Value) string {
	condition := expression(v)
	if _, err := quantity.Duration(condition); err == nil {
		v.Report("resolve is a condition; to resolve by time alone, write `resolve: false` and `resolveAfter: %s`", condition)
		return "true"
	}
	return condition
}

// resolveOfWindow reads the resolve of a window rule, which is on, off or a condition.
func resolveOfWindow(v yamlfile.Value) string {
	condition := expression(v)
	if _, err := quantity.Duration(condition); err == nil {
		v.Report("resolve is true, or a condition on the aggregates, as in `resolve: load < 70`; an alert also ends when its window is gone")
		return "true"
	}
	switch on, isSwitch := yamlfile.ParseBool(condition); {
	case !isSwitch:
		return condition
	case on:
		return "true"
	}
	return ""
}
