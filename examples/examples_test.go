package examples

import (
	"testing"

	"github.com/cepd/cepd/rules"
)

func TestEveryRuleHasAHitAndANearMissAndNoWarning(t *testing.T) {
	set, err := rules.LoadFS(Rules(), rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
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
