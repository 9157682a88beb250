package catalog

import (
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

// A backup holds a head, a shard and the trail's segments.
func TestEveryStoredFieldIsInAGoldenFile(t *testing.T) { golden.Covers[backup](t, "copy*.json") }
