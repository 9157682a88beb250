package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/pattern"
)

func asProblems(t *testing.T, err error) Problems {
	t.Helper()
	problems, ok := errors.AsType[Problems](err)
	if !ok {
		t.Fatalf("got the error %v, want Problems", err)
	}
	return problems
}

// wantProblems checks that there are exactly these problems, each given as "POSITION: part of the message".
func wantProblems(t *testing.T, err error, want ...string) {
	t.Helper()
	problems := asProblems(t, err)
	if len(problems) != len(want) {
		t.Fatalf("got:\n%v\nwant %q", err, want)
	}
	for i, p := range problems {
		position, part, _ := strings.Cut(want[i], ": ")
		if !strings.Contains(p.String(), position+": ") || !strings.Contains(p.Message, part) {
			t.Errorf("got %s\nwant %s", p, want[i])
		}
	}
}

const (
	// What follows goodRule is on line 3, and what follows openStep is in column 5 of line 4.
	goodRule = "id: a\npattern: [{begin: s}]\n"
	openStep = "id: a\npattern:\n  - begin: s\n    "
)

var badFiles = []struct{ name, text, want string }{
	{"no id", "pattern: [{begin: s}]", "1:1: no id"},
	{"no pattern", "id: a\nhaving: s.x > 1", "1:1: no pattern"},
	{"not a rule", "hello", "1:1: expected keys"},
	{"wrapper key", "rules:\n- id: a", "1:1: remove the key `rules:`"},
	{"misspelt key", goodRule + "withn: 5m", "3:1: did you mean within?"},
	{"misspelt link", openStep + "\n  - followed_by: t", "5:5: did you mean followedBy?"},
	{"misspelt key and its value", goodRule + "Within: 5", "3:1: did you mean within? | 3:9: needs a unit"},
	{"unknown key", goodRule + "colour: red", "3:1: the keys here are id, description"},
	{"duplicate key", goodRule + "id: b", `3:1: duplicate key "id", first written on line 1`},
	{"duplicate label", goodRule + "labels: {a: x, a: y}", "3:16: duplicate key"},
	{"duplicate label without a value", goodRule + "labels: {a: x, a}", "3:16: not `key: value`"},
	{"Markdown fence", "```yaml\n" + goodRule + "```", "1:1: Markdown"},
	{"duplicate id", goodRule + "---\n" + goodRule, "4:5: first used at r.yaml:1"},
	{"duplicate id by merge", "- &a {id: a, pattern: [{begin: s}]}\n- <<: *a", "2:3: first used at r.yaml:1"},

	{"bare duration", goodRule + "within: 600", "3:9: needs a unit"},
	{"zero duration", goodRule + "within: 0s", "3:9: longer than zero"},
	{"bad within is not also missing", openStep + "\n  - notFollowedBy: t\nwithin: soon", "6:9: not a duration"},
	{"fraction", openStep + "times: 1.9", "4:12: whole number"},
	{"negative maximum", openStep + "times: [2, -1]", "4:16: whole number"},
	{"huge count", openStep + "times: 99999999999999999999", "4:12: too large"},
	{"one bound", openStep + "times: [2]", "4:12: two of them"},
	{"two counts", openStep + "times: 2\n    oneOrMore: true", "5:5: already has a count"},
	{"count from zero", openStep + "timesOrMore: 0", "4:18: starts at 1"},
	{"not a boolean", openStep + "greedy: 1", "4:13: true or false"},
	{"empty condition", openStep + "where:", "4:11: no value"},
	{"two links", openStep + "next: t", "4:5: already has the link begin"},
	{"no link", openStep + "\n  - where: ok", "5:5: no link"},
	{"pattern as a map", "id: a\npattern:\n  begin: s", "3:3: is a list"},
	{"empty pattern", "id: a\npattern: []", "2:10: no steps"},
	{"problem inside a group", openStep + "\n  - next:\n    - begin: s", "6:14: duplicate step name"},
	{"misspelt strategy", goodRule + "skip: skipToNxt", "3:7: did you mean skipToNext?"},
	{"strategy without a step", goodRule + "skip: skipToLast", "3:7: needs a step"},
	{"strategy with a wrong step", goodRule + "skip: {skipToFirst: t}", "3:21: not a step"},
	{"two strategies", goodRule + "skip: {skipToFirst: s, skipToLast: s}", "3:7: one strategy"},

	{"tag", openStep + "where: !ok", "4:12: single quotes"},
	{"bare tag", openStep + "where: ! ok", "4:12: single quotes"},
	{"bare tag after an anchor", openStep + "where: &c ! ok", "4:12: single quotes"},
	{"double tag", openStep + "where: !!ok", "4:12: single quotes"},
	{"tag and more", openStep + "where: !ok && x", "4:17: single quotes"},
	{"tag after wide characters", goodRule + "emit: {größe: ! ok}", "3:15: single quotes"},
	{"comment in brackets", openStep + "where: all(xs, # > 1)", "4:12: starts a YAML comment"},
	{"comment in a string", openStep + `where: name == "no #1"`, "4:12: starts a YAML comment"},
	{"comma in a map", goodRule + "emit: {n: max(s.a, s.b, 3), m: s.c}", "3:11: cut short at a comma"},
	{"comma in a list", goodRule + "key: [max(a, b), c]", "3:7: cut short at a comma"},
	{"comma in a label", goodRule + "labels: {note: one, two}", "3:21: comma"},
	{"colon in a condition", openStep + "where: a ? b : c", "4:18: single quotes"},
	{"question mark in braces", "id: a\npattern:\n  - {begin: s, where: a ? b : c}", "3:25: quote a value that holds"},
	{"error that only yaml.v3 finds", openStep + `where: !event["a"]`, "4:5: single quotes"},
	{"condition starts with a quote", openStep + `where: "a" == t`, "4:16: put all of it in single quotes"},
	{"index in a list", goodRule + `key: [a, split(b, "/")[-1]]`, "3:22: put an item that has brackets"},
	{"backslash", openStep + `where: "t matches '\d'"`, "4:24: backslash"},
	{"open quote", goodRule + "filter: 'ok\n", "3:9: close the quote"},
	{"open bracket", goodRule + "key: [a, b\n", "3:6: closing bracket"},
	{"tab", "id: a\npattern:\n\t- begin: s", "3:1: tabs"},
	{"indentation", openStep + "where: ok\n   times: 2", "5:4: line up"},
	{"no-break space", "id:\u00a0a\npattern: []", "2:8: the line before needs a plain space"},
	{"no space after the colon", "id: a\nwithin:5m\npattern: []", "2:1: a colon and a space"},
	{"curly quotes in a condition", openStep + "where: t == “a”", "4:17: curly quotes"},
	{"curly quotes around a value", goodRule + "labels: {a: ‘b’}", "3:13: curly quotes"},
	{"two objects", "{id: a}\n{id: b}", "2:1: --- between"},
	{"not UTF-8", goodRule + "description: caf\xe9", "3:17: UTF-8"},
	{"control character", goodRule + "description: \x1b[2J", "3:14: U+001B"},
	{"key that is a list", "<<: {id: a}\n? [1]\n: 2\npattern: [{begin: s}]", "2:3: a key must be a name"},
	{"merge of a scalar", goodRule + "<<: 1", "3:1: merges a map"},
	{"alias loop", "&a [*a]", "1:5: its own anchor"},
	{"unknown anchor", goodRule + "filter: *f", "3:9: no such anchor"},
	{"deep nesting", strings.Repeat("[", 200) + strings.Repeat("]", 200), "1:101: nested over 100"},
	{"documents after a syntax error", "id: [\n---\nid: a", "1:6: not valid YAML | 3:1: no pattern"},

	{"bad id", "id: a b\npattern: [{begin: s}]", "1:5: "},
	{"position in a condition", openStep + "where: x > 1 && nosuch(x)", "4:21: nosuch"},
	{"position in a quoted condition", openStep + `where: "t == \"é\" && nosuch(x)"`, "4:27: nosuch"},
	{"position in a folded condition", openStep + "where: >\n      x > 1\n      && nosuch(x)", "6:10: nosuch"},
	{"position in a key", goodRule + "key: nosuch(x)\nemit: {n: nosuch(s.x)}", "3:6: nosuch | 4:11: nosuch"},
}

func TestProblems(t *testing.T) {
	for _, c := range badFiles {
		t.Run(c.name, func(t *testing.T) {
			set, err := Parse("r.yaml", []byte(c.text), Options{})
			wantProblems(t, err, strings.Split(":"+strings.ReplaceAll(c.want, " | ", " | :"), " | ")...)
			if len(set.Rules) > 0 {
				t.Error("rules came with the error")
			}
		})
	}
}

func TestAliasBomb(t *testing.T) {
	text := "- &a0 [x, x]\n"
	for i := range 80 {
		text += fmt.Sprintf("- &a%d [*a%d, *a%[2]d]\n", i+1, i)
	}
	_, err := Parse("r.yaml", []byte(text), Options{})
	wantProblems(t, err, "r.yaml:18:15: the aliases stand for more")
}

func TestDenseDocumentIsRefusedUnparsed(t *testing.T) {
	_, err := Parse("r.yaml", []byte("{"+strings.Repeat("a,", 600_000)), Options{})
	wantProblems(t, err, "r.yaml:1:1: over 524288 keys and items")
}

func TestBracesCountAsValues(t *testing.T) {
	_, err := Parse("r.yaml", []byte("["+strings.Repeat("{{{{{{{{}}}}}}}},", 60_000)+"]"), Options{})
	wantProblems(t, err, "r.yaml:1:1: over 524288 keys and items")
}

func TestFilesOfOneUploadShareTheirLimits(t *testing.T) {
	for text, want := range map[string]string{
		"#" + strings.Repeat(",", 100_000):       "b:1:1: over 131072 keys and items; send fewer files",
		"[" + strings.Repeat("[a],", 5000) + "]": "b:1:1: over 8192 rules and lists; send fewer files",
	} {
		_, err := ParseFiles([]File{{"a", []byte(text)}, {"b", []byte(text)}, {"c", []byte(text)}}, Options{Limits: Limits{FileBytes: 1 << 20}})
		wantProblems(t, slices.DeleteFunc(asProblems(t, err), func(p Problem) bool { return p.File == "a" }), want)
	}
}

func TestProblemsOfManyRulesKeepTheirOrder(t *testing.T) {
	var text string
	var want []string
	for i := range 50 {
		text += fmt.Sprintf("- {id: r%02d, filter: f%[1]d(x), pattern: [begin: a]}\n", i)
		want = append(want, fmt.Sprintf("r.yaml:%d:21: f%d", i+1, i))
	}
	_, err := Parse("r.yaml", []byte(text), Options{})
	wantProblems(t, err, want...)
}

func TestLimits(t *testing.T) {
	const text = "id: a\npattern: [{begin: s, times: 3}, {next: t}]"
	if _, err := Parse("r.yaml", []byte(text), Options{Limits: Limits{FileBytes: len(text)}}); err != nil {
		t.Error(err)
	}
	_, err := Parse("r.yaml", []byte(text), Options{Limits: Limits{FileBytes: len(text) - 1}})
	wantProblems(t, err, "r.yaml: limits.ruleFileBytes")
	_, err = Parse("r.yaml", []byte(text), Options{Limits: Limits{Pattern: pattern.Limits{Steps: 1, Count: 2}}})
	wantProblems(t, err, "r.yaml:2:10: limits.steps", "r.yaml:2:29: limits.count")
}

func TestReportIsBounded(t *testing.T) {
	_, err := Parse("r.yaml", []byte(strings.Repeat("- x\n", 5000)), Options{})
	problems := asProblems(t, err)
	if last := problems[len(problems)-1]; len(problems) != 1001 || !strings.Contains(last.Message, "more problems") {
		t.Errorf("got %d problems, the last %s", len(problems), last)
	}
}

func TestControlCharactersAreEscaped(t *testing.T) {
	_, err := Parse("r\n.yaml", []byte(goodRule+`emit: {"\e[2J": ""}`), Options{})
	if want := `r\n.yaml:3:17: \x1b[2J has no value`; err == nil || !strings.HasPrefix(err.Error(), want) {
		t.Errorf("got %q, want %q", err, want)
	}
}
