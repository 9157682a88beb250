package rule

import (
	"slices"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/recognize"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/core/window"
)

// This file compiles what DEFINE and MEASURES read of a match's rows: A.price, PREV, FIRST, LAST, CLASSIFIER and aggregates.

// inMeasures stands in for the variable that is being defined.
const inMeasures = -1

type knownReading struct {
	index int
	leaf  cond.Leaf
}

// scope returns that of a variable's condition, or of the measures. In both, the offered event is the current row.
func (m *matchCompiler) scope(defined int) cond.SQLScope {
	return cond.SQLScope{Leaf: func(x sql.Expr) (cond.Leaf, bool) {
		if !m.isReading(x, defined) {
			return cond.Leaf{}, false
		}
		if call, ok := x.(*sql.Call); ok && defined != inMeasures {
			m.checkInDefine(call)
		}
		if each := m.forEachColumn(x); each != nil {
			return cond.InlineLeaf(each, m.scope(defined)), true
		}
		text := x.String()
		known, found := m.known[text]
		if !found {
			known.index = len(m.arguments)
			reading, argument, leaf := m.compileReading(x, cond.ValueLeaf(known.index))
			reading.Text, known.leaf = text, leaf
			m.known[text], m.spec.Readings, m.arguments = known, append(m.spec.Readings, reading), append(m.arguments, argument)
		}
		if defined != inMeasures && !slices.Contains(m.spec.Reads[defined], known.index) {
			m.spec.Reads[defined] = append(m.spec.Reads[defined], known.index)
		}
		return known.leaf, true
	}}
}

func (m *matchCompiler) isReading(x sql.Expr, defined int) bool {
	if column, ok := x.(*sql.Column); ok {
		return !column.Star && column.Variable != "" && (defined == inMeasures || !m.variablesOf(column.Variable)[defined])
	}
	return readsMatch(x) || defined == inMeasures && isFeature(x)
}

func readsMatch(x sql.Expr) bool {
	call, ok := x.(*sql.Call)
	return ok && (call.IsAggregate() || slices.Contains([]string{"PREV", "FIRST", "LAST", "CLASSIFIER", "MATCH_NUMBER", "MATCH_ROWTIME"}, call.Name))
}

func (m *matchCompiler) checkInDefine(call *sql.Call) {
	for x := range sql.All(call) {
		if inner, ok := x.(*sql.Call); ok && inner.Final {
			m.reportAt(inner.Offset(), "FINAL is not allowed in DEFINE, where the match is not complete; remove it")
		}
	}
	if call.Name == "MATCH_NUMBER" {
		m.reportAt(call.Offset(), "MATCH_NUMBER() is not supported in DEFINE, where older matches may be undecided; make it a measure, and test that in WHERE")
	}
}

// forEachColumn turns LAST(a + b) into LAST(a) + LAST(b), and returns nil for all but such a call of PREV, FIRST or LAST.
// Where there is no such row, the expression is then worked out from NULLs, as it is in Trino.
func (m *matchCompiler) forEachColumn(x sql.Expr) sql.Expr {
	var calls []sql.Call
	for _, names := range [][]string{{"PREV"}, {"FIRST", "LAST"}} {
		if call, ok := x.(*sql.Call); ok && slices.Contains(names, call.Name) && len(call.Args) > 0 {
			calls, x = append(calls, *call), call.Args[0]
		}
	}
	if len(calls) == 0 || readsItself(x) {
		return nil
	}
	m.variablesIn(x)
	return sql.Rewrite(x, func(x sql.Expr) sql.Expr {
		if !readsItself(x) {
			return nil
		}
		for _, call := range slices.Backward(calls) {
			call.Args = append([]sql.Expr{x}, call.Args[1:]...)
			x = &call
		}
		return x
	})
}

// readsItself reports whether x reads a row by itself, and not only through its operands.
func readsItself(x sql.Expr) bool {
	_, isColumn := x.(*sql.Column)
	return isColumn || isFeature(x) || readsMatch(x)
}

// compileReading also adds to the reading's leaf what is known of its value.
func (m *matchCompiler) compileReading(x sql.Expr, leaf cond.Leaf) (r recognize.Reading, a Argument, _ cond.Leaf) {
	call, _ := x.(*sql.Call)
	switch {
	case !readsMatch(x) || call.Name == "CLASSIFIER":
	case call.IsAggregate():
		return m.compileMatchAggregate(call, leaf)
	case call.Name == "MATCH_NUMBER":
		m.checkCall(call, 0, 0)
		return recognize.Reading{Func: recognize.MatchNumber, Variables: m.variablesOf("")}, a, leaf.As(event.Int)
	case call.Name == "MATCH_ROWTIME":
		m.checkCall(call, 0, 1)
		r.Decided, x = true, &sql.Column{At: call.At, Path: []string{"_time"}}
	default:
		r, x = m.navigation(call)
	}
	r.Variables, a.Value = m.variablesIn(x), m.sqlValue(x, m.rowScope())
	if r.Back > 0 && classifies(x) {
		if r.Func != recognize.Last || slices.Contains(r.Variables, false) {
			m.reportAt(call.Offset(), "PREV can look back at CLASSIFIER() only from the last row; write FIRST or LAST with an offset")
		}
		r.Offset, r.Back = r.Offset+r.Back, 0
	}
	return r, a, leaf.Of(a.Value)
}

// navigation returns the row that PREV, FIRST or LAST picks, and what is read of it.
func (m *matchCompiler) navigation(call *sql.Call) (r recognize.Reading, of sql.Expr) {
	if !m.checkCall(call, 1, 2) {
		return r, &sql.Literal{At: call.At}
	}
	of = call.Args[0]
	if call.Name != "PREV" {
		r.Offset, r.Final = m.offsetOf(call, 0), call.Final
		if call.Name == "FIRST" {
			r.Func = recognize.First
		}
		return r, of
	}
	if inner, ok := of.(*sql.Call); ok && (inner.Name == "FIRST" || inner.Name == "LAST") {
		r, of = m.navigation(inner)
	}
	r.Back = m.offsetOf(call, 1)
	return r, of
}

func (m *matchCompiler) offsetOf(call *sql.Call, usual int) int {
	if len(call.Args) < 2 {
		return usual
	}
	n, ok := call.Args[1].(*sql.Literal)
	if !ok || n.Value.Kind != event.Int || n.Value.Int() < 0 || n.Value.Int() > recognize.MaxValues {
		m.reportAt(call.Args[1].Offset(), "the offset of %s must be a whole number from 0 to %d, as in %[1]s(price, 2)", call.Name, recognize.MaxValues)
		return usual
	}
	return int(n.Value.Int())
}

// checkCall checks a call that is no aggregate.
func (m *matchCompiler) checkCall(call *sql.Call, least, most int) bool {
	switch count := len(call.Args); {
	case count < least || count > most:
		takes := [...]string{"no argument", "one argument at most", "a value, and may take an offset"}[most]
		m.reportAt(call.Offset(), "%s takes %s", call.Name, takes)
	case call.Distinct || call.Filter != nil:
		m.reportAt(call.Offset(), "%s is no aggregate, so it takes neither DISTINCT nor FILTER", call.Name)
	case (call.Running || call.Final) && call.Name != "FIRST" && call.Name != "LAST":
		m.reportAt(call.Offset(), "RUNNING and FINAL stand before FIRST, LAST or an aggregate, as in PREV(FINAL LAST(price))")
	default:
		return true
	}
	return false
}

func (m *matchCompiler) compileMatchAggregate(call *sql.Call, leaf cond.Leaf) (r recognize.Reading, a Argument, _ cond.Leaf) {
	plain := *call
	plain.Running, plain.Final = false, false
	r = recognize.Reading{Func: recognize.Aggregate, Aggregate: sqlAggregates[call.Name], Distinct: call.Distinct, Final: call.Final, Variables: m.variablesIn(call)}
	if !m.checkSQLAggregate(&plain) {
		return r, a, leaf
	}
	value, filter := call.Args[0], call.Filter
	if r.Aggregate.Func == window.Count {
		value, filter = counted(call)
	}
	if value != nil {
		a.Value = m.sqlValue(value, m.rowScope())
	}
	if filter != nil {
		a.Filter = m.sqlTest(filter, m.rowScope())
	}
	switch r.Aggregate.Func {
	case window.First, window.Last:
		m.reportAt(call.Offset(), "%s is not supported in MATCH_RECOGNIZE; write FIRST or LAST", call.Name)
	case window.Collect:
		r.Func = recognize.Collect
	default:
	}
	return r, a, m.aggregateLeaf(call, leaf, a.Value)
}

// variablesIn returns those whose rows an argument reads.
func (m *matchCompiler) variablesIn(argument sql.Expr) []bool {
	var names []string
	for x := range sql.All(argument) {
		if column, ok := x.(*sql.Column); ok && !slices.Contains(names, column.Variable) {
			names = append(names, column.Variable)
		}
	}
	if len(names) > 1 {
		m.reportAt(argument.Offset(), "the columns of one call must name the same variable, as in SUM(A.price * A.units); to mix variables, write a SUBSET or a call for each")
	}
	return m.variablesOf(append(names, "")[0])
}

func classifies(argument sql.Expr) bool {
	for x := range sql.All(argument) {
		if call, ok := x.(*sql.Call); ok && call.Name == "CLASSIFIER" {
			return true
		}
	}
	return false
}

// rowScope is that of an argument, which reads one row.
func (m *matchCompiler) rowScope() cond.SQLScope {
	return cond.SQLScope{Leaf: func(x sql.Expr) (cond.Leaf, bool) {
		switch call, _ := x.(*sql.Call); {
		case isFeature(x):
			return m.asField(x), true
		case !readsMatch(x):
			return cond.Leaf{}, false
		case call.Name != "CLASSIFIER":
			return cond.RefusedLeaf("%s cannot stand inside another call that reads the match; only PREV may hold FIRST or LAST, as in PREV(FIRST(A.price))", call.Name), true
		default:
			if m.checkCall(call, 0, 1) && len(call.Args) == 1 && !isVariable(call.Args[0]) {
				m.reportAt(call.Offset(), "CLASSIFIER takes nothing, or the name of a variable or a subset")
			}
			return cond.ValueLeaf(0).As(event.String), true
		}
	}}
}

// isVariable reports whether x is the argument of CLASSIFIER(A).
func isVariable(x sql.Expr) bool {
	column, ok := x.(*sql.Column)
	return ok && column.Star && column.Variable != ""
}
