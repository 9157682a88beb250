package sql

import (
	"slices"
	"time"
)

// Plan is a query as it runs.
type Plan struct {
	// Table is the source or the rule that the first part reads.
	Table     Name
	ReadsRule bool
	// Times are the columns of Table that the query takes for its time, by naming them in ORDER BY or DESCRIPTOR.
	Times []*Column
	// Each of Parts reads the rows of the one before. There is at least one.
	Parts []*Part
	// RowTimes are the columns of the result that a further query can order by.
	RowTimes []string
}

// Last returns the part that makes the query's rows.
func (p *Plan) Last() *Part { return p.Parts[len(p.Parts)-1] }

// Part is as much of a query as one operator runs. Its events are the source's, a rule's records or the rows of the part before it.
//
// An event that passes Filter goes to its Key, where the operator makes rows of it. Those that pass Having get Columns.
// The operator is Group, Over or Match. With none of them, each event is a row.
type Part struct {
	// At is where the operator is written.
	At
	// Filter and Key read the event. Filter may be nil. NULL is a key like any other.
	Filter Expr
	Key    []Expr

	// Group is GROUP BY a window. Its Having and Columns read Values, and no Column.
	Group *Window
	// Over is set if Aggregates have an Over, whose PARTITION BY is Key. Their frames may differ, and LAG is among them.
	// Having and Columns read the Columns of the current row, and Values of kind Aggregate.
	Over bool
	// Aggregates are those of Group or Over, each once and in order of their text. Their arguments and filters read the event.
	Aggregates []*Call
	// Match has its MEASURES in Having and Columns, which are written as measures are. So a Column without a Variable
	// reads the last row of the match, or under ALL ROWS the current one.
	Match *Match

	// Having may be nil. It only drops rows, and has no bearing on state or on AFTER MATCH SKIP.
	Having  Expr
	Columns []Output
}

// Output is an expression with a name. One without a name is a Column that holds an object. Its members are columns too,
// unless another has their name.
type Output struct {
	Name string
	Expr Expr
}

// HasState reports whether the part has an operator.
func (p *Part) HasState() bool { return p.Group != nil || p.Over || p.Match != nil }

// Memory returns for how long an event bears on the part's rows, as far as its time limits say.
func (p *Part) Memory() (longest time.Duration) {
	if p.Group != nil {
		return p.Group.Size
	}
	if p.Match != nil {
		return p.Match.Within
	}
	for _, call := range p.Aggregates {
		longest = max(longest, call.Over.Frame.Range)
	}
	return longest
}

// Column returns the expression of the column with a name, or nil.
func (p *Part) Column(name string) Expr {
	if at := slices.IndexFunc(p.Columns, func(c Output) bool { return c.Name == name }); at >= 0 {
		return p.Columns[at].Expr
	}
	return nil
}

// Inline returns one of the part's results with the keys and aggregates that it reads in place of their Values.
func (p *Part) Inline(x Expr) Expr {
	return Rewrite(x, func(x Expr) Expr {
		switch v, _ := x.(*Value); {
		case v != nil && v.Kind == Aggregate:
			return p.Aggregates[v.Index]
		case v != nil && v.Kind == KeyPart:
			return p.Key[v.Index]
		}
		return nil
	})
}

// aggregate returns the value of a call, which it adds to Aggregates unless that has it.
func (p *Part) aggregate(c *Call, known map[string]int) *Value {
	text := c.String()
	if _, found := known[text]; !found {
		known[text], p.Aggregates = len(p.Aggregates), append(p.Aggregates, c)
	}
	return &Value{c.At, Aggregate, known[text]}
}

// sortAggregates makes the layout of the part's state independent of where the query names them, so that more edits keep it.
func (p *Part) sortAggregates() {
	texts := make([]string, len(p.Aggregates))
	for i, call := range p.Aggregates {
		texts[i] = call.String()
	}
	if slices.IsSorted(texts) {
		return
	}
	sorted, written, places := slices.Sorted(slices.Values(texts)), slices.Clone(p.Aggregates), make([]int, len(texts))
	for i, text := range texts {
		places[i], _ = slices.BinarySearch(sorted, text)
		p.Aggregates[places[i]] = written[i]
	}
	renumber := func(x Expr) Expr {
		if v, ok := x.(*Value); ok && v.Kind == Aggregate {
			return &Value{v.At, Aggregate, places[v.Index]}
		}
		return nil
	}
	p.Having = Rewrite(p.Having, renumber)
	for i := range p.Columns {
		p.Columns[i].Expr = Rewrite(p.Columns[i].Expr, renumber)
	}
}

// typeOf returns Timestamp or Interval for a result that is known to be one, and else "".
func (p *Part) typeOf(x Expr) Type {
	switch x := x.(type) {
	case *Literal:
		return literalTypes[x.Value.Kind]
	case *Column:
		return Type(when(x.isTime(), string(Timestamp)))
	case *Value:
		if x.Kind >= WindowStart {
			return Timestamp
		}
		return p.typeOf(p.Inline(x))
	case *Cast:
		return map[Type]Type{Timestamp: Timestamp, Date: Timestamp, Interval: Interval}[x.Type]
	case *Call:
		if slices.Contains(giveTimes, x.Name) {
			return Timestamp
		}
		if slices.Contains(keepTypes, x.Name) {
			return p.firstType(x.Args)
		}
	case *Operation:
		return p.typeOfOperation(x)
	}
	return ""
}

var (
	giveTimes = []string{"MATCH_ROWTIME", "TIMESTAMPADD", "DATE_TRUNC", "TO_TIMESTAMP", "TO_TIMESTAMP_LTZ", "DATE_FLOOR", "DATE_CEIL", "AT_TIMEZONE"}
	keepTypes = []string{
		"MIN", "MAX", "SUM", "AVG", "FIRST", "LAST", "PREV", "LAG", "FIRST_VALUE", "LAST_VALUE",
		"COALESCE", "IFNULL", "NVL", "NULLIF", "IF", "IFF", "GREATEST", "LEAST", "FLOOR", "CEIL", "CEILING", "ABS",
	}
)

func (p *Part) typeOfOperation(o *Operation) Type {
	switch o.Operator {
	case Add, Subtract:
		switch a, b := p.typeOf(o.Args[0]), p.typeOf(o.Args[1]); {
		case a == Interval && b == Interval, o.Operator == Subtract && (b == Timestamp || a == Timestamp && b != Interval):
			return Interval
		case a == Interval || b == Interval: // a field beside one is read as a timestamp
			return Timestamp
		}
	case Case, Negate, Multiply: // a condition has no such type
		return p.firstType(o.Args)
	case Divide:
		if p.typeOf(o.Args[1]) == "" {
			return p.typeOf(o.Args[0])
		}
	default:
	}
	return ""
}

func (p *Part) firstType(all []Expr) Type {
	for _, x := range all {
		if t := p.typeOf(x); t != "" {
			return t
		}
	}
	return ""
}
