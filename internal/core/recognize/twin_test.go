package recognize

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/sql"
	"github.com/cepd/cepd/internal/core/window"
)

// twin finds matches as the standard words it: by backtracking over the pattern, from one row after another.
type twin struct {
	*query
	rows   []*event.Event
	first  int
	labels []label

	matches       []string
	errors, tries int
}

// maxTries is where the twin gives a case up.
const maxTries = 20_000

func (w *twin) run() {
	for w.first < len(w.rows) {
		w.labels = nil
		if !w.match(w.pattern, false, func() bool { return true }) {
			w.first++
			continue
		}
		w.matches = append(w.matches, w.describe(w.first+1, w.labels, w.read))
		w.first += w.skip()
	}
}

func (w *twin) skip() int {
	rows := w.rowsOf(w.SkipTo, len(w.labels)-1)
	switch w.Skip {
	case sql.PastLastRow:
		return len(w.labels)
	case sql.ToNextRow:
		return 1
	case sql.ToLast:
		slices.Reverse(rows)
	default:
	}
	if len(rows) == 0 || rows[0] == 0 {
		w.errors++
		return 1
	}
	return rows[0]
}

func (w *twin) match(p *sql.Pattern, excluded bool, then func() bool) bool {
	w.tries++
	switch {
	case w.tries > maxTries:
		return false
	case p.Kind == sql.Variable:
		return w.take(label{int16(slices.Index(variables, p.Variable)), excluded}, then)
	case p.Kind == sql.Alternation:
		return slices.ContainsFunc(p.Parts, func(part *sql.Pattern) bool { return w.match(part, excluded, then) })
	case p.Kind == sql.Permutation:
		return w.permute(nil, p.Parts, excluded, then)
	case p.Kind == sql.Repetition:
		return w.repeat(p, 0, excluded, then)
	}
	return w.sequence(p.Parts, excluded || p.Kind == sql.Exclusion, then)
}

func (w *twin) take(l label, then func() bool) bool {
	at, holds := w.first+len(w.labels), w.conditions[l.variable]
	if at == len(w.rows) || w.Within > 0 && w.rows[at].Time-w.rows[w.first].Time >= int64(w.Within) {
		return false
	}
	w.labels = append(w.labels, l)
	read := func(reading int) event.Value { return w.read(len(w.labels)-1, reading) }
	if (holds == nil || holds(int64(w.rows[at].Position), read)) && then() {
		return true
	}
	w.labels = w.labels[:len(w.labels)-1]
	return false
}

func (w *twin) sequence(parts []*sql.Pattern, excluded bool, then func() bool) bool {
	if len(parts) == 0 {
		return then()
	}
	return w.match(parts[0], excluded, func() bool { return w.sequence(parts[1:], excluded, then) })
}

func (w *twin) permute(order, rest []*sql.Pattern, excluded bool, then func() bool) bool {
	for i, part := range rest {
		if w.permute(append(slices.Clip(order), part), slices.Concat(rest[:i], rest[i+1:]), excluded, then) {
			return true
		}
	}
	return len(rest) == 0 && w.sequence(order, excluded, then)
}

func (w *twin) repeat(p *sql.Pattern, done int, excluded bool, then func() bool) bool {
	again := func() bool {
		return done != p.Max && w.match(p.Parts[0], excluded, func() bool { return w.repeat(p, done+1, excluded, then) })
	}
	if p.Reluctant {
		return done >= p.Min && then() || again()
	}
	return again() || done >= p.Min && then()
}

func (w *twin) rowsOf(set []bool, upTo int) (rows []int) {
	for row, l := range w.labels[:upTo+1] {
		if set != nil && set[l.variable] {
			rows = append(rows, row)
		}
	}
	return rows
}

func (w *twin) read(current, reading int) event.Value {
	r := w.Readings[reading]
	if r.Final {
		current = len(w.labels) - 1
	}
	rows := w.rowsOf(r.Variables, current)
	switch r.Func {
	case MatchNumber:
		return event.IntValue(int64(len(w.matches) + 1))
	case Aggregate:
		return w.aggregate(r, rows)
	case Last:
		slices.Reverse(rows)
	default:
	}
	if r.Offset >= len(rows) || w.first+rows[r.Offset] < r.Back {
		return event.Value{}
	}
	return valueOf(w.rows[w.first+rows[r.Offset]-r.Back])
}

func (w *twin) aggregate(r Reading, rows []int) event.Value {
	var numbers []int64
	var sum int64
	for _, row := range rows {
		if x := int64(w.rows[w.first+row].Position); x != 0 && (!r.Distinct || !slices.Contains(numbers, x)) {
			numbers, sum = append(numbers, x), sum+x
		}
	}
	switch f := r.Aggregate.Func; {
	case f == window.Count:
		return event.IntValue(int64(len(numbers)))
	case len(numbers) == 0:
		return event.Value{}
	case f == window.Min:
		return event.IntValue(slices.Min(numbers))
	case f == window.Max:
		return event.IntValue(slices.Max(numbers))
	}
	return event.IntValue(sum)
}

// randomPattern has no unbounded loop whose round may be empty. The stored answers of Trino cover those.
func randomPattern(random *rand.Rand, depth int) (text string, mayBeEmpty bool) {
	text = variables[random.IntN(len(variables))]
	if depth > 0 && random.IntN(4) < depth+1 {
		var parts []string
		var empty []bool
		for range 2 + random.IntN(2) {
			part, partMayBeEmpty := randomPattern(random, depth-1)
			parts, empty = append(parts, part), append(empty, partMayBeEmpty)
		}
		mayBeEmpty = !slices.Contains(empty, false)
		switch random.IntN(8) {
		case 0, 1:
			text, mayBeEmpty = "("+strings.Join(parts, " | ")+")", slices.Contains(empty, true)
		case 2:
			text = "PERMUTE(" + strings.Join(parts, ", ") + ")"
		case 3:
			text = "{- " + strings.Join(parts, " ") + " -}"
		default:
			text = "(" + strings.Join(parts, " ") + ")"
		}
	}
	quantifiers := []string{"", "", "", "", "?", "{2}", "{1,3}", "{0,2}", "*", "+", "+", "{2,}"}
	if mayBeEmpty {
		quantifiers = quantifiers[:8]
	}
	quantifier := quantifiers[random.IntN(len(quantifiers))]
	mayBeEmpty = mayBeEmpty || quantifier == "?" || quantifier == "*" || quantifier == "{0,2}"
	if quantifier != "" && random.IntN(4) == 0 {
		quantifier += "?"
	}
	return text + quantifier, mayBeEmpty
}

func randomReading(random *rand.Rand) Reading {
	names := []string{"A", "B", "C", "D", "AB", "BD", "ABCD"}[random.IntN(7)]
	if random.IntN(2) == 0 {
		return Reading{Func: Func(random.IntN(2)), Variables: setOf(names), Offset: random.IntN(5) / 2, Back: random.IntN(6) / 4 * (1 + random.IntN(5))}
	}
	r := aggregateOf([]window.Func{window.Count, window.Sum, window.Min, window.Max}[random.IntN(4)], names)
	r.Distinct = random.IntN(4) == 0
	return r
}

func (q *query) defineAtRandom(random *rand.Rand) {
	for variable := range variables {
		switch bound := random.Int64N(5); random.IntN(6) {
		case 0:
		case 1:
			q.define(variable, randomReading(random), func(x int64, v event.Value) bool { return (x+v.Int())%4 != bound })
		case 2:
			q.define(variable, randomReading(random), func(x int64, v event.Value) bool { return v.Int() <= x+bound })
		default:
			q.conditions[variable] = func(x int64, _ func(int) event.Value) bool { return x != bound && x != bound/2 }
		}
	}
}

func randomQuery(t *testing.T, random *rand.Rand) *query {
	text, mayBeEmpty := randomPattern(random, 2)
	if mayBeEmpty {
		text += " " + variables[random.IntN(len(variables))]
	}
	q := newQuery(t, text)
	q.Skip, q.SkipTo = sql.SkipKind(max(0, random.IntN(5)-1)), setOf([]string{"A", "B", "CD"}[random.IntN(3)])
	q.Within = time.Duration(random.IntN(2)*(2+random.IntN(14))) * time.Second
	q.defineAtRandom(random)
	measure := randomReading(random)
	measure.Final = random.IntN(3) == 0
	q.measures = []int{q.add(measure)}
	if random.IntN(3) == 0 {
		q.measures = append(q.measures, q.add(Reading{Func: MatchNumber, Variables: setOf("")}))
	}
	return q
}

func seeds(count uint64) uint64 {
	if testing.Short() {
		return count / 20
	}
	return count
}

// TestAgainstBacktracking also restores the state, watches it, and has its tallies worked out again, none of which may change a match.
func TestAgainstBacktracking(t *testing.T) {
	compared := uint64(0)
	for seed := range seeds(2000) {
		random := rand.New(rand.NewPCG(seed, 1))
		q := randomQuery(t, random)
		r, slow, second := newRunner(t, q), twin{query: q}, int64(0)
		for range 10 + random.IntN(25) {
			second += random.Int64N(3)
			if seed%8 == 3 {
				r.machine.Observer = func(Note) bool { return true }
			}
			r.offer(second, random.Int64N(6))
			slow.rows = append(slow.rows, r.row.Clone())
			if seed%4 == 2 && !r.state.Empty() && random.IntN(4) == 0 {
				r.state.stale = true
			}
			if seed%2 == 0 && random.IntN(3) == 0 {
				r.restore(t)
			}
		}
		got := r.end()
		slow.run()
		if slow.tries > maxTries || r.dropped != [2]int{} {
			continue
		}
		compared++
		if !r.program.reportsInOrder() {
			slices.Sort(got)
			slices.Sort(slow.matches)
		}
		if !slices.Equal(got, slow.matches) || r.errors != slow.errors {
			t.Fatalf("seed %d, %v: %d errors, want %d\n got %v\nwant %v", seed, q.pattern, r.errors, slow.errors, got, slow.matches)
		}
	}
	if compared < seeds(2000)*9/10 {
		t.Errorf("only %d cases were compared", compared)
	}
}

// TestStateStaysSound edits, evicts and limits at random. Whatever that costs, the state must decode and keep to the limits.
func TestStateStaysSound(t *testing.T) {
	for seed := range seeds(300) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			r := newRunner(t, randomQuery(t, random))
			r.machine.MaxWays, r.machine.MaxBytes = 1+random.IntN(20), 2000+random.Int64N(20_000)
			for second := range int64(40) {
				r.offer(second, random.Int64N(6))
				if ways, bytes := sizeOfHeads(r.state); ways > r.machine.MaxWays || bytes > r.machine.MaxBytes {
					t.Fatalf("%d ways and %d bytes are over the limits", ways, bytes)
				}
				switch random.IntN(8) {
				case 0:
					edited := &query{Spec: r.Spec, pattern: r.pattern}
					edited.Readings, edited.Reads, edited.Within = nil, make([][]int, len(variables)), time.Duration(random.IntN(3))*4*time.Second
					edited.defineAtRandom(random)
					r.edit(t, edited)
				case 1:
					if !r.state.Empty() {
						r.machine.Evict(r.program, &r.state, 1+random.IntN(3))
					}
				}
				r.restore(t)
			}
			r.passTime(int64(2 * time.Hour))
			if !r.state.Empty() {
				t.Error("the state has outlived its ttl")
			}
		})
	}
}

func sizeOfHeads(s State) (ways int, bytes int64) {
	if s.Empty() {
		return 0, 0
	}
	return (&Machine{partition: s.partition}).measureHeads()
}
