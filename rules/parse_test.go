package rules

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

const everyKey = `id: card-testing
description: Tiny charges, then a large one
source: payments
filter: type == "payment"
key: [card, geo.country]
pattern:
  - begin: probes
    where: amount < 2   # in euros
    timesOrMore: 3
    greedy: true
    consecutive: true
    gap: 1m
    until: amount > 5
  - notNext: refusal
    where: '!ok'
  - followedBy:
      - begin: charge
      - next: refund
        optional: true
    times: [2, 4]
    within: 1h30m
  - followedByAny: more
    oneOrMore: true
    allowCombinations: true
  - {notFollowedBy: check, where: checked}
  - next: last
    where: >
      amount >= 100
      && ok
    times: 2
within: 1 day
skip: {skipToLast: probes}
having: len(probes) > 3
timeouts: false
labels: {severity: high, tier: 01, note: ""}
emit: {tries: len(probes), first: "probes[0].amount"}
`

var everyKeyRule = engine.Rule{
	ID: "card-testing", Description: "Tiny charges, then a large one", Source: "payments", Filter: `type == "payment"`,
	Key: []string{"card", "geo.country"}, KeyIsList: true,
	Pattern: pattern.Pattern{
		Elements: []pattern.Element{
			{
				Link: pattern.LinkBegin, Name: "probes", Where: "amount < 2", Times: &pattern.Count{Min: 3, Max: pattern.Unbounded},
				Greedy: true, Consecutive: true, Gap: time.Minute, Until: "amount > 5",
			},
			{Link: pattern.LinkNotNext, Name: "refusal", Where: "!ok"},
			{
				Link: pattern.LinkFollowedBy, Times: &pattern.Count{Min: 2, Max: 4}, Within: 90 * time.Minute,
				Group: []pattern.Element{{Link: pattern.LinkBegin, Name: "charge"}, {Link: pattern.LinkNext, Name: "refund", Optional: true}},
			},
			{Link: pattern.LinkFollowedByAny, Name: "more", Times: &pattern.Count{Min: 1, Max: pattern.Unbounded}, AllowCombinations: true},
			{Link: pattern.LinkNotFollowedBy, Name: "check", Where: "checked"},
			{Link: pattern.LinkNext, Name: "last", Where: "amount >= 100 && ok", Times: &pattern.Count{Min: 2, Max: 2}},
		},
		Within: 24 * time.Hour, Skip: pattern.Skip{Strategy: pattern.SkipToLast, Step: "probes"},
	},
	Having: "len(probes) > 3", NoTimeouts: true,
	Labels: map[string]string{"severity": "high", "tier": "01", "note": ""},
	Emit:   []engine.Output{{Name: "tries", Expression: "len(probes)"}, {Name: "first", Expression: "probes[0].amount"}},
}

// mustParse also checks that each rule's Text parses back to the same rule.
func mustParse(t *testing.T, text string) []Definition {
	t.Helper()
	set, err := Parse("r.yaml", []byte(text), Options{})
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	checkTexts(t, set)
	return set.Rules
}

func checkTexts(t *testing.T, set Set) {
	t.Helper()
	for _, d := range set.Rules {
		again, err := Parse("text", []byte(d.Text), Options{Lists: set.lists()})
		if err != nil || len(again.Rules) != 1 {
			t.Fatalf("Text gives %d rules and %v:\n%s", len(again.Rules), err, d.Text)
		}
		if diff := cmp.Diff(d.Rule, again.Rules[0].Rule); diff != "" {
			t.Fatalf("Text reads back as another rule:\n%s\n%s", d.Text, diff)
		}
	}
}

func places(definitions []Definition) string {
	var parts []string
	for _, d := range definitions {
		parts = append(parts, fmt.Sprintf("%s:%d", d.Rule.ID, d.Line))
	}
	return strings.Join(parts, " ")
}

func inUTF16(text string, order binary.AppendByteOrder) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune(text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestEveryKeyHoweverTheFileIsSaved(t *testing.T) {
	for name, text := range map[string]string{
		"plain":               everyKey,
		"byte-order mark":     "\uFEFF" + everyKey,
		"CRLF":                strings.ReplaceAll(everyKey, "\n", "\r\n"),
		"CR":                  strings.ReplaceAll(everyKey, "\n", "\r"),
		"UTF-16LE":            inUTF16("\uFEFF"+everyKey, binary.LittleEndian),
		"UTF-16BE":            inUTF16("\uFEFF"+everyKey, binary.BigEndian),
		"UTF-16 without mark": inUTF16(everyKey, binary.LittleEndian),
		"no last newline":     strings.TrimSpace(everyKey),
		"empty documents":     "---\n# nothing\n---\n" + everyKey + "...\n---\n",
		"directive":           "%YAML 1.2\n---\n" + everyKey,
		"tab on a blank line": strings.Replace(everyKey, "\n", "\n\t\n", 1),
		"in a list":           "- " + strings.ReplaceAll(everyKey, "\n", "\n  "),
	} {
		t.Run(name, func(t *testing.T) {
			got := mustParse(t, text)
			if len(got) != 1 {
				t.Fatalf("got %d rules", len(got))
			}
			if diff := cmp.Diff(everyKeyRule, got[0].Rule); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFileShapes(t *testing.T) {
	const a, b = `{"id": "a", "pattern": [{"begin": "s"}]}`, `{"id": "b", "pattern": [{"begin": "s"}]}`
	for text, want := range map[string]string{
		"": "", "# only a comment\n": "", "[]": "",
		a + "\n---\n" + b:               "a:1 b:3",
		"--- " + a + "\n--- " + b:       "a:1 b:2",
		"[\n\t" + a + ",\n\t" + b + "]": "a:2 b:3",
		"- " + a + "\n---\n- " + b:      "a:1 b:3",
		a + "\n\uFEFF---\n" + b:         "a:1 b:3",
	} {
		if got := places(mustParse(t, text)); got != want {
			t.Errorf("%q gives %q, want %q", text, got, want)
		}
	}
}

func TestJSONEscapes(t *testing.T) {
	got := mustParse(t, `{"id": "a", "description": "a\/b \ud83d\ude00 \\ud83d", "key": "k", "pattern": [{"begin": "s"}]}`)[0].Rule
	if got.Description != `a/b 😀 \ud83d` || got.KeyIsList {
		t.Errorf("got %+v", got)
	}
}

const withAnchors = `- &base
  id: a
  filter: &paid type == "payment"
  labels: &labels {team: risk, severity: low}
  pattern:
    # the opener
    - begin: s   # any event

# Louder than a.
- id: b   # keep this id
  <<: *base
  labels:
    <<: [{severity: high}, *labels]
  filter: *paid
`

func TestAnchorsAndMerges(t *testing.T) {
	got := mustParse(t, withAnchors)[1]
	want := engine.Rule{
		ID: "b", Filter: `type == "payment"`, Labels: map[string]string{"team": "risk", "severity": "high"},
		Pattern: pattern.Pattern{Elements: []pattern.Element{{Link: pattern.LinkBegin, Name: "s"}}},
	}
	if diff := cmp.Diff(want, got.Rule); diff != "" {
		t.Error(diff)
	}
	for _, comment := range []string{"# Louder than a.", "# keep this id", "# the opener", "# any event"} {
		if !strings.Contains(got.Text, comment) {
			t.Errorf("Text lacks %q:\n%s", comment, got.Text)
		}
	}
}

func TestTextIsTheAuthors(t *testing.T) {
	const a, b = "# About a.\nid:   a  # why\n\npattern:\n- begin: s\n# a's last word\n", "# About b.\nid: b\npattern: [ {begin: s} ]\n"
	const jsonA = "{\n  \"id\": \"a\",\n  \"pattern\": [{\"begin\": \"s\"}]\n}"
	for text, want := range map[string][]string{
		a + "\n---\n" + b: {a, b},
		"# About a.\n- id:   a  # why\n\n  pattern:\n  - begin: s\n  # a's last word\n\n# About b.\n- id: b\n  pattern: [ {begin: s} ]\n": {a, b},
		"[\n  " + strings.ReplaceAll(jsonA, "\n", "\n  ") + "\n]":                                                                         {jsonA + "\n"},
	} {
		var got []string
		for _, d := range mustParse(t, text) {
			got = append(got, d.Text)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Error(diff)
		}
	}
}

func TestSources(t *testing.T) {
	const rule = "id: a\npattern: [{begin: s}]\n"
	set, err := Parse("r.yaml", []byte(rule), Options{Sources: []string{"only"}})
	if err != nil || set.Rules[0].Rule.Source != "only" {
		t.Errorf("one source: %+v, %v", set, err)
	}
	two := Options{Sources: []string{"x", "y"}}
	set, err = Parse("r.yaml", []byte(rule+"source: y"), two)
	if err != nil || set.Rules[0].Rule.Source != "y" {
		t.Errorf("a named source: %+v, %v", set, err)
	}
	_, err = Parse("r.yaml", []byte(rule), two)
	wantProblems(t, err, "r.yaml:1:1: one of: x, y")
	_, err = Parse("r.yaml", []byte(rule+"source: z"), two)
	wantProblems(t, err, `r.yaml:3:9: unknown source "z"`)
}

func FuzzParse(f *testing.F) {
	f.Add(everyKey)
	f.Add(withAnchors)
	f.Add(pair + hit + "end: 1m\n  lists: {l: [1]}\n  expect: [{key: 7, window: {start: 0s}}]\n---\n{list: l, values: {a: [1]}}")
	f.Add(counting + "window: {sliding: 5m, every: 1m}\nhaving: n > 1\nfor: 1m\nresolve: true\nsuppress: {for: 1h, by: key}")
	f.Add("[{id: a, pattern: [{begin: s}], description: \"x\\n y\"}, # one\n {id: b, labels: {a: }, pattern: [{begin: 's'}]}]")
	f.Add("  - id: a\n    description: |+\n      x\n      - y\n\n    pattern: [{begin: s}]\n  # b\n  -\n   id: b\n   pattern: [{begin: s}]")
	for _, c := range badFiles {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		set, err := Parse("r.yaml", []byte(text), Options{})
		if err == nil {
			checkTexts(t, set)
			return
		}
		for _, p := range asProblems(t, err) {
			if p.Message == "" || p.Line < 0 || (p.Line > 0) != (p.Column > 0) || strings.ContainsAny(p.String(), "\n\x1b") {
				t.Errorf("malformed problem %#v", p)
			}
		}
	})
}

func BenchmarkParseThousandRules(b *testing.B) {
	var file strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&file, "---\n%s", strings.Replace(everyKey, "card-testing", fmt.Sprint("r", i), 1))
	}
	for b.Loop() {
		if _, err := Parse("r.yaml", []byte(file.String()), Options{}); err != nil {
			b.Fatal(err)
		}
	}
}
