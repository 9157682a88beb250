package engine_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
)

func explain(t *testing.T, rule string, moments ...moment) string {
	t.Helper()
	config := configOf(t, rule)
	config.Redact = []string{"pin"}
	e, err := engine.NewExplainer(config, []string{"1"})
	must(t, err)
	f := &feeder{Engine: e, t: t}
	lines := pick(t, append(f.play(moments...), f.End()...), "what", "kind", "position", "step", "why", "values")
	return strings.NewReplacer(`\u003c`, "<", `\u003e`, ">").Replace(lines)
}

func TestExplainingAPattern(t *testing.T) {
	expect(t, explain(t, `
id: a
key: user
filter: v != 0
pattern: [{begin: x, where: v == 1}, {notFollowedBy: n, where: v == 2}, {followedBy: y, where: v >= 100 && pin != 7}]
within: 10s
having: y.v < 500
suppress: 1m
timeouts: false`,
		moment{0, `"user":1,"v":1`}, moment{0, `"user":2,"v":1`}, moment{0, `"user":1,"v":0`}, moment{s, `"user":1,"v":200,"pin":7`},
		moment{0, `"user":1,"v":3`}, moment{s, `"user":1,"v":2`},
		moment{s, `"user":1,"v":1`}, moment{s, `"user":1,"v":900,"pin":1`},
		moment{s, `"user":1,"v":1`}, moment{s, `"user":1,"v":100,"pin":1`},
		moment{s, `"user":1,"v":1`}, moment{s, `"user":1,"v":100,"pin":1`}, moment{s, `"user":1,"v":1`},
	), `"event" 1
"taken" "x"
"filtered" 3 "v != 0: v is 0"
"event" 4
"passed" "y" "pin != 7: pin is [redacted]"
"passed" "x" "v == 1: v is 200"
"late" 5 "the watermark was at 22:13:20.999999999Z"
"event" 6
"passed" "y" "v >= 100: v is 2"
"negated" "n" "v == 2"
"ended"
"passed" "x" "v == 1: v is 2"
"event" 7
"taken" "x"
"event" 8
"taken" "y"
"refused" "y.v < 500: y.v is 900"
"passed" "x" "v == 1: v is 900"
"event" 9
"taken" "x"
"event" 10
"taken" "y"
"match"
"passed" "x" "v == 1: v is 100"
"event" 11
"taken" "x"
"event" 12
"taken" "y"
"suppressed" "matches are held back until 22:14:21Z"
"passed" "x" "v == 1: v is 100"
"event" 13
"taken" "x"
"deadline"
"expired" "y"
"timeout"`)
}

func TestExplainingAWindow(t *testing.T) {
	expect(t, explain(t, `{id: a, key: user, window: {tumbling: 10s}, aggregate: {n: count(), p: last(pin)}, having: n > 1, for: 10s}`,
		moment{0, `"user":1,"pin":7`}, moment{10 * s, `"user":1`}, moment{10 * s, `"user":1`},
	), `"event" 1
"deadline"
"refused" "n > 1" {"n":1,"p":"[redacted]"}
"event" 2
"event" 3
"deadline"
"holds" {"n":2,"p":"[redacted]"}
"pending" "having has held for 0s of 10s"
"deadline"`)
}

func TestInspectingAKey(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, key: [u, v], pattern: [{begin: x}, {notFollowedBy: n, where: stop}, {followedBy: y, where: go}], within: 5s}`))
	f.send(0, `"u":"a","v":2`)
	state, err := f.Inspect("a", []string{"a", "2"})
	must(t, err)
	shown, err := json.Marshal(state)
	must(t, err)
	expect(t, string(shown), `{"open":1,"attempts":[{"start":"2023-11-14T22:13:20Z","events":{"x":[{"ts":1700000000000,"u":"a","v":2}]},`+
		`"waitingFor":[{"step":"y","until":"2023-11-14T22:13:25Z","unless":["n"]}]}],"held":0}`)
	expect(t, fmt.Sprint(f.Steps("a")), "[{x 1 1} {y 0 0}]")
	if _, err := f.Inspect("a", []string{"a"}); err == nil {
		t.Error("half a key was accepted")
	}
}
