package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/text/quantity"
)

// longAbsence is the span from which a test for absence needs history. A shorter one is soon right by itself.
const longAbsence = 24 * time.Hour

// absence warns of a rule that takes what it has not seen for something that has not happened.
func (r *reviewer) absence(all []Definition) {
	rule := r.rule
	if rule.Warmup > 0 {
		return
	}
	if w := rule.Window; w != nil && slices.ContainsFunc(rule.Aggregates, func(a engine.Output) bool { return counts(a) && testsForFew(rule.Having, a.Name) }) {
		span := max(w.Sliding, w.Tumbling)
		if w.Global || w.Count > 0 {
			span = cmp.Or(w.TTL, 30*24*time.Hour)
		}
		if span >= longAbsence {
			r.warn([]string{"having"}, "this tests that little has happened in "+quantity.Spell(span)+", which is true of every key while the rule is new; "+
				"add `warmup: "+quantity.Spell(span)+"` to fill it from the stream, and to keep it silent until it has seen that much")
		}
	}
	r.absenceInFeatures(rule.Filter, all, "filter")
	for i, e := range rule.Pattern.Elements {
		path := []string{"pattern", strconv.Itoa(i)}
		r.absenceInFeatures(e.Where, all, append(path, "where")...)
		if span := cmp.Or(e.Within, rule.Pattern.Within); e.Link.Negates() && i == len(rule.Pattern.Elements)-1 && span > longAbsence {
			r.warn(append(path, string(e.Link)), "a new rule finds no absence of "+quantity.Spell(span)+" for that long, and misses those that have begun; "+
				"add `warmup: "+quantity.Spell(span)+"` to fill it from the stream")
		}
	}
}

func counts(a engine.Output) bool {
	function, _, _ := cond.SplitCall(a.Expression)
	return slices.Contains([]string{"count", "distinct", "sum"}, function)
}

// testsForFew reports whether a condition wants a value to be 0, 1 or under a number.
func testsForFew(condition, value string) bool {
	name := regexp.QuoteMeta(value)
	return regexp.MustCompile(`(^|[^\w.])` + name + `\s*(==\s*([01]|nil)\b|<=?\s*\d)|(\b[01]\s*==|\d\s*>=?)\s*` + name + `\b`).MatchString(condition)
}

var (
	featureValue = regexp.MustCompile(`(not\s+in\s+)?(feature\(\s*["']([\w-]+)["'][^)]*\)\.\w+)`)
	// leastHistory finds a test that a key has some history, which an empty feature fails.
	leastHistory = regexp.MustCompile(`feature\([^)]*\)\.\w+\s*(>=?\s*\d|!=\s*nil)`)
)

func (r *reviewer) absenceInFeatures(condition string, all []Definition, path ...string) {
	if !strings.Contains(condition, "feature(") || leastHistory.MatchString(condition) {
		return
	}
	for _, use := range featureValue.FindAllStringSubmatch(condition, -1) {
		at := slices.IndexFunc(all, func(d Definition) bool { return d.Rule.ID == use[3] && d.Rule.Feature != nil && d.Rule.Warmup == 0 })
		if at >= 0 && all[at].Rule.Feature.Over >= longAbsence && (use[1] != "" || testsForFew(condition, use[2])) {
			span := quantity.Spell(all[at].Rule.Feature.Over)
			r.warn(path, "this tests for something that the feature "+use[3]+" has not seen in "+span+", which is true too often while the stream holds less; "+
				"add `warmup: "+span+"` to keep this rule silent until it has seen that much")
			return
		}
	}
}
