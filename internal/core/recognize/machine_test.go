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
)

func requireMatches(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Fatalf("got %v, want %v", got, want)
	}
}

func TestAMatchComesAsSoonAsItIsDecided(t *testing.T) {
	for _, c := range []struct {
		pattern  string
		skip     sql.SkipKind
		numbered bool
		rows     []int64 // all matches come with the last
		want     []string
	}{
		{pattern: "A B+?", rows: []int64{1, 2}, want: []string{"1:AB"}},
		{pattern: "A B+", rows: []int64{1, 2, 2, 3}, want: []string{"1:ABB"}},
		{pattern: "A | A B", rows: []int64{1}, want: []string{"1:A"}},
		{pattern: "A B C | A", rows: []int64{1, 2, 2}, want: []string{"1:A"}},
		{pattern: "A B C | B", rows: []int64{1, 2, 4}, want: []string{"2:B"}},
		{pattern: "A B C | B", skip: sql.ToNextRow, rows: []int64{1, 2}, want: []string{"2:B"}},
		{pattern: "A B C | B", skip: sql.ToNextRow, numbered: true, rows: []int64{1, 2, 3}, want: []string{"1:ABC", "2:B"}},
	} {
		q := newQuery(t, c.pattern).byNumber()
		q.Skip = c.skip
		if c.numbered {
			q.add(Reading{Func: MatchNumber})
		}
		r := newRunner(t, q).offerAll(c.rows[:len(c.rows)-1]...)
		requireMatches(t, r.matches)
		requireMatches(t, r.offerAll(c.rows[len(c.rows)-1]).matches, c.want...)
	}
}

func TestDeadlines(t *testing.T) {
	for _, within := range []time.Duration{0, time.Minute, 2 * time.Hour} {
		q := newQuery(t, "A+").byNumber()
		q.Within = within
		q.add(Reading{Variables: setOf("A"), Back: 1})
		r, due := newRunner(t, q).offerAll(1, 1), map[bool]time.Duration{true: within, false: time.Second + q.TTL}[within > 0]
		r.passTime(int64(due) - 1)
		requireMatches(t, r.matches)
		r.passTime(int64(due))
		requireMatches(t, r.matches, "1:AA")
		if remembers := due < q.TTL; r.state.Empty() == remembers {
			t.Errorf("within %v: the key is remembered: %v, want %v", within, !r.state.Empty(), remembers)
		}
	}
}

// busyKeys are patterns that no row completes, so that every row starts an attempt that stays open.
var busyKeys = []struct {
	pattern string
	skip    sql.SkipKind
	within  time.Duration
}{
	{pattern: "(A | B)* C"},
	{pattern: "(A+)+ C"},
	{pattern: "(A | B)* C", within: time.Hour},
	{pattern: "(A+)+ C", within: time.Hour, skip: sql.ToNextRow},
	{pattern: "(A B)+ C", within: time.Hour, skip: sql.ToLast},
	{pattern: "A+ D* C"},
	{pattern: "A+ D* C", within: time.Hour},
}

func newBusyKey(t testing.TB, at int) *runner {
	c := busyKeys[at]
	q := newQuery(t, c.pattern)
	q.Skip, q.SkipTo, q.Within = c.skip, setOf("C"), c.within
	q.conditions[0] = func(x int64, _ func(int) event.Value) bool { return x == 1 || !strings.Contains(c.pattern, "|") }
	q.conditions[2] = func(x int64, _ func(int) event.Value) bool { return x == 3 }
	q.define(3, aggregateOf(window.Max, "A"), func(x int64, most event.Value) bool { return x <= most.Int() })
	r := newRunner(t, q)
	r.quiet = true
	return r
}

func TestABusyKeyHasFewWays(t *testing.T) {
	for at, c := range busyKeys {
		r := newBusyKey(t, at)
		for row := range int64(5000) {
			r.offer(row, 1+row%2)
			if ways, _ := sizeOfHeads(r.state); ways > 12 {
				t.Fatalf("%+v has %d ways after %d rows", c, ways, row)
			}
		}
		want := map[bool]int{true: 3599, false: 1}[c.skip == sql.ToNextRow]
		r.offerAll(3).end()
		if r.found != want || r.dropped != [2]int{} {
			t.Errorf("%+v: %d matches and %v dropped, want %d and none", c, r.found, r.dropped, want)
		}
	}
}

func BenchmarkBusyKey(b *testing.B) {
	for at, c := range busyKeys {
		b.Run(fmt.Sprintf("%s/skip=%d/within=%v", c.pattern, c.skip, c.within), func(b *testing.B) {
			r := newBusyKey(b, at)
			for row := int64(0); b.Loop(); row++ {
				r.offer(row, 1+row%2)
				if row%(1<<20) == 1<<20-1 {
					r.end()
				}
			}
		})
	}
}

func TestWaysThatCannotBeMergedMeetTheLimit(t *testing.T) {
	for _, pattern := range []string{"A+ C", "(A | B)+ C"} { // the second doubles its ways with each row
		q := newQuery(t, pattern)
		q.define(2, aggregateOf(window.Sum, "A"), func(x int64, _ event.Value) bool { return x == 0 })
		r := newRunner(t, q)
		r.machine.MaxWays = 20
		for row := range int64(40) {
			r.offer(row, 1<<row)
		}
		if ways, _ := sizeOfHeads(r.state); ways > 20 || r.dropped[WayLimit] < 10 {
			t.Errorf("%s: %d ways are left, and %d attempts were reported as dropped", pattern, ways, r.dropped[WayLimit])
		}
	}
}

func TestLargePatternsAreRefused(t *testing.T) {
	for pattern, fits := range map[string]bool{
		"A{10000}": true, "A{10001}": false, "A{1,1000000}": false, "(((A{1000}){1000}){1000})": false, "((((){9999}){9999}){9999}) A": false,
		"(A?){100} B": true, "(A?){5000} B": false,
		"PERMUTE(A, B, C, D, A, B, C, D, A, B)": true, "PERMUTE(" + strings.Repeat("A, ", 10) + "B)": false, "PERMUTE(" + strings.Repeat("A, ", 99) + "B)": false,
		"PERMUTE(A+, B+, C+, D+, A+, B+)": true, "PERMUTE(" + strings.Repeat("A+, ", 12) + "B)": false,
	} {
		if _, err := Compile(newQuery(t, pattern).pattern, variables); (err == nil) != fits {
			t.Errorf("%s: %v", pattern, err)
		}
	}
}

func TestAnEditReadsTheRowsThatWereTaken(t *testing.T) {
	version := func() *query {
		q := newQuery(t, "A+ B")
		q.Skip, q.conditions[1] = sql.ToNextRow, func(int64, func(int) event.Value) bool { return false }
		return q
	}
	r, edited := newRunner(t, version()).offerAll(1, 2, 3, 4), version()
	edited.define(1, aggregateOf(window.Sum, "A"), func(x int64, sum event.Value) bool { return x == sum.Int() })
	r.edit(t, edited)
	r.restore(t)
	requireMatches(t, r.offerAll(9).end(), "2:AAAB")
}

func TestEvictionReleasesWhatWaited(t *testing.T) {
	r := newRunner(t, newQuery(t, "A B* C | B").byNumber()).offerAll(1, 2, 2)
	if open, held := r.state.Attempts(); open != 1 || held != 2 {
		t.Fatalf("%d are open and %d held, want 1 and 2", open, held)
	}
	r.machine.Evict(r.program, &r.state, 1)
	requireMatches(t, r.matches, "2:B", "3:B")
}
