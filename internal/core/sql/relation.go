package sql

import (
	"slices"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/text/suggest"
)

// This file gives names their meaning.

const timeName = "_time"

var literalTypes = map[event.Kind]Type{event.Time: Timestamp, event.Duration: Interval}

func (c *Column) isTime() bool { return len(c.Path) == 1 && c.Path[0] == timeName }

// relation is the rows that a level of a query gives, with each column as an expression in the results of the last part so far.
type relation struct {
	// name may come before a column's.
	name    string
	columns []column
	// field gives a column that is not among columns, or with no path an object of all such. It is nil unless an event's fields show through.
	field func(at At, path []string) Expr
	// window is a window function that GROUP BY has yet to take.
	window *Window
}

// column without a name stands where * shows the fields of the event.
type column struct {
	name string
	expr Expr
	// hidden leaves it out of *.
	hidden bool
}

func (r relation) index(name string) int {
	return slices.IndexFunc(r.columns, func(c column) bool { return c.name == name })
}

// tableRelation returns the columns of the source or the rule.
func (s *splitter) tableRelation(name Name) relation {
	s.plan.Table, s.plan.ReadsRule = name, name.Text != DefaultSource && name.Text != s.source.Name
	s.plan.Parts = []*Part{{At: name.At}}
	r := relation{name: name.Text, field: s.sourceField, columns: []column{{}, {timeName, &Column{At: name.At, Path: []string{timeName}}, true}}}
	if s.plan.ReadsRule {
		r.field = s.recordField
	}
	return r
}

func (s *splitter) isNamedTime(path []string) bool {
	return slices.ContainsFunc(s.plan.Times, func(c *Column) bool { return slices.Equal(c.Path, path) })
}

func (s *splitter) sourceField(at At, path []string) Expr {
	own, time := &Column{At: at, Path: path}, &Column{At: at, Path: []string{timeName}}
	place := slices.Index(s.source.Times, strings.Join(path, "."))
	switch {
	case s.isNamedTime(path), place == 0 && len(s.source.Times) == 1:
		return time
	case place < 0:
		return own
	}
	isOther := operation(at, IsNull, own)
	for _, earlier := range s.source.Times[:place] {
		isOther = operation(at, Or, isOther, operation(at, Not, operation(at, IsNull, &Column{At: at, Path: []string{earlier}})))
	}
	maybe := operation(at, Case, isOther, own, time)
	s.maybeTimes[maybe] = own
	return maybe
}

// recordField reads a rule's data, unless the name can only be meant as a part of the record.
func (s *splitter) recordField(at At, path []string) Expr {
	switch {
	case len(path) == 0:
		return &Column{At: at, Path: []string{"data"}}
	case len(path) > 1 && path[0] == "_record":
		path = path[1:]
	case len(path) == 1 && path[0] == "key", len(path) > 1 && slices.Contains([]string{"data", "events", "labels", "window"}, path[0]):
	default:
		path = append([]string{"data"}, path...)
	}
	var x Expr = &Column{At: at, Path: path}
	if s.isNamedTime(path) {
		x = &Cast{At: at, Value: x, Type: Timestamp}
	}
	return x
}

// lookUp returns what a column stands for.
func (s *splitter) lookUp(r relation, c *Column) Expr {
	path := r.unqualified(c.Path)
	at := r.index(path[0])
	if at < 0 && !c.quoted { // only the event's own names have one spelling
		at = slices.IndexFunc(r.columns, func(known column) bool {
			return strings.EqualFold(known.name, path[0]) && (r.field == nil || slices.Contains(windowColumns, known.name))
		})
	}
	switch {
	case at >= 0:
		return member(c.At, r.columns[at].expr, path[1:])
	case r.field != nil:
		return r.field(c.At, path)
	}
	var names []string
	for _, known := range r.columns {
		if !known.hidden {
			names = append(names, known.name)
		}
	}
	s.fail(c.At, "there is no column %.64q here%s; the columns are %.300s", path[0], guess(path[0], names), strings.Join(names, ", "))
	return c
}

// unqualified returns a column's path without the name of its table.
func (r relation) unqualified(path []string) []string {
	if len(path) > 1 && r.index(path[0]) < 0 && r.isNamed(path[0]) {
		return path[1:]
	}
	return path
}

func (r relation) isNamed(name string) bool { return strings.EqualFold(r.name, name) }

func guess(name string, known []string) string {
	nearest := suggest.Nearest(name, known)
	return when(nearest != "", " (did you mean "+nearest+"?)")
}

func member(at At, x Expr, path []string) Expr {
	if c, ok := x.(*Column); ok {
		return &Column{At: at, Variable: c.Variable, Path: slices.Concat(c.Path, path)}
	}
	for _, name := range path {
		x = &Member{at, x, name}
	}
	return x
}

// resolve replaces the columns of an expression, which may be nil. place is where it stands, if no aggregate may.
func (s *splitter) resolve(r relation, x Expr, place string) Expr {
	if !s.spend(x) {
		return x
	}
	resolved := Rewrite(x, func(x Expr) Expr {
		switch x := x.(type) {
		case *Column:
			if x.Star {
				return x
			}
			return s.lookUp(r, x)
		case *Call:
			s.checkCall(x, place)
		}
		return nil
	})
	s.checkStars(x)
	if !s.spend(resolved) {
		return x
	}
	return resolved
}

func (s *splitter) resolveAll(r relation, all []Expr, place string) (resolved []Expr) {
	for _, x := range all {
		resolved = append(resolved, s.resolve(r, x, place))
	}
	return resolved
}

var navigations = []string{"PREV", "FIRST", "LAST", "CLASSIFIER", "MATCH_NUMBER", "MATCH_ROWTIME"}

func (s *splitter) checkCall(c *Call, place string) {
	switch {
	case slices.Contains(navigations, c.Name) || c.Running || c.Final:
		s.fail(c.At, "%.80s belongs in the MEASURES or DEFINE of MATCH_RECOGNIZE; elsewhere, look back with LAG(x) OVER (PARTITION BY k ORDER BY ts)", c)
	case c.Over != nil:
		s.fail(c.At, "OVER is allowed only in the columns of a SELECT without GROUP BY, and not within another; work it out in a subquery, and read its column here")
	case c.Name == "LAG" || c.Name == "ROW_NUMBER":
		s.fail(c.At, "%s needs OVER (PARTITION BY k ORDER BY ts)", c.Name)
	case c.IsAggregate() && place == inSelect:
		s.fail(c.At, "%s needs a window, since a stream has no end; add GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE), or OVER (PARTITION BY k ORDER BY ts)", c.Name)
	case c.IsAggregate() && place != "":
		s.fail(c.At, "%s is not allowed in %s; test it in HAVING, or work it out in a subquery", c.Name, place)
	}
}

// checkStars allows * only as the argument of COUNT.
func (s *splitter) checkStars(x Expr) {
	var counted Expr
	for x := range All(x) {
		if c, ok := x.(*Call); ok && c.Name == "COUNT" && len(c.Args) == 1 && !c.Distinct {
			counted = c.Args[0]
		} else if c, ok := x.(*Column); ok && c.Star && x != counted {
			s.fail(c.At, "* stands only alone in SELECT, or in COUNT(*); name a column")
		}
	}
}

// withOperator returns the same rows as the events of a part that has no operator yet. It begins one if it has to.
func (s *splitter) withOperator(r relation, at At) relation {
	if s.part().HasState() {
		r = s.nextPart(r)
	}
	s.part().At = at
	return r
}

// nextPart ends the last part, and returns its rows as the events of a new one.
func (s *splitter) nextPart(r relation) relation {
	const most = 16
	inner := s.part()
	if len(s.plan.Parts) == most {
		s.fail(inner.At, "the query has over %d windows, frames and patterns in a row; simplify it", most)
	}
	s.plan.Parts = append(s.plan.Parts, &Part{At: inner.At})
	next := relation{name: r.name, columns: slices.Clone(r.columns)}
	for i, c := range r.columns {
		if c.name != "" {
			next.columns[i].expr = s.handOn(inner, c.name, c.expr)
		}
	}
	if r.field != nil {
		next.field = func(at At, path []string) Expr {
			return member(at, s.handOn(inner, strings.Join(path, "_"), r.field(at, path)), nil)
		}
	}
	return next
}

// handOn makes an expression a column of a part's rows, and returns how the next part reads it.
func (s *splitter) handOn(inner *Part, name string, x Expr) Expr {
	if name == "" || name[0] == '_' { // _time and the like would be the row's own
		name = "row" + name
	}
	given := name
	for n := 2; ; n++ {
		known := inner.Column(given)
		if known == nil {
			inner.Columns = append(inner.Columns, Output{given, x})
		}
		if known == nil || s.problem != nil || known.String() == x.String() {
			break
		}
		given = name + "_" + strconv.Itoa(n)
	}
	if len(inner.Columns) > maxListed {
		s.fail(At(x.Offset()), "an inner query gives over %d columns; use fewer", maxListed)
	}
	read := &Column{At: At(x.Offset()), Path: []string{given}}
	if t := inner.typeOf(x); t != "" && s.maybeTimes[x] == nil {
		return &Cast{At: read.At, Value: read, Type: t}
	}
	return read
}

// origin follows one of the last part's results back through the parts that only hand it on.
// It returns nil for a column of a pattern's rows, which come when it has matched and not at their own time.
func (s *splitter) origin(x Expr) Expr {
	for i := len(s.plan.Parts) - 1; ; i-- {
		if cast, ok := x.(*Cast); ok && cast.Type == Timestamp && i > 0 {
			x = cast.Value
		}
		c, isColumn := x.(*Column)
		switch {
		case s.maybeTimes[x] != nil:
			return s.maybeTimes[x]
		case isColumn && (s.plan.Parts[i].Match != nil || i > 0 && len(c.Path) != 1):
			return nil
		case !isColumn || i == 0:
			return x
		}
		x = s.plan.Parts[i-1].Column(c.Path[0])
	}
}

// isRowTime reports whether rows are taken in the order of an expression.
func (s *splitter) isRowTime(x Expr) bool {
	switch x := s.origin(x).(type) {
	case *Column:
		return x.isTime()
	case *Value:
		return x.Kind == WindowTime
	case *Call:
		return x.Name == "MATCH_ROWTIME"
	case *Cast:
		c, ok := x.Value.(*Column)
		return ok && s.isNamedTime(c.Path)
	}
	return false
}

// requireTime checks what ORDER BY or DESCRIPTOR names. A column of the table is taken for its time.
func (s *splitter) requireTime(r relation, written Expr) {
	x := s.resolve(r, written, "ORDER BY")
	if s.problem != nil || s.isRowTime(x) {
		return
	}
	if c, ok := s.origin(x).(*Column); ok {
		s.newTimes = append(s.newTimes, &Column{At: At(written.Offset()), Path: c.Path})
		return
	}
	s.fail(At(written.Offset()), "rows come in the order of their time, and %.80s is not that; name the source's time field, _time, "+
		"or an inner query's window_time or MATCH_ROWTIME()", written)
}
