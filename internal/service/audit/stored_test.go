package audit

import (
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

// An item has the version of the catalog that holds it.
func TestEveryStoredFieldIsInAGoldenFile(t *testing.T) { golden.Covers[item](t, "item-*.json") }
