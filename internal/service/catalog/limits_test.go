package catalog

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/service/model"
)

// inflate changes the running state in place, so that it seems large and takes no memory.
func inflate(c *Catalog, change func(*State)) { change(c.State()) }

func TestUploadsStopAtTheLimitButPausesAndDeletesWork(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c := s.filled()
	one := c.State().rules["b"].compiledBytes
	if one == 0 {
		t.Fatal("a rule has no size")
	}
	inflate(c, func(state *State) { state.rules["a"].compiledBytes = 256<<20 - 2*one - 1000 })
	s.expect("c 1 new")(c.PutRule(ctx, "c", ruleText("c", "x"), model.Edit{}))
	const over = "over the limit of 256 MiB; delete some, or raise limits.ruleFileBytes"
	s.refused(http.StatusConflict, over)(c.PutRule(ctx, "d", ruleText("d", "x"), model.Edit{}))
	s.refused(http.StatusConflict, over)(c.PutRule(ctx, "c", ruleText("c", "x # "+strings.Repeat("long ", 1000)), model.Edit{DryRun: true}))

	inflate(c, func(state *State) { state.rules["a"].compiledBytes = 1 << 30 })
	s.expect("b 1 new")(c.SetPaused(ctx, "b", false, model.Edit{}))
	s.expect("a 1 reset")(c.SetPaused(ctx, "a", true, model.Edit{}))
	s.expect("list l changed")(c.PutList(ctx, "l", []byte("[1, 2]"), model.Edit{}))
	s.expect("c 1 deleted")(c.DeleteRule(ctx, "c", model.Edit{}))
	s.refused(http.StatusConflict, over)(c.PutRule(ctx, "c", ruleText("c", "x"), model.Edit{}))
	s.expect("a 2 kept")(c.PutRule(ctx, "a", ruleText("a", "x"), model.Edit{}))
	s.expect("c 2 new")(c.PutRule(ctx, "c", ruleText("c", "x"), model.Edit{}))
}

func TestTheNumberOfRulesAndTheSizeOfListsAreBounded(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c := s.filled()
	s.expect("list large new")(c.PutList(ctx, "large", fmt.Appendf(nil, `[%q]`, strings.Repeat("x", 1<<20)), model.Edit{}))
	fill := func(like string, count int) {
		inflate(c, func(state *State) {
			for n := 0; len(state.rules)+len(state.lists) < count; n++ {
				state.lists[fmt.Sprint(like, n)] = state.lists[like]
			}
		})
	}
	fill("large", 300)
	s.refused(http.StatusConflict, "over the limit of 256 MiB; delete some, or raise limits.listBytes")(c.PutList(ctx, "l", []byte("[1, 2]"), model.Edit{}))
	fill("l", 32_768)
	s.refused(http.StatusConflict, "32769 rules and lists, over the limit of 32768")(c.PutRule(ctx, "c", ruleText("c", "x"), model.Edit{}))
	c.settings.Rules.Limits.FileBytes = 8 << 20
	s.expect("c 1 new")(c.PutRule(ctx, "c", ruleText("c", "x"), model.Edit{DryRun: true}))
}
