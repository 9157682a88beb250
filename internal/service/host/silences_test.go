package host

import (
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

func TestSavedSilencesOfFormat1StillOpen(t *testing.T) {
	golden.Covers[savedSilences](t, "silences-*.json")
	if saved := golden.Opens[savedSilences](t, "silences-v1.json"); len(saved.Sinks["pager"].Held) != 1 {
		t.Errorf("got %+v", saved)
	}
}
