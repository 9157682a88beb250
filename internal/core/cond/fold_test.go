package cond

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"weak"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/nfa"
	"github.com/cepd/cepd/pattern"
)

var loopScope = Scope{Steps: []Step{{Name: "a", List: true}, {Name: "b", List: true}}}

var folds = []string{
	`sum(a, .v)`, `sum(map(a, .v))`, `a | map(.v * 2) | sum()`, `sum(filter(a, .v > 1), .v / .w)`, `sum(b, .v)`,
	`count(a, .v > 1)`, `count(a, .v)`, `count(map(a, .v == 2))`, `len(filter(a, .v != nil))`, `len(map(a, .v + 1))`,
	`max(map(a, .v))`, `min(map(a, .v))`, `mean(map(a, .v))`, `a | filter(.w > 0) | map(.v) | mean()`, `max(filter(a, .w == 1))`,
	`max(map(a, .v), 3)`, `min(map(a, .v), v, nil)`, `mean(map(a, .v), w + v)`, `max(map(a, string(.v)), "3")`,
	`max(map(a, ._time))`, `min(map(a, string(.v)))`, `sum(a, duration("1s") * .w)`, `mean(map(a, duration("1s") * .v))`,
	`mean(map(a, [.v, [.w]]))`, `max(map(filter(map(a, .v + .w), # > 2), abs(#)))`, `sum(a, let x = .v; x * x)`,
	`count(a, .v in list("some"))`, `sum(a, sum([.v, .w], # + 1))`, `sum(a, .v * 1e308)`, `max(map(a, ({k: .v})))`,
}

// lookalikes read more than the element.
var lookalikes = []string{
	`sum(a, .v * w)`, `sum(a, #index)`, `count(a, .v > a[0].v)`, `let x = w; sum(a, let y = .v; x + y)`, `sum(a[1:], .v)`,
	`sum([1, 2])`, `max(map(a, .v), sum(a, .w * w))`, `len(a)`,
}

func TestFoldsAreRecognised(t *testing.T) {
	for want, sources := range map[bool][]string{true: folds, false: lookalikes} {
		for _, source := range sources {
			found := false
			for n := range compiled(t, source, loopScope).root.all() {
				found = found || foldOf(n) != nil
			}
			if found != want {
				t.Errorf("%s has a fold: %v", source, found)
			}
		}
	}
}

// foldHost runs a pattern whose conditions are letters, and calls visit wherever an expression would read an attempt.
type foldHost struct {
	event *event.Event
	kind  string
	// reads says that conditions read the attempt, which keeps attempts from moving as one.
	reads   bool
	most    int // attempts, or 0
	program *nfa.Program
	visit   func(*attempt)
}

func (h *foldHost) MayMeet(c int) bool {
	return strings.Contains(h.program.Conditions()[c].Source, h.kind)
}
func (h *foldHost) ReadsHistory(int) bool           { return h.reads }
func (h *foldHost) ReadsOnlyLast(int, int) bool     { return false }
func (h *foldHost) Keep(int, *attempt) *event.Event { return h.event }
func (h *foldHost) Match(*attempt, int64, int64)    {}
func (h *foldHost) Timeout(*attempt, int64, []int)  {}

func (h *foldHost) Meets(c int, a *attempt) bool {
	if h.reads {
		h.visit(a)
	}
	return h.MayMeet(c)
}

func (h *foldHost) Accepts(a *attempt) bool {
	h.visit(a)
	return false
}

// offerer returns a function that offers an event of a kind to one key.
func (h *foldHost) offerer(t testing.TB, b pattern.Builder) func(kind string, e *event.Event) {
	program, problems := nfa.Compile(b.Pattern(), pattern.DefaultLimits())
	if problems != nil {
		t.Fatal(problems)
	}
	h.program = program
	machine, state := nfa.NewMachine[*event.Event](h), new(nfa.State[*event.Event])
	var arrival uint64
	return func(kind string, e *event.Event) {
		arrival++
		e.Time, e.Arrival = int64(arrival), arrival
		h.kind, h.event = kind, e
		machine.Offer(program, state, true)
		if h.most > 0 && state.Attempts() > h.most {
			machine.Trim(program, state, h.most)
		}
	}
}

// recomputed hides that a history is an attempt.
type recomputed struct{ History }

// exactly returns all that an evaluation shows, after some work has been spent on other things.
func exactly(x *Expr, env *Env, spent int) string {
	env.work = spent
	v := x.value(env)
	work := env.work
	if err := env.finish(); err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%#v after %d", v, work)
}

var loopPatterns = []pattern.Builder{
	pattern.Begin("a").Where("x").OneOrMore().Next("b").Where("y"),
	pattern.Begin("a").Where("x").OneOrMore().Greedy().FollowedBy("b").Where("y").OneOrMore(),
	pattern.BeginGroup(pattern.Begin("a").Where("x").OneOrMore().Consecutive().Next("b").Where("y")).OneOrMore(),
}

func TestRunningFoldsEqualRecomputing(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow, and has nothing for the race detector")
	}
	usual := [][]string{{"1", "2", "3", "-4", "0"}, {"0.1", "2", "2.0", "1e15", "-0.0", "0.7"}, {"2", "2.0", "1", "1.0"}}
	rare := []string{
		"null", `"x"`, "true", "[1,[2.5]]", "{}", "9223372036854775807", "18446744073709551615", "-9223372036854775808",
		"123456789012345678901234567890", "4503599627370495", "0.5", "1e308", "-1e308", `"` + strings.Repeat("long", 100) + `"`,
	}
	var exprs []*Expr
	compiler := NewCompiler(event.NewSchema())
	for _, source := range append([]string{`any([1, 2], sum(a, .v) > # * 40)`, `"a" + w + sum(a, .v)`}, append(folds, lookalikes...)...) {
		exprs = append(exprs, mustCompile(t, compiler, source, loopScope))
	}
	var carried, shared [3]int // by pattern
	for seed := range uint64(90) {
		random := rand.New(rand.NewPCG(seed, 0))
		running, plain, host := &Env{}, &Env{}, &foldHost{most: 100}
		chosen := random.Perm(len(exprs))[:5]
		host.visit = func(a *attempt) {
			x, spent := exprs[chosen[random.IntN(len(chosen))]], 0
			if random.IntN(4) == 0 {
				spent = workLimit - random.IntN(1000)
			}
			running.Event, running.History = host.event, a
			plain.Event, plain.History, plain.Lists = host.event, recomputed{a}, running.Lists
			if got, want := exactly(x, running, spent), exactly(x, plain, spent); got != want {
				t.Fatalf("seed %d, %s over %d events: got %s, want %s", seed, x, a.Len(0), got, want)
			}
			if random.IntN(50) == 0 && x.Why(running, nil) != x.Why(plain, nil) {
				t.Fatalf("seed %d, %s: the explanations differ", seed, x)
			}
		}
		offer, values, oddity := host.offerer(t, loopPatterns[seed%3]), usual[seed/3%3], []int{15, 80, 1000}[seed/9%3]
		for i := range 130 {
			if i%70 == 0 {
				running.Lists = NewLists(map[string]*List{"some": NewList([]event.Value{intValue(1 + i/70)})})
			}
			v, kind := values[random.IntN(len(values))], "x"
			if random.IntN(oddity) == 0 {
				v = rare[random.IntN(len(rare))]
			}
			if random.IntN(30) == 0 {
				kind = "y"
			}
			host.reads = random.IntN(40) == 0 || seed%5 == 0
			offer(kind, event.FromRaw(fmt.Sprintf(`{"v":%s,"w":%d}`, v, random.IntN(3))))
		}
		if running.folds != nil {
			carried[seed%3] += len(running.folds.recent)
			shared[seed%3] += running.folds.summaries
		}
	}
	if slices.Contains(carried[:], 0) || shared[1] == 0 {
		t.Errorf("%d folds were kept, and %d summaries", carried, shared)
	}
}

// countedSum returns a function that sums step a, and how many events it has read.
func countedSum(t testing.TB) (sum func(*Env, *attempt), reads *int) {
	root := *compiled(t, `sum(a, abs(.v))`, loopScope).root
	predicate, reads := *root.args[1], new(int)
	abs := predicate.apply
	predicate.apply = func(env *Env, n *node, args []value) value {
		*reads++
		return abs(env, n, args)
	}
	root.args = []*node{root.args[0], &predicate}
	run := compileValue(&root)
	return func(env *Env, a *attempt) {
		env.History = a
		run(env)
		_ = env.finish()
	}, reads
}

// An event that fails must not make each later one fold the whole step again.
func TestAFoldReadsEachEventAFewTimes(t *testing.T) {
	const events = 300
	for name, test := range map[string]struct {
		pattern pattern.Builder
		reads   bool
		fifth   string
	}{
		"in a condition":    {loopPatterns[1], true, "1"},
		"after a bad value": {loopPatterns[1], true, `"x"`},
		"in a later loop":   {pattern.Begin("a").Where("x").Times(100).Next("b").Where("xy").OneOrMore(), true, "1"},
		"over a shared run": {loopPatterns[1], false, "1"},
	} {
		sum, reads := countedSum(t)
		visits, env := 0, &Env{}
		host := &foldHost{reads: test.reads, visit: func(a *attempt) {
			visits++
			sum(env, a)
		}}
		offer := host.offerer(t, test.pattern)
		for i := range events {
			v := "1"
			if i%50 == 5 {
				v = test.fifth
			}
			offer("x", event.FromRaw(`{"v":`+v+`}`))
		}
		offer("y", event.FromRaw(`{}`))
		if *reads > visits*longStep {
			t.Errorf("%s: %d evaluations have read %d events", name, visits, *reads)
		}
	}
}

func TestThePrefixesOfAnAttemptAreCheapFromTheLongestDown(t *testing.T) {
	const events = 2000
	var longest *attempt
	host := &foldHost{visit: func(a *attempt) {
		if a.Len(0) == events {
			longest = a
		}
	}}
	offer := host.offerer(t, pattern.Begin("a").Where("x").OneOrMore().Next("b").Where("y"))
	for range events {
		offer("x", event.FromRaw(`{"v":1}`))
	}
	offer("y", event.FromRaw(`{}`))
	sum, reads := countedSum(t)
	for env := new(Env); longest != nil; longest = longest.Prefix() {
		sum(env, longest)
	}
	if *reads < events || *reads > events*longStep {
		t.Errorf("%d events were read %d times", events, *reads)
	}
}

func TestRunningFoldsKeepNoAttemptAlive(t *testing.T) {
	x, env := compiled(t, `max(map(a, .v)) == "z"`, loopScope), &Env{}
	offer := (&foldHost{reads: true, visit: func(a *attempt) {
		env.History = a
		if _, err := x.Test(env); err != nil {
			t.Fatal(err)
		}
	}}).offerer(t, loopPatterns[0])
	e := event.FromRaw(`{"v":"a"}`)
	first := weak.Make(e)
	for range 50 {
		offer("x", e)
		e = event.FromRaw(`{"v":"a"}`)
	}
	env.History = nil
	runtime.GC()
	if first.Value() != nil || len(env.folds.recent) == 0 {
		t.Errorf("with %d folds kept, an event lives on: %v", len(env.folds.recent), first.Value() != nil)
	}
}

func TestTheCacheIsBoundedAndKeepsWhatIsUsed(t *testing.T) {
	var longest *attempt
	offer := (&foldHost{visit: func(a *attempt) { longest = a }}).offerer(t, pattern.Begin("a").Where("x").Times(100))
	for range 100 {
		offer("x", event.FromRaw(`{"v":1}`))
	}
	sum, reads := countedSum(t)
	env := new(Env)
	for i := range uint64(4 * generationSize) {
		if i%(generationSize/2) == 0 {
			sum(env, longest)
		}
		env.folds.keep(foldKey{first: i}, cached[partial]{})
	}
	if kept := len(env.folds.recent) + len(env.folds.older); *reads != 100 || kept > 2*generationSize {
		t.Errorf("100 events were read %d times, and %d folds are kept", *reads, kept)
	}
}

func TestALongFoldIsCutOffWhereItsLoopIs(t *testing.T) {
	x, running := compiled(t, `count(a, .text != "")`, loopScope), new(Env)
	var last string
	offer := (&foldHost{visit: func(a *attempt) {
		if a.First().Arrival > 1 {
			return
		}
		running.History = a
		last = exactly(x, running, 0)
		if want := exactly(x, &Env{History: recomputed{a}}, 0); last != want {
			t.Fatalf("over %d events: got %s, want %s", a.Len(0), last, want)
		}
	}}).offerer(t, pattern.Begin("a").Where("x").OneOrMore())
	for range 24 {
		offer("x", event.FromRaw(`{"text":"`+strings.Repeat("x", workLimit*bytesPerUnit/20)+`"}`))
	}
	if !strings.Contains(last, "cut off") {
		t.Errorf("the last result is %s", last)
	}
}
