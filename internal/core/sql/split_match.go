package sql

import (
	"slices"
	"strings"
)

func (s *splitter) match(input relation, written *Match) relation {
	s.requireNoWindow(input)
	s.checkVariables(written)
	// A feature is read at an event's turn, which is over for the rows that a match looks back on.
	if s.problem == nil && slices.ContainsFunc(input.columns, func(c column) bool { return readsFeature(c.expr) }) && !s.part().HasState() {
		input = s.nextPart(input)
	}
	input = s.withOperator(input, written.At)
	s.requireTime(input, written.orderBy)
	m, p := *written, s.part()
	p.Key, m.Define = s.resolveAll(input, m.partitionBy, "PARTITION BY"), slices.Clone(m.Define)
	for i, d := range m.Define {
		m.Define[i].Condition = s.resolveInMatch(input, &m, d.Condition)
	}
	r := s.leadingColumns(input, &m)
	for _, measure := range m.measures {
		if r.index(measure.Name.Text) >= 0 {
			s.fail(measure.Name.At, "two columns are named %s; rename the measure", measure.Name.Text)
		}
		r.columns = append(r.columns, column{name: measure.Name.Text, expr: s.resolveInMatch(input, &m, measure.Expr)})
	}
	if m.AllRows {
		r.field = input.field
		for _, c := range input.columns {
			if r.index(c.name) < 0 {
				r.columns = append(r.columns, c)
			}
		}
	} else if r.index(timeName) < 0 {
		r.columns = append(r.columns, column{timeName, &Call{At: m.At, Name: "MATCH_ROWTIME"}, true})
	}
	p.Match = &m
	return r
}

// leadingColumns returns those that come before the measures. A nested one has its last name, or all of them if that is taken.
// ALL ROWS has it in its object anyway, and its last name could hide a field.
func (s *splitter) leadingColumns(input relation, m *Match) (r relation) {
	shown := m.partitionBy
	if m.AllRows {
		shown = append(slices.Clip(shown), m.orderBy)
	}
	for _, x := range shown {
		c, ok := x.(*Column)
		if !ok || s.problem != nil {
			continue
		}
		path := input.unqualified(c.Path)
		name, resolved := path[len(path)-1], s.resolve(input, x, "")
		if at := r.index(name); at >= 0 && r.columns[at].expr.String() != resolved.String() {
			name = strings.Join(path, "_")
			if len(path) == 1 {
				s.fail(c.At, "two columns are named %s; put this one before the nested one", name)
			}
		}
		if r.index(name) < 0 && (len(path) == 1 || !m.AllRows) {
			r.columns = append(r.columns, column{name: name, expr: resolved})
		}
	}
	return r
}

func readsFeature(x Expr) bool {
	return !walk(x, func(x Expr) bool { c, ok := x.(*Call); return !ok || c.Name != "FEATURE" })
}

const notVariable = "%.64s is not a variable of the pattern; those are %.200s"

func (s *splitter) checkVariables(m *Match) {
	require := func(at At, name string, known []string) {
		if !slices.Contains(known, name) {
			s.fail(at, notVariable, name, strings.Join(known, ", "))
		}
	}
	all := slices.Clone(m.Variables)
	for _, subset := range m.Subsets {
		for _, name := range subset.Variables {
			require(subset.At, name, m.Variables)
		}
		if slices.Contains(all, subset.Name) {
			s.fail(subset.At, "%s is a variable already; give the subset another name", subset.Name)
		}
		all = append(all, subset.Name)
	}
	for i, d := range m.Define {
		require(d.At, d.Variable, m.Variables)
		if slices.ContainsFunc(m.Define[:i], func(earlier Definition) bool { return earlier.Variable == d.Variable }) {
			s.fail(d.At, "%s is defined twice; join the conditions with AND", d.Variable)
		}
	}
	if m.Skip.Variable != "" {
		require(m.Skip.At, m.Skip.Variable, all)
	}
	if m.Pattern.mayBeEmpty() {
		s.fail(m.Pattern.At, "a pattern that can match no row is not supported; require one, as with A+ in place of A*")
	}
}

func (p *Pattern) mayBeEmpty() bool {
	switch p.Kind {
	case Variable:
		return false
	case Alternation:
		return slices.ContainsFunc(p.Parts, (*Pattern).mayBeEmpty)
	default:
		return p.Kind == Repetition && p.Min == 0 || !slices.ContainsFunc(p.Parts, func(part *Pattern) bool { return !part.mayBeEmpty() })
	}
}

// variableOf returns the variable or the subset with which a column begins, or "".
func (m *Match) variableOf(c *Column) string {
	if len(c.Path) == 0 || len(c.Path) == 1 && !c.Star {
		return ""
	}
	for _, name := range []string{c.Path[0], when(!c.quoted, strings.ToUpper(c.Path[0]))} {
		if slices.Contains(m.Variables, name) || slices.ContainsFunc(m.Subsets, func(s Subset) bool { return s.Name == name }) {
			return name
		}
	}
	return ""
}

// resolveInMatch is resolve for a measure or a definition.
func (s *splitter) resolveInMatch(input relation, m *Match, x Expr) Expr {
	if !s.spend(x) {
		return x
	}
	s.checkStars(x)
	return Rewrite(x, func(x Expr) Expr {
		if c, ok := x.(*Call); ok && (c.Over != nil || c.Name == "LAG") {
			s.fail(c.At, "OVER and LAG are not allowed in MATCH_RECOGNIZE; write PREV(x), or work it out in a subquery")
		}
		if c, ok := x.(*Call); ok && c.Name == "CLASSIFIER" && len(c.Args) == 1 {
			if name, ok := c.Args[0].(*Column); ok {
				classifier := *c
				classifier.Args = []Expr{s.rowsOf(m, &Column{At: name.At, Path: name.Path, Star: true, quoted: name.quoted})}
				return &classifier
			}
		}
		written, ok := x.(*Column)
		if !ok {
			return nil
		}
		if written.Star {
			return s.rowsOf(m, written)
		}
		c, variable := *written, m.variableOf(written)
		if variable != "" {
			c.Path = c.Path[1:]
		}
		return s.inRow(c.At, s.lookUp(input, &c), variable)
	})
}

// rowsOf resolves * and A.*.
func (s *splitter) rowsOf(m *Match, c *Column) Expr {
	variable := m.variableOf(c)
	if len(c.Path) > 1 || len(c.Path) == 1 && variable == "" {
		s.fail(c.At, notVariable, strings.Join(c.Path, "."), strings.Join(m.Variables, ", "))
	}
	return &Column{At: c.At, Variable: variable, Star: true}
}

// inRow has a column's expression read the row of a variable. It is NULL if there is no such row.
func (s *splitter) inRow(at At, x Expr, variable string) Expr {
	if !s.spend(x) {
		return &Literal{At: at}
	}
	plain := x
	if cast, ok := x.(*Cast); ok {
		plain = cast.Value
	}
	if _, ok := plain.(*Column); !ok {
		x = operation(at, Case, operation(at, IsNull, &Column{Path: []string{timeName}}), &Literal{At: at}, x)
	}
	return Rewrite(x, func(x Expr) Expr {
		if c, ok := x.(*Column); ok {
			return &Column{At: at, Variable: variable, Path: c.Path}
		}
		return nil
	})
}
