package sql

import "slices"

func (p *parser) exprs() []Expr { return list(p, p.expr) }

func (p *parser) expr() Expr {
	defer p.nest()()
	return p.chain(p.conjunction, Or)
}

func (p *parser) conjunction() Expr   { return p.chain(p.negation, And) }
func (p *parser) concatenation() Expr { return p.chain(p.sum, Concat) }
func (p *parser) sum() Expr           { return p.chain(p.product, Add, Subtract) }
func (p *parser) product() Expr       { return p.chain(p.signed, Multiply, Divide, Modulo) }

// chain reads operands with some operators between them, which bind to the left.
func (p *parser) chain(operand func() Expr, operators ...Operator) Expr {
	x, depth := operand(), p.depth
	for slices.Contains(operators, Operator(p.token.upper)) {
		t := p.advance()
		p.deepen()
		x = operation(t.At, Operator(t.upper), x, operand())
	}
	p.depth = depth
	return x
}

const tooDeep = "the expression has over %d operators in a row; write IN for alternatives, or move values to a list"

func (p *parser) deepen() {
	p.depth++
	if p.depth > maxDepth {
		p.fail(p.token.At, tooDeep, maxDepth)
	}
}

func operation(at At, operator Operator, args ...Expr) Expr { return &Operation{at, operator, args} }

func negatedIf(not bool, x Expr) Expr {
	if not {
		return operation(At(x.Offset()), Not, x)
	}
	return x
}

func (p *parser) negation() Expr {
	if at := p.token.At; p.skip("NOT") {
		defer p.nest()()
		return operation(at, Not, p.negation())
	}
	x := p.predicate()
	if p.sees("IS") {
		return p.is(x)
	}
	return x
}

func (p *parser) predicate() Expr {
	x := p.concatenation()
	at, not := p.token.At, p.skip("NOT")
	switch operator := Operator(p.token.upper); {
	case operator == Between:
		p.advance()
		low := p.concatenation()
		p.expect("AND")
		return negatedIf(not, operation(at, Between, x, low, p.concatenation()))
	case operator == In:
		p.advance()
		return negatedIf(not, operation(at, In, append([]Expr{x}, p.candidates()...)...))
	case operator == Like:
		p.advance()
		args := []Expr{x, p.concatenation()}
		if p.skip("ESCAPE") {
			args = append(args, p.concatenation())
		}
		return negatedIf(not, operation(at, Like, args...))
	case not:
		p.unexpected("IN", "LIKE", "BETWEEN")
	case p.skip("!="):
		return operation(at, NotEqual, x, p.concatenation())
	case slices.Contains([]Operator{Equal, NotEqual, Less, LessEqual, Greater, GreaterEqual}, operator):
		p.advance()
		return operation(at, operator, x, p.concatenation())
	}
	return x
}

func (p *parser) candidates() []Expr {
	if p.sees("LIST (") {
		return []Expr{p.primary()}
	}
	return bracketed(p, p.exprs)
}

func (p *parser) is(x Expr) Expr {
	at := p.advance().At
	not := p.accept("NOT")
	switch {
	case p.accept("NULL") || p.skip("UNKNOWN"):
		return negatedIf(not, operation(at, IsNull, x))
	case p.sees("TRUE") || p.sees("FALSE"):
		return negatedIf(!not, operation(at, IsDistinct, x, p.primary()))
	case p.accept("DISTINCT FROM"):
		return negatedIf(not, operation(at, IsDistinct, x, p.concatenation()))
	}
	p.unexpected("TRUE", "FALSE")
	return x
}

func (p *parser) signed() Expr {
	if !p.sees("-") && !p.sees("+") {
		return p.selection()
	}
	defer p.nest()()
	switch sign := p.advance(); {
	case p.token.kind == numberToken:
		return p.number(sign.At, sign.text)
	case sign.text == "-":
		return operation(sign.At, Negate, p.signed())
	}
	return p.signed()
}

// selection reads a value with the indexes and members that follow it.
func (p *parser) selection() Expr {
	x, depth := p.primary(), p.depth
	for ; p.sees("[") || p.sees("."); p.deepen() {
		if t := p.advance(); t.text == "." {
			x = &Member{t.At, x, p.anyName().Text}
		} else {
			x = operation(t.At, Element, x, p.expr())
			p.expect("]")
		}
	}
	p.depth = depth
	return x
}

func (p *parser) primary() Expr {
	at := p.token.At
	if x := p.literal(); x != nil {
		return x
	}
	switch {
	case p.sees("SELECT") || p.sees("EXISTS ("):
		p.fail(at, "a query within an expression is not supported; read it in FROM, or write x IN list('name') or feature('id', key)")
	case p.sees("("):
		return bracketed(p, p.expr)
	case p.skip("CASE"):
		return p.cases(at)
	case p.skip("ARRAY ["):
		defer p.expect("]")
		if p.sees("]") {
			return operation(at, Array)
		}
		return operation(at, Array, p.exprs()...)
	case (p.sees("RUNNING") || p.sees("FINAL")) && p.peek().kind == wordToken && !reserved[p.peek().upper] && p.sees(p.token.upper+" "+p.peek().upper+" ("):
		final := p.advance().upper == "FINAL"
		c := p.call()
		c.At, c.Running, c.Final = at, !final, final
		return c
	case p.sees("CAST (") || p.sees("TRY_CAST ("):
		return p.cast()
	case p.seesName() && p.token.kind == wordToken && p.peek().upper == "(":
		return p.call()
	case p.seesName():
		return p.column()
	default:
		p.unexpected("an expression")
	}
	return &Literal{At: at}
}

func (p *parser) column() Expr {
	p.refuse(clocks)
	first := p.name()
	c := &Column{At: first.At, Path: []string{first.Text}, quoted: first.Quoted}
	for !c.Star && p.skip(".") {
		c.Star = p.skip("*")
		if !c.Star {
			c.Path = append(c.Path, p.anyName().Text)
		}
	}
	return c
}

func (p *parser) cases(at At) Expr {
	var subject Expr
	terms := p.terms
	if !p.sees("WHEN") {
		subject = p.expr()
	}
	terms = p.terms - terms
	var args []Expr
	p.expect("WHEN")
	for more := true; more; more = p.accept("WHEN") {
		condition := p.expr()
		if subject != nil {
			condition = operation(At(condition.Offset()), Equal, subject, condition)
		}
		p.terms += terms
		if p.terms > maxNodes {
			p.fail(at, tooLarge, maxNodes)
		}
		p.expect("THEN")
		args = append(args, condition, p.expr())
	}
	var otherwise Expr = &Literal{At: at}
	if p.accept("ELSE") {
		otherwise = p.expr()
	}
	p.expect("END")
	return operation(at, Case, append(args, otherwise)...)
}

var types = map[string]Type{
	"BOOLEAN": Boolean, "BIGINT": Integer, "INT": Integer, "INTEGER": Integer, "SMALLINT": Integer, "TINYINT": Integer,
	"DOUBLE": Double, "FLOAT": Double, "REAL": Double, "DECIMAL": Decimal, "NUMERIC": Decimal, "DEC": Decimal,
	"VARCHAR": Text, "STRING": Text, "CHAR": Text, "TEXT": Text, "TIMESTAMP": Timestamp, "TIMESTAMP_LTZ": Timestamp, "DATE": Date,
}

func (p *parser) cast() Expr {
	word := p.advance()
	p.expect("(")
	c := &Cast{At: word.At, Try: word.upper == "TRY_CAST", Value: p.expr()}
	p.expect("AS")
	c.Type = types[p.token.upper]
	if c.Type == "" {
		p.unexpected("BOOLEAN", "BIGINT", "DOUBLE", "DECIMAL", "VARCHAR", "TIMESTAMP", "DATE")
	}
	p.advance()
	p.skip("PRECISION")
	if p.skip("(") { // values have no greatest length, so only a scale counts
		p.count()
		if c.Type == Decimal && p.accept(",") {
			c.Scale = p.count()
		}
		p.expect(")")
	}
	p.expect(")")
	return c
}
