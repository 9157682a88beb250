package rule

import (
	"slices"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/core/window"
)

const day = 24 * time.Hour

// FrameProgram is the compiled form of a query with OVER.
type FrameProgram struct {
	Frames     *window.Frames
	Aggregates []Aggregate
	// Waits is set if a frame covers the later rows of a time, so that a row is known only when its time has passed.
	Waits bool
}

func (*FrameProgram) isProgram() {}

// frameCompiler has a frame for each of the program's aggregates. Those of the query come first.
type frameCompiler struct {
	*compiler
	program FrameProgram
	frames  []window.Frame
	// results read the query's aggregates. hidden read the calls that stand in those of LAG.
	results []cond.Leaf
	hidden  map[sql.Expr]cond.Leaf
}

func (c *compiler) compileOver() {
	f := &frameCompiler{compiler: c, hidden: map[sql.Expr]cond.Leaf{}}
	for _, call := range c.Part.Aggregates {
		f.results = append(f.results, f.add(call))
	}
	for i, call := range c.Part.Aggregates {
		if call.Name == "LAG" && len(call.Args) == 3 {
			f.results[i] = f.withDefault(call, f.results[i])
		}
	}
	c.nameAggregates()
	program := f.program
	program.Frames = window.CompileFrames(functionsOf(program.Aggregates), f.frames, min(c.ttl(), window.MaxSpan))
	c.Program, c.Interest = &program, Interest{Starts: []*cond.Expr{nil}, Changes: []*cond.Expr{nil}}
	c.compileRow(f.scope())
}

func (f *frameCompiler) scope() cond.SQLScope {
	return cond.SQLScope{Part: f.Part, Leaf: func(x sql.Expr) (cond.Leaf, bool) {
		if v, ok := x.(*sql.Value); ok {
			return f.results[v.Index], true
		}
		if f.program.Waits && isFeature(x) {
			return f.asField(x), true
		}
		leaf, ok := f.hidden[x]
		return leaf, ok
	}}
}

// asField has a feature read at the event's turn, and kept with the row while that waits.
func (c *compiler) asField(x sql.Expr) cond.Leaf {
	name := x.String()
	if !slices.ContainsFunc(c.Exprs.Fields, func(field Field) bool { return field.Name == name }) {
		c.Exprs.Fields = append(c.Exprs.Fields, Field{name, c.sqlValue(x, cond.SQLScope{})})
	}
	return cond.ComputedLeaf(name)
}

// add adds the aggregate of a call, and returns what reads it.
func (f *frameCompiler) add(call *sql.Call) (leaf cond.Leaf) {
	var a Aggregate
	frame, index := f.frameOf(call.Over), len(f.frames)
	switch call.Name {
	case "LAG":
		a, frame = f.lag(call)
		leaf = cond.ValueLeaf(index).Of(a.Value)
	case "ROW_NUMBER":
		if len(call.Args) > 0 || call.Filter != nil {
			f.reportAt(call.Offset(), "ROW_NUMBER takes no argument and no FILTER")
		}
		frame, leaf = window.Frame{Rows: true, Unbounded: true}, cond.ValueLeaf(index).As(event.Int)
	default:
		a, leaf = f.compileSQLAggregate(call, index)
	}
	f.program.Aggregates, f.frames, f.program.Waits = append(f.program.Aggregates, a), append(f.frames, frame), f.program.Waits || !frame.Rows
	return leaf
}

func (f *frameCompiler) frameOf(over *sql.Over) window.Frame {
	frame := over.Frame
	if frame.Count > window.MaxRows || frame.Range > window.MaxSpan {
		f.reportAt(over.Offset(), "a frame can reach back %d rows or %d days at most, or else be UNBOUNDED PRECEDING", window.MaxRows, window.MaxSpan/day)
	}
	if frame.Rows {
		return window.Frame{Rows: true, Unbounded: frame.Unbounded, Preceding: int64(frame.Count)}
	}
	return window.Frame{Unbounded: frame.Unbounded, Preceding: int64(frame.Range)}
}

func (f *frameCompiler) lag(call *sql.Call) (Aggregate, window.Frame) {
	a, frame := Aggregate{Aggregate: window.Aggregate{Func: window.First}}, window.Frame{Rows: true, Preceding: 1, Lag: true}
	if len(call.Args) == 0 || len(call.Args) > 3 || call.Distinct || call.Filter != nil {
		f.reportAt(call.Offset(), "LAG takes a value, and optionally a number of rows and a default, as in LAG(price, 1, 0)")
		return a, frame
	}
	if len(call.Args) > 1 {
		rows, ok := call.Args[1].(*sql.Literal)
		if !ok || rows.Value.Kind != event.Int || rows.Value.Bits > window.MaxRows {
			f.reportAt(call.Args[1].Offset(), "LAG needs a number of rows from 0 to %d here", window.MaxRows)
			return a, frame
		}
		frame.Preceding = rows.Value.Int()
	}
	a.Value = f.sqlValue(call.Args[0], cond.SQLScope{})
	return a, frame
}

// withDefault gives LAG's third argument where the row does not exist, which a LAG of TRUE tells from a row whose value is NULL.
func (f *frameCompiler) withDefault(call *sql.Call, lagged cond.Leaf) cond.Leaf {
	plain, exists := *call, *call
	plain.Args, exists.Args = call.Args[:2], []sql.Expr{&sql.Literal{At: call.At, Value: event.BoolValue(true)}, call.Args[1]}
	if len(f.problems) > 0 {
		return lagged
	}
	f.hidden[&plain], f.hidden[&exists] = lagged, f.add(&exists)
	return cond.InlineLeaf(&sql.Operation{At: call.At, Operator: sql.Case, Args: []sql.Expr{&exists, &plain, call.Args[2]}}, f.scope())
}
