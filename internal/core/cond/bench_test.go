package cond

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/cepd/cepd/internal/core/event"
)

var commonForms = []string{
	`type == "payment" && amount < 2`,
	`type in ["refund", "payment"]`,
	`amount > order.amount * 2 || ip != fails[-1].ip`,
	`len(fails) > 2 && sum(fails, .amount) + amount < 50`,
	`distinct(fails, .ip) > 1`,
	`all(fails, .ip != ip)`,
	`max(map(fails, .amount)) > 2`,
	`seconds(_time - order._time) < 60`,
	`_headers["ce-id"] == "7"`,
	`amount in list("ids") && lookup("risk", geo.country) > 1`,
	`inCIDR(ip, list("nets"))`,
	`let last = findLast(fails, .ip == "a"); last.amount < reduce(fails, #acc + 1, 0)`,
}

func benchmarkTest(x *Expr, env *Env) func(*testing.B) {
	return func(b *testing.B) {
		b.ReportAllocs()
		for b.Loop() {
			if _, err := x.Test(env); err != nil {
				b.Fatal(err)
			}
		}
	}
}

func BenchmarkTest(b *testing.B) {
	for _, source := range commonForms {
		x := compiled(b, source, stepScope)
		b.Run(source, benchmarkTest(x, sampleEnv(b, x)))
	}
}

func BenchmarkMillionEntries(b *testing.B) {
	members := make([]event.Value, 1_000_000)
	for i := range members {
		members[i] = event.StringValue(fmt.Sprintf("10.%d.%d.%d", i>>16, i>>8&255, i&255))
	}
	lists := NewLists(map[string]*List{"big": NewList(members)})
	lists.Named("big").hasAddress(netip.IPv6Loopback()) // which indexes the ranges
	for _, source := range []string{`ip in list("big")`, `inCIDR(ip, list("big"))`} {
		x := compiled(b, source, Scope{})
		b.Run(source, benchmarkTest(x, &Env{Event: scan(b, sample, x), Lists: lists}))
	}
}

func BenchmarkIndex(b *testing.B) {
	for _, count := range []int{1, 1000} {
		conds := merchantConditions(b, `type == "payment" && merchant == "m%d"`, count)
		ix, e := NewIndex(conds), scan(b, `{"type":"payment","merchant":"m17"}`, conds...)
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			var candidates []int32
			for b.Loop() {
				ix.Candidates(e, &candidates)
			}
		})
	}
}

func BenchmarkCompile(b *testing.B) {
	for b.Loop() {
		compiled(b, commonForms[0], Scope{})
	}
}

// BenchmarkWatch checks an event against a thousand rules on four fields.
func BenchmarkWatch(b *testing.B) {
	c := NewCompiler(event.NewSchema())
	var rules []Watched
	var fields []*event.Field
	for i := range 1000 {
		x, _ := c.Compile(fmt.Sprintf(`status == %d && type == "t%[1]d" && amount > 5 && http.method == "GET"`, i), Scope{})
		rules, fields = append(rules, Watched{All: []*Expr{x}}), x.Fields()
	}
	watch := NewWatch(rules)
	for name, status := range map[string]string{"agreeing": `200`, "mixed": `"200"`} {
		e, _ := event.NewScanner(fields, 0).Scan([]byte(`{"status":` + status + `,"type":"t1","amount":7,"http.method":"GET"}`))
		b.Run(name, func(b *testing.B) {
			env, tally := &Env{Event: e}, &Tally{}
			for b.Loop() {
				watch.Check(env, tally)
			}
		})
	}
}
