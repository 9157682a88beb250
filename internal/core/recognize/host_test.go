package recognize

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/core/window"
	"github.com/cepd/cepd/internal/core/wire"
)

var variables = []string{"A", "B", "C", "D"}

// query is a MATCH_RECOGNIZE over rows that have one number, which is their Position. Zero is NULL.
type query struct {
	Spec
	pattern    *sql.Pattern
	conditions [4]condition
	measures   []int
}

// condition is given the row's number and the readings. Nil takes any row.
type condition func(x int64, read func(int) event.Value) bool

func newQuery(t testing.TB, pattern string) *query {
	t.Helper()
	parsed, problem := sql.Parse("SELECT * FROM events MATCH_RECOGNIZE (ORDER BY ts PATTERN (" + pattern + ") DEFINE A AS TRUE)")
	if problem != nil {
		t.Fatalf("%s: %v", pattern, problem)
	}
	return &query{Spec: Spec{TTL: time.Hour, Reads: make([][]int, len(variables))}, pattern: parsed.From.Match.Pattern}
}

func setOf(names string) (set []bool) {
	for _, name := range variables {
		set = append(set, strings.Contains(names, name))
	}
	return set
}

func aggregateOf(f window.Func, names string) Reading {
	return Reading{Func: Aggregate, Aggregate: window.Aggregate{Func: f}, Variables: setOf(names)}
}

func (q *query) add(r Reading) int {
	r.Text = fmt.Sprint(r)
	q.Readings = append(q.Readings, r)
	return len(q.Readings) - 1
}

// define gives a variable a condition over one reading.
func (q *query) define(variable int, r Reading, holds func(x int64, v event.Value) bool) {
	reading := q.add(r)
	q.Reads[variable] = []int{reading}
	q.conditions[variable] = func(x int64, read func(int) event.Value) bool { return holds(x, read(reading)) }
}

// byNumber has A take the rows with 1, B those with 2, and so on.
func (q *query) byNumber() *query {
	for variable := range variables {
		q.conditions[variable] = func(x int64, _ func(int) event.Value) bool { return x == int64(variable+1) }
	}
	return q
}

func (q *query) program(t testing.TB) *Program {
	t.Helper()
	var err error
	q.Automaton, err = Compile(q.pattern, variables)
	if err != nil {
		t.Fatal(err)
	}
	p, _ := NewProgram(q.Spec)
	return p
}

func valueOf(row *event.Event) event.Value {
	if row.Position == 0 {
		return event.Value{}
	}
	return event.IntValue(int64(row.Position))
}

// runner runs a query on one key, and is its machine's host.
type runner struct {
	*query
	program *Program
	machine *Machine
	state   State
	row     *event.Event

	matches               []string
	quiet                 bool // matches are only counted
	found, errors, tested int
	dropped               [2]int
}

func newRunner(t testing.TB, q *query) *runner {
	r := &runner{query: q, program: q.program(t), row: event.FromRaw("{}")}
	r.machine = NewMachine(r)
	r.machine.MaxWays, r.machine.MaxBytes = 10_000, 1<<30
	return r
}

// offer offers a row at a time in seconds. It uses one event for all rows, so a machine that fails to keep one goes wrong.
func (r *runner) offer(second, x int64) {
	r.passTime(second * int64(time.Second))
	r.row.Time, r.row.Arrival, r.row.Position = second*int64(time.Second), r.row.Arrival+1, uint64(x)
	r.machine.Offer(r.program, &r.state, r.row, true)
}

func (r *runner) offerAll(xs ...int64) *runner {
	for _, x := range xs {
		r.offer(int64(r.row.Arrival), x)
	}
	return r
}

func (r *runner) passTime(now int64) {
	for r.state.Deadline() <= now {
		r.machine.Expire(r.program, &r.state)
	}
}

func (r *runner) end() []string {
	if !r.state.Empty() {
		r.machine.End(r.program, &r.state)
	}
	return r.matches
}

func (r *runner) edit(t testing.TB, q *query) {
	old := r.program
	r.query, r.program = q, q.program(t)
	if refit := r.machine.Refit(r.program, old); refit != nil && !r.state.Empty() {
		refit(&r.state)
	}
}

func (r *runner) encode() (data []byte, find func(uint64) *event.Event) {
	saved := map[uint64]*event.Event{}
	data = r.state.Append(nil, func(e *event.Event) { saved[e.Arrival] = e.Clone() })
	return data, func(arrival uint64) *event.Event { return saved[arrival] }
}

func (r *runner) size() (total int64) {
	if !r.state.Empty() {
		r.state.Pieces(r.program, 0, func(_, size int64) { total += size })
	}
	return total
}

// restore replaces the state with its decoded form, which must be alike in all that can be seen.
func (r *runner) restore(t testing.TB) {
	if r.state.Empty() {
		return
	}
	data, find := r.encode()
	size, deadline, held := r.size(), r.state.Deadline(), r.state.held
	var err error
	r.state, err = Decode(r.program, wire.NewReader(data), find)
	if err != nil {
		t.Fatalf("decode after row %d: %v", r.row.Arrival, err)
	}
	if again, _ := r.encode(); !slices.Equal(data, again) || r.size() != size || r.state.Deadline() != deadline || r.state.held != held {
		t.Fatalf("a restore after row %d has changed the state", r.row.Arrival)
	}
}

func (r *runner) Meets(variable int) bool {
	r.tested++
	return r.conditions[variable] == nil || r.conditions[variable](int64(r.row.Position), r.machine.Value)
}

func (r *runner) Argument(_ int, row *event.Event, _ int) (event.Value, bool) {
	return valueOf(row), true
}
func (r *runner) Keep() *event.Event                { return r.row.Clone() }
func (r *runner) Fail(error)                        { r.errors++ }
func (r *runner) Dropped(attempts int, limit Limit) { r.dropped[limit] += attempts }

func (r *runner) Match(m *Match) {
	r.found++
	if r.quiet {
		return
	}
	var labels []label
	for _, span := range m.Spans {
		labels = append(labels, slices.Repeat([]label{{int16(span.Variable), span.Excluded}}, span.Rows)...)
	}
	r.matches = append(r.matches, r.describe(int(m.Events[0].Arrival), labels, func(row, reading int) event.Value {
		m.Current = row
		return m.Value(reading)
	}))
}

// describe returns a match as its first row's number and its variables, each with the measures, as in "3:ABB".
func (q *query) describe(first int, labels []label, measure func(row, reading int) event.Value) string {
	text := fmt.Sprint(first, ":")
	for row, l := range labels {
		text += map[bool]string{true: "-"}[l.excluded] + variables[l.variable]
		for _, reading := range q.measures {
			text += "(" + distinctKey(measure(row, reading)) + ")"
		}
	}
	return text
}
