package rules

import (
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/plan"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/lang/yamlfile"
	"github.com/cepd/cepd/pattern"
)

// This file has what the loader does only for a rule with sql.

func refusedInQueries() map[string]string {
	refused := map[string]string{
		"timeouts": "a query has no timeouts; remove the key",
		"alertOn":  "a query has no timeouts to alert on; write the pattern in YAML, with alertOn",
		"keys":     "keys is for window rules with empty, and a query has no empty windows; write the window in YAML",
		"feature":  "a rule is a feature or a query, not both; remove one, and read a feature with feature('ID').NAME",
	}
	for key, clause := range map[string]string{
		"from": "FROM", "fields": "a subquery", "filter": "WHERE", "key": "GROUP BY or PARTITION BY", "pattern": "MATCH_RECOGNIZE", "within": "WITHIN",
		"skip": "AFTER MATCH SKIP", "window": "GROUP BY or OVER", "aggregate": "SELECT", "having": "HAVING", "emit": "SELECT",
	} {
		refused[key] = "sql takes the place of " + key + "; remove the key, and write " + clause + " in the query"
	}
	for _, key := range []string{"for", "resolve", "resolveAfter", "remind"} {
		refused[key] = "each row of a query is a match of its own, so it has no " + key + "; write suppress, or move that to a rule that reads this one with from"
	}
	return refused
}

func query(v yamlfile.Value) string {
	text, ok := v.Text()
	if !ok {
		return "SELECT * FROM events"
	}
	return strings.TrimSpace(text)
}

// sourceOfQuery gives a rule the source that its query names, if that is one of those that exist.
func (r ruleReader) sourceOfQuery(read *engine.Rule) {
	query := rule.QueryOf(*read)
	if query == nil || !slices.Contains(r.options.Sources, query.Table.Text) {
		return
	}
	if name := query.Table.Text; read.Source == "" {
		read.Source = name
	} else if name != read.Source && name != sql.DefaultSource {
		r.values["source"].Report("the query reads the source %s; remove source, or name the same one", name)
		read.Source = name
	}
}

// readsSource is false for a query that has a problem, which is reported anyway.
func readsSource(r engine.Rule) bool {
	query := rule.QueryOf(r)
	return query != nil && !query.ReadsRule
}

// assumeSources takes a name in FROM for a source if there is no such rule, and the sources are not known.
// It returns a warning for each, by id.
func (l *loader) assumeSources() map[string][]pattern.Problem {
	if len(l.options.Sources) > 0 {
		return nil
	}
	warnings := map[string][]pattern.Problem{}
	isRule := map[string]bool{}
	for i := range l.options.Rules {
		isRule[l.options.Rules[i].ID] = true
	}
	for i := range l.set.Rules {
		isRule[l.set.Rules[i].Rule.ID] = true
	}
	for i := range l.set.Rules {
		r := &l.set.Rules[i].Rule
		if r.SQL == "" || r.Source != "" {
			continue
		}
		if from := rule.FromOf(*r); from != nil && (from[0] == r.ID || !isRule[rule.FeedOf(from[0]).Rule]) {
			r.Source = from[0]
			warnings[r.ID] = []pattern.Problem{{Path: []string{"sql"}, Message: fmt.Sprintf(
				"no other rule is named %.64q, so that is taken for a source; to confirm it, give --config or write `source: %.64[1]s`", r.Source)}}
		}
	}
	return warnings
}

// timeField returns the name under which the queries of a test read each event's time, or "".
// Of the usual names it is the first that a query mentions and that the test's events leave out.
func (t testCase) timeField(source engine.Time, running []engine.Rule) string {
	for _, name := range plan.TimeFields(source) {
		mentioned := slices.ContainsFunc(running, func(r engine.Rule) bool { return sql.Mentions(r.SQL, name) })
		given := slices.ContainsFunc(t.messages, func(m engine.Message) bool {
			return event.FromRaw(string(m.Data)).Root().Member(name).Kind != event.Nil
		})
		if source.Field != "" || mentioned && !given {
			return name
		}
	}
	return ""
}
