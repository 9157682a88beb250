package cond

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/core/event"
)

type generator struct{ *rand.Rand }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

func (g generator) scalar() string {
	if g.IntN(8) == 0 {
		return g.pick(`9007199254740993`, `9007199254740992.0`, `9223372036854775807`, `18446744073709551615`, `-9223372036854775808`)
	}
	return g.pick(`0`, `1`, `2`, `-1`, `1.0`, `2.5`, `1`, `2`, `"a"`, `"1"`, `true`, `false`)
}

func (g generator) event() string {
	var members []string
	for _, name := range []string{"a", "b", "c"} {
		if text := g.pick(g.scalar(), g.scalar(), g.scalar(), g.scalar(), g.pick("", `null`, `[1,"a",null]`, `{"a":1}`)); text != "" {
			members = append(members, fmt.Sprintf("%q:%s", name, text))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

// grammar has the forms of each placeholder: $T is a test, $V a value, $L a list, $F a field, $O a comparison and $C a
// constant. In a predicate, $P is a value, $Q a test and $A the next #acc. The forms before "" end the recursion.
var grammar = map[byte][]string{
	'F': {"a", "b", "c", "a.a", ""},
	'O': {"==", "!=", "<", "<=", ">", ">=", ""},
	'T': {
		"$F $O $C", "$C $O $F", "$F in [$C, $C]", "$F not in [$C, nil]", "$F == nil", "$F", "",
		"$V $O $V", "($T && $T)", "($T || $T)", "!($T)", "$V in $L", "$V not in [$C, $C, $C]", "$V != nil",
		"all($L, $Q)", "any($L, $Q)", "none($L, $Q)", "one($L, $Q)", `$V in list("ids")`, `$V not startsWith "a"`,
	},
	'V': {
		"$F", "$C", "$F", "nil", "order.$F", "fails[-1].$F", "fails[2].$F", "first(fails).$F", "last(empty).$F", "len(fails)", `_headers["ce-id"]`, "",
		"($V + $V)", "($V - $V)", "($V * $V)", "($V / $V)", "($V % $V)", "($V ** $V)", "(-$V)", "($V ?? $V)", "($T ? $V : $V)",
		"sum($L, $P)", "count($L, $Q)", "distinct($L, $P)", "$L[$V]", "max($L)", "find($L, $Q)", "(let v = $V; v ?? $V)",
		"findLast($L, $Q)", "findIndex($L, $Q)", "findLastIndex($L, $Q)", "groupBy($L, $P)", "reduce($L, $A)", "reduce($L, $A, $V)",
		"(let v = $V; let w = $V; [v, w, (let v = w; v), v])", "(let v = $V; count($L, (let w = $P; v $O w)))", "{a: $V}.a", "_time",
	},
	'L': {"fails", "fails", "empty", "[$C, $C]", "(1..3)", "$F", "", "map($L, $P)", "filter($L, $Q)", "$L[1:]", "[$V, $V]", "sortBy($L, $P)", `sortBy($L, $P, "desc")`},
	'A': {"#acc + #", "#acc.$F", "#acc ?? .$F", "[#acc, #index]", "", "[reduce($L, $A, #acc), #acc]", "[$P, #acc]", "$A"},
	'P': {
		".$F", ".$F", "#", "#index", "", "($P + $V)", "(let v = $P; v)", "(count($L, $Q) + $P)",
		"#index.$F", "[findLast($L, $Q), #]", "[reduce($L, $A, #), #]", `sortBy($L, $P, #index == 0 ? "desc" : "asc")`,
	},
	'Q': {".$F $O $F", "# $O $C", "", "$P $O $V", "($T && $Q)"},
}

func (g generator) expand(form string, depth int) string {
	before, after, found := strings.Cut(form, "$")
	if !found {
		return form
	}
	choice := g.scalar()
	if forms := grammar[after[0]]; forms != nil {
		if depth <= 0 {
			forms = forms[:slices.Index(forms, "")]
		}
		for choice = ""; choice == ""; {
			choice = g.pick(forms...)
		}
	}
	return before + g.expand(choice, depth-1) + g.expand(after[1:], depth)
}

// checkAgreement compares x with the VM, with its guard, and with its own canonical form.
func checkAgreement(t *testing.T, x *Expr, env *Env) {
	t.Helper()
	vm := onVM(x)
	got, want := outcome(x, env), outcome(vm, env)
	if strings.Contains(got+want, "cut off") || strings.Contains(got+want, "too large") {
		return // the VM is charged more
	}
	if got != want {
		t.Fatalf("%s on %s\nclosures %s\n      VM %s", x, env.Event.Raw(), got, want)
	}
	holds, err := x.Test(env)
	if vmHolds, vmErr := vm.Test(env); holds != vmHolds || (err == nil) != (vmErr == nil) {
		t.Fatalf("%s on %s: closures %v, %v; VM %v, %v", x, env.Event.Raw(), holds, err, vmHolds, vmErr)
	}
	if guard := x.Guard(); guard != nil && holds {
		if passes, err := guard.Test(env); !passes {
			t.Fatalf("%s is true on %s, but not its guard: %v", x, env.Event.Raw(), err)
		}
	}
	if again := compiled(t, x.String(), stepScope); !sameTree(x.root, again.root) {
		t.Fatalf("%s reads back as another tree, %s", x, again)
	}
}

func sameTree(a, b *node) bool {
	return a.form == b.form && a.name == b.name && a.value == b.value && slices.Equal(a.path, b.path) &&
		slices.EqualFunc(a.args, b.args, sameTree)
}

func TestClosuresAgreeWithTheVM(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow, and has nothing for the race detector")
	}
	g, outcomes := generator{rand.New(rand.NewPCG(1, 2))}, map[string]int{}
	for range 6000 {
		source := g.expand(g.pick("$T", "$T", "$T && $T", "$V", "$L"), g.IntN(4))
		x, _ := NewCompiler(event.NewSchema()).Compile(source, stepScope)
		if x == nil {
			outcomes["refused"]++
			continue
		}
		env := sampleEnv(t, x)
		for range 5 {
			next := func() *event.Event { return scan(t, g.event(), x) }
			env.Event = next()
			env.Event.Envelope = &event.Envelope{Headers: map[string][]string{g.pick("ce-id", "CE-ID", "x"): {"a"}, "Ce-Id": {"1"}}}
			env.History = history{{next()}, {next(), next(), next()}, nil, nil}
			checkAgreement(t, x, env)
			outcomes[strings.Fields(outcome(x, env))[0]]++
		}
	}
	if outcomes["refused"] > 300 || min(outcomes["true"], outcomes["false"], outcomes["error"], outcomes["null"]) < 1000 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
}

func TestIndexKeepsEveryTrueCondition(t *testing.T) {
	g := generator{rand.New(rand.NewPCG(3, 4))}
	for range 100 {
		c, conds := NewCompiler(event.NewSchema()), []*Expr{}
		for range g.IntN(40) {
			conds = append(conds, mustCompile(t, c, g.expand(g.pick(
				"$F == $C", "$C == $F && $T", "$F == $C || $F in [$C, $C]", "($F == $C || $T) && $T", "$T", "!($F == $C)", "$F in [$C, nil]",
			), 0), Scope{}))
		}
		ix := NewIndex(append(conds, nil))
		for range 30 {
			e := scan(t, g.event(), conds...)
			got := ix.Candidates(e, &[]int32{99})
			if !slices.IsSorted(got) || len(slices.Compact(slices.Clone(got))) != len(got) || !slices.Contains(got, int32(len(conds))) {
				t.Fatalf("got %v", got)
			}
			for i, x := range conds {
				if holds, _ := x.Test(&Env{Event: e}); holds && !slices.Contains(got, int32(i)) {
					t.Fatalf("%s is true on %s, but no candidate", x, e.Raw())
				}
			}
		}
	}
}

func TestSelectorAgreesWithTestingEachCandidate(t *testing.T) {
	g, scratch, outcomes := generator{rand.New(rand.NewPCG(5, 6))}, &Selection{}, map[int32]int{}
	for range 300 {
		c, conds, shared := NewCompiler(event.NewSchema()), []*Expr{}, "("+g.expand("$T", 0)+")"
		for range g.IntN(10) {
			conds = append(conds, mustCompile(t, c, g.expand(g.pick(
				"$F == $C", "$C == $F && $T", "$F == $C || $F in [$C, $C]", "($F == $C && $T || $F == $C) && $T", "$F in [$C, nil]",
				"$F == $C && "+shared, shared+" && $F == $C", shared+" && $T && $T",
			), 0), Scope{}))
		}
		s := NewSelector(conds)
		for range 30 {
			env, want := &Env{Event: scan(t, g.event(), conds...)}, int32(NoneMet)
			for _, at := range s.Candidates(env.Event, new([]int32)) {
				if holds, err := conds[at].Test(env); err != nil || env.MetMixed() || holds && want != NoneMet {
					want = Undecided
				} else if holds {
					want = at
				}
			}
			env.TakeMixed()
			if got := s.Only(env, scratch); got != want {
				t.Fatalf("%v on %s: got %d, want %d", conds, env.Event.Raw(), got, want)
			}
			outcomes[min(want, 0)]++
		}
	}
	if min(outcomes[0], outcomes[NoneMet], outcomes[Undecided]) < 300 {
		t.Errorf("the cases are one-sided: %v", outcomes)
	}
}

func merchantConditions(t testing.TB, format string, count int) []*Expr {
	t.Helper()
	c, conds := NewCompiler(event.NewSchema()), make([]*Expr, count)
	for i := range conds {
		conds[i] = mustCompile(t, c, fmt.Sprintf(format, i), Scope{})
	}
	return conds
}

func TestIndexChoosesTheSelectivePart(t *testing.T) {
	for _, format := range []string{
		`type == "payment" && merchant == "m%d"`,
		`merchant in ["m%d", "x%[1]d"] && ok && amount > 1`,
		`type == "payment" && (shop == %d || merchant == "m%[1]d")`,
		`_subject == "pay.%d"`,
	} {
		conds := merchantConditions(t, format, 1000)
		e := scan(t, `{"type":"payment","merchant":"m17","shop":17.0,"ok":true}`, conds...)
		e.Envelope = &event.Envelope{Subject: "pay.17"}
		if got := NewIndex(conds).Candidates(e, new([]int32)); !slices.Equal(got, []int32{17}) {
			t.Errorf("%s: got %v", format, got)
		}
	}
}
