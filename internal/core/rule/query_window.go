package rule

import (
	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/core/window"
)

// These follow a window's aggregates among the values that its expressions read. Only a query reads those after the first.
const (
	TestTime = iota
	WindowStart
	WindowEnd
	WindowTime
)

// compileGroup makes a window rule of GROUP BY.
func (c *compiler) compileGroup() {
	program := &WindowProgram{}
	var results, keys []cond.Leaf
	for i, call := range c.Part.Aggregates {
		a, leaf := c.compileSQLAggregate(call, i)
		program.Aggregates, results = append(program.Aggregates, a), append(results, leaf)
	}
	// A key is text, so a window also keeps each part that was of another type.
	for i, part := range c.Part.Key {
		a := Aggregate{Aggregate: window.Aggregate{Func: window.First, SkipsText: true}, Value: c.sqlValue(part, cond.SQLScope{})}
		keys = append(keys, cond.KeyLeaf(i, len(program.Aggregates)).Of(a.Value))
		program.Aggregates = append(program.Aggregates, a)
	}
	c.nameAggregates()
	c.Window = c.windowOf(c.Part.Group)
	if len(c.problems) == 0 {
		program.Windows, c.problems = window.Compile(window.Spec(*c.Window), functionsOf(program.Aggregates), window.Options{})
	}
	c.Program, c.Interest = program, Interest{Starts: []*cond.Expr{nil}, Changes: []*cond.Expr{nil}}
	c.compileRow(cond.SQLScope{Part: c.Part, Leaf: func(x sql.Expr) (cond.Leaf, bool) {
		switch v, ok := x.(*sql.Value); {
		case !ok && isFeature(x):
			return cond.RefusedLeaf("a window has no single event, so a feature cannot be read; put it in an aggregate, as in LAST_VALUE(%s)", x), true
		case !ok:
			return cond.Leaf{}, false
		case v.Kind == sql.Aggregate:
			return results[v.Index], true
		case v.Kind == sql.KeyPart:
			return keys[v.Index], true
		default:
			return cond.ValueLeaf(len(program.Aggregates) + WindowStart + int(v.Kind-sql.WindowStart)).As(event.Time), true
		}
	}})
}

// isFeature reports whether x is a read of a feature, or of one of its aggregates.
func isFeature(x sql.Expr) bool {
	if member, ok := x.(*sql.Member); ok {
		x = member.Of
	}
	call, ok := x.(*sql.Call)
	return ok && call.Name == "FEATURE"
}

func (c *compiler) windowOf(w *sql.Window) *Window {
	switch {
	case w.Size > window.MaxSpan:
		c.reportAt(w.Offset(), "a window can last %d days at most", window.MaxSpan/day)
	case w.Slide > w.Size:
		c.reportAt(w.Offset(), "the slide is longer than the window, so rows would fall between windows; HOP takes the slide first, and then the size")
	case w.Kind == sql.Hop && w.Size/w.Slide > window.MaxWindows:
		c.reportAt(w.Offset(), "a row would lie in more than %d windows; write a longer slide, or OVER with a RANGE", window.MaxWindows)
	}
	switch w.Kind {
	case sql.Session:
		return &Window{Session: w.Size}
	case sql.Hop:
		return &Window{Sliding: w.Size, Every: w.Slide, Offset: w.Shift % w.Slide}
	default:
		return &Window{Tumbling: w.Size, Offset: w.Shift % w.Size}
	}
}
