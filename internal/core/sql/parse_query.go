package sql

import (
	"slices"
	"strings"
	"time"
)

const (
	noJoins = "joins are not supported; read a table with lookup('name', key), another key's aggregates with feature('id', key), " +
		"or relate the events of one source with MATCH_RECOGNIZE"
	noSets   = " is not supported; put each query in a rule of its own, and read them together in a rule with `from: [a, b]`"
	noLimit  = " is not supported, since a stream has no last row; pipe cepd sql into head, or to be told less often give the rule suppress"
	onlyRead = " is not supported; a query begins with SELECT or WITH, and its rows go to the rule's sinks"
)

var (
	refusedStatements = map[string]string{
		"INSERT": "INSERT" + onlyRead, "UPDATE": "UPDATE" + onlyRead, "DELETE": "DELETE" + onlyRead, "VALUES": "VALUES" + onlyRead,
		"CREATE":  "CREATE is not supported; a source needs no definition, and a view is a WITH query or a rule",
		"EXPLAIN": "EXPLAIN is not supported; run cepd sql --plan",
	}
	refusedAfterTable = map[string]string{
		",": noJoins, "JOIN": noJoins, "INNER": noJoins, "LEFT": noJoins, "RIGHT": noJoins, "FULL": noJoins, "CROSS": noJoins, "NATURAL": noJoins,
		"FOR": noJoins, "TABLESAMPLE": "TABLESAMPLE is not supported; pick rows with WHERE",
	}
	refusedAfterQuery = map[string]string{
		"UNION": "UNION" + noSets, "INTERSECT": "INTERSECT" + noSets, "EXCEPT": "EXCEPT" + noSets,
		"LIMIT": "LIMIT" + noLimit, "FETCH": "FETCH" + noLimit, "OFFSET": "OFFSET" + noLimit,
		"QUALIFY": "QUALIFY is not supported; write SELECT * FROM (the query) WHERE the condition",
	}
	refusedTables = map[string]string{
		"CUMULATE": "CUMULATE is not supported; write HOP, or for a running total SUM(x) OVER (PARTITION BY k, FLOOR(ts TO DAY) ORDER BY ts)",
		"UNNEST":   "UNNEST is not supported; in a YAML rule, `key: each(list)` gives a key for each element",
		"LATERAL":  noJoins,
	}
)

func (p *parser) query() *Query {
	defer p.nest()()
	if p.skip("(") {
		defer p.expect(")")
		return p.query()
	}
	q := &Query{At: p.token.At}
	p.refuse(refusedStatements)
	if p.accept("WITH") {
		p.refuse(map[string]string{"RECURSIVE": "WITH RECURSIVE is not supported; follow a chain of events with MATCH_RECOGNIZE"})
		q.With = shortList(p, p.namedQuery)
	}
	p.expect("SELECT")
	p.refuse(map[string]string{"DISTINCT": "SELECT DISTINCT is not supported; GROUP BY a window and the columns, or give the rule suppress"})
	q.Items = shortList(p, p.item)
	p.expect("FROM")
	q.From = p.table()
	p.refuse(refusedAfterTable)
	if p.accept("WHERE") {
		q.Where = p.expr()
	}
	if p.accept("GROUP BY") {
		if p.sees("GROUPING SETS") || p.sees("ROLLUP (") || p.sees("CUBE (") {
			p.fail(p.token.At, "GROUPING SETS, ROLLUP and CUBE are not supported; write a rule for each grouping")
		}
		q.GroupBy = shortList(p, p.expr)
	}
	if p.accept("HAVING") {
		q.Having = p.expr()
	}
	if p.accept("WINDOW") {
		q.Windows = shortList(p, p.namedOver)
	}
	if p.sees("ORDER") {
		q.OrderBy = p.orderBy()
	}
	p.refuse(refusedAfterQuery)
	return q
}

func (p *parser) namedQuery() NamedQuery {
	name := p.name()
	p.expect("AS")
	return NamedQuery{name, bracketed(p, p.query)}
}

func (p *parser) namedOver() NamedOver {
	name := p.name()
	p.expect("AS")
	return NamedOver{name, bracketed(p, p.over)}
}

func (p *parser) item() Item {
	at := p.token.At
	if p.skip("*") {
		return Item{Expr: &Column{At: at, Star: true}}
	}
	item := Item{Expr: p.expr()}
	column, isColumn := item.Expr.(*Column)
	switch {
	case isColumn && column.Star || p.problem != nil:
	case p.accept("AS"):
		item.Name = p.anyName()
	case p.seesName():
		p.bareAlias = p.token
		item.Name = p.name()
	case isColumn:
		item.Name = Name{At: at, Text: column.Path[len(column.Path)-1]}
	default:
		item.Name = Name{At: at, Text: strings.Join(strings.Fields(p.source[at:p.end]), " ")}
	}
	return item
}

func (p *parser) table() Table {
	t := p.plainTable()
	t.Alias = p.alias()
	if at := p.token.At; p.accept("MATCH_RECOGNIZE") {
		t = Table{At: at, Input: new(t), Match: bracketed(p, p.match)}
		t.Match.At, t.Alias = at, p.alias()
	}
	return t
}

func (p *parser) alias() Name {
	word := p.token.upper
	endsTable := refusedAfterTable[word] != "" || refusedAfterQuery[word] != "" || slices.Contains([]string{"GROUP", "WINDOW", "ORDER", "MATCH_RECOGNIZE"}, word)
	switch {
	case p.skip("AS"):
	case p.seesName() && !endsTable:
		p.bareAlias = p.token
	default:
		return Name{}
	}
	return p.name()
}

func (p *parser) plainTable() Table {
	defer p.nest()()
	t := Table{At: p.token.At}
	switch {
	case p.sees("("):
		t.Query = bracketed(p, p.query)
	case p.skip("TABLE ("):
		t = p.plainTable()
		p.expect(")")
	case p.sees("LATERAL TABLE"), p.token.kind == wordToken && p.peek().upper == "(":
		p.refuse(refusedTables)
		t.Window, t.Input = p.window()
	case p.seesName():
		t.Name = p.tableName()
	default:
		p.unexpected("a source", "a rule", "a query in brackets")
	}
	return t
}

// tableName takes the dashes and dots of a rule's id without quotes, as in card-testing.timeout.
func (p *parser) tableName() Name {
	name := p.name()
	for int(p.token.At) == p.end && (p.sees("-") || p.sees(".") || p.token.kind == wordToken || p.token.kind == numberToken) {
		name.Text += p.advance().text
	}
	return name
}

func (p *parser) window() (*Window, *Table) {
	w := &Window{At: p.token.At, Kind: WindowKind(p.token.upper)}
	if !p.accept(string(Tumble)) && !p.accept(string(Hop)) && !p.accept(string(Session)) {
		p.unexpected()
	}
	p.expect("(")
	p.skip("DATA =>")
	if !p.sees("(") {
		p.expect("TABLE")
	}
	input := p.plainTable()
	if w.Kind == Session {
		w.partitionBy = p.sessionPartition()
	}
	p.expect(",")
	p.skip("TIMECOL =>")
	p.expect("DESCRIPTOR")
	w.time = bracketed(p, p.expr)
	var lengths []Expr
	for _, parameter := range windowParameters[w.Kind] {
		if !p.accept(",") {
			break
		}
		if p.token.upper != parameter && p.peek().upper == "=>" {
			p.unexpected(parameter)
		}
		p.skip(parameter + " =>")
		lengths = append(lengths, p.expr())
	}
	p.expect(")")
	if problem := w.setLengths(lengths); problem != nil {
		p.fail(At(problem.Offset), "%s", problem.Message)
	}
	return w, &input
}

// sessionPartition ends a list without brackets at DESCRIPTOR, which follows a comma too.
func (p *parser) sessionPartition() (keys []Expr) {
	if !p.accept("PARTITION BY") {
		return nil
	}
	if p.sees("(") {
		return bracketed(p, p.exprs)
	}
	keys = append(keys, p.expr())
	for !p.sees(", DESCRIPTOR") && !p.sees(", TIMECOL") && len(keys) < maxListed && p.skip(",") {
		keys = append(keys, p.expr())
	}
	return keys
}

func (p *parser) partitionBy() []Expr {
	if !p.accept("PARTITION BY") {
		return nil
	}
	return shortList(p, p.expr)
}

func (p *parser) orderBy() Expr {
	p.expect("ORDER BY")
	x := p.expr()
	p.skip("ASC")
	p.refuse(map[string]string{
		"DESC": "DESC, and so ranking and top-N, are not supported, since rows are taken in the order of their time; for the greatest, write MAX",
		",":    "ORDER BY takes only the time, and rows of one time keep the order in which they came; remove the other columns",
	})
	return x
}

// over reads what is in the brackets of OVER.
func (p *parser) over() *Over {
	o := &Over{At: p.token.At, Frame: Frame{Unbounded: true}, partitionBy: p.partitionBy()}
	p.refuse(map[string]string{")": "OVER needs ORDER BY, since the rows to come are not known; add ORDER BY ts for the rows so far"})
	o.orderBy = p.orderBy()
	p.refuse(map[string]string{"GROUPS": "GROUPS is not supported; write ROWS or RANGE"})
	o.Frame.Rows = p.accept("ROWS")
	if !o.Frame.Rows && !p.accept("RANGE") {
		return o
	}
	between := p.accept("BETWEEN")
	p.frameStart(&o.Frame)
	if between {
		p.expect("AND")
		if !p.sees("CURRENT") {
			p.fail(p.token.At, "a frame that ends before or after its row is not supported; write AND CURRENT ROW")
		}
		p.expect("CURRENT ROW")
	}
	p.refuse(map[string]string{"EXCLUDE": "EXCLUDE is not supported; subtract the current row, as in SUM(x) OVER w - x"})
	return o
}

func (p *parser) frameStart(f *Frame) {
	f.Unbounded = p.accept("UNBOUNDED")
	switch at := p.token.At; {
	case f.Unbounded:
	case p.accept("CURRENT ROW"):
		return
	case f.Rows:
		f.Count = p.count()
	default:
		f.Range = p.interval()
		if f.Range < 0 {
			p.fail(at, "the interval cannot be negative")
		}
	}
	p.refuse(map[string]string{"FOLLOWING": "FOLLOWING is not supported, since later rows have yet to come; write PRECEDING"})
	p.expect("PRECEDING")
}

func (p *parser) interval() time.Duration {
	if !p.skip("INTERVAL") {
		p.unexpected("an interval such as INTERVAL '5' MINUTE")
	}
	return p.intervalLength()
}
