package unit

import (
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

func TestAPositionAndASharedIndexOfFormat1StillOpen(t *testing.T) {
	golden.Covers[meta](t, "meta-*.json")
	golden.Covers[index](t, "index-*.json")
	want, shared := golden.Opens[meta](t, "meta-v1.json"), golden.Opens[index](t, "index-v1.json")
	if got, err := readMeta(shared.Newest); err != nil || got.Mark != want.Mark || shared.Version != indexVersion {
		t.Errorf("got %+v (%v) in an index of format %d", got, err, shared.Version)
	}
}
