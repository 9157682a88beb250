package conformance_test

import (
	"encoding/json"
	"testing"
)

func TestStoredAnswersForQueries(t *testing.T) {
	t.Parallel()
	for name, count := range map[string]int{"sql-windows": 237, "sql-functions": 39} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for i, c := range loadRulesCases(t, "rules/"+name+".jsonl.gz", count) {
				if testing.Short() && i%10 != 0 {
					continue
				}
				var err error
				c.Rules, err = json.Marshal(map[string]string{"id": "r", "sql": c.SQL})
				must(t, err)
				for _, row := range c.Rows {
					c.Records = append(c.Records, map[string]any{"kind": "match", "data": row})
				}
				c.run(t, i)
			}
		})
	}
}
