package rule

import (
	"slices"
	"strings"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/core/window"
)

// sqlAggregates are those of GROUP BY and OVER.
var sqlAggregates = map[string]window.Aggregate{
	"COUNT": {Func: window.Count}, "SUM": {Func: window.Sum}, "AVG": {Func: window.Avg}, "MIN": {Func: window.Min}, "MAX": {Func: window.Max},
	"FIRST_VALUE": {Func: window.First}, "LAST_VALUE": {Func: window.Last}, "ARRAY_AGG": {Func: window.Collect},
	"STDDEV": {Func: window.Stddev}, "STDDEV_SAMP": {Func: window.Stddev}, "STDDEV_POP": {Func: window.Stddev, Population: true},
	"VARIANCE": {Func: window.Stddev, Variance: true}, "VAR_SAMP": {Func: window.Stddev, Variance: true},
	"VAR_POP": {Func: window.Stddev, Variance: true, Population: true},
}

// inPlaceOf says what to write for the aggregates of other systems.
var inPlaceOf = map[string]string{
	"COLLECT": "write ARRAY_AGG(x)", "LISTAGG": "write ARRAY_JOIN(ARRAY_AGG(x), ',')",
	"APPROX_COUNT_DISTINCT": "write COUNT(DISTINCT x), which is exact", "APPROX_DISTINCT": "write COUNT(DISTINCT x), which is exact",
	"APPROX_PERCENTILE": "a query's answers are exact; for an estimate, write a window rule with percentile(x, 99)",
	"RANK":              "write ROW_NUMBER(), which counts a partition's rows in order of time",
}

// compileSQLAggregate also returns the leaf that reads its result as the value of an index.
func (c *compiler) compileSQLAggregate(call *sql.Call, index int) (a Aggregate, leaf cond.Leaf) {
	leaf = cond.ValueLeaf(index)
	if !c.checkSQLAggregate(call) {
		return a, leaf
	}
	a.Aggregate, a.SQL = sqlAggregates[call.Name], true
	value, condition := call.Args[0], call.Filter
	if a.Func == window.Count {
		value, condition = counted(call)
	}
	if value != nil {
		a.Value = c.sqlValue(value, cond.SQLScope{})
	}
	if condition != nil {
		a.Condition = c.sqlTest(condition, cond.SQLScope{})
	}
	if a.Value != nil {
		a.Elements = a.Value.TimeKind()
	}
	if call.Distinct {
		a.Aggregate = withDistinct(a.Aggregate)
	}
	return a, c.aggregateLeaf(call, leaf, a.Value)
}

// aggregateLeaf gives the leaf that reads an aggregate of a value, which may be nil, its type and its secrecy.
func (c *compiler) aggregateLeaf(call *sql.Call, leaf cond.Leaf, value *cond.Expr) cond.Leaf {
	switch sqlAggregates[call.Name].Func {
	case window.Count:
		return leaf.As(event.Int)
	case window.Sum, window.Avg, window.Stddev:
		if value != nil && value.TimeKind() != event.Nil {
			c.reportAt(call.Offset(), "%s takes numbers; make one with TIMESTAMPDIFF(SECOND, earlier, later)", call.Name)
		}
		return leaf.Of(value).As(event.Int)
	case window.Collect:
		return leaf.Of(value).As(event.Nil)
	default:
		return leaf.Of(value)
	}
}

func (c *compiler) checkSQLAggregate(call *sql.Call) bool {
	before := len(c.problems)
	a, known := sqlAggregates[call.Name]
	switch at := call.Offset(); {
	case !known && inPlaceOf[call.Name] != "":
		c.reportAt(at, "%s is not supported; %s", call.Name, inPlaceOf[call.Name])
	case !known:
		c.reportAt(at, "%.64s is no aggregate; write one such as COUNT, SUM, AVG, MIN, MAX or STDDEV_SAMP", call.Name)
	case len(call.Args) == 0 || len(call.Args) > 1 && (a.Func != window.Count || !call.Distinct):
		c.reportAt(at, "%s takes 1 argument, not %d%s", call.Name, len(call.Args), map[bool]string{true: "; COUNT(*) counts rows"}[a.Func == window.Count])
	case call.Running || call.Final:
		c.reportAt(at, "RUNNING and FINAL belong in MATCH_RECOGNIZE; remove the word")
	case !call.Distinct:
	case a.Func == window.Stddev || strings.HasSuffix(call.Name, "_VALUE"):
		c.reportAt(at, "%s takes no DISTINCT; COUNT, SUM, AVG and ARRAY_AGG do", call.Name)
	case call.Over != nil && (a.Func == window.Sum || a.Func == window.Avg):
		c.reportAt(at, "%s(DISTINCT …) is not supported with OVER; use it with GROUP BY a window", call.Name)
	}
	return len(c.problems) == before
}

// counted returns what COUNT tells apart, if it has DISTINCT, and the rows that it counts. Either may be nil.
func counted(call *sql.Call) (value, condition sql.Expr) {
	if column, ok := call.Args[0].(*sql.Column); ok && column.Star && !call.Distinct {
		return nil, call.Filter
	}
	if call.Distinct && len(call.Args) == 1 {
		return call.Args[0], call.Filter
	}
	condition = call.Filter
	for _, arg := range call.Args {
		var known sql.Expr = &sql.Operation{At: call.At, Operator: sql.Not, Args: []sql.Expr{&sql.Operation{At: call.At, Operator: sql.IsNull, Args: []sql.Expr{arg}}}}
		if condition != nil {
			known = &sql.Operation{At: call.At, Operator: sql.And, Args: []sql.Expr{condition, known}}
		}
		condition = known
	}
	if call.Distinct {
		value = &sql.Operation{At: call.At, Operator: sql.Array, Args: call.Args}
	}
	return value, condition
}

func withDistinct(a window.Aggregate) window.Aggregate {
	switch a.Func {
	case window.Count:
		a.Func = window.Distinct
	case window.Sum, window.Avg:
		a.Func, a.OfMembers = window.Set, a.Func
	case window.Collect:
		a.Func = window.Set
	default:
	}
	return a
}

// nameAggregates gives the part's aggregates the names under which errors, explanations and inspections show them.
func (c *compiler) nameAggregates() {
	c.Aggregates = slices.Clip(c.Aggregates[:0])
	for _, call := range c.Part.Aggregates {
		c.Aggregates = append(c.Aggregates, Output{Name: call.String(), Expression: call.String()})
	}
}
