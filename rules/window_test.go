package rules

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
)

// What follows counting is on line 3.
const counting = "id: a\naggregate: {n: count()}\n"

func TestWindowKeys(t *testing.T) {
	const m = time.Minute
	for text, want := range map[string]engine.Window{
		"{tumbling: 1d, offset: -15m, zone: UTC, empty: 2d}":       {Tumbling: 24 * time.Hour, Offset: -15 * m, Zone: "UTC", Empty: 48 * time.Hour},
		"{sliding: 5m, every: 1m, allowedLateness: 2m, purge: on}": {Sliding: 5 * m, Every: m, AllowedLateness: 2 * m, Purge: true},
		"{session: 30m, trigger: event}":                           {Session: 30 * m, OnEvent: true},
		"{count: 1_000, every: 2, ttl: 3m}":                        {Count: 1000, EveryCount: 2, TTL: 3 * m},
		"{global: true, keep: 4}":                                  {Global: true, Keep: 4},
	} {
		if diff := cmp.Diff(&want, mustParse(t, counting+"window: "+text)[0].Rule.Window); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestAlertKeys(t *testing.T) {
	const window = counting + "window: {sliding: 5m}\nhaving: n > 1\n"
	for text, want := range map[string]engine.Rule{
		window + "resolve: yes\nfor: 1m":              {Resolve: "true", For: time.Minute},
		window + "resolve: false":                     {},
		goodRule + "resolve: false\nresolveAfter: 1h": {Resolve: "false", ResolveAfter: time.Hour},
		goodRule + "resolve: ok\nshadow: true":        {Resolve: "ok", Shadow: true},
		goodRule + "suppress: 1h":                     {Suppress: engine.Suppress{For: time.Hour}},
		goodRule + "suppress: {for: 1h, by: s.shop}":  {Suppress: engine.Suppress{For: time.Hour, By: []string{"s.shop"}}},
	} {
		r := mustParse(t, text)[0].Rule
		got := engine.Rule{Resolve: r.Resolve, ResolveAfter: r.ResolveAfter, For: r.For, Shadow: r.Shadow, Suppress: r.Suppress}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s:\n%s", text, diff)
		}
	}
}

func TestDefaultID(t *testing.T) {
	for text, want := range map[string]string{"pattern: [{begin: s}]": "given", goodRule: "a"} {
		if set, err := Parse("r.yaml", []byte(text), Options{DefaultID: "given"}); err != nil || set.Rules[0].Rule.ID != want {
			t.Errorf("%s: got %v, %v", text, set, err)
		}
	}
	_, err := Parse("r.yaml", []byte("pattern: [{begin: s}]"), Options{DefaultID: "a b"})
	wantProblems(t, err, "r.yaml:1:1: an id is")
}

// wantEachProblem parses each text, and expects problems given as "LINE:COLUMN: part | …".
func wantEachProblem(t *testing.T, cases map[string]string) {
	t.Helper()
	for text, want := range cases {
		t.Run(want, func(t *testing.T) {
			_, err := Parse("r.yaml", []byte(text), Options{})
			wantProblems(t, err, strings.Split(":"+strings.ReplaceAll(want, " | ", " | :"), " | ")...)
		})
	}
}

func TestWindowAndAlertProblems(t *testing.T) {
	const sliding = "id: a\nwindow: {sliding: 5m}\n"
	wantEachProblem(t, map[string]string{
		counting + "window: {sliding: 0s, every: 1m}":          "3:19: longer than zero",
		counting + "window: {sliding: 5m, every: 10m}":         "3:30: at most 5m",
		counting + "window: {sliding: 5m, every: 30}":          "3:30: write a duration",
		counting + "window: {count: 5m}":                       "3:17: number of events",
		counting + "window: {tumbling: 1d, zone: Berlin}":      "3:30: unknown time zone",
		counting + "window: {tumbling: 1d, trigger: end}":      "3:33: trigger: event",
		counting + "window: {size: 5m}":                        "3:10: the keys here are tumbling",
		counting + "window: 5m":                                "3:9: expected keys",
		counting + "having: n > 1":                             "1:1: no window",
		counting + "window: {sliding: 5m}\nevery: 1m":          "4:1: belongs inside window",
		counting + "window: {sliding: 5m}\nwithin: 1m":         "4:1: bounds a pattern",
		counting + "window: {sliding: 5m}\nresolve: 1h":        "4:10: or a condition",
		counting + "window: {sliding: 5m}\nhaving: amount>1":   "4:9: not an aggregate",
		counting + "window: {sliding: 5m}\nhaving: count()>1":  "4:15: aggregates by name",
		counting + "window: {sliding: 5m}\nhaving: sum(x) > 1": "4:13: aggregates by name",
		sliding + "aggregate: {n: average(x)}":                 "3:16: did you mean avg?",
		sliding + "aggregate: {r: sum(a) / count()}":           "3:16: rSum / rCount",
		sliding + "aggregate: count()\nhaving: n > 1":          "3:12: expected keys",
		goodRule + "for: 1m\naggregate: {n: count()}":          "3:1: for window rules | 4:1: needs a window",
		goodRule + "suppress: {by: s.x}":                       "3:11: for how long",
		goodRule + "suppress: {for: 1h, by: [s.x, f(1)]}":      "3:31: f",
		goodRule + "resolve: 1h":                               "3:10: resolveAfter",
		goodRule + "resolve: host == s.host":                   "3:18: only the new event",
		goodRule + "resolveAfter: 1h":                          "3:15: needs a resolve",
	})
}
