package engine_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
)

func TestEvictionsHaveIDsOfTheirOwn(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	dedupe := configOf(t, `{id: a, pattern: [{begin: x, where: never}]}`)
	dedupe.Dedupe = engine.Dedupe{By: "n", For: minute}
	// So many keys are evicted that the rule cannot pause all their records.
	flood := configOf(t, `{id: a, key: n, window: {global: true}, aggregate: {c: count()}, having: key > "" && c > 1, suppress: 1h}`)
	for _, config := range []engine.Config{dedupe, flood} {
		config.Limits.StateBytes = 50_000
		messages := make([]engine.Message, 1<<16+3*4096)
		for i := range messages {
			n := i
			if i > 1<<16+4096 {
				n = i &^ 1
			}
			messages[i] = engine.Message{Data: eventAt(0, fmt.Sprintf(`"n":%d`, n)), Position: uint64(i + 1)}
		}
		records, err := newFeeder(t, config).Process(messages)
		must(t, err)
		seen := map[string]bool{}
		for _, record := range records {
			id, _, _ := strings.Cut(string(record.JSON), ",")
			if seen[id] {
				t.Errorf("the id of %s is taken", record.JSON)
				break
			}
			seen[id] = true
		}
		expect(t, len(records) > 1, true)
	}
}
