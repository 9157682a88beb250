package cond

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/expr-lang/expr/builtin"

	"github.com/cepd/cepd/internal/core/event"
)

// results returns the expressions of testdata/results.txt, each with its outcome.
func results(t testing.TB) (cases [][2]string) {
	t.Helper()
	text, err := os.ReadFile("testdata/results.txt")
	if err != nil {
		t.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if source, want, ok := strings.Cut(strings.TrimSpace(line), "  =>  "); ok {
			cases = append(cases, [2]string{source, want})
		}
	}
	return cases
}

func TestResults(t *testing.T) {
	for _, c := range results(t) {
		x := compiled(t, c[0], stepScope)
		env := sampleEnv(t, x)
		for way, x := range map[string]*Expr{"closures": x, "VM": onVM(x)} {
			if got := outcome(x, env); got != c[1] {
				t.Errorf("%s by %s\n got %s\nwant %s", c[0], way, got, c[1])
			}
		}
		outcome(x, &Env{}) // the zero Env must not panic
	}
}

func TestEveryBuiltinOfExprIsKnown(t *testing.T) {
	for _, name := range builtin.Names {
		_, isFunction := functions[name]
		if _, isLoop := loops[name]; !isFunction && !isLoop && name != "now" {
			t.Errorf("%s is missing", name)
		}
		if x := compiled(t, name+" == 1", Scope{}); len(x.Fields()) != 1 {
			t.Errorf("%s is not a field", name)
		}
	}
}

func TestAnErrorIsFalseAndDoesNotLinger(t *testing.T) {
	x := compiled(t, `!(text > 1)`, Scope{})
	env := sampleEnv(t, x)
	if holds, err := x.Test(env); holds || err == nil {
		t.Errorf("got %v, %v", holds, err)
	}
	if out, _ := x.AppendJSON([]byte("x:"), env); string(out) != "x:null" {
		t.Errorf("got %s", out)
	}
	env.Event = event.FromRaw(`{"text":0}`)
	if holds, err := x.Test(env); !holds || err != nil {
		t.Errorf("then got %v, %v", holds, err)
	}
}

func TestKey(t *testing.T) {
	x := compiled(t, "k", Scope{})
	for raw, want := range map[string]string{
		`42`: "42", `42.0`: "42", `4.2e1`: "42", `"42"`: "42", `-0`: "0", `0.5`: "0.5", `true`: "true", `""`: "",
		`123456789012345678901234567891`: "123456789012345678901234567891", `{"b": 1.0, "a": [ 2 ]}`: `{"a":[2],"b":1}`,
	} {
		if got, ok, err := x.Key(&Env{Event: scan(t, `{"k":`+raw+`}`, x)}); got != want || !ok || err != nil {
			t.Errorf("%s: got %q, %v, %v", raw, got, ok, err)
		}
	}
	if _, ok, err := x.Key(&Env{Event: scan(t, `{"k":null}`, x)}); ok || err != nil {
		t.Errorf("null: got %v, %v", ok, err)
	}
}

func TestValueOutlivesTheEvaluation(t *testing.T) {
	for source, want := range map[string]event.Value{
		`map(fails, .ip)`:        {Kind: event.Array, Text: `["a","b","a"]`},
		`{b: 1, a: 2}`:           {Kind: event.Object, Text: `{"a":2,"b":1}`},
		`fails[1]`:               {Kind: event.Object, Text: `{"ip":"b"}`},
		`_time.In("Asia/Tokyo")`: {Kind: event.Time, Bits: 3690e9},
	} {
		x := compiled(t, source, stepScope)
		if got, err := x.Value(sampleEnv(t, x)); got != want || err != nil {
			t.Errorf("%s: got %v, %v", source, got, err)
		}
	}
}

func TestMatchScope(t *testing.T) {
	x := compiled(t, `[key, total / 2, order]`, matchScope)
	env := &Env{Key: []string{"k"}, Values: values{event.IntValue(12)}, History: history{{event.FromRaw("{\n \"a\": 1\n}")}}}
	if got := outcome(x, env); got != `["k",6,{"a":1}]` {
		t.Errorf("got %s", got)
	}
	if got := outcome(x, &Env{Key: []string{"k"}, KeyIsList: true}); got != `[["k"],null,null]` {
		t.Errorf("got %s", got)
	}
}

func TestLongWorkIsCutOff(t *testing.T) {
	big := `{"s":"` + strings.Repeat("a", 1<<20) + `"}`
	doubling := "let v = [1, 1]; " + strings.Repeat("let v = [v, v]; ", 60)
	for _, source := range []string{
		`len(1..9223372036854775807)`,
		`all(1..5000, all(1..5000, # > 0))`,
		`let xs = 1..5000; all(xs, all(xs, # > 0))`,
		`all(1..100000, s == s)`,
		`s matches "(a|b){1,500}c"`,
		`"a" matches s`,
		`reduce(1..60, #acc + #acc, "a")`,
		`reduce(1..50000, [#acc], 0)`,
		`all(1..1000, len(repeat("a", 900000)) > 0)`,
		`join(1..10000, s)`,
		doubling + "v", doubling + "v == v", doubling + "flatten(v)",
	} {
		x := compiled(t, source, Scope{})
		env := &Env{Event: scan(t, big, x)}
		if got := outcome(x, env); !strings.Contains(got, "cut off") && !strings.Contains(got, "too large") {
			t.Errorf("%s: got %s", source, shorten(got, 100))
		}
	}
}

func TestCommonFormsDoNotAllocate(t *testing.T) {
	for _, source := range commonForms {
		x := compiled(t, source, stepScope)
		env := sampleEnv(t, x)
		if allocs := testing.AllocsPerRun(10, func() { _, _ = x.Test(env) }); allocs != 0 {
			t.Errorf("%s: %v allocations", source, allocs)
		}
	}
	key := compiled(t, "type", Scope{})
	env := sampleEnv(t, key)
	if allocs := testing.AllocsPerRun(10, func() { _, _, _ = key.Key(env) }); allocs != 0 {
		t.Errorf("Key: %v allocations", allocs)
	}
}

func TestRunsWhileCompiling(t *testing.T) {
	c := NewCompiler(event.NewSchema())
	x := mustCompile(t, c, `inCIDR(ip, list("nets")) && find(fails, .ip == "b") != nil`, stepScope)
	shared := sampleEnv(t, x)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			env := &Env{Event: shared.Event, History: shared.History, Lists: shared.Lists}
			for range 100 {
				if holds, err := x.Test(env); !holds {
					t.Errorf("false: %v", err)
				}
			}
		})
	}
	for i := range 100 {
		mustCompile(t, c, fmt.Sprintf(`inCIDR(ip, list("nets")) && order.f%d`, i), stepScope)
	}
	group.Wait()
}

func TestWhy(t *testing.T) {
	redact := func(name string) bool { return name == "secret" || name == "card.number" }
	for source, want := range map[string]string{
		`ok && amount >= 100 && price > 9`:           `amount >= 100: amount is 40`,
		`amount > order.amount || type == "x"`:       `amount > order.amount || type == "x": amount is 40, order.amount is 100, type is "payment"`,
		`missing != 1`:                               `missing != 1: missing is nil`,
		`sum(fails, .amount) > len(fails) + 1`:       `sum(fails, .amount) > len(fails) + 1: sum(fails, .amount) is 3.5, len(fails) is 3`,
		`any(fails, .amount > amount)`:               `any(fails, .amount > amount): fails is a list of 3, amount is 40`,
		`upper(secret) == "x"`:                       `upper(secret) == "x": secret is [redacted]`,
		`lookup("risk", secret) > 1`:                 `lookup("risk", secret) > 1: lookup("risk", secret) is [redacted]`,
		`order.card == 1`:                            `order.card == 1: order.card is a map`,
		`toJSON(order) == ""`:                        `toJSON(order) == "": toJSON(order) is [redacted]`,
		`(order ?? skipped).card.number == ""`:       `(order ?? skipped).card.number == "": (order ?? skipped).card.number is [redacted]`,
		`[event][0].secret == ""`:                    `[event][0].secret == "": [event][0].secret is [redacted]`,
		`map(fails, #)[0].secret == ""`:              `map(fails, #)[0].secret == "": map(fails, #)[0].secret is [redacted]`,
		`let e = event; map(1..1, e)[0].secret == 1`: `let e = event; map(1 .. 1, e)[0].secret == 1`,
		`secret > 1`:                                 `secret > 1: cannot compare string with int`,
		`ok`:                                         ``,
	} {
		x := compiled(t, source, stepScope)
		if got := x.Why(sampleEnv(t, x), redact); got != want {
			t.Errorf("%s\n got %s\nwant %s", source, got, want)
		}
	}
}
