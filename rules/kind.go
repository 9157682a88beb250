package rules

import (
	"slices"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/lang/yamlfile"
)

// ruleKind is how the loader treats one kind of rule.
type ruleKind struct {
	// key marks a rule as being of this kind.
	key string
	// refused holds the keys of other kinds, each with a message that says what to write instead.
	refused map[string]string
	// readResolve reads the key resolve, whose meaning depends on the kind.
	readResolve func(yamlfile.Value) string
	// standIn mends a rule whose steps or aggregates could not be read, so that the rest of it can be checked.
	// It reports whether it had to.
	standIn func(r ruleReader, rule *engine.Rule) bool
}

// ruleKinds lists the kinds of rule. A rule that has the keys of several is of the first.
var ruleKinds = []ruleKind{
	{key: "sql", refused: refusedInQueries(), standIn: func(r ruleReader, _ *engine.Rule) bool { return r.values["sql"].Faulty() }},
	{key: "feature", standIn: standInAggregates, refused: refusedInFeatures()},
	{
		key: "window", readResolve: resolveOfWindow, standIn: standInAggregates,
		refused: map[string]string{
			"pattern":      "a rule has a pattern or a window, not both; remove one",
			"within":       "within bounds a pattern; remove it, and give the length in window",
			"skip":         "skip is for patterns; remove it, and write suppress or `resolve: true` to be told less often",
			"alertOn":      "a window rule has no timeouts to alert on; remove the key, and to notice silence give the window empty",
			"ttl":          "ttl belongs inside window, as in `window: {count: 10, ttl: 1d}`",
			"timeouts":     "a window rule has no timeouts; remove the key",
			"resolveAfter": "resolveAfter is for patterns; remove it, as `resolve: true` ends an alert when its window is gone",
		},
	},
	{
		key: "pattern", readResolve: resolveCondition, standIn: lacksSteps,
		refused: map[string]string{
			"keys":      "keys is for window rules with empty; remove it, or write `window: {tumbling: 1m, empty: 1h}` in place of the pattern",
			"aggregate": "aggregate needs a window in place of the pattern; in a pattern rule, compute in emit or having, as in sum(STEP, .amount)",
			"ttl":       "ttl is for queries; in a pattern rule, write within for a time limit",
			"for":       "for is for window rules; in a pattern rule, write within for a time limit, or suppress to be told less often",
		},
	},
}

func refusedInFeatures() map[string]string {
	refused := map[string]string{
		"pattern": "a feature has no pattern; put the pattern in a rule of its own, and read this one there with feature(\"ID\")",
		"window":  "a rule is a feature or has a window, not both; remove one",
		"within":  "within bounds a pattern; remove it, and give the length in feature, as in `feature: {over: 1h}`",
		"skip":    "skip is for patterns; remove it",
		"keys":    "keys is for window rules with empty; remove it, as a feature can be read for any key",
		"ttl":     "ttl is for queries; remove it, as a feature forgets a key after its span",
		"report":  "a feature never reports; remove the key",
	}
	for _, key := range []string{"having", "emit", "timeouts", "suppress", "for", "resolve", "resolveAfter", "alertOn", "remind", "message"} {
		refused[key] = "a feature reports nothing, so it has no " + key + "; move that to a rule that reads the feature"
	}
	return refused
}

func lacksSteps(_ ruleReader, rule *engine.Rule) bool {
	rule.Aggregates, rule.Spans = nil, nil // a rule that names no kind may have some
	return len(rule.Pattern.Elements) == 0
}

func standInAggregates(r ruleReader, rule *engine.Rule) bool {
	if !r.has("aggregate") || !r.values["aggregate"].Faulty() {
		return false
	}
	rule.Aggregates, rule.Spans = []engine.Output{{Name: "n", Expression: "count()"}}, nil
	return true
}

// kindOf returns the kind of the rule with these keys. If they name none, it returns a kind that refuses no key.
func kindOf(entries []yamlfile.Value) (kind ruleKind, found bool) {
	i := slices.IndexFunc(ruleKinds, func(k ruleKind) bool { return yamlfile.Has(entries, k.key) })
	if i < 0 {
		return ruleKind{readResolve: resolveCondition, standIn: lacksSteps}, false
	}
	return ruleKinds[i], true
}
