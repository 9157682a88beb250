package output

import (
	"encoding/json"
	"os"
	"testing"

	"github.com/cepd/cepd/internal/journal"
)

func TestACommitOfFormat1StillOpens(t *testing.T) {
	f := newFixture(t)
	stored, err := os.ReadFile("../../journal/testdata/commit-v1.json")
	f.check(err)
	var want journal.Progress
	f.check(json.Unmarshal(stored, &want))
	_, err = f.JetStream.Publish(t.Context(), commitPrefix+"unit", stored)
	f.check(err)
	_, p, err := journal.Claim(t.Context(), f.records.Unit("unit"), "unit", quiet)
	f.check(err)
	if p.Mark != want.Mark || len(p.Decisions) != 3 {
		t.Errorf("the claim found %+v", p)
	}
}
