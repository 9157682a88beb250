package rule

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/pattern"
)

// This file compiles a query to a rule for each of its parts. The last has the query's id and makes its records.
// The others are inner parts: they have ids that no rule can have, and only the next part reads them.

// partMark sorts before all that an id can hold, so a rule's inner parts follow it in any list by id.
const partMark = "#"

// OwnerOf returns the id of the rule to which a part belongs. That of a rule is its own.
func OwnerOf(id string) string {
	owner, _, _ := strings.Cut(id, partMark)
	return owner
}

// PartIndex returns which of a query's parts has an id.
func PartIndex(id string, parts int) int {
	_, number, _ := strings.Cut(id, partMark)
	n, _ := strconv.Atoi(number)
	return cmp.Or(n, parts) - 1
}

// IsInner reports whether r is a part of a query other than the last.
func (r *Compiled) IsInner() bool { return r.inner }

// Parts returns r, after the parts of its query that come before it.
func (r *Compiled) Parts() []*Compiled { return append(slices.Clip(r.innerParts), r) }

// Definition returns the rule as it was given, but with the id of this part.
func (r *Compiled) Definition() Rule {
	definition := r.Given
	definition.ID = r.ID
	return definition
}

// Before returns the part whose rows r reads, or nil.
func (r *Compiled) Before() *Compiled {
	if len(r.innerParts) == 0 {
		return nil
	}
	return r.innerParts[len(r.innerParts)-1]
}

// QueryOf returns the parts of a rule's query, without regard to its source's time field. It is nil if there is no valid query.
func QueryOf(r Rule) *sql.Plan {
	if r.SQL == "" {
		return nil
	}
	query, _ := sql.Split(r.SQL, sql.Source{Name: r.Source})
	return query
}

// FromOf returns a rule's From, or the rule that its query reads.
func FromOf(r Rule) []string {
	if query := QueryOf(r); query != nil && query.ReadsRule {
		return []string{query.Table.Text}
	}
	return r.From
}

// PassesNothing is the one Filter that a query may have. It stands in for a pause in an explanation.
const PassesNothing = "false"

var sqlPath = []string{"sql"}

func (c *compiler) compileQuery(limits pattern.Limits, times []string) {
	c.checkQueryKeys()
	query, problem := sql.Split(c.SQL, sql.Source{Name: c.Source, Times: times})
	if problem != nil {
		c.problems, c.Exprs.Keys = append(c.problems, *problem), []Key{{Each: NoEach}}
		return
	}
	if c.Filter == PassesNothing {
		query.Parts[0].Filter = &sql.Literal{Value: event.BoolValue(false)}
	}
	var from []string
	if query.ReadsRule {
		from = []string{query.Table.Text}
	}
	for i, part := range query.Parts[:len(query.Parts)-1] {
		id := c.ID + partMark + strconv.Itoa(i+1)
		inner := compiler{cond: c.cond, Compiled: &Compiled{
			Rule:  Rule{ID: id, Version: c.Version, Paused: c.Paused, Shadow: c.Shadow, Source: c.Source, SQL: c.SQL, Filter: c.Filter, TTL: c.TTL, NoReport: true},
			Given: c.Given, innerParts: slices.Clip(c.innerParts), inner: true, cost: c.cost,
		}}
		inner.compilePart(query, part, from, limits)
		c.innerParts, c.problems, from = append(c.innerParts, inner.Compiled), append(c.problems, inner.problems...), []string{id}
		c.cost, c.lists, c.Warnings = inner.cost, append(c.lists, inner.lists...), append(c.Warnings, inner.Warnings...)
	}
	c.compilePart(query, query.Last(), from, limits)
	if first := c.Parts()[0]; !query.ReadsRule { // these are scanned anyway, and a source has only one of them
		first.EventFields = slices.DeleteFunc(first.EventFields, func(f *event.Field) bool { return slices.Contains(times, f.String()) })
	}
	// An expression is compiled for each place that reads its column.
	slices.SortStableFunc(c.problems, func(a, b pattern.Problem) int { return a.Offset - b.Offset })
	c.problems = slices.CompactFunc(c.problems, func(a, b pattern.Problem) bool { return reflect.DeepEqual(a, b) })
}

// checkQueryKeys refuses the fields that belong to other kinds of rule, and clears them.
func (c *compiler) checkQueryKeys() {
	r := c.Rule
	c.Rule = Rule{
		ID: r.ID, Description: r.Description, Version: r.Version, Paused: r.Paused, Shadow: r.Shadow, Source: r.Source, SQL: r.SQL, TTL: r.TTL,
		NoReport: r.NoReport, Labels: r.Labels, LabelsFrom: r.LabelsFrom, Message: r.Message, Suppress: r.Suppress, Warmup: r.Warmup,
	}
	if r.Filter == PassesNothing {
		c.Filter = PassesNothing
	}
	if !reflect.DeepEqual(r, c.Rule) {
		c.report(sqlPath, "a query says itself what it reads, finds and emits; beside it a rule has only labels, a message, suppress, warmup and ttl")
	}
	if c.TTL < 0 {
		c.report([]string{"ttl"}, "a duration cannot be negative")
	}
}

func (c *compiler) compilePart(query *sql.Plan, part *sql.Part, from []string, limits pattern.Limits) {
	c.Query, c.Part, c.From, c.NoTimeouts, c.Outputs = query, part, from, true, nil
	if part == query.Parts[0] {
		c.compileFrom()
	} else {
		c.Feeds = []Feed{{from[0], "match"}}
	}
	if part.Filter != nil {
		c.Exprs.Filter = c.sqlTest(part.Filter, cond.SQLScope{})
	}
	key := Key{Each: NoEach}
	for _, x := range part.Key {
		key.Parts = append(key.Parts, c.cond.SQLKey(c.sqlValue(x, cond.SQLScope{})))
	}
	c.Exprs.Keys, c.KeyParts = []Key{key}, len(key.Parts)
	switch {
	case part.Group != nil:
		c.compileGroup()
	case part.Over:
		c.compileOver()
	case part.Match != nil:
		c.compileMatch(limits)
	default:
		c.Program, c.Interest = &SelectProgram{}, Interest{Starts: []*cond.Expr{nil}, Changes: []*cond.Expr{nil}}
		c.compileRow(cond.SQLScope{})
	}
}

// SelectProgram is the compiled form of a query that has a row for each event.
type SelectProgram struct{}

func (*SelectProgram) isProgram() {}

// compileRow compiles what becomes of an operator's rows. All that reads the match then reads only the row's columns.
func (c *compiler) compileRow(scope cond.SQLScope) {
	if c.Part.Having != nil {
		c.Exprs.Having = c.sqlTest(c.Part.Having, scope)
	}
	c.Columns = slices.Clip(c.Part.Columns)
	if at := slices.IndexFunc(c.Columns, func(column sql.Output) bool { return column.Name == "" }); at >= 0 {
		rest := c.Columns[at].Expr
		for _, name := range c.namesInAlerts() {
			if !slices.ContainsFunc(c.Columns, func(column sql.Output) bool { return column.Name == name }) {
				c.Columns = append(c.Columns, sql.Output{Name: name, Expr: sql.MemberOf(rest, name)})
			}
		}
	}
	row := cond.Scope{Match: true}
	for _, column := range c.Columns {
		c.Exprs.Columns, row.Values = append(c.Exprs.Columns, c.sqlValue(column.Expr, scope)), append(row.Values, column.Name)
	}
	row.Values = append(row.Values, "_time")
	c.compileResult(row)
}

// namesInAlerts returns the names that the message, the labels and suppress.by read, which under * may be any field's.
func (c *compiler) namesInAlerts() (names []string) {
	probe := compiler{Compiled: &Compiled{Rule: c.Rule}, cond: cond.NewCompiler(event.NewSchema())}
	probe.compileResult(cond.Scope{})
	for _, field := range probe.EventFields {
		if name := field.Path()[0]; name != "key" {
			names = append(names, name)
		}
	}
	return names
}

func (c *compiler) sqlTest(x sql.Expr, scope cond.SQLScope) *cond.Expr {
	return c.expression(func() (*cond.Expr, []pattern.Problem) { return c.cond.CompileSQLCondition(x, scope) }, scope.Leaf == nil, sqlPath)
}

func (c *compiler) sqlValue(x sql.Expr, scope cond.SQLScope) *cond.Expr {
	return c.expression(func() (*cond.Expr, []pattern.Problem) { return c.cond.CompileSQL(x, scope) }, scope.Leaf == nil, sqlPath)
}

func (c *compiler) reportAt(offset int, format string, args ...any) {
	c.problems = append(c.problems, pattern.Problem{Path: sqlPath, Offset: offset, Message: fmt.Sprintf(format, args...)})
}

// ttl is for how long a query remembers the rows of a silent key.
func (r Rule) ttl() time.Duration { return cmp.Or(max(0, r.TTL), 30*24*time.Hour) }

// CheckTime returns a problem if a rule's query orders the source's events by something other than one of its time fields.
func CheckTime(r Rule, times []string) []pattern.Problem {
	query := QueryOf(r)
	if query == nil || query.ReadsRule {
		return nil
	}
	for _, c := range query.Times {
		if !slices.Contains(times, strings.Join(c.Path, ".")) {
			advice := "write _time"
			if len(times) > 0 {
				advice = "write _time or the time field (" + strings.Join(times, ", ") + "), or name another with --time-field"
			}
			return []pattern.Problem{{Path: sqlPath, Offset: c.Offset(), Message: fmt.Sprintf("rows come in the order of their time, and %.80s is not that; %s", c, advice)}}
		}
	}
	return nil
}
