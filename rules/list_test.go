package rules

import (
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/cepd/cepd/engine"
)

func TestParseList(t *testing.T) {
	for text, want := range map[string]string{
		`["a", 1]`:                       `["a", 1]`,
		`{"values": ["a"], "list": "l"}`: `["a"]`,
		`{"values": {"k": 1}}`:           `{"k": 1}`,
		`{"values": 1, "k": 2}`:          `{"values": 1, "k": 2}`,
		`{"list": 1, "k": 2}`:            `{"list":1,"k":2}`,
		`{}`:                             `{}`,
		"list: l\nvalues: [a]":           `["a"]`,
		"values: {007: {risk: 0.50}}":    `{"007":{"risk":0.50}}`,
		"k: [1]\nvalues: x":              `{"k":[1],"values":"x"}`,
		"[O'Brien, D'Arcy, 'a\"b']":      `["O'Brien","D'Arcy","a\"b"]`,
		"- 007\n- 4111111111111111111\n- 9999999999999999999\n- NO\n- 0x1F\n- +49\n- 2024-01-01\n- True\n- '1'": `["007",` +
			`4111111111111111111,9999999999999999999,"NO","0x1F","+49","2024-01-01",true,"1"]`,
	} {
		if list, err := ParseList("l", []byte(text), Options{}); err != nil || list.JSON() != want {
			t.Errorf("%s: got %v, %v; want %s", text, list, err, want)
		}
	}
}

func TestParseListProblems(t *testing.T) {
	for text, want := range map[string]string{
		"":                            "l: no values",
		"a\nb":                        "l:1:1: as a list",
		`[1, [2]]`:                    "l:1:5: texts and numbers",
		`{"list": "m", "values": []}`: "l:1:10: sent as",
		`{"list": "l"}`:               "l:1:1: no values",
		"[a]\n---\n[b]":               "l:3:1: one document",
		"{a, b: 1}":                   "l:1:2: not `key: value`",
		`["a"`:                        "l:1:1: not valid",
	} {
		_, err := ParseList("l", []byte(text), Options{})
		wantProblems(t, err, want)
	}
	_, err := ParseList("a b", []byte("[]"), Options{})
	wantProblems(t, err, "a b: 1 to 64")
}

func TestParseListLimits(t *testing.T) {
	if testing.Short() {
		t.Skip("it is slow, and has nothing for the race detector")
	}
	const most = 1 << 20
	options := Options{Limits: Limits{FileBytes: 16}}
	for _, c := range []struct{ text, want string }{
		{"\uFEFF" + `["larger than a rule file"]`, ""},
		{`["` + strings.Repeat(",", most) + `"]`, ""},
		{`{"k": [` + strings.Repeat("1,", most) + "1]}", ""},
		{"[" + strings.Repeat("1,", most-1) + "1]", ""},
		{"[" + strings.Repeat("1,", most) + "1]", "l: over 1048576 entries"},
		{`{"values": {` + strings.Repeat(`"":1,`, most) + `"":1}}`, "l: over 1048576 entries"},
		{"[larger than a rule file]", "l: send the list as JSON"},
		{`{"list": "m", "values": []}`, "l: send the values alone"},
		{`["larger than a rule file", []]`, "l: value 2 is a list"},
	} {
		if _, err := ParseList("l", []byte(c.text), options); c.want != "" {
			wantProblems(t, err, c.want)
		} else if err != nil {
			t.Errorf("%.40s: %v", c.text, err)
		}
	}
	_, err := ParseList("l", []byte("[1,2]"), Options{Limits: Limits{ListBytes: 4}})
	wantProblems(t, err, "l: limits.listBytes")
}

func TestListProblems(t *testing.T) {
	const user = goodRule + "filter: x in list('trusted')\n---\n"
	wantEachProblem(t, map[string]string{
		user + "{list: trusted, values: a}": "5:25: as a list",
		user + "{list: trustd, values: []}": "3:19: did you mean trustd?",
		user:                                "3:19: add the document",
		goodRule + "filter: lookup('risk', x)\n---\n{list: risks, values: {}}": "3:16: did you mean risks?",
		"values: [a]": "1:1: no name",
		"- {list: l, values: []}\n- {list: l, values: [a]}": "2:10: first used at r.yaml:1",
	})
}

func TestRulesSeeTheListsOfAllFilesAndOfTheOptions(t *testing.T) {
	outside := func(name string) *engine.List {
		list, err := engine.NewList(name, []byte(`["outside"]`))
		if err != nil {
			t.Fatal(err)
		}
		return list
	}
	options := Options{Lists: []*engine.List{outside("cards"), outside("shops")}}
	set, err := LoadFS(fstest.MapFS{
		"a.yaml": {Data: []byte(goodRule + `filter: card in list("cards") && shop in list("shops")
tests:
  - events:
      - {at: 0s, card: "007", shop: outside}
      - {at: 1s, card: 7, shop: outside}
      - {at: 2s, card: 9999999999999999999, shop: outside}
      - {at: 3s, card: 9999999999999999998, shop: outside}
      - {at: 4s, card: "123456789012345678901234", shop: outside}
      - {at: 5s, card: outside, shop: outside}
    expect: [{time: 0s}, {time: 2s}, {time: 4s}]`)},
		"z.yaml": {Data: []byte("\nlist: cards\nvalues: [007, 9999999999999999999, 123456789012345678901234]")},
	}, options)
	if err != nil || len(set.Lists) != 1 || set.Lists[0].File != "z.yaml" || set.Lists[0].Line != 2 {
		t.Fatalf("got %v, %v", set.Lists, err)
	}
	if results, err := set.Test(t.Context()); err != nil || !results[0].Passed {
		t.Errorf("got %q, %v", results[0].Differences, err)
	}
}

func BenchmarkParseList(b *testing.B) {
	members := make([]string, 1_000_000)
	for i := range members {
		members[i] = fmt.Sprintf("card-%d", i)
	}
	for name, text := range map[string]string{
		"JSON": `{"values":["` + strings.Join(members, `","`) + `"]}`,
		"YAML": "- " + strings.Join(members, "\n- "),
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if list, err := ParseList("l", []byte(text), Options{Limits: Limits{FileBytes: 16 << 20}}); err != nil || list.Len() != len(members) {
					b.Fatal(err)
				}
			}
		})
	}
}
