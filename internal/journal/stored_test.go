package journal

import (
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

func TestEveryStoredFieldIsInAGoldenFile(t *testing.T) {
	golden.Covers[commit](t, "commit-*.json")
	golden.Covers[document](t, "generation*.json")
	golden.Covers[listEntriesDocument](t, "entries-*.json")
	golden.Covers[Timeline](t, "timeline-*.json")
	golden.Covers[warmedDocument](t, "warmed-*.json")
}
