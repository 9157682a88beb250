package cond

import (
	"maps"
	"testing"

	"github.com/cepd/cepd/internal/core/event"
)

type values []event.Value

func (v values) Value(i int) event.Value { return v[i] }

type history [][]*event.Event

func (h history) Len(step int) int            { return len(h[step]) }
func (h history) At(step, i int) *event.Event { return h[step][i] }
func (h history) AppendEvents(dst []*event.Event, step int) []*event.Event {
	return append(dst, h[step]...)
}

var stepScope = Scope{Steps: []Step{
	{Name: "order"}, {Name: "fails", List: true}, {Name: "skipped"}, {Name: "empty", List: true},
	{Name: "self", Access: Own}, {Name: "ship", Access: Later}, {Name: "cancel", Access: Negation},
}}

var matchScope = Scope{Steps: stepScope.Steps[:4], Match: true, Values: []string{"total"}}

const sample = `{"type":"payment","amount":40,"price":2.5,"ok":true,"text":"5","none":null,"count":3,` +
	`"user-id":"u1","geo":{"lat":1,"country":"FR"},"tags":["a","b"],"order":"mine","ip":"10.1.2.3",` +
	`"max":9223372036854775807,"huge":18446744073709551615,"odd":9007199254740993,"secret":"hunter2",` +
	`"long":123456789012345678901234567890,"long2":123456789012345678901234567891,"items":[{"n":1},{"n":2}]}`

// scan reads the fields of exprs into slots, as the engine does.
func scan(t testing.TB, raw string, exprs ...*Expr) *event.Event {
	t.Helper()
	var fields []*event.Field
	seen := map[*event.Field]bool{}
	for _, x := range exprs {
		for _, f := range x.Fields() {
			if !seen[f] {
				fields, seen[f] = append(fields, f), true
			}
		}
	}
	e, err := event.NewScanner(fields, 0).Scan([]byte(raw))
	if err != nil {
		t.Fatal(err)
	}
	return e.Clone()
}

func sampleEnv(t testing.TB, x *Expr) *Env {
	t.Helper()
	at := func(seconds int64, subject, raw string) *event.Event {
		e := scan(t, raw, x)
		e.Time = seconds * 1e9
		e.Envelope = &event.Envelope{Subject: subject, Headers: map[string][]string{"Ce-Id": {"7", "8"}}}
		return e
	}
	text := event.StringValue
	return &Env{
		Event: at(3690, "pay.eu", sample),
		History: history{
			{at(3600, "orders", `{"amount":100, "card":{"number":"4111"}}`)},
			{at(1, "f", `{"amount":1,"ip":"a"}`), at(2, "f", `{"ip":"b"}`), at(3, "g", `{"amount":2.5,"ip":"a"}`)},
			nil, nil,
		},
		Key:    []string{"k1"},
		Values: values{event.IntValue(12)},
		Lists: NewLists(map[string]*List{
			"ids":  NewList([]event.Value{text("40"), event.FloatValue(5), text("u1"), {}}),
			"nets": NewList([]event.Value{text("10.1.0.0/16"), text("192.0.2.7"), text("2001:db8::/32"), text("junk")}),
			"risk": NewTable(maps.All(map[string]event.Value{
				"FR": event.IntValue(2), "40": {Kind: event.Object, Text: `{"tier":"gold"}`},
			})),
		}),
	}
}

func mustCompile(t testing.TB, c *Compiler, source string, scope Scope) *Expr {
	t.Helper()
	x, problems := c.Compile(source, scope)
	if problems != nil {
		t.Fatalf("%s: %v", source, problems)
	}
	return x
}

func compiled(t testing.TB, source string, scope Scope) *Expr {
	t.Helper()
	return mustCompile(t, NewCompiler(event.NewSchema()), source, scope)
}

// onVM returns a copy of x that runs on expr's VM.
func onVM(x *Expr) *Expr {
	twin := *x
	twin.value = compileOracle(x.root)
	twin.test = func(env *Env) bool { return env.truth(x.root, twin.value(env)) }
	return &twin
}

// outcome is x's JSON, or its error.
func outcome(x *Expr, env *Env) string {
	out, err := x.AppendJSON(nil, env)
	if err != nil {
		return "error " + err.Error()
	}
	return string(out)
}
