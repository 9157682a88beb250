package cond

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/core/event"
)

func TestLoadErrors(t *testing.T) {
	window := Scope{Match: true, Values: []string{"total"}}
	for _, c := range []struct {
		source string
		scope  Scope
		offset int
		says   string
	}{
		{` `, stepScope, 0, "empty"},
		{`a = 1`, stepScope, 2, "write =="},
		{`"é" == a && b = 1`, stepScope, 15, "write =="},
		{`a === 1`, stepScope, 4, "write =="},
		{`a <> 1`, stepScope, 3, "write !="},
		{`id == 007`, stepScope, 6, `write "007"`},
		{`a AND b`, stepScope, 2, "write &&"},
		{`(a OR b)`, stepScope, 3, "write ||"},
		{`NOT a`, stepScope, 0, "write !"},
		{`NOT(a)`, stepScope, 0, "write !"},
		{`a == “x”`, stepScope, 5, "curly"},
		{`a == null`, stepScope, 5, "write nil"},
		{`a >`, stepScope, 3, "ends too early"},
		{`a; b`, stepScope, 0, "join conditions"},
		{`lowr(a) == "x"`, stepScope, 0, "did you mean lower?"},
		{`inCidr(a, "::/0")`, stepScope, 0, "did you mean inCIDR?"},
		{`_time < now()`, stepScope, 8, "write _time"},
		{`_time.In(timezone("Local")).Hour() > 1`, stepScope, 9, "unknown time zone"},
		{`_time.In("Mars/Base").Hour() > 1`, stepScope, 9, "unknown time zone"},
		{`date(a, "2006", "Local") > _time`, stepScope, 16, "unknown time zone"},
		{`_time.Huor() > 1`, stepScope, 6, "did you mean Hour?"},
		{`a > duration("5 min")`, stepScope, 4, "not a duration"},
		{`a matches "("`, stepScope, 10, "missing closing )"},
		{`extract(a, "[") == ""`, stepScope, 11, "bad regular expression"},
		{`inCIDR(a, ["::/0", "10.0.0.0/33"])`, stepScope, 19, "not a CIDR range"},
		{`len(a, b) > 1`, stepScope, 0, "takes 1 argument, not 2"},
		{`a in list(b)`, stepScope, 10, "name in quotes"},
		{`list("n") == a`, stepScope, 0, "after in"},
		{`any(a, # == list("n"))`, stepScope, 12, "after in"},
		{`join(list("n")) == a`, stepScope, 5, `map(list("n"), #)`},
		{`avg(a) > 1`, stepScope, 0, "write mean"},
		{`1 < avg(fails, .amount)`, stepScope, 4, "mean(map("},
		{`log(a) > 1`, stepScope, 0, "write ln"},
		{`last(amount) > 1`, matchScope, 5, "name the step"},
		{`fails.ip == ip`, stepScope, 0, "write fails[-1].ip"},
		{`fails > 3`, stepScope, 0, "len(fails)"},
		{`fails != nil`, stepScope, 0, "len(fails)"},
		{`ip in fails`, stepScope, 6, "map(fails, .FIELD)"},
		{`sum(fails) > 3`, stepScope, 4, "sum(fails, .FIELD)"},
		{`max(fails, .amount) > 3`, stepScope, 11, "max(map("},
		{`order[0].a`, stepScope, 0, "one event, not a list"},
		{`len(order) > 0`, stepScope, 4, "one event, not a list"},
		{`any(order, .a)`, stepScope, 4, "one event, not a list"},
		{`order == "x"`, stepScope, 0, `event["order"]`},
		{`ship.a`, stepScope, 0, "comes later"},
		{`self.a`, stepScope, 0, "bare field"},
		{`cancel.a`, stepScope, 0, "takes no event"},
		{`any(a, #acc)`, stepScope, 7, "in reduce"},
		{`amount > 1`, matchScope, 0, "empty[-1].amount"},
		{`totl > 1`, window, 0, "did you mean total?"},
		{`amount + 1`, stepScope, 7, "not a condition"},
		{`ok && "yes"`, stepScope, 6, "not a condition"},
		{`nil`, stepScope, 0, "never true"},
		{strings.Repeat("(", 40) + "a" + strings.Repeat(" ?: b)", 40), stepScope, 0, "parts"},
		{strings.Repeat(`a matches "x{1000}"||`, 30) + "a", stepScope, 409, "too large together"},
		{"a matches `" + strings.Repeat(`\pL`, 19_000) + "`", stepScope, 10, "too large"},
		{"a matches `(?i)" + strings.Repeat(`[B-\x{1e942}]`, 4000) + "`", stepScope, 10, "too large"},
		{strings.Repeat("a matches `^\\pL{990}$`||", 15) + "a", stepScope, 58, "too large together"},
		{strings.Repeat("!", 2000) + "a", stepScope, 0, "levels"},
		{strings.Repeat("a", maxSource+1), stepScope, 0, "longer than"},
	} {
		x, problems := NewCompiler(event.NewSchema()).CompileCondition(c.source, c.scope)
		if x != nil || len(problems) != 1 || problems[0].Offset != c.offset || !strings.Contains(problems[0].Message, c.says) {
			t.Errorf("%s: got %v, want %q at %d", shorten(c.source, 60), problems, c.says, c.offset)
		}
	}
}

func TestEveryProblemIsReported(t *testing.T) {
	if _, problems := NewCompiler(event.NewSchema()).Compile(`ship.a > nope(1) && fails.x`, stepScope); len(problems) != 3 {
		t.Errorf("got %v", problems)
	}
}

func TestInterning(t *testing.T) {
	c := NewCompiler(event.NewSchema())
	if mustCompile(t, c, `type=='a' and (n<2)`, Scope{}) != mustCompile(t, c, `(type) == "a" && n < 2`, stepScope) {
		t.Error("two spellings are two expressions")
	}
	for _, source := range []string{
		`a not in [1]`, `not (a in [1])`, `a * 2`, `a * 2.0`, `a.b`, `event["a.b"]`, `_time`, `event._time`,
		`let a = 1; a`, `let a = 1; event.a`, `a - (b - c)`, `a - b - c`, `order.a`, `order.a`,
	} {
		if next := c.count; mustCompile(t, c, source, stepScope).ID() != next {
			t.Errorf("%s is not new", source)
		}
	}
}

func TestWhatIsRead(t *testing.T) {
	x := compiled(t, `geo.country in list("a") && any(fails, .ip == ip && ._subject == lookup("t", order.n))`, stepScope)
	if got := fmt.Sprint(x.Fields(), x.Lists(), x.ReadsSteps(), x.ReadsSubject(), x.ReadsHeaders()); got !=
		"[geo.country ip n] [{a false 20} {t true 72}] true true false" {
		t.Errorf("got %s", got)
	}
}

func TestGuard(t *testing.T) {
	c := NewCompiler(event.NewSchema())
	plain := mustCompile(t, c, `a == 1 && (b || c)`, stepScope)
	if plain.Guard() != plain || mustCompile(t, c, `a == 1 && (n > order.n && (b || c))`, stepScope).Guard() != plain {
		t.Error("the guard is not the shared expression")
	}
	if guard := mustCompile(t, c, `a == 1 || order.n > 1`, stepScope).Guard(); guard != nil {
		t.Errorf("got %v", guard)
	}
}

func TestSplitCall(t *testing.T) {
	for source, want := range map[string][]string{
		`count()`:                           {"count"},
		` sum( amount , ok == false ) `:     {"sum", "amount", "ok == false"},
		`last(f("é,)", [1, 2]), {a: 1}.a,)`: {"last", `f("é,)", [1, 2])`, "{a: 1}.a"},
		`amount`:                            nil, `sum(a) + sum(b)`: nil, `sum(a`: nil, `sum(, a)`: nil, ``: nil,
	} {
		name, args, problem := SplitCall(source)
		if (problem != nil) != (want == nil) || want != nil && !slices.Equal(append([]string{name}, args...), want) {
			t.Errorf("%s: got %q, %q, %v", source, name, args, problem)
		}
	}
}

func FuzzCompile(f *testing.F) {
	for _, c := range results(f) {
		f.Add(c[0])
	}
	f.Fuzz(func(t *testing.T, source string) {
		x, problems := NewCompiler(event.NewSchema()).Compile(source, stepScope)
		if _, _, problem := SplitCall(source); problem != nil {
			problems = append(problems, *problem)
		}
		for _, p := range problems {
			if p.Offset < 0 || p.Offset > len(source) {
				t.Errorf("%v lies outside the source", p)
			}
		}
		if x != nil {
			env := sampleEnv(t, x)
			checkAgreement(t, x, env)
			x.Why(env, nil)
		}
	})
}
