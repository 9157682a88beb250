package engine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

const coverageRules = `
- {id: each, warmup: 25s, pattern: [{begin: a}]}
- {id: waits, warmup: 25s, within: 12s, pattern: [{begin: a}, {followedBy: b, where: "false"}]}
- {id: holds, warmup: 25s, window: {sliding: 1h}, aggregate: {n: count()}, having: n > 0, resolve: true}
- {id: seen, warmup: 35s, feature: {over: 1h}, aggregate: {n: count()}}
- {id: reads, pattern: [{begin: a, where: 'feature("seen").n == nil'}]}
`

func TestARuleReportsOnceItHasCoveredItsWarmup(t *testing.T) {
	set, err := rules.Parse("", []byte(coverageRules), rules.Options{})
	if err != nil {
		t.Fatal(err)
	}
	config := engine.DefaultConfig()
	config.Files, config.Time.Field, config.Time.OutOfOrderness = []string{"file"}, "ts", engine.Forever
	for _, d := range set.Rules {
		config.Rules = append(config.Rules, d.Rule)
	}
	want := map[string][]string{"each": {"30", "40"}, "waits": {"32", "42", "52"}, "holds": {"30"}, "reads": {"00", "10", "20", "30"}}
	seconds := []int{20, 40, 0, 30, 10} // coverage begins at the earliest, which is not the first
	for restoreAt := range seconds {
		e, err := engine.New(config)
		for i := 0; i < len(seconds) && err == nil; i++ {
			if i == restoreAt {
				e, err = engine.Restore(config, e.Snapshot(true).Encode())
			}
			if err == nil {
				_, err = e.Process([]engine.Message{{Position: uint64(i + 1), Data: fmt.Appendf(nil, `{"ts":"2026-03-01T12:00:%02dZ"}`, seconds[i])}})
			}
		}
		if err != nil {
			t.Fatal(err)
		}
		got := map[string][]string{}
		for _, r := range e.End() {
			var fields struct{ Time string }
			if err := json.Unmarshal(r.JSON, &fields); err != nil {
				t.Fatal(err)
			}
			got[r.Name] = append(got[r.Name], fields.Time[17:19])
		}
		got["holds"] = got["holds"][:min(1, len(got["holds"]))] // the rest is its end
		for id := range want {
			if !slices.Equal(got[id], want[id]) {
				t.Errorf("with a restore before event %d, %s reports at the seconds %v, want %v", restoreAt, id, got[id], want[id])
			}
		}
	}
}
