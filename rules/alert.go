package rules

import (
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/internal/text/quantity"
)

var suppressSchema = yamlfile.Schema{Example: "`suppress: {for: 1h, by: [a.merchant]}`", Keys: []string{"for", "by"}}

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
	return s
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

// resolveSwitch reads the resolve of a window rule, which is on or off.
func resolveSwitch(v yamlfile.Value) string {
	switch on, ok := yamlfile.ParseBool(expression(v)); {
	case !ok:
		v.Report("a window rule resolves when having stops holding, so it takes no condition; write `resolve: true`")
	case !on:
		return ""
	}
	return "true"
}
