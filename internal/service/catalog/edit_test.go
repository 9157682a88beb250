package catalog

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

func TestVersionsFollowMeaningAndNeverRepeat(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c := s.open()
	s.expect("a 1 new")(c.PutRule(ctx, "a", ruleText("a", "n > 1"), model.Edit{}))
	s.expect("a 2 kept")(c.PutRule(ctx, "a", ruleText("a", "n > 2"), model.Edit{}))
	before := c.State().rules["a"].ETag()
	commented := append([]byte("# why\n---\n"), ruleText("a", "n > 2 # twice")...)
	s.expect("a 2 kept")(c.PutRule(ctx, "a", commented, model.Edit{}))
	if rule := s.open().State().rules["a"]; rule.Text() != string(commented) || rule.ETag() == before || len(rule.Versions) != 3 {
		t.Errorf("after a comment: %+v", rule)
	}
	s.expect("a 3 reset")(c.PutRule(ctx, "a", bytes.Replace(commented, []byte("followedBy"), []byte("next"), 1), model.Edit{DryRun: true}))
	s.expect("a 2 reset")(c.SetPaused(ctx, "a", true, model.Edit{}))
	s.expect("a 3 kept")(c.PutRule(ctx, "a", ruleText("a", "n > 3"), model.Edit{}))
	if rule := s.open().State().Set().Rules[0].Rule; !rule.Paused || rule.Version != 3 {
		t.Errorf("an edit of a paused rule gave %+v", rule)
	}
	s.expect("a 3 deleted")(c.DeleteRule(ctx, "a", model.Edit{}))
	s.refused(http.StatusNotFound, "no rule")(c.DeleteRule(ctx, "a", model.Edit{}))
	s.expect("a 4 new")(s.open().PutRule(ctx, "a", []byte("pattern: [{begin: x}]"), model.Edit{}))
}

func TestHistoryIsBounded(t *testing.T) {
	s := newFixture(t)
	c := s.open()
	for id, want := range map[string]struct{ padding, versions int }{"small": {0, maxVersions}, "large": {100 << 10, 3}} {
		for n := range maxVersions + 3 {
			_, err := c.PutRule(t.Context(), id, ruleText(id, fmt.Sprint("n > ", n, " # ", strings.Repeat("x", want.padding))), model.Edit{})
			must(t, err)
		}
		if versions := c.State().rules[id].Versions; len(versions) != want.versions || versions[1].Number != maxVersions+2 {
			t.Errorf("%s has %d versions", id, len(versions))
		}
	}
}

func TestBadUploadsChangeNothingAndShowUntilMended(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c := s.open()
	s.expect("a 1 new")(c.PutRule(ctx, "a", ruleText("a", "n > 1"), model.Edit{}))
	before := exported(t, c)
	s.refused(http.StatusBadRequest, `the path has "a"`)(c.PutRule(ctx, "a", ruleText("b", "n > 1"), model.Edit{}))
	s.refused(http.StatusBadRequest, "no rule")(c.PutRule(ctx, "a", []byte("# nothing"), model.Edit{}))
	s.refused(http.StatusBadRequest, "second rule")(c.PutRule(ctx, "a", fmt.Appendf(nil, "%s---\n%s", ruleText("a", "x"), ruleText("b", "x")), model.Edit{}))
	s.refused(http.StatusBadRequest, "no rule")(c.PutFiles(ctx, []rules.File{{Data: []byte("{list: l, values: []}")}}, model.Edit{Prune: true}))
	s.refused(http.StatusBadRequest, "../two.yaml:1:5: duplicate rule id \"b\", first used at one.yaml:1")(
		c.PutFiles(ctx, []rules.File{{Name: "one.yaml", Data: ruleText("b", "x")}, {Name: "../two.yaml", Data: ruleText("b", "x")}}, model.Edit{Prune: true}))
	s.refused(http.StatusPreconditionFailed, "changed since")(c.PutRule(ctx, "a", ruleText("a", "x"), model.Edit{IfMatch: []string{`"0"`}}))
	s.refused(http.StatusPreconditionFailed, "exists")(c.PutRule(ctx, "a", ruleText("a", "x"), model.Edit{IfNoneMatch: []string{"*"}}))
	s.refused(http.StatusPreconditionFailed, "nothing here")(c.PutRule(ctx, "b", ruleText("b", "x"), model.Edit{IfMatch: []string{"*"}}))
	s.refused(http.StatusPreconditionFailed, "changed since")(c.DeleteRule(ctx, "a", model.Edit{IfMatch: []string{`"0"`}}))
	c.settings.Check = func(rules.Set) error { return errors.New("a cycle") }
	s.refused(http.StatusConflict, "a cycle")(c.PutRule(ctx, "b", ruleText("b", "x"), model.Edit{}))
	if try := c.LastUpload(); exported(t, s.open()) != before || exported(t, c) != before || try.OK || try.Failures != 6 {
		t.Errorf("the catalog is %s, and the last upload %+v", exported(t, c), try)
	}
	s.expect("a 1 kept")(c.PutRule(ctx, "a", ruleText("a", "n > 1"), model.Edit{}))
	if last := c.LastUpload(); !last.OK || last.Error != "" {
		t.Errorf("the last upload is %+v", last)
	}
}

func TestListsInUseStay(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	c := s.open()
	s.refused(http.StatusBadRequest, "no lookup table")(c.PutRule(ctx, "a", ruleText("a", `lookup("l", k) > 1`), model.Edit{}))
	s.expect("list l new")(c.PutList(ctx, "l", []byte(`{"k": 1}`), model.Edit{}))
	s.expect("a 1 new")(c.PutRule(ctx, "a", ruleText("a", `lookup("l", k) > 1`), model.Edit{}))
	s.expect("list l changed")(c.PutList(ctx, "l", []byte("k: 2"), model.Edit{}))
	s.refused(http.StatusConflict, "rule a needs the list l")(c.PutList(ctx, "l", []byte("[k]"), model.Edit{}))
	s.refused(http.StatusConflict, "rule a needs the list l")(c.DeleteList(ctx, "l", model.Edit{}))
	s.expect("a 1 deleted")(c.DeleteRule(ctx, "a", model.Edit{}))
	s.expect("list l deleted")(c.DeleteList(ctx, "l", model.Edit{}))
}

func TestFilesAndTheAPIKeepToTheirOwn(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	path := s.write("f.yaml", string(ruleText("f", "x"))+"---\n{list: l, values: [1]}")
	c := s.open()
	s.expect("f 1 new, list l new")(c.Reload(ctx, model.Edit{}))
	s.refused(http.StatusConflict, path)(c.PutRule(ctx, "f", ruleText("f", "y"), model.Edit{}))
	s.refused(http.StatusConflict, path)(c.PutFiles(ctx, []rules.File{{Data: ruleText("f", "y")}}, model.Edit{}))
	s.refused(http.StatusConflict, path)(c.DeleteRule(ctx, "f", model.Edit{}))
	s.refused(http.StatusConflict, path)(c.PutList(ctx, "l", []byte("[2]"), model.Edit{}))
	s.refused(http.StatusConflict, path)(c.DeleteList(ctx, "l", model.Edit{}))
	s.expect("f 1 reset")(c.SetPaused(ctx, "f", true, model.Edit{}))
	s.expect("old 1 new")(c.PutRule(ctx, "old", ruleText("old", "x"), model.Edit{}))
	s.expect("a 1 new, old 1 deleted")(c.PutFiles(ctx, []rules.File{{Data: ruleText("a", `x in list("l")`)}}, model.Edit{Prune: true}))

	s.write("f.yaml", string(ruleText("f", "x")))
	s.refused(http.StatusConflict, "rule a needs the list l")(c.Reload(ctx, model.Edit{}))
	s.write("f.yaml", string(ruleText("a", "y")))
	s.refused(http.StatusConflict, "belongs to the API")(c.Reload(ctx, model.Edit{}))
	s.write("f.yaml", string(ruleText("a", `x in list("l")`))+"---\n{list: l, values: [2]}")
	s.expect("a 1 kept, f 1 deleted, list l changed")(c.Reload(ctx, model.Edit{}))
	s.refused(http.StatusConflict, path)(c.DeleteRule(ctx, "a", model.Edit{}))

	s.settings.Paths = nil
	s.expect("a 1 deleted")(s.open().DeleteRule(ctx, "a", model.Edit{}))
}

func TestFilesThatVanishOrEmptyAreAFailedReload(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	first, second := s.write("a.yaml", string(ruleText("a", "x"))), s.write("b.yaml", string(ruleText("b", "x")))
	c := s.open()
	s.expect("a 1 new, b 1 new")(c.Reload(ctx, model.Edit{}))
	before := exported(t, c)
	s.write("a.yaml", "")
	s.refused(http.StatusBadRequest, "the file is empty")(c.Reload(ctx, model.Edit{}))
	must(t, os.Remove(first))
	if err := c.ReloadIf(ctx, func(p Preview) bool { return !p.LosesState }); !errors.Is(err, ErrDeclined) {
		t.Errorf("got %v", err)
	}
	must(t, os.Remove(second))
	s.refused(http.StatusBadRequest, "no rules here")(c.Reload(ctx, model.Edit{}))
	must(t, os.Remove(s.settings.Paths[0]))
	s.refused(http.StatusBadRequest, s.settings.Paths[0])(c.Reload(ctx, model.Edit{}))
	if exported(t, s.open()) != before || c.LastReload().Failures != 3 {
		t.Errorf("the catalog is %s, and the last reload %+v", exported(t, c), c.LastReload())
	}
}

func TestAStoredRuleOutlivesAChangeOfSources(t *testing.T) {
	s := newFixture(t)
	s.expect("a 1 new")(s.open().PutRule(t.Context(), "a", ruleText("a", "x"), model.Edit{}))
	s.settings.Rules.Sources = []string{"logs", "events"}
	if set := s.open().State().Set(); len(set.Rules) != 1 || set.Rules[0].Rule.Source != "events" {
		t.Errorf("beside a new source: %+v", set)
	}
	for _, sources := range [][]string{{"logs", "other"}, {"logs"}} {
		s.settings.Rules.Sources = sources
		if state := s.open().State(); len(state.Set().Rules) != 0 || !strings.Contains(state.rules["a"].Problems.Error(), `"events"`) {
			t.Errorf("without its source: %+v", state.rules["a"])
		}
	}
	s.expect("a 2 new")(s.open().PutRule(t.Context(), "a", ruleText("a", "x"), model.Edit{}))
}

func TestAReloadThatDeletesAListLosesState(t *testing.T) {
	s := newFixture(t)
	s.write("a.yaml", string(ruleText("a", "x")))
	path := s.write("list.yaml", "{list: blocked, values: []}")
	c := s.open()
	s.expect("a 1 new, list blocked new")(c.Reload(t.Context(), model.Edit{}))
	must(t, os.Remove(path))
	if err := c.ReloadIf(t.Context(), func(p Preview) bool { return !p.LosesState }); !errors.Is(err, ErrDeclined) {
		t.Errorf("got %v, want the reload put off", err)
	}
}
