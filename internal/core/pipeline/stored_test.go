package pipeline

import (
	"testing"

	"github.com/cepd/cepd/internal/golden"
)

func TestEveryStoredFieldIsInAGoldenFile(t *testing.T) { golden.Covers[head](t, "head-*.json") }
