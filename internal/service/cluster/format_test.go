package cluster

import (
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

func TestARosterOfFormat1StillOpens(t *testing.T) {
	golden.Covers[Roster](t, "roster-*.json")
	if stored := golden.Opens[Roster](t, "roster-v1.json"); stored.Format != rosterFormat || len(stored.UnitsOf("a")) != 1 {
		t.Errorf("got %+v", stored)
	}
}
