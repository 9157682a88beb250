package catalog

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

const (
	spend = "id: spend\nkey: card\nfeature: {over: 1h}\naggregate: {n: count()}\n"
	busy  = "id: busy\npattern:\n  - begin: a\n    where: feature(\"spend\").n > 5\n"
	risk  = "id: risk\nfrom: busy\npattern: [{begin: a}]\n"
)

func filesOf(texts ...string) (files []rules.File) {
	for _, text := range texts {
		files = append(files, rules.File{Data: []byte(text)})
	}
	return files
}

func TestNoChangeBreaksAReader(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c, renamed := s.open(), strings.NewReplacer("{n:", "{all:", ").n", ").all")
	s.refused(http.StatusBadRequest, `4:12: there is no feature "spend"`)(c.PutRule(ctx, "busy", []byte(busy), model.Edit{}))
	s.expect("spend 1 new")(c.PutRule(ctx, "spend", []byte(spend), model.Edit{}))
	s.expect("risk 1 new, busy 1 new")(c.PutFiles(ctx, filesOf(risk, busy), model.Edit{}))
	s.refused(http.StatusBadRequest, "rule busy reads this one")(c.PutRule(ctx, "spend", []byte(renamed.Replace(spend)), model.Edit{DryRun: true}))
	s.refused(http.StatusConflict, "read by busy")(c.DeleteRule(ctx, "spend", model.Edit{}))
	s.refused(http.StatusBadRequest, "there is no feature")(c.PutFiles(ctx, filesOf(busy), model.Edit{Prune: true}))
	s.expect("busy 2 kept, spend 2 reset")(c.PutFiles(ctx, filesOf(renamed.Replace(busy), renamed.Replace(spend)), model.Edit{}))
	s.expect("busy 2 reset")(c.SetPaused(ctx, "busy", true, model.Edit{}))
	s.refused(http.StatusConflict, "read by busy")(c.DeleteRule(ctx, "spend", model.Edit{}))
	s.expect("spend 3 reset, busy 2 deleted, risk 1 deleted")(c.PutFiles(ctx, filesOf(spend), model.Edit{Prune: true}))
}

func TestRulesOfFilesAndOfTheAPIReadEachOther(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	s.write("other.yaml", string(ruleText("other", "x")))
	path := s.write("spend.yaml", spend)
	c := s.open()
	s.expect("other 1 new, spend 1 new")(c.Reload(ctx, model.Edit{}))
	s.expect("busy 1 new")(c.PutRule(ctx, "busy", []byte(busy), model.Edit{}))
	s.write("risk.yaml", risk)
	s.expect("other 1 kept, risk 1 new, spend 1 kept")(c.Reload(ctx, model.Edit{}))
	s.refused(http.StatusConflict, "read by risk")(c.PutFiles(ctx, filesOf(string(ruleText("new", "x"))), model.Edit{Prune: true}))
	s.write("spend.yaml", strings.Replace(spend, "{n:", "{all:", 1))
	s.refused(http.StatusBadRequest, "spend.yaml:1:5: rule busy reads this one")(c.Reload(ctx, model.Edit{}))
	must(t, os.Remove(path))
	s.refused(http.StatusConflict, "read by busy")(c.Reload(ctx, model.Edit{}))
}

func TestWarningsFollowTheChangesOfOtherRules(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c, follower := s.open(), s.open()
	wantWarnings := func(count int) {
		t.Helper()
		must(t, follower.CatchUp(ctx))
		for _, process := range []*Catalog{c, follower, s.open()} {
			if got := process.State().rules["spend"].Warnings; len(got) != count || count > 0 && got[0].Line != 3 {
				t.Errorf("got %v, want %d", got, count)
			}
		}
	}
	s.expect("spend 1 new")(c.PutRule(ctx, "spend", []byte(spend), model.Edit{}))
	wantWarnings(1)
	s.expect("busy 1 new")(c.PutRule(ctx, "busy", []byte(busy), model.Edit{}))
	wantWarnings(0)
	s.expect("busy 1 deleted")(c.DeleteRule(ctx, "busy", model.Edit{}))
	wantWarnings(1)
}

func TestReadersStopAndStartWithTheirInput(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	long := "id: busy\nsource: b\npattern: [{begin: a, times: 50}]\n"
	s.settings.Rules.Sources = []string{"a", "b"}
	s.expect("busy 1 new, risk 1 new, top 1 new")(s.open().PutFiles(ctx, filesOf(long, risk, "{id: top, from: risk, pattern: [{begin: a}]}"), model.Edit{}))
	s.settings.Rules.Limits.Pattern.Count = 10
	c := s.open()
	if got := c.State().rules["top"].Problems; len(c.State().Set().Rules) != 0 || !strings.Contains(got.Error(), "top:1:17: it reads risk, which does not load") {
		t.Fatalf("got %v", got)
	}
	s.expect("busy 2 new")(c.PutRule(ctx, "busy", []byte(strings.Replace(long, "50", "5", 1)), model.Edit{}))
	if running := c.State().Running(); len(running) != 3 || running[2].Source != "b" {
		t.Errorf("got %+v", running)
	}
}
