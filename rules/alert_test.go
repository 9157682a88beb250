package rules

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

func TestAlertKeysAreRead(t *testing.T) {
	set, err := Parse("r.yaml", []byte(goodRule+`within: 1m
alertOn: timeout
resolve: ok
remind: 1h
suppress: {for: 1h, allow: 3}
message: >
  Host {{key}}
  is down
labels: {tier: 1, team: {from: s.team}}`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	got := set.Rules[0].Rule
	want := engine.Rule{
		ID: "a", Pattern: got.Pattern, AlertOnTimeout: true, Resolve: "ok", Remind: time.Hour, Suppress: engine.Suppress{For: time.Hour, Allow: 3},
		Message: "Host {{key}} is down", Labels: map[string]string{"tier": "1"}, LabelsFrom: map[string]string{"team": "s.team"},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v\nwant %+v", got, want)
	}
}

func TestProblemsOfAlertKeys(t *testing.T) {
	const (
		window  = "id: a\naggregate: {n: count()}\nwindow: {sliding: 5m}\n"
		feature = "id: a\naggregate: {n: count()}\nfeature: {over: 5m}\n"
	)
	wantEachProblem(t, map[string]string{
		goodRule + "message: Host {{host}} is down":                 "3:17: host is not a step",
		goodRule + `message: "é \"{{s.a}}\" {{ s.b + }} {{ t.c }}"`: "3:34: expression | 3:40: t is not a step",
		goodRule + "message: |\n  one {{key}}\n  two {{nope}}":      "5:9: nope is not a step",
		goodRule + "message: Host {{key} is down":                   "3:15: not closed",
		goodRule + "message: Host {{ }}":                            "3:15: braces are empty",
		goodRule + "message: '{{}}'":                                "3:10: braces are empty",
		goodRule + "message: {{key}}":                               "3:10: put the whole message in quotes",
		goodRule + "message: {{key}} is down":                       "3:18: single quotes",
		goodRule + `message: a {{"b}} c`:                            "3:16: not terminated",
		goodRule + `message: a {{s.a in list("nope")}}`:             "3:26: no list",
		goodRule + `message: a {{feature("f").n}}`:                  "3:14: fields",
		goodRule + "message: a" + strings.Repeat("{{1}}", 101):      "3:10: over 100 expressions",
		goodRule + "message: " + strings.Repeat("a", 5000):          "3:10: over 4 KiB",
		goodRule + "labels: {team: {from: team}}":                   "3:23: team is not a step",
		goodRule + "labels: {team: {form: s.team}}":                 "3:17: did you mean from",
		goodRule + "labels: {team: {}}":                             "3:16: has no value",
		goodRule + "remind: 1h":                                     "3:9: add resolve",
		goodRule + "resolve: ok\nremind: 1ms":                       "4:9: at least 100ms",
		goodRule + "resolve: ok\nremind: 0":                         "4:9: longer than zero",
		goodRule + "suppress: {for: 1h, allow: 0}":                  "3:28: from 1 to",
		goodRule + "suppress: {for: 1h, allow: 1.9}":                "3:28: whole number",
		goodRule + "suppress: {allow: 2}":                           "3:11: for how long",
		goodRule + "alertOn: timeouts":                              "3:10: timeout or match",
		goodRule + "alertOn: timeout":                               "3:10: add a time limit",
		goodRule + "alertOn: timeout\nwithin: 1m\ntimeouts: false":  "3:10: remove timeouts: false",
		window + "alertOn: timeout":                                 "4:1: no timeouts",
		window + "resolve: load < 3":                                "4:10: load is not an aggregate",
		window + "resolve: count() < 3":                             "4:16: reads aggregates by name",
		window + "message: a {{load}}":                              "4:14: load is not an aggregate",
		feature + "message: a\nremind: 1h":                          "4:1: reports nothing | 5:1: reports nothing",
		feature + "labels: {a: {from: key}}":                        "4:9: has no match",
		goodRule + "alertOn: timeout\nwithin: 1m\n---\nid: b\nfrom: a.timeout\npattern: [{begin: s}]": "7:7: its timeouts are its matches",
	})
}

func TestTestsCanExpectRemindersAndReasons(t *testing.T) {
	set, err := Parse("r.yaml", []byte(goodRule+`resolve: false
resolveAfter: 90m
remind: 1h
message: '{{s.n}}'
tests:
  - events: [{at: 1s, n: 7}]
    expect: [{kind: match, message: 7}, {kind: reminder, since: 1s, time: 1h1s}, {kind: resolved, reason: expired}]
  - events: [{at: 1s, n: 7}]
    expect: [{kind: match}, {kind: reminder}, {kind: resolved, reason: recovered}]`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	results, err := set.Test(t.Context())
	if err != nil || !results[0].Passed || strings.Join(results[1].Differences, "; ") != `record 3: reason is "expired", expected "recovered"` {
		t.Errorf("got %+v, %v", results, err)
	}
}
