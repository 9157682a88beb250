package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

const foldingRules = `
- id: where
  key: user
  pattern:
    - {begin: s, where: v == 0}
    - {followedBy: a, where: "sum(STEP, .price) + price < 3000", until: "count(STEP, .v in list('few')) > 25", oneOrMore: true, greedy: true}
    - {followedBy: z, where: "v < 0 && price > mean(map(STEP, .price))"}
  within: 1s
  emit: {total: "sum(STEP, .price)"}
- id: having
  key: user
  pattern: [{begin: a, where: v >= 0, oneOrMore: true, greedy: true}, {next: z, where: v < 0}]
  having: "sum(STEP, .v) % 7 == 0 && min(map(STEP, .price)) < 5"
  within: 1s
  timeouts: false
  emit: {total: "sum(STEP, .price)", mean: "mean(map(STEP, .v))"}
`

// A slice of a step is never a running value, so the same rules over a[:] recompute.
func TestRunningValuesChangeNoRecordAcrossRestoresAndEdits(t *testing.T) {
	for seed := range seeds(4) {
		random := rand.New(rand.NewPCG(seed, 4))
		configOver := func(step string, few int) engine.Config {
			text := fmt.Sprintf("- {list: few, values: [%d, 8, 9]}", few) + strings.ReplaceAll(foldingRules, "STEP", step)
			set, err := rules.Parse("test.yaml", []byte(text), rules.Options{})
			must(t, err)
			config := configOf(t, text)
			config.Lists = []*engine.List{set.Lists[0].List}
			return config
		}
		config := configOver("a", 1)
		running, recomputing, matches := newFeeder(t, config), newFeeder(t, configOver("a[:]", 1)), 0
		for i := range 900 {
			v := random.IntN(10)
			if random.IntN(40) == 0 {
				v = -1
			}
			fields := fmt.Sprintf(`"user":%d,"v":%d,"price":%d.%d`, random.IntN(2), v, random.IntN(100), random.IntN(100))
			at := time.Duration(i) * 4 * time.Millisecond
			got := running.send(at, fields)
			expect(t, pick(t, got, "id", "data"), pick(t, recomputing.send(at, fields), "id", "data"))
			matches += len(got)
			switch random.IntN(150) {
			case 0:
				var err error
				running.Engine, err = engine.Restore(config, running.Snapshot(true).Encode())
				must(t, err)
			case 1:
				config = configOver("a", v)
				running.update(config)
				recomputing.update(configOver("a[:]", v))
			}
		}
		if matches < 50 {
			t.Errorf("seed %d gives %d records", seed, matches)
		}
	}
}
