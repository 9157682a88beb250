package engine_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
)

// The state has attempts of MATCH_RECOGNIZE, attempts inside a counted group, and windows that await late events.
func TestRowPatternsAndGroupsOfFormat2StillOpen(t *testing.T) {
	const path = "testdata/rows-v2.gob"
	if *writeGolden {
		g := golden{BurstBytes: 1 << 20, Rules: `
- id: rows
  sql: |
    SELECT * FROM events MATCH_RECOGNIZE (PARTITION BY shop ORDER BY ts MEASURES COUNT(B.n) AS steps, SUM(B.n) AS total
      PATTERN (A B+ C) DEFINE B AS SUM(B.n) < 40, C AS C.n = 9 AND C.n > PREV(C.n))
- {id: group, key: user, within: 1s, pattern: [{begin: [{begin: a}, {followedBy: b, where: n > 3}], times: 2}]}
- {id: lateness, key: shop, window: {tumbling: 100ms, allowedLateness: 300ms}, aggregate: {n: count()}}`}
		messages, _ := traffic(rand.New(rand.NewPCG(4, 4)), 120)
		f := newFeeder(t, g.config(t))
		_, err := f.Process(messages[:100])
		must(t, err)
		g.Images, g.Rest = []engine.Image{f.Snapshot(true).Encode()}, messages[100:]
		g.Want = g.finish(t, f.Engine)
		g.write(t, path)
	}
	g := readGolden(t, path)
	e, err := engine.Restore(g.config(t), g.Images...)
	must(t, err)
	for _, r := range e.Status().Rules {
		if r.Keys == 0 || !strings.Contains(strings.Join(g.Want, "\n"), `"match" "`+r.ID+`"`) {
			t.Errorf("%s has no state, or no match", r.ID)
		}
	}
	sameLines(t, "after the golden image", g.finish(t, e), g.Want)
}
