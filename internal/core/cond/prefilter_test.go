package cond_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cepd/cepd/internal/core/cond"
	"github.com/cepd/cepd/internal/core/event"
)

func TestAPrefilterRejectsOnlyWhatMeetsNothing(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	numbers := []string{"-1", "0", "2", "2.5", "7", "9007199254740992", "9007199254740993"}
	rejected := 0
	for range 3000 {
		compiler := cond.NewCompiler(event.NewSchema())
		var conds []*cond.Expr
		for range random.IntN(7) {
			source := pick("a", "b") + pick("<", "<=", ">", ">=", "==") + pick(numbers...) + pick("", "", " && b != 2", " || a == 0")
			x, problems := compiler.CompileCondition(source, cond.Scope{})
			if problems != nil {
				t.Fatal(source, problems)
			}
			conds = append(conds, x)
		}
		values := append([]string{"null", `"2"`}, numbers...)
		env := &cond.Env{Event: event.FromRaw(fmt.Sprintf(`{"a":%s,"b":%s}`, pick(values...), pick(values...)))}
		if !cond.NewPrefilter(conds).Rejects(env) {
			continue
		}
		rejected++
		if slices.ContainsFunc(conds, func(x *cond.Expr) bool { meets, _ := x.Test(env); return meets }) {
			t.Fatalf("%s is rejected, but meets one of %v", env.Event.Raw(), conds)
		}
	}
	if rejected < 500 {
		t.Errorf("only %d events were rejected", rejected)
	}
}
