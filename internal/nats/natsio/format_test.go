package natsio

import (
	"os"
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

func TestACommitOfFormat1StillOpens(t *testing.T) {
	f := newFixture(t)
	want := golden.Opens[commit](t, "commit-v1.json")
	stored, err := os.ReadFile("testdata/commit-v1.json")
	f.check(err)
	_, err = f.js.Publish(t.Context(), commitPrefix+"unit", stored)
	f.check(err)
	_, journal, err := f.records.Claim(t.Context(), "unit", f.log)
	if f.check(err); journal.Mark != want.Mark || len(journal.Decisions) != 3 {
		t.Errorf("the claim found %+v", journal)
	}
}

func TestALooseRecordsMarkOfFormat1StillOpens(t *testing.T) {
	c := committer{unit: "events", last: golden.Opens[commit](t, "commit-v1.json")}
	m, own := c.parseMark("events 7 36 41 1772359201000000000 1")
	if !own || m.Messages != 36 || m.Position != 41 || m.Stamp.Unix() != 1772359201 || m.Left != 1 {
		t.Errorf("got %+v, own: %v", m, own)
	}
}
