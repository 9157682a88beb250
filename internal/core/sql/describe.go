package sql

import (
	"fmt"
	"strings"
)

// Stage is a part in words, for people.
type Stage struct {
	// Kind is select, window, frames or pattern.
	Kind string `json:"kind"`
	// Reads is the source or the rule, or the stage before.
	Reads string `json:"reads"`
	// Clauses are in the order in which they take effect.
	Clauses []Clause `json:"clauses"`
}

// Clause is one thing that a stage does.
type Clause struct {
	Name string `json:"name"`
	Text string `json:"text"`
}

// Stages describes the parts.
func (p *Plan) Stages() (stages []Stage) {
	reads := "the source " + p.Table.Text
	if p.ReadsRule {
		reads = "the rule " + p.Table.Text
	}
	for i, part := range p.Parts {
		stage := part.describe()
		stage.Reads, reads = reads, fmt.Sprint("stage ", i+1)
		stages = append(stages, stage)
	}
	return stages
}

// String returns the stages as lines of text. Its names and literals are the query's, control characters included.
func (p *Plan) String() string {
	var text strings.Builder
	for i, stage := range p.Stages() {
		fmt.Fprintf(&text, "stage %d: %s, over %s\n", i+1, stage.Kind, stage.Reads)
		for _, clause := range stage.Clauses {
			fmt.Fprintf(&text, "  %-9s %s\n", clause.Name, clause.Text)
		}
	}
	return text.String()
}

func (s *Stage) add(name, text string) {
	if text != "" {
		s.Clauses = append(s.Clauses, Clause{name, text})
	}
}

func (p *Part) describe() Stage {
	s := Stage{Kind: "select"}
	if p.Filter != nil {
		s.add("filter", p.Filter.String())
	}
	s.add("key", join(p.Key, ", "))
	switch {
	case p.Group != nil:
		s.Kind = "window"
		s.add("window", p.Group.String())
	case p.Over:
		s.Kind = "frames"
	case p.Match != nil:
		s.Kind = "pattern"
		p.Match.describe(&s)
	}
	for i, call := range p.Aggregates {
		s.add("aggregate", fmt.Sprintf("%s = %s", &Value{Index: i}, call))
	}
	if p.Having != nil {
		s.add("having", p.withKeys(p.Having))
	}
	var columns []string
	for _, column := range p.Columns {
		text := p.withKeys(column.Expr)
		if column.Name == "" {
			text += when(text != "*", ".*")
		} else if text != quote(column.Name) {
			text += " AS " + quote(column.Name)
		}
		columns = append(columns, text)
	}
	s.add("columns", strings.Join(columns, ", "))
	return s
}

func (p *Part) withKeys(x Expr) string {
	return Rewrite(x, func(x Expr) Expr {
		if v, ok := x.(*Value); ok && v.Kind == KeyPart {
			return p.Key[v.Index]
		}
		return nil
	}).String()
}

func (m *Match) describe(s *Stage) {
	s.add("pattern", m.Pattern.String())
	if m.Within > 0 {
		s.add("within", interval(m.Within))
	}
	for _, subset := range m.Subsets {
		s.add("subset", quote(subset.Name)+" = ("+strings.Join(subset.Variables, ", ")+")")
	}
	for _, d := range m.Define {
		s.add("define", quote(d.Variable)+" AS "+d.Condition.String())
	}
	s.add("skip", m.Skip.String())
	s.add("rows", when(m.AllRows, "ALL ROWS PER MATCH"))
}
