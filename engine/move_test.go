package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// A field that nothing needs moves a rule to another class, and one that reads a feature to another stage too.
func TestMovingARuleBetweenStagesChangesNoAlert(t *testing.T) {
	const text = `
- {id: f, key: k, feature: {over: 1m}, aggregate: {n: count()}}
- {id: p, key: k, @pattern: [{begin: x, where: v > 6}, {followedBy: y, where: v > x.v}], within: 20s, resolve: v == 0, resolveAfter: 50s, remind: 7s}
- {id: w, key: k, @window: {sliding: 15s}, aggregate: {n: sum(v)}, having: n > 12, for: 2s, resolve: true, remind: 5s}
- {id: t, key: k, @window: {tumbling: 10s, empty: 30s}, aggregate: {n: count()}, having: n < 2, suppress: 25s}
- {id: s, @pattern: [{begin: x, key: k, where: v > 4}, {followedBy: y, key: to, oneOrMore: true, until: v == 1}], within: 9s, skip: skipPastLastEvent}
- {id: r, from: [p, w, w.resolved, t, s], key: key, @window: {tumbling: 20s}, aggregate: {n: count()}, having: n > 1, resolve: true, remind: 11s}`
	for seed := range seeds(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		variant := func() engine.Config {
			edited := text
			for strings.Contains(edited, "@") {
				edited = strings.Replace(edited, "@", []string{"", "fields: {z: 1}, ", `fields: {z: 'feature("f", k).n'}, `}[random.IntN(3)], 1)
			}
			config := configOf(t, edited)
			config.Workers, config.Time.OutOfOrderness = 3, time.Duration(seed%2)*3*s
			return config
		}
		config := variant()
		steady, moved := newFeeder(t, config), newFeeder(t, config)
		var want, got []engine.Record
		for i, at := 0, time.Duration(0); i < 150; i, at = i+1, at+time.Duration(random.IntN(4))*s {
			fields := fmt.Sprintf(`"k":%d,"to":%d,"v":%d`, random.IntN(3), random.IntN(3), random.IntN(10))
			want, got = append(want, steady.send(at, fields)...), append(got, moved.send(at, fields)...)
			if random.IntN(8) > 0 {
				continue
			}
			image := moved.Snapshot(true).Encode()
			config = variant()
			got = append(got, moved.update(config)...)
			if random.IntN(2) == 0 {
				var err error
				moved.Engine, err = engine.Restore(config, image, moved.Snapshot(false).Encode())
				must(t, err)
			}
		}
		sorted := func(records []engine.Record) string { // within a moment, the order depends on the stage
			return strings.Join(slices.Sorted(strings.SplitSeq(pick(t, records, "time", "rule", "kind", "key", "reason", "data", "match", "id"), "\n")), "\n")
		}
		if got, want := sorted(append(got, moved.End()...)), sorted(append(want, steady.End()...)); got != want {
			t.Fatalf("seed %d gave\n%s\nwant\n%s", seed, got, want)
		}
	}
}
