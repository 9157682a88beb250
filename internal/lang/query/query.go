// Package query makes a rule of a query that stands alone, as cepd sql and POST /v1/sql take it. Start at [Load].
package query

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/rule"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/text/charset"
	"github.com/cepd/cepd/rules"
)

// Star stands among a query's columns for the fields of each row's event.
const Star = "*"

// Query is a query that loads.
type Query struct {
	// Rule has an id that no other has. It is a shadow, so that it can read every rule.
	Rule     engine.Rule
	Plan     *sql.Plan
	Warnings rules.Problems
}

// Lines splits a query as the places of its problems count it.
func Lines(text string) []string {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, charset.BOM))
	return strings.Split(text, "\n")
}

// Load checks a query as it would be checked in a rule. The source may be empty.
// The error is always [rules.Problems], with their places in the query.
func Load(text, source string, options rules.Options) (Query, error) {
	lines := Lines(text)
	if strings.TrimSpace(strings.Join(lines, "")) == "" {
		return Query{}, rules.Problems{{Line: 1, Column: 1, Message: "the query is empty; write one such as SELECT * FROM events"}}
	}
	id := "query"
	for n := 2; sql.Mentions(text, id) || slices.ContainsFunc(options.Rules, func(r engine.Rule) bool { return r.ID == id }); n++ {
		id = fmt.Sprint("query-", n)
	}
	head := "id: " + id + "\nshadow: true\n"
	if source != "" {
		head += fmt.Sprintf("source: %+q\n", source)
	}
	const indent = "  "
	head += fmt.Sprintf("sql: |%d\n", len(indent))
	inQuery := func(problems []rules.Problem) rules.Problems {
		for i := range problems {
			p := &problems[i]
			p.Line, p.Column = p.Line-strings.Count(head, "\n"), max(p.Column-len(indent), 1)
			if p.Line < 1 || p.Line > len(lines) {
				p.Line, p.Column = 0, 0
			}
			if strings.HasPrefix(p.Message, "there are several sources") { // a query has no key to add
				p.Message = "there are several sources; name one after FROM, or with --source: " + strings.Join(options.Sources, ", ")
			}
		}
		return problems
	}
	set, err := rules.Parse("", []byte(head+indent+strings.Join(lines, "\n"+indent)), options)
	if problems, failed := errors.AsType[rules.Problems](err); failed {
		return Query{}, inQuery(problems)
	}
	loaded := set.Rules[0]
	return Query{Rule: loaded.Rule, Plan: rule.QueryOf(loaded.Rule), Warnings: inQuery(loaded.Warnings)}, nil
}

// Columns returns the names of the query's columns in their order, with [Star] for those that only the events know.
func (q Query) Columns() (names []string) {
	for _, column := range q.Plan.Last().Columns {
		names = append(names, cmp.Or(column.Name, Star))
	}
	return names
}

// Row returns the columns of one of the query's records as a JSON object, or "" if the record is no row.
func (q Query) Row(r engine.Record) string {
	if r.Kind != engine.Match || r.Name != q.Rule.ID {
		return ""
	}
	return event.FromRaw(string(r.JSON)).Root().Member("data").Text
}

// WithInputs returns the query's rule, and those among others that it reads. Only the query gives records.
func (q Query) WithInputs(others []engine.Rule) []engine.Rule {
	needed := rule.AllWithInputs([]string{q.Rule.ID}, append(slices.Clip(others), q.Rule))
	for i := range needed {
		needed[i].NoReport = needed[i].ID != q.Rule.ID && needed[i].Feature == nil
	}
	return needed
}
