package rules

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
)

const (
	pair = `id: a
key: k
pattern: [{begin: s, where: n == 1}, {followedBy: t, where: n == 2}]
within: 1m
emit: {sum: s.x + t.x, both: '[s.x, t.x]', deep: t.m}
tests:
`
	hit = "- events: [{at: 1s, k: 7, n: 2, x: 0.2, m: {a: 9007199254740993, b: 2}}, {at: 0, k: 7, n: 1, x: 0.1, ts: soon}]\n  "
	// What follows tested is in column 9 of line 3.
	tested = goodRule + "tests: ["
)

func runOne(t *testing.T, text string) TestResult {
	t.Helper()
	set, err := Parse("r.yaml", []byte(text), Options{})
	if err != nil {
		t.Fatal(err)
	}
	results, err := set.Test(t.Context())
	if err != nil || len(results) != 1 {
		t.Fatalf("got %v, %v", results, err)
	}
	return results[0]
}

func TestDifferences(t *testing.T) {
	const open = "- events: [{at: 0s, k: a, n: 1}]\n  "
	for text, want := range map[string]string{
		hit + "expect: [{kind: match, key: 7, start: 0, time: 1000ms, data: {sum: 0.3, deep: {b: 2.0, c: null}}}]": "",
		hit + "expect: [{time: 2026-01-01T00:00:01Z, events: {s: [{ts: soon}]}}]":                                  "",
		hit + "expect: [{data: {deep: {a: 9007199254740992}}}]":                                                    "record 1: data.deep.a is 9007199254740993, expected 9007199254740992",
		hit + "expect: [{data: {both: [0.1]}}]":                                                                    "record 1: data.both has 2 items, expected 1: [0.1,0.2]",
		hit + "expect: [{data: {both: [0.1, '0.2']}}]":                                                             `record 1: data.both[1] is 0.2, expected "0.2"`,
		hit + "expect: [{time: 90s, update: 1}]":                                                                   `record 1: time is "1s", expected "1m30s" | record 1: there is no update, expected 1`,
		hit + "expect: [{kind: timeout}, {kind: match}]":                                                           `expected 2 records, got 1 | missing: {"kind":"timeout"}`,
		open + "expect: []":                           `expected 0 records, got 1 | record 1 is not expected: {kind: "timeout", key: "a", time: "1m", waitingFor: ["t"]}`,
		open + "end: 59s999999999ns\n  expect: []":    "",
		hit + "end: 1s\n  expect: [{kind: match}]":    "",
		open + "end: 1m\n  expect: [{kind: timeout}]": "",
	} {
		result := runOne(t, pair+text)
		if got := strings.Join(result.Differences, " | "); got != want || result.Passed != (want == "") {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestATimeAmongTheValuesIsExpectedAsAnOffset(t *testing.T) {
	const seen = "id: a\nfeature: {over: 9d}\naggregate: {latest: last(_time)}\ntests:\n- events: [{at: 1d}]\n  expect: [{values: {latest: %s}}]"
	for latest, want := range map[string]bool{"24h": true, "2026-01-02T00:00:00Z": true, "23h": false} {
		if result := runOne(t, fmt.Sprintf(seen, latest)); result.Passed != want {
			t.Errorf("%s: got %+v", latest, result)
		}
	}
}

func TestEnvelopesListsAndWindowsInTests(t *testing.T) {
	result := runOne(t, `{list: zones, values: [us]}
---
id: a
filter: _subject == "pay.card" && _headers["zone"] in list("zones")
window: {tumbling: 7d}
aggregate: {n: count()}
shadow: true
tests:
  - lists: {zones: [eu]}
    events:
      - {at: 1s, _subject: pay.card, _headers: {Zone: eu}}
      - {at: 1s, _subject: pay.card, _headers: {Zone: [eu, us]}}
      - {at: 2s, _subject: pay.card, _headers: {Zone: us}}
      - {at: 3s, _subject: pay.cash, _headers: {Zone: eu}}
    expect: [{window: {start: 0s, end: 7d}, data: {n: 2}}]`)
	if !result.Passed || result.Name != "test 1" || result.Line != 9 || len(result.Records) != 1 {
		t.Errorf("got %+v", result)
	}
}

func TestNotesExplainANearMissThatPassesForTheWrongReason(t *testing.T) {
	result := runOne(t, goodRule+"key: k\nfilter: x > 1\ntests: [{events: [{at: 0s, x: '5', k: a}, {at: 1s, x: 5}], expect: []}]")
	if notes := strings.Join(result.Notes, "\n"); !result.Passed || !strings.Contains(notes, "cannot compare") || !strings.Contains(notes, "lack of a key") {
		t.Errorf("got %+v", result)
	}
}

func TestAFloodOfRecordsEndsTheTest(t *testing.T) {
	text := "id: a\npattern: [{begin: a, oneOrMore: true, allowCombinations: true}]\ntests:\n- expect: []\n  events:\n"
	for i := range 1000 {
		text += fmt.Sprintf("  - at: %ds\n", i)
	}
	result := runOne(t, text)
	if result.Passed || len(result.Records) > 0 || !strings.HasPrefix(result.Differences[0], "expected 0 records, and stopped after more than 1000;") {
		t.Errorf("got %d records, and %q", len(result.Records), result.Differences)
	}
}

func TestTestingStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := (Set{Rules: mustParse(t, pair+hit+"expect: []")}).Test(ctx); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestProblemsInTests(t *testing.T) {
	wantEachProblem(t, map[string]string{
		tested + "{name: x}]":                                                                           "3:9: no events | 3:9: expects nothing",
		tested + "{events: [], expect: []}]":                                                            "3:18: no events",
		tested + "{events: [{x: 1}], expect: }]":                                                        "3:19: no time | 3:36: list of records",
		tested + "{events: [a line], expect: []}]":                                                      "3:19: give the fields that it becomes",
		tested + "{events: [{at: 5}], expect: []}]":                                                     "3:24: needs a unit",
		tested + "{events: [{at: 5m}], end: 1m, expect: []}]":                                           "3:35: at least 5m",
		tested + "{events: [{at: 0s}], expect: [{kind: alert}]}]":                                       "3:46: write match",
		tested + "{events: [{at: 0s}], expect: [{amount: 1}]}]":                                         "3:40: the keys here are kind",
		tested + "{lists: {shop: []}, events: [{at: 0s}], expect: []}]\n---\n{list: shops, values: []}": "3:18: did you mean shops?",
	})
}
