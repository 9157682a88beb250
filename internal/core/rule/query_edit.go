package rule

import (
	"fmt"
	"slices"

	"github.com/cepd/cepd/internal/core/sql"
)

// queryResetReason is ResetReason where either rule is a query. Its parts keep their state all together, or not at all.
func queryResetReason(r, old Rule) string {
	if r.SQL != "" && old.SQL != "" && r.Filter != old.Filter {
		return "the filter changed"
	}
	if r.SQL == old.SQL {
		return ""
	}
	next, last := QueryOf(r), QueryOf(old)
	switch {
	case next == nil || last == nil:
		return "the kind of rule changed"
	case next.ReadsRule != last.ReadsRule || next.ReadsRule && next.Table.Text != last.Table.Text:
		return "FROM changed"
	case len(next.Parts) != len(last.Parts):
		return "the number of stages changed"
	}
	for i, part := range next.Parts {
		if reason := partResetReason(part, last.Parts[i]); reason != "" {
			return reason
		}
		if !sameInputs(next.Parts[:i], last.Parts[:i], stateExprs(part)) {
			return "a column of an inner query that WHERE, a key or an aggregate reads changed"
		}
		if i > 0 && keepsRows(part) && !givesAll(last.Parts[i-1], next.Parts[i-1]) {
			return "an inner query has a new column, which the rows that are kept lack"
		}
	}
	return ""
}

func partResetReason(next, old *sql.Part) string {
	differ := func(a, b any) bool { return fmt.Sprintf("%q", a) != fmt.Sprintf("%q", b) }
	switch {
	case next.Over != old.Over || (next.Group == nil) != (old.Group == nil) || (next.Match == nil) != (old.Match == nil):
		return "the kind of query changed"
	case differ(next.Filter, old.Filter):
		return "WHERE changed"
	case differ(next.Key, old.Key):
		return "the key changed"
	case next.Group != nil && differ(next.Group, old.Group):
		return "the window changed"
	case differ(next.Aggregates, old.Aggregates):
		return "the aggregates changed"
	case next.Match == nil:
		return ""
	case differ(next.Match.Pattern, old.Match.Pattern):
		return "the pattern changed"
	case !slices.EqualFunc(next.Match.Subsets, old.Match.Subsets, sameSubset):
		return "SUBSET changed"
	case differ(next.Match.Skip, old.Match.Skip):
		return "AFTER MATCH SKIP changed"
	}
	return ""
}

func sameSubset(a, b sql.Subset) bool {
	return a.Name == b.Name && slices.Equal(a.Variables, b.Variables)
}

// stateExprs returns the expressions whose results a part's state is made of.
func stateExprs(p *sql.Part) []sql.Expr {
	all := append(slices.Clip(p.Key), p.Filter)
	for _, call := range p.Aggregates {
		all = append(all, call)
	}
	return all
}

func keepsRows(p *sql.Part) bool { return p.Match != nil || p.Over }

// sameInputs reports whether the columns that some expressions read of the last of the inner parts mean what they did.
func sameInputs(next, old []*sql.Part, readers []sql.Expr) bool {
	for i := len(next) - 1; i >= 0; i-- {
		var read []sql.Expr
		for _, column := range next[i].Columns {
			if !slices.ContainsFunc(readers, func(x sql.Expr) bool { return sql.Reads(x, column.Name) }) {
				continue
			}
			if before := old[i].Column(column.Name); before == nil || before.String() != column.Expr.String() {
				return false
			}
			read = append(read, column.Expr)
		}
		readers = read
	}
	return true
}

func givesAll(p, other *sql.Part) bool {
	return !slices.ContainsFunc(other.Columns, func(column sql.Output) bool { return p.Column(column.Name) == nil })
}
