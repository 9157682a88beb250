package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/access"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

func editor(t *testing.T, name string, scope ...string) context.Context {
	return access.NewContext(t.Context(), access.Caller{Name: name, Can: []access.Right{access.Edit}, Rules: scope})
}

func upload(texts ...[]byte) (files []rules.File) {
	for _, text := range texts {
		files = append(files, rules.File{Data: text})
	}
	return files
}

// wantTrail checks the whole trail, oldest first, as "ann rule.edit a". It returns the changes in that order.
func wantTrail(t *testing.T, c *Catalog, want ...string) []model.Change {
	t.Helper()
	page, err := c.Changes(t.Context(), model.AuditQuery{Limit: 100})
	must(t, err)
	slices.Reverse(page.Changes)
	var got []string
	for _, change := range page.Changes {
		got = append(got, fmt.Sprint(filepath.Base(change.By), " ", change.Action, " ", change.Target))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("the trail is\n%q, want\n%q", got, want)
	}
	return page.Changes
}

func TestEveryChangeIsInTheTrailAndNothingElse(t *testing.T) {
	s, ann, bob := newFixture(t), editor(t, "ann"), editor(t, "bob")
	s.settings.Rules.Limits = rules.DefaultLimits()
	path := s.write("f.yaml", string(ruleText("f", "x")))
	s.write("g.yaml", string(ruleText("g", "x")))
	c, other := s.open(), s.open()
	s.expect("f 1 new, g 1 new")(c.Reload(ann, model.Edit{}))
	s.expect("a 1 new, list l new")(c.PutRule(ann, "a", append(ruleText("a", `n > 500 && x in list("l")`), "---\n{list: l, values: [1]}"...), model.Edit{}))
	s.expect("a 2 kept")(other.PutRule(bob, "a", ruleText("a", "n > 100"), model.Edit{}))
	s.expect("a 2 kept")(other.PutRule(bob, "a", ruleText("a", "n > 100"), model.Edit{}))
	s.expect("a 3 kept")(c.PutRule(bob, "a", ruleText("a", "n > 1"), model.Edit{DryRun: true}))
	s.refused(http.StatusConflict, "belongs to the file")(c.DeleteRule(bob, "f", model.Edit{}))
	s.expect("a 2 kept")(c.PutRule(ann, "a", ruleText("a", "n > 100 # why"), model.Edit{}))
	versions, err := c.Versions("a")
	if err != nil || len(versions) != 3 || versions[0].By != "ann" || versions[1].Version != 2 || versions[1].By != "bob" || strings.Contains(versions[2].Text, "values") {
		t.Errorf("the versions are %+v, %v", versions, err)
	}
	s.expect("f 1 reset")(c.SetPaused(bob, "f", true, model.Edit{}))
	s.expect("f 1 new")(c.SetPaused(ann, "f", false, model.Edit{}))
	s.expect("list l changed")(c.PutList(ann, "l", []byte("[2]"), model.Edit{}))
	s.expect("a 2 deleted")(c.DeleteRule(ann, "a", model.Edit{}))
	s.expect("list l deleted")(c.DeleteList(bob, "l", model.Edit{}))
	must(t, os.Remove(path))
	s.expect("g 1 kept, f 1 deleted")(c.Reload(ann, model.Edit{}))
	changes := wantTrail(t, other, "f.yaml rule.create f", "g.yaml rule.create g", "ann list.create l", "ann rule.create a", "bob rule.edit a", "ann rule.edit a",
		"bob rule.pause f", "ann rule.resume f", "ann list.edit l", "ann rule.delete a", "bob list.delete l", "f.yaml rule.delete f")
	if !strings.Contains(changes[4].Diff, "\n+    where: n > 100\n") || changes[8].Diff != "@@ values @@\n-1\n+2\n" {
		t.Errorf("the diffs are %q and %q", changes[4].Diff, changes[8].Diff)
	}
}

func TestANarrowedCallerChangesAndPrunesOnlyItsOwn(t *testing.T) {
	s, fraud := newFixture(t), editor(t, "fraud", "fraud-*")
	c := s.open()
	theirs, list := ruleText("ops-a", "x"), []byte("{list: ops-l, values: []}")
	_, err := c.PutFiles(t.Context(), upload(theirs, list, ruleText("fraud-a", "x"), ruleText("fraud-b", "x"), ruleText("fraud-c", "x")), model.Edit{})
	must(t, err)
	before, own := exported(t, c), ruleText("fraud-a", "y")
	s.refused(http.StatusForbidden, `not for the rule "ops-a"`)(c.PutFiles(fraud, upload(own, theirs), model.Edit{}))
	s.refused(http.StatusForbidden, `not for the list "ops-l"`)(c.PutFiles(fraud, upload(own, list), model.Edit{DryRun: true}))
	s.refused(http.StatusForbidden, `not for the list "ops-l"`)(c.PutRule(fraud, "fraud-a", slices.Concat(own, []byte("---\n"), list), model.Edit{}))
	for name, err := range map[string]error{
		"pause": errorOf(c.SetPaused(fraud, "ops-a", true, model.Edit{})), "delete": errorOf(c.DeleteRule(fraud, "ops-a", model.Edit{})),
		"list": errorOf(c.PutList(fraud, "ops-l", []byte("[1]"), model.Edit{})), "delete list": errorOf(c.DeleteList(fraud, "ops-l", model.Edit{})),
	} {
		if _, denied := errors.AsType[access.Denied](err); !denied {
			t.Errorf("%s: got %v", name, err)
		}
	}
	if exported(t, c) != before {
		t.Errorf("refused requests left %s", exported(t, c))
	}
	s.expect("fraud-a 2 kept, fraud-b 1 deleted")(c.PutFiles(fraud, upload(own), model.Edit{Prune: true, Scope: []string{"*-b", "ops-*"}}))
	s.expect("fraud-a 2 kept, fraud-c 1 deleted")(c.PutFiles(fraud, upload(own), model.Edit{Prune: true}))
}

func errorOf(_ model.Outcome, err error) error { return err }

func TestDifferencesNameOnlyTheChangesThatTheyUndo(t *testing.T) {
	s, ci := newFixture(t), editor(t, "ci")
	c := s.open()
	text := func(description, condition string) []byte {
		return append(ruleText("a", condition), "description: "+description+"\n"...)
	}
	wantUndone := func(want string, texts ...[]byte) {
		t.Helper()
		outcome, err := c.PutFiles(ci, upload(texts...), model.Edit{Diff: true, DryRun: true, Prune: true})
		var got []string
		for _, d := range outcome.Differences {
			for _, undone := range d.Undoes {
				got = append(got, undone.By)
			}
		}
		if err != nil || strings.Join(got, " ") != want {
			t.Errorf("it undoes %q, want %q: %v", got, want, err)
		}
	}
	s.expect("a 1 new")(c.PutFiles(ci, upload(text("d", "n > 5")), model.Edit{}))
	wantUndone("", text("d", "n > 6"))
	s.expect("a 2 kept")(c.PutRule(editor(t, "ann"), "a", text("d", "n > 1"), model.Edit{}))
	s.expect("a 3 kept")(c.PutRule(editor(t, "bob"), "a", text("e", "n > 1"), model.Edit{}))
	wantUndone("ann bob", text("d", "n > 5"))
	wantUndone("bob", text("d", "n > 1"))
	wantUndone("", append(text("e", "n > 1"), "key: k\n"...))
	wantUndone("ann bob", ruleText("other", "x"))
	s.expect("a 4 kept")(c.PutFiles(ci, upload(text("f", "n > 1")), model.Edit{}))
	wantUndone("", text("d", "n > 5"))
	s.expect("a 4 deleted")(c.DeleteRule(editor(t, "cy"), "a", model.Edit{}))
	wantUndone("cy", text("f", "n > 1"))
}

func TestASavepointCarriesTheTrailAndGoingBackHidesNothing(t *testing.T) {
	s, ann := newFixture(t), editor(t, "ann")
	c := s.open()
	s.expect("a 1 new")(c.PutRule(ann, "a", ruleText("a", "x"), model.Edit{}))
	saved := []byte(exported(t, c))
	s.expect("b 1 new")(c.PutRule(ann, "b", ruleText("b", "x"), model.Edit{}))
	moved := newFixture(t).open()
	for range 2 {
		must(t, errors.Join(c.Import(t.Context(), saved, "monday"), moved.Import(t.Context(), saved, "monday")))
	}
	wantTrail(t, moved, "ann rule.create a", "cepd savepoint.restore monday")
	wantTrail(t, c, "ann rule.create a", "ann rule.create b", "cepd savepoint.restore monday", "cepd rule.delete b")
}

func TestAnOutboxReachesTheTrailOnceThroughAnyProcess(t *testing.T) {
	s := newFixture(t)
	outbox := []model.Change{{Time: time.Now(), By: "ann", Action: "silence.add", Target: "s"}}
	s.settings.Outbox = func(context.Context) ([]model.Change, error) { return outbox, nil }
	first, second := s.open(), s.open()
	wantTrail(t, first, "ann silence.add s")
	outbox = append(outbox, model.Change{Time: time.Now(), By: "bob", Action: "silence.end", Target: "s"})
	wantTrail(t, second, "ann silence.add s", "bob silence.end s")
	wantTrail(t, first, "ann silence.add s", "bob silence.end s")
}

func TestAChangeInTheOutboxComesBeforeALaterEdit(t *testing.T) {
	s, ctx := newFixture(t), t.Context()
	var outbox []model.Change
	s.settings.Outbox = func(context.Context) ([]model.Change, error) { return outbox, nil }
	c := s.open()
	s.expect("list l new")(c.PutList(ctx, "l", []byte("[]"), model.Edit{}))
	outbox = []model.Change{{Time: time.Now().UTC(), By: "ann", Action: "entry.add", Target: "l", Value: "a"}}
	s.expect("list l deleted")(c.DeleteList(ctx, "l", model.Edit{}))
	page, err := c.Changes(ctx, model.AuditQuery{Limit: 10})
	must(t, err)
	var got []string
	for _, change := range page.Changes {
		got = append(got, change.Action)
	}
	if want := "list.delete entry.add list.create"; strings.Join(got, " ") != want {
		t.Errorf("the trail has %q, want %s", got, want)
	}
}
