package sql

import (
	"cmp"
	"slices"
	"strings"

	"github.com/cepd/cepd/pattern"
)

// DefaultSource is a name for the rule's source, whatever that is called.
const DefaultSource = "events"

// Source is what is known of a rule's source. Any other name in FROM is a rule's.
type Source struct {
	Name string
	// The first of Times that an event has is its time field. Only a single one may have dots.
	Times []string
}

// maxNodes bounds a query's expressions together, once each column has been replaced by what it stands for.
const maxNodes = 200_000

const tooLarge = "the query has over %d terms once its columns are written out; split it into rules that read one another"

// splitter works through a query from its table outwards. It adds a level to the last part for as long as that can take it.
type splitter struct {
	source Source
	plan   *Plan
	// newTimes are the columns that belong in plan.Times, which was found out after they had been read as plain ones.
	newTimes []*Column
	// maybeTimes are the expressions for one of several Source.Times, with its plain column.
	maybeTimes    map[Expr]*Column
	nodes, levels int
	problem       *pattern.Problem
}

// Split parses a query and returns its parts, or its first problem.
func Split(text string, source Source) (*Plan, *pattern.Problem) {
	q, problem := Parse(text)
	if problem != nil {
		return nil, problem
	}
	s := split(q, source, nil)
	if len(s.newTimes) > 0 {
		s = split(q, source, s.newTimes)
	}
	if s.problem != nil {
		return nil, s.problem
	}
	for _, p := range s.plan.Parts {
		p.sortAggregates()
	}
	return s.plan, nil
}

func split(q *Query, source Source, times []*Column) *splitter {
	s := &splitter{source: source, plan: &Plan{Times: times}, maybeTimes: map[Expr]*Column{}}
	r := s.query(q, nil)
	s.requireNoWindow(r)
	if s.problem == nil {
		s.finish(r)
	}
	return s
}

func (s *splitter) fail(at At, format string, args ...any) {
	if s.problem == nil {
		s.problem = problemAt(at, format, args...)
	}
}

// spend counts an expression against the limits, and reports whether all is well. Branches are shared, so a short query can stand for a vast tree.
func (s *splitter) spend(x Expr) bool {
	var visit func(below Expr, depth int)
	visit = func(below Expr, depth int) {
		s.nodes++
		if s.nodes > maxNodes {
			s.fail(At(x.Offset()), tooLarge, maxNodes)
		} else if depth > maxDepth+maxNesting {
			s.fail(At(x.Offset()), tooDeep, maxDepth)
		}
		if v, ok := below.(*Value); ok {
			below = s.part().Inline(v)
		}
		for _, operand := range Operands(below) {
			if s.problem == nil {
				visit(operand, depth+1)
			}
		}
	}
	if x != nil {
		visit(x, 0)
	}
	return s.problem == nil
}

func (s *splitter) part() *Part { return s.plan.Last() }

// query is given the WITH queries that it can name, innermost last.
func (s *splitter) query(q *Query, with []NamedQuery) relation {
	for i, named := range q.With {
		if slices.ContainsFunc(q.With[:i], func(earlier NamedQuery) bool { return earlier.Name.same(named.Name) }) {
			s.fail(named.Name.At, "two queries are named %s; rename one", named.Name.Text)
		}
	}
	r := s.table(&q.From, slices.Concat(with, q.With))
	s.where(s.resolve(r, q.Where, "WHERE"))
	switch {
	case s.problem != nil:
	case q.GroupBy != nil:
		r = s.group(r, q)
	case q.Having != nil:
		s.fail(At(q.Having.Offset()), "HAVING needs GROUP BY a window; to test single rows, write WHERE")
	default:
		input, items := s.frames(r, q)
		r = s.project(input, items, func(x Expr) Expr { return s.resolve(input, x, inSelect) })
		if q.OrderBy != nil && input.field != nil && s.part().Match == nil { // it may name a column that is not selected
			s.requireTime(input, q.OrderBy)
			return r
		}
	}
	if q.OrderBy != nil && s.problem == nil {
		s.requireOrdered(r, q.OrderBy)
	}
	return r
}

// requireOrdered checks the ORDER BY of a result.
func (s *splitter) requireOrdered(r relation, by Expr) {
	ordered := windowColumns
	if w := s.part().Group; w == nil {
		ordered = nil
	} else if w.Kind == Session { // sessions come out by their ends
		ordered = ordered[1:]
	}
	if !slices.Contains(ordered, by.String()) {
		s.requireTime(r, by)
	}
}

const inSelect = "SELECT"

func (n Name) same(other Name) bool {
	return n.Text == other.Text || !n.Quoted && !other.Quoted && strings.EqualFold(n.Text, other.Text)
}

func (s *splitter) table(t *Table, with []NamedQuery) (r relation) {
	const mostLevels = 100
	s.levels++
	named := len(with) - 1
	for named >= 0 && !with[named].Name.same(t.Name) {
		named--
	}
	switch {
	case s.levels > mostLevels:
		s.fail(t.At, "over %d queries read one another; simplify the query", mostLevels)
		r = s.tableRelation(t.Name)
	case t.Query != nil:
		r = s.query(t.Query, with)
	case t.Window != nil:
		r = s.windowed(s.table(t.Input, with), t.Window)
	case t.Match != nil:
		r = s.match(s.table(t.Input, with), t.Match)
	case named >= 0:
		r = s.query(with[named].Query, with[:named])
		r.name = t.Name.Text
	default:
		r = s.tableRelation(t.Name)
	}
	r.name = cmp.Or(t.Alias.Text, r.name)
	return r
}

// where adds a condition, which may be nil, to the last part.
func (s *splitter) where(x Expr) {
	if p := s.part(); p.HasState() {
		p.Having = and(p.Having, x)
	} else {
		p.Filter = and(p.Filter, x)
	}
}

func and(a, b Expr) Expr {
	if a == nil || b == nil {
		return cmp.Or(a, b)
	}
	return operation(At(b.Offset()), And, a, b)
}

// project returns the columns of a SELECT.
func (s *splitter) project(input relation, items []Item, resolve func(Expr) Expr) relation {
	r := relation{window: input.window}
	add := func(at At, c column) {
		if r.index(c.name) >= 0 {
			s.fail(at, "two columns are named %s; rename one with AS", cmp.Or(c.name, "*"))
		}
		r.columns = append(r.columns, c)
	}
	for _, item := range items {
		star, _ := item.Expr.(*Column)
		switch {
		case s.problem != nil:
		case star == nil || !star.Star:
			add(item.Name.At, column{name: item.Name.Text, expr: resolve(item.Expr)})
		case len(star.Path) > 1 || len(star.Path) == 1 && !input.isNamed(star.Path[0]):
			s.fail(star.At, "only a table's name can come before .*; write * or name the columns")
		default:
			r.field = input.field
			for _, c := range input.columns {
				if !c.hidden && s.spend(c.expr) {
					add(star.At, c)
				}
			}
		}
	}
	if r.index(timeName) < 0 {
		r.columns = append(r.columns, column{timeName, input.columns[input.index(timeName)].expr, true})
	}
	return r
}

// finish gives the last part its columns.
func (s *splitter) finish(r relation) {
	p := s.part()
	for _, c := range r.columns {
		switch {
		case c.name == "":
			for _, name := range s.timeColumns() {
				if r.index(name) < 0 {
					p.Columns = append(p.Columns, Output{name, r.field(p.At, []string{name})})
				}
			}
			p.Columns = append(p.Columns, Output{Expr: r.field(p.At, nil)})
		case !c.hidden:
			p.Columns = append(p.Columns, Output{c.name, c.expr})
		}
	}
	for _, c := range p.Columns {
		if c.Name != "" && s.isRowTime(c.Expr) {
			s.plan.RowTimes = append(s.plan.RowTimes, c.Name)
		}
	}
}

// timeColumns returns the name under which * shows the source's time as a timestamp, if that is known.
func (s *splitter) timeColumns() []string {
	switch {
	case s.plan.ReadsRule:
	case len(s.plan.Times) > 0 && len(s.plan.Times[0].Path) == 1:
		return s.plan.Times[0].Path
	case len(s.source.Times) == 1 && !strings.Contains(s.source.Times[0], "."):
		return s.source.Times
	}
	return nil
}
