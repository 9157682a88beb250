package sql

import (
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

const (
	noClock      = "a query reads no clock, so that a replay gives the same rows; write _time for the row's time"
	noPercentile = "a query has no percentiles; count the rows past a limit with COUNT(*) FILTER (WHERE x > 300), " +
		"or write a window rule with percentile(x, 90)"
	noDateDiff  = "for the time between two, write TIMESTAMPDIFF(SECOND, earlier, later)"
	noDateAdd   = "to move a time, write TIMESTAMPADD(DAY, 1, ts) or ts + INTERVAL '1' DAY"
	noJSONPath  = "a query needs no path into JSON; write a nested field as a.b, and an element as a[1]"
	noExtremeBy = "for a value of the row with the greatest or least x, read MAX(x) or MIN(x) OVER (PARTITION BY k, FLOOR(ts TO HOUR) ORDER BY ts) " +
		"in a subquery, keep the rows where x equals it, and take their LAST_VALUE in each hour"
)

var (
	clocks       = map[string]string{"CURRENT_TIMESTAMP": noClock, "CURRENT_DATE": noClock, "CURRENT_TIME": noClock, "LOCALTIMESTAMP": noClock}
	refusedCalls = map[string]string{
		"NOW": noClock, "PROCTIME": noClock, "MATCH_PROCTIME": noClock, "CUMULATE": refusedTables["CUMULATE"],
		"MEDIAN": noPercentile, "PERCENTILE": noPercentile, "PERCENTILE_CONT": noPercentile, "PERCENTILE_DISC": noPercentile,
		"DATEDIFF": noDateDiff, "DATE_DIFF": noDateDiff, "DATEADD": noDateAdd, "DATE_ADD": noDateAdd,
		"JSON_VALUE": noJSONPath, "JSON_EXTRACT": noJSONPath, "JSON_EXTRACT_SCALAR": noJSONPath, "MAX_BY": noExtremeBy, "MIN_BY": noExtremeBy,
		"FROM_UNIXTIME": "to read an epoch as a time, write TO_TIMESTAMP(x)",
		"COUNT_IF":      "to count the rows that pass a test, write COUNT(*) FILTER (WHERE x > 1)",
		"NEXT":          "NEXT is not supported, since the next row has yet to come; give that row a variable of its own, and look back with PREV",
		"LEAD":          "LEAD is not supported, since the next row has yet to come; look back from that row with LAG",
	}
)

func (p *parser) call() *Call {
	p.refuse(refusedCalls)
	name := p.advance()
	c := &Call{At: name.At, Name: name.upper}
	p.expect("(")
	p.arguments(c)
	p.expect(")")
	if p.skip("FILTER (") {
		p.expect("WHERE")
		c.Filter = p.expr()
		p.expect(")")
	}
	if p.sees("IGNORE NULLS") || p.sees("WITHIN GROUP") {
		p.fail(p.token.At, "%s %s is not supported; remove it, and pick the rows with WHERE or FILTER", p.token.upper, p.peek().upper)
	}
	switch at := p.token.At; {
	case !p.skip("OVER"):
	case p.sees("("):
		c.Over = bracketed(p, p.over)
	default:
		c.Over = &Over{At: at, name: p.name()}
	}
	return c
}

func (p *parser) arguments(c *Call) {
	switch at := p.token.At; {
	case p.sees(")"):
	case p.skip("*"):
		c.Args = []Expr{&Column{At: at, Star: true}}
	case c.Name == "EXTRACT":
		c.Args = []Expr{p.unit()}
		p.separator("FROM")
		c.Args = append(c.Args, p.expr())
	case c.Name == "TIMESTAMPDIFF" || c.Name == "TIMESTAMPADD":
		c.Args = []Expr{p.unit()}
		p.expect(",")
		c.Args = append(c.Args, p.exprs()...)
	case c.Name == "POSITION":
		c.Args = []Expr{p.concatenation()}
		p.separator("IN")
		c.Args = append(c.Args, p.expr())
	case c.Name == "TRIM":
		p.trimArguments(c)
	default:
		c.Distinct = p.skip("DISTINCT")
		c.Args = p.exprs()
		p.laterArguments(c)
	}
}

// laterArguments reads those that follow a word.
func (p *parser) laterArguments(c *Call) {
	switch c.Name {
	case "FLOOR", "CEIL", "CEILING":
		if p.accept("TO") {
			c.Args = append(c.Args, p.unit())
		}
	case "SUBSTRING":
		for _, word := range []string{"FROM", "FOR"} {
			if !p.accept(word) {
				break
			}
			c.Args = append(c.Args, p.expr())
		}
	}
}

// separator expects a word, or the comma that [Call.String] writes in its place.
func (p *parser) separator(word string) {
	if !p.skip(",") {
		p.expect(word)
	}
}

func (p *parser) unit() Expr {
	if p.token.kind != wordToken && p.token.kind != textToken {
		p.unexpected("a unit such as HOUR")
	}
	word := p.advance()
	return &Literal{word.At, event.StringValue(strings.ToUpper(word.text))}
}

func (p *parser) trimArguments(c *Call) {
	if name, found := map[string]string{"BOTH": "TRIM", "LEADING": "LTRIM", "TRAILING": "RTRIM"}[p.token.upper]; found && p.peek().upper != ")" {
		c.Name = name
		p.advance()
	}
	if !p.sees("FROM") {
		c.Args = p.exprs()
	}
	if p.accept("FROM") {
		c.Args = append([]Expr{p.expr()}, c.Args...)
	}
}
