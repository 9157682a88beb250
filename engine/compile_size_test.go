package engine_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

func TestMeasureIsNearWhatARuleTakes(t *testing.T) {
	repeat := strings.Repeat
	optional := pattern.Begin("s")
	for i := range 100 {
		optional = optional.FollowedBy(fmt.Sprint("s", i)).Optional()
	}
	patterns := map[string]pattern.Builder{"ways": optional}
	for name, where := range map[string]string{
		"fields":   "b in [" + repeat("a,", 4000) + "]",
		"loops":    "b in [" + repeat("find(a, #),", 200) + "]",
		"counts":   `a matches "` + repeat("(a){0,999}", 9) + `"`,
		"classes":  "a matches `" + repeat(`\pL`, 500) + "`",
		"one pass": "a matches `^\\pL{500}$`",
	} {
		patterns[name] = pattern.Begin("s").Where(where)
	}
	for name, p := range patterns {
		config := engine.DefaultConfig()
		config.Rules, config.Workers = []engine.Rule{{ID: "a", Pattern: p.Pattern()}}, 1
		estimate, _ := config.Rules[0].Measure(config.Limits.Pattern)
		runtime.GC() // what pools hold goes only with the second collection
		before := liveHeap()
		e := newFeeder(t, config)
		if taken := int(liveHeap() - before); estimate < taken*3/4 || estimate > taken*2 {
			t.Errorf("%s: the estimate is %d bytes, and it takes %d", name, estimate, taken)
		}
		runtime.KeepAlive(e)
	}
}

func TestARuleThatWouldTakeTooMuchMemoryIsRefused(t *testing.T) {
	r := engine.Rule{ID: "a", Pattern: pattern.Begin("s").Pattern()}
	for i := range 1000 {
		r.Key = append(r.Key, fmt.Sprintf("a matches `^%d\\pL{400}$`", i))
	}
	if problems := r.Validate(pattern.DefaultLimits()); len(problems) != 1 || !strings.Contains(problems[0].Message, "over 128 MiB of memory") {
		t.Errorf("got %v", problems)
	}
}

func TestTheConditionsOfTooManyStepsAreNotRead(t *testing.T) {
	r := engine.Rule{ID: "a", Pattern: pattern.Begin("a").Where("+").Next("b").Pattern()}
	if problems := r.Validate(pattern.Limits{Steps: 1, Count: 1}); len(problems) != 1 || !strings.Contains(problems[0].Message, "2 steps") {
		t.Errorf("got %v", problems)
	}
}
