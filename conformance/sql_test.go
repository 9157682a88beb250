package conformance_test

import (
	"encoding/json"
	"flag"
	"testing"
)

var allRestores = flag.Bool("all-restores", false, "restore after each event in every case of SQL, and not only in one of eleven")

func TestStoredAnswersForQueries(t *testing.T) {
	t.Parallel()
	for name, count := range map[string]int{"sql-patterns": 583, "sql-windows": 237, "sql-functions": 39} {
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
				c.run(t, i, *allRestores || i%11 == 0)
			}
		})
	}
}
