package sql

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/pattern"
)

// windowParameters are those after the time. An OFFSET may be left out.
var windowParameters = map[WindowKind][]string{Tumble: {"SIZE", "OFFSET"}, Hop: {"SLIDE", "SIZE", "OFFSET"}, Session: {"GAP"}}

// setLengths takes the arguments after the time.
func (w *Window) setLengths(args []Expr) *pattern.Problem {
	parameters := windowParameters[w.Kind]
	needed := slices.DeleteFunc(slices.Clone(parameters), func(name string) bool { return name == "OFFSET" })
	if len(args) < len(needed) || len(args) > len(parameters) {
		return problemAt(w.At, "%s takes its %s after the time, as in INTERVAL '5' MINUTE", w.Kind, strings.ToLower(strings.Join(needed, " and its ")))
	}
	for i, x := range args {
		sign := time.Duration(1)
		if o, ok := x.(*Operation); ok && o.Operator == Negate {
			sign, x = -1, o.Args[0]
		}
		l, ok := x.(*Literal)
		if !ok || l.Value.Kind != event.Duration {
			return problemAt(At(x.Offset()), "expected an interval such as INTERVAL '5' MINUTE")
		}
		length := sign * time.Duration(l.Value.Int())
		if length <= 0 && i < len(needed) {
			return problemAt(l.At, "a window's %s must be longer than zero", strings.ToLower(parameters[i]))
		}
		*map[string]*time.Duration{"SIZE": &w.Size, "GAP": &w.Size, "SLIDE": &w.Slide, "OFFSET": &w.Shift}[parameters[i]] = length
	}
	return nil
}

// windowed returns the rows of a window function.
func (s *splitter) windowed(r relation, written *Window) relation {
	s.requireNoWindow(r)
	r = s.withOperator(r, written.At)
	s.requireTime(r, written.time)
	w := *written
	w.partitionBy = s.resolveAll(r, w.partitionBy, "PARTITION BY")
	r.window = &w
	r.columns = slices.DeleteFunc(slices.Clone(r.columns), func(c column) bool { return slices.Contains(windowColumns, c.name) })
	for i, name := range windowColumns {
		r.columns = append(r.columns, column{name: name, expr: &Value{At: w.At, Kind: WindowStart + ValueKind(i)}})
	}
	return r
}

func (s *splitter) requireNoWindow(r relation) {
	if r.window != nil {
		s.fail(r.window.At, "%s without an aggregation is not supported; add GROUP BY window_start, window_end", r.window.Kind)
	}
}

func (s *splitter) group(r relation, q *Query) relation {
	by, older := s.takeOlderWindow(q.GroupBy)
	switch {
	case older != nil:
		s.requireNoWindow(r)
		r = s.withOperator(r, older.At)
		s.requireTime(r, older.time)
		r.window = older
	case r.window == nil && s.groupsByInnerWindow(r, by):
		r = s.inSameWindow(r, At(by[0].Offset()))
	case r.window == nil && s.part().Group != nil:
		s.fail(At(by[0].Offset()), "GROUP BY without a window is not supported; to group the rows of a window again, "+
			"select its window_time, and read it with TABLE(TUMBLE(TABLE inner, DESCRIPTOR(window_time), INTERVAL '1' HOUR))")
		return r
	case r.window == nil:
		s.fail(At(by[0].Offset()), "GROUP BY without a window is not supported, since a stream has no end; "+
			"add TUMBLE(ts, INTERVAL '1' MINUTE), or for a running total write SUM(x) OVER (PARTITION BY k ORDER BY ts)")
		return r
	}
	g := grouping{splitter: s, query: q, input: r, older: older, aggregates: map[string]int{}}
	g.setKey(by)
	p, filter := s.part(), s.part().Filter
	p.Group, p.Filter = r.window, nil
	for _, x := range conjuncts(filter) {
		if readsWindow(x) {
			p.Having = and(p.Having, g.overGroups(x))
		} else {
			p.Filter = and(p.Filter, x)
		}
	}
	for _, item := range q.Items {
		if c, ok := item.Expr.(*Column); ok && c.Star {
			s.fail(c.At, "* has no meaning after GROUP BY; name the columns of the group, and aggregates")
		}
	}
	grouped := s.project(relation{columns: []column{{timeName, &Value{At: p.At, Kind: WindowTime}, true}}}, q.Items, g.result)
	s.where(g.result(withAliases(q)))
	return grouped
}

// groupsByInnerWindow reports whether GROUP BY names the start of the last part's TUMBLE.
func (s *splitter) groupsByInnerWindow(r relation, by []Expr) bool {
	isStart := func(x Expr) bool { v, ok := x.(*Value); return ok && v.Kind == WindowStart }
	return s.part().Group != nil && s.part().Group.Kind == Tumble && slices.ContainsFunc(s.resolveAll(r, by, "GROUP BY"), isStart)
}

// inSameWindow returns the rows of the last part, each in the window that has made it.
func (s *splitter) inSameWindow(r relation, at At) relation {
	w := *s.part().Group
	next := s.withOperator(r, at)
	for i, c := range r.columns {
		if v, ok := c.expr.(*Value); ok && v.Kind >= WindowStart {
			next.columns[i].expr = c.expr
		}
	}
	next.window = &w
	return next
}

// takeOlderWindow separates TUMBLE(ts, …) and its like from the rest of GROUP BY.
func (s *splitter) takeOlderWindow(groupBy []Expr) (rest []Expr, w *Window) {
	for _, x := range groupBy {
		c, ok := x.(*Call)
		switch {
		case !ok || windowParameters[WindowKind(c.Name)] == nil:
			rest = append(rest, x)
		case w != nil:
			s.fail(c.At, "GROUP BY takes one window; group by the other in a query that reads this one")
		default:
			w = s.olderWindow(c, WindowKind(c.Name))
		}
	}
	return rest, w
}

func (s *splitter) olderWindow(c *Call, kind WindowKind) *Window {
	w := &Window{At: c.At, Kind: kind, time: c}
	if len(c.Args) > 0 {
		w.time = c.Args[0]
	}
	if problem := w.setLengths(c.Args[min(1, len(c.Args)):]); problem != nil {
		s.fail(At(problem.Offset), "%s", problem.Message)
	}
	return w
}

func conjuncts(x Expr) []Expr {
	if o, ok := x.(*Operation); ok && o.Operator == And {
		return append(conjuncts(o.Args[0]), conjuncts(o.Args[1])...)
	}
	if x == nil {
		return nil
	}
	return []Expr{x}
}

func readsWindow(x Expr) bool {
	return !walk(x, func(x Expr) bool { _, isValue := x.(*Value); return !isValue })
}

// withAliases returns HAVING, in which a name outside an aggregate may be that of a column of the result.
func withAliases(q *Query) Expr {
	return Rewrite(q.Having, func(x Expr) Expr {
		if c, ok := x.(*Call); ok && c.IsAggregate() {
			return c
		}
		c, ok := x.(*Column)
		if !ok || len(c.Path) != 1 || slices.ContainsFunc(q.GroupBy, func(by Expr) bool { key, ok := by.(*Column); return ok && slices.Equal(key.Path, c.Path) }) {
			return nil
		}
		if at := slices.IndexFunc(q.Items, func(item Item) bool { return item.Name.Text == c.Path[0] }); at >= 0 {
			return q.Items[at].Expr
		}
		return nil
	})
}

// grouping turns expressions over rows into expressions over their group.
type grouping struct {
	*splitter
	query *Query
	input relation
	older *Window // nil for a window function
	// keys and aggregates have indexes, by text.
	keys, aggregates map[string]int
	// keySizes has how many terms each key has. Only an expression of such a size is printed, as each level of a deep one would be.
	keySizes   map[int]bool
	largestKey int
}

func (g *grouping) setKey(by []Expr) {
	p, w, bounds := g.part(), g.input.window, map[ValueKind]bool{}
	g.keys, g.keySizes = map[string]int{}, map[int]bool{}
	for _, x := range g.resolveAll(g.input, by, "GROUP BY") {
		if g.problem != nil {
			return
		}
		_, known := g.keys[x.String()]
		_, isLiteral := x.(*Literal)
		switch v, _ := x.(*Value); {
		case v != nil:
			bounds[v.Kind] = true
		case isLiteral || readsWindow(x):
			g.fail(At(x.Offset()), "GROUP BY takes no position, constant or formula of the window's bounds; name a column")
		case !known:
			size := sizeUpTo(x, maxNodes)
			g.keys[x.String()], p.Key = len(p.Key), append(p.Key, x)
			g.keySizes[size], g.largestKey = true, max(g.largestKey, size)
		}
	}
	switch {
	case g.older != nil:
	case !bounds[WindowStart] || !bounds[WindowEnd]:
		g.fail(At(by[0].Offset()), "GROUP BY without the window is not supported, since a stream has no end; add window_start, window_end")
	case w.Kind == Session && g.problem == nil && keyText(w.partitionBy) != keyText(p.Key):
		g.fail(w.At, "a session's PARTITION BY must be the columns of GROUP BY; write PARTITION BY (%.200s) after the table", join(p.Key, ", "))
	}
}

// keyText is the same for keys that split rows alike.
func keyText(key []Expr) string {
	var texts []string
	for _, x := range key {
		texts = append(texts, x.String())
	}
	slices.Sort(texts)
	return strings.Join(slices.Compact(texts), ", ")
}

// result takes an expression as it is written.
func (g *grouping) result(x Expr) Expr {
	if !g.spend(x) {
		return x
	}
	return g.overGroups(g.resolve(g.input, Rewrite(x, g.bound), ""))
}

// boundSuffixes end the functions that stand for windowColumns.
var boundSuffixes = []string{"START", "END", "ROWTIME"}

// bound replaces TUMBLE_START and its like.
func (g *grouping) bound(x Expr) Expr {
	c, ok := x.(*Call)
	if !ok {
		return nil
	}
	name, suffix, _ := strings.Cut(c.Name, "_")
	at := slices.Index(boundSuffixes, suffix)
	if at < 0 || windowParameters[WindowKind(name)] == nil {
		return nil
	}
	if w := g.olderWindow(c, WindowKind(name)); g.older == nil {
		g.fail(c.At, "%s belongs with GROUP BY %s(…); after a window function, write %s", c.Name, name, windowColumns[at])
	} else if w.String() != g.older.String() || w.time.String() != g.older.time.String() {
		g.fail(c.At, "%s must have the kind and the arguments of the window in GROUP BY", c.Name)
	}
	return &Value{At: c.At, Kind: WindowStart + ValueKind(at)}
}

// overGroups takes a resolved expression.
func (g *grouping) overGroups(whole Expr) Expr {
	return Rewrite(whole, func(x Expr) Expr {
		if g.problem != nil {
			return x
		}
		if g.keySizes[sizeUpTo(x, g.largestKey+1)] {
			if at, found := g.keys[x.String()]; found {
				return &Value{At(x.Offset()), KeyPart, at}
			}
		}
		if column, ok := x.(*Column); ok {
			g.refuseColumn(whole, column)
		}
		c, ok := x.(*Call)
		if !ok || !c.IsAggregate() {
			return nil
		}
		for below := range All(c) {
			if inner, ok := below.(*Call); ok && inner != c && inner.IsAggregate() {
				g.fail(inner.At, "an aggregate cannot be within another; work it out in a subquery")
			} else if _, ok := below.(*Value); ok {
				g.fail(c.At, "the window's bounds cannot be within an aggregate; use them outside it, as in MAX(ts) - window_start")
			}
		}
		return g.part().aggregate(c, g.aggregates)
	})
}

// refuseColumn reports a column that is neither in the key nor in an aggregate.
func (g *grouping) refuseColumn(whole Expr, column *Column) {
	if at := slices.Index(windowColumns, strings.ToLower(strings.Join(column.Path, "."))); at >= 0 && g.older != nil {
		g.fail(column.At, "GROUP BY %s(…) makes no column %s; write %[1]s_%[3]s(…) with the same arguments", g.older.Kind, windowColumns[at], boundSuffixes[at])
		return
	}
	for _, item := range g.query.Items {
		if walk(item.Expr, func(x Expr) bool { return x.Offset() != column.Offset() }) {
			continue
		}
		for _, by := range g.query.GroupBy {
			if key, ok := by.(*Column); ok && len(key.Path) == 1 && key.Path[0] == item.Name.Text {
				g.fail(key.At, "GROUP BY reads %.80s from the input, not from the result; write %.200s here too", key, item.Expr)
			}
		}
	}
	g.fail(column.At, "%s%.80s has many values in a group; add it to GROUP BY, or put it in an aggregate such as MAX", blameCall(whole, column), column)
}

// blameCall names the innermost call around a column, which may be a misspelt aggregate or one of another system.
func blameCall(whole Expr, column *Column) (text string) {
	for x := range All(whole) {
		if c, ok := x.(*Call); ok && !walk(c, func(below Expr) bool { return below != column }) {
			text = fmt.Sprintf("%.64s is no aggregate%s, and ", c.Name, guess(c.Name, aggregates))
		}
	}
	return text
}
