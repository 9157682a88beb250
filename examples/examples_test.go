package examples

import (
	"io/fs"
	"os"
	"strings"
	"testing"

	"github.com/cepd/cepd/rules"
)

func TestEveryRuleHasAHitAndANearMissAndNoWarning(t *testing.T) {
	t.Run("demo", func(t *testing.T) {
		set, err := rules.LoadFS(Rules(), rules.Options{})
		if err != nil {
			t.Fatal(err)
		}
		wantHitsAndNearMisses(t, set)
	})
	for _, path := range recipes(t) { // each alone, as a user copies it
		t.Run(path, func(t *testing.T) {
			set, err := rules.Load([]string{path}, rules.Options{})
			if err != nil {
				t.Fatal(err)
			}
			wantHitsAndNearMisses(t, set)
		})
	}
}

func TestAllRulesLoadTogether(t *testing.T) {
	if _, err := rules.Load([]string{"rules", "cookbook"}, rules.Options{}); err != nil {
		t.Fatal(err)
	}
}

func TestTheCookbookListsEveryRecipe(t *testing.T) {
	page, err := os.ReadFile("../docs/cookbook.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, path := range recipes(t) {
		if !strings.Contains(string(page), "(../examples/"+path+")") {
			t.Errorf("docs/cookbook.md does not link to %s", path)
		}
	}
}

func recipes(t *testing.T) []string {
	t.Helper()
	paths, err := fs.Glob(os.DirFS("."), "cookbook/*/*.yaml")
	if err != nil || len(paths) == 0 {
		t.Fatal("no recipes:", err)
	}
	return paths
}

func wantHitsAndNearMisses(t *testing.T, set rules.Set) {
	t.Helper()
	results, err := set.Test(t.Context())
	if err != nil || len(results) == 0 {
		t.Fatalf("%d results, %v", len(results), err)
	}
	hit, missed := map[string]bool{}, map[string]bool{}
	for _, r := range results {
		if !r.Passed || len(r.Notes) > 0 {
			t.Errorf("%s:%d: %s: %q %q", r.File, r.Line, r.Name, r.Differences, r.Notes)
		}
		hit[r.Rule], missed[r.Rule] = hit[r.Rule] || len(r.Records) > 0, missed[r.Rule] || len(r.Records) == 0
	}
	for _, d := range set.Rules {
		if id := d.Rule.ID; !hit[id] || !missed[id] && d.Rule.Feature == nil || len(d.Warnings) > 0 {
			t.Errorf("%s: has a hit: %t; has a near miss: %t; warnings: %v", id, hit[id], missed[id], d.Warnings)
		}
	}
}
