package nfa_test

import (
	"fmt"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

func TestCountOfAMillion(t *testing.T) {
	const million = 1_000_000
	for name, p := range map[string]pattern.Builder{
		"step":  begin("a").FollowedBy("b").Where("b").Times(million).Consecutive(),
		"group": begin("a").FollowedByGroup(begin("b").Times(1000)).Times(1000),
	} {
		t.Run(name, func(t *testing.T) {
			matches := matchesOf(t, p, "a"+strings.Repeat("b", million+1))
			if len(matches) != 1 {
				t.Fatalf("got %d matches, want 1", len(matches))
			}
			if got := matches[0].Len(1); got != million {
				t.Fatalf("b took %d events, want %d", got, million)
			}
			for _, i := range []int{0, 1, million / 2, million - 1} {
				if got := matches[0].At(1, i).arrival; got != uint64(i+1) {
					t.Errorf("b[%d] is event %d, want %d", i, got, i+1)
				}
			}
		})
	}
}

func TestDeepestGroups(t *testing.T) {
	nested := begin("b").Times(2)
	for depth := 1; depth < 16; depth++ {
		nested = pattern.BeginGroup(nested)
		if depth%7 == 1 {
			nested = nested.Times(2)
		}
	}
	matches := matchesOf(t, begin("a").NextGroup(nested).Times(2), "a"+strings.Repeat("b", 40))
	if len(matches) != 1 || matches[0].Len(1) != 32 {
		t.Errorf("got %d matches, want one with 32 b", len(matches))
	}
}

func TestDeadlineBeyondTheLastTime(t *testing.T) {
	h := newHost(t, scenario{pattern: begin("a").NotFollowedBy("b").Where("b").Within(math.MaxInt64).Pattern()})
	h.offer(event{kind: 'a', time: 1000}, true)
	h.offer(event{kind: 'x', time: math.MaxInt64 - 2, arrival: 1}, true)
	if len(h.results) != 0 {
		t.Fatalf("before the end of input:\n%s", h.describe(h.results))
	}
	h.end()
	if len(h.results) != 1 || h.results[0].timeout {
		t.Errorf("want one match at the end of input, got:\n%s", h.describe(h.results))
	}
}

func TestProgramWithProblemsListsItsConditions(t *testing.T) {
	program, problems := nfa.Compile(begin("a").NextGroup(begin("a")).Until("x").Pattern(), pattern.DefaultLimits())
	if len(problems) != 2 {
		t.Errorf("problems = %v, want a duplicate name and an until that cannot repeat", problems)
	}
	var got []string
	for _, c := range program.Conditions() {
		got = append(got, fmt.Sprint(c.Source, " ", c.Step, " ", c.Path))
	}
	want := "a 0 [pattern 0 where], a 1 [pattern 1 next 0 where], x 1 [pattern 1 until]"
	if strings.Join(got, ", ") != want {
		t.Errorf("conditions = %q, want %s", got, want)
	}
}

// BenchmarkOpenAttempts times one event on a key that has about 5,000 attempts open, the oldest of which ends.
func BenchmarkOpenAttempts(b *testing.B) {
	const open = 5000
	for _, c := range []struct {
		name    string
		pattern pattern.Builder
	}{
		{"rule within", begin("a").FollowedBy("b").Where("b").Within(open)},
		{"step within", begin("a").FollowedBy("b").Where("b").WithinPrevious(open)},
		{"absence", begin("a").NotFollowedBy("b").Where("b").WithinPrevious(open)},
		{"trimmed", begin("a").FollowedBy("b").Where("b").WithinPrevious(time.Hour)},
	} {
		b.Run(c.name, func(b *testing.B) {
			h := newHost(b, scenario{pattern: c.pattern.Pattern()})
			next := func() {
				h.results = h.results[:0]
				h.offer(event{kind: 'a', time: h.event.time + 1, arrival: h.event.arrival + 1}, true)
				h.machine.Trim(h.program, &h.state, open)
			}
			for range open {
				next()
			}
			for b.Loop() {
				next()
			}
		})
	}
}

// BenchmarkNestedCounts times one attempt whose 100 events can be split among the repeats in many ways.
func BenchmarkNestedCounts(b *testing.B) {
	s := scenario{pattern: begin("a").NextGroup(begin("b").Times(1, 1000)).Times(1, 1000).FollowedBy("c").Where("c").Pattern()}
	for b.Loop() {
		h := newHost(b, s)
		h.offer(event{kind: 'a'}, true)
		for i := range uint64(100) {
			h.offer(event{kind: 'b', arrival: i + 1}, true)
		}
	}
}

func TestProgramWithNoStepsPrints(t *testing.T) {
	program, _ := nfa.Compile(pattern.Pattern{Skip: pattern.Skip{Strategy: pattern.SkipToNext}}, pattern.DefaultLimits())
	if got := program.String(); got != "start\nskipToNext\n" {
		t.Errorf("String = %q", got)
	}
}

func TestTrimBelowZeroEndsEveryAttempt(t *testing.T) {
	h := newHost(t, scenario{pattern: youngerFirst.Pattern()})
	h.offer(event{kind: 'a'}, true)
	if ended := h.machine.Trim(h.program, &h.state, -1); ended != 1 || h.state.Attempts() != 0 {
		t.Errorf("Trim ended %d attempts and left %d, want 1 and 0", ended, h.state.Attempts())
	}
}

func TestMatchesThatCannotBeEmittedAreNotHeld(t *testing.T) {
	h := newHost(t, scenario{pattern: youngerFirst.FollowedByAny("d").Where("d").Pattern()})
	for i, kind := range []byte("aacdddd") {
		h.offer(event{kind: kind, arrival: uint64(i)}, true)
	}
	if h.state.Held() != 1 {
		t.Errorf("%d matches are held, want only the best of the four that start together", h.state.Held())
	}
}
