package sql

import (
	"slices"
	"strings"
)

// match reads what is in the brackets of MATCH_RECOGNIZE.
func (p *parser) match() *Match {
	m := &Match{partitionBy: p.partitionBy()}
	m.orderBy = p.orderBy()
	if p.accept("MEASURES") {
		m.measures = shortList(p, p.measure)
	}
	m.AllRows = !p.accept("ONE ROW PER MATCH") && p.accept("ALL ROWS PER MATCH")
	if m.AllRows {
		p.refuse(map[string]string{"WITH": "WITH UNMATCHED ROWS is not supported; remove it, and read those rows in a query of their own"})
		_ = p.skip("SHOW EMPTY MATCHES") || p.skip("OMIT EMPTY MATCHES") // there are none
	}
	if p.accept("AFTER MATCH SKIP") {
		m.Skip = p.skipTo()
	}
	p.expect("PATTERN")
	m.Pattern = bracketed(p, func() *Pattern { return p.alternation(m) })
	if at := p.token.At; p.accept("WITHIN") {
		m.Within = p.interval()
		if m.Within <= 0 {
			p.fail(at, "WITHIN must be longer than zero")
		}
	}
	if p.accept("SUBSET") {
		m.Subsets = shortList(p, p.subset)
	}
	if p.accept("DEFINE") {
		m.Define = shortList(p, p.definition)
	}
	return m
}

func (p *parser) measure() Item {
	x := p.expr()
	p.expect("AS")
	return Item{x, p.anyName()}
}

func (p *parser) skipTo() Skip {
	s := Skip{At: p.token.At}
	if p.accept("PAST LAST ROW") {
		return s
	}
	p.expect("TO")
	switch {
	case p.accept("NEXT ROW"):
		s.Kind = ToNextRow
		return s
	case !p.sees("FIRST PATTERN") && p.accept("FIRST"):
		s.Kind = ToFirst
	default:
		_ = p.sees("LAST PATTERN") || p.accept("LAST")
		s.Kind = ToLast
	}
	s.At = p.token.At
	s.Variable = p.variable()
	return s
}

func (p *parser) variable() string {
	name := p.name()
	if name.Quoted {
		return name.Text
	}
	return strings.ToUpper(name.Text)
}

func (p *parser) subset() Subset {
	s := Subset{At: p.token.At}
	s.Name = p.variable()
	p.expect("=")
	s.Variables = bracketed(p, func() []string { return shortList(p, p.variable) })
	return s
}

func (p *parser) definition() Definition {
	d := Definition{At: p.token.At}
	d.Variable = p.variable()
	p.expect("AS")
	d.Condition = p.expr()
	return d
}

func (p *parser) alternation(m *Match) *Pattern {
	defer p.nest()()
	all := &Pattern{At: p.token.At, Kind: Alternation}
	for more := true; more; more = p.accept("|") {
		all.Parts = append(all.Parts, p.sequence(m))
	}
	return all.unwrapped()
}

func (p *Pattern) unwrapped() *Pattern {
	if len(p.Parts) == 1 {
		return p.Parts[0]
	}
	return p
}

func (p *parser) sequence(m *Match) *Pattern {
	const noAnchors = "the anchors ^ and $ are not supported, since a stream has no first or last row; " +
		"for a key's first row, define a variable AS PREV(_time) IS NULL"
	all := &Pattern{At: p.token.At, Kind: Sequence}
	for len(all.Parts) == 0 || p.seesName() || p.sees("(") || p.sees("{-") || p.sees("^") || p.sees("$") {
		if p.sees("^") || p.sees("$") {
			p.fail(p.token.At, noAnchors)
		}
		all.Parts = append(all.Parts, p.quantified(p.patternTerm(m)))
	}
	return all.unwrapped()
}

func (p *parser) patternTerm(m *Match) *Pattern {
	term, inner := &Pattern{At: p.token.At}, func() *Pattern { return p.alternation(m) }
	switch {
	case p.skip("( )"):
		term.Kind = Sequence
	case p.sees("("):
		return bracketed(p, inner)
	case p.skip("{-"):
		term.Kind, term.Parts = Exclusion, []*Pattern{inner()}
		p.expect("-}")
	case p.skip("PERMUTE ("):
		term.Kind, term.Parts = Permutation, shortList(p, inner)
		p.expect(")")
	case p.seesName():
		term.Variable = p.variable()
		if !slices.Contains(m.Variables, term.Variable) {
			m.Variables = append(m.Variables, term.Variable)
		}
		if len(m.Variables) > maxListed {
			p.fail(term.At, "the pattern has over %d variables; use fewer", maxListed)
		}
	default:
		p.unexpected("a pattern variable", "(", "{-", "PERMUTE")
	}
	return term
}

func (p *parser) quantified(term *Pattern) *Pattern {
	r := &Pattern{At: p.token.At, Kind: Repetition, Parts: []*Pattern{term}, Max: Unbounded}
	switch {
	case p.skip("*"):
	case p.skip("+"):
		r.Min = 1
	case p.skip("?"):
		r.Max = 1
	case p.skip("{"):
		p.bounds(r)
	default:
		return term
	}
	r.Reluctant = p.skip("?")
	return r
}

func (p *parser) bounds(r *Pattern) {
	if !p.sees(",") {
		r.Min = p.count()
	}
	if !p.accept(",") {
		r.Max = r.Min
	} else if !p.sees("}") {
		r.Max = p.count()
	}
	p.expect("}")
	if r.Max != Unbounded && r.Max < max(r.Min, 1) {
		p.fail(r.At, "the most that a quantifier takes must be at least 1, and at least its least, as in {2,4}")
	}
}
