package rules

import (
	"strconv"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/quantity"
)

var suppressSchema = yamlfile.Schema{Example: "`suppress: {for: 1h, by: [a.merchant]}`", Keys: []string{"for", "by"}}

func (r ruleReader) suppress(v yamlfile.Value) engine.Suppress {
	const ifZero = "to let every match through, remove suppress"
	if !v.IsMap() {
		return engine.Suppress{For: span(v, ifZero)}
	}
	fields, _ := v.Fields(suppressSchema)
	s := engine.Suppress{For: time.Second}
	if period, given := yamlfile.Find(fields, "for"); given {
		s.For = span(period, ifZero)
	} else {
		v.Report("suppress does not say for how long; add `for: 1h`")
	}
	if by, given := yamlfile.Find(fields, "by"); given {
		if s.By = r.expressions(by, below("suppress", "by")); len(s.By) == 0 && !by.Faulty() {
			by.Report("by is empty; remove it to suppress by the key, or write `by: 1` to hold back the matches of all keys")
		}
	}
	return s
}

// resolve reads a switch in a window rule, and a condition in a pattern rule.
func resolve(v yamlfile.Value, isWindow bool) string {
	condition := expression(v)
	on, isSwitch := yamlfile.ParseBool(condition)
	_, notDuration := quantity.Duration(condition)
	switch {
	case !isWindow && notDuration == nil:
		v.Report("resolve is a condition; to resolve by time alone, write `resolve: false` and `resolveAfter: %s`", condition)
	case !isWindow:
		return condition
	case !isSwitch:
		v.Report("a window rule resolves when having stops holding, so it takes no condition; write `resolve: true`")
	case !on:
		return ""
	}
	return strconv.FormatBool(true)
}
