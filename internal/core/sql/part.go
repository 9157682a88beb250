package sql

// Part is as much of a query as one operator runs. It takes the source's events, a rule's matches or the rows of the part before it.
//
// An event that passes Filter goes to its Key, where the operator makes rows of it. Those that pass Having get Columns.
// The operator is Group, Over or Match. With none of them, each event is a row.
type Part struct {
	// At is where the operator is written.
	At
	// Fields are worked out for each event. Only a part with Match has any.
	Fields []Output
	// Filter and Key read the event. Filter may be nil. NULL is a key like any other.
	Filter Expr
	Key    []Expr

	// Group is GROUP BY a window. Its Having and Columns read Values, and no Column.
	Group *Window
	// Over is set if Aggregates have an Over, whose PARTITION BY is Key. Their frames may differ, and LAG is among them.
	// Having and Columns read the Columns of the current row, and Values of kind Aggregate.
	Over bool
	// Aggregates are those of Group or Over, each once. Their arguments and filters read the event.
	Aggregates []*Call
	// Match has its MEASURES in Having and Columns, which are written as measures are. So a Column without a Variable
	// reads the last row of the match, or under ALL ROWS the current one.
	Match *Match

	// Having may be nil. It only drops rows, and has no bearing on state or on AFTER MATCH SKIP.
	Having  Expr
	Columns []Output
}

// Output is an expression with a name. One without a name is an object, whose members are all columns.
type Output struct {
	Name string
	Expr Expr
}
