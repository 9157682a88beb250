package output

import (
	"encoding/json"
	"errors"
	"os"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/golden"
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

func TestEveryStoredFieldIsInAGoldenFile(t *testing.T) {
	golden.Covers[Trims](t, "trims-*.json")
	golden.Covers[storedLayout](t, "layout-*.json")
}

func TestALayoutOfFormat1OpensAndANewerFormatIsRefused(t *testing.T) {
	f := newFixture(t)
	read := func(stored []byte) (Layout, error) {
		_, err := f.JetStream.Publish(t.Context(), LayoutSubject("events"), stored)
		f.check(err)
		return f.records.Layout(t.Context(), "events")
	}
	stored, err := os.ReadFile("testdata/layout-v1.json")
	f.check(err)
	if got, err := read(stored); err != nil || !got.Known || got.Partitions.Count != 16 || got.Start.Position != 10 {
		t.Errorf("got %+v (%v)", got, err)
	}
	if _, err := read([]byte(`{"partitions":"of another shape","version":2}`)); !errors.Is(err, engine.ErrNewerFormat) {
		t.Errorf("a newer one gave %v", err)
	}
}
