package rules

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

// Each of these is one line.
const (
	spend = "- {id: spend, key: card, feature: {over: 1h}, aggregate: {n: count(), total: sum(amount)}}\n"
	big   = "- {id: big, key: card, pattern: [{begin: p, where: amount > 9}], emit: {amount: p.amount}, labels: {team: a}}\n"
)

// stepWith returns a line with the rule r, which has one step and these keys.
func stepWith(keys string) string { return "- {id: r, " + keys + ", pattern: [{begin: s}]}\n" }

func rulesIn(t *testing.T, text string, options Options) (rules []engine.Rule) {
	t.Helper()
	set, err := Parse("r.yaml", []byte(text), options)
	if err != nil {
		t.Fatal(err)
	}
	for _, d := range set.Rules {
		rules = append(rules, d.Rule)
	}
	return rules
}

func TestTheKeysOfContextAreRead(t *testing.T) {
	const text = big + `- {list: hosts, values: [a]}
- {id: f, from: big, key: key, feature: {over: 2ms, every: 1ms}, aggregate: {n: {of: count()}, m: {of: count(), over: 4ms, every: 2ms}}}
- {id: w, key: host, keys: hosts, window: {tumbling: 1ms, empty: 2ms}, aggregate: {n: count()}, report: false}
- {id: p, from: [big, w], fields: {b: key, a: b}, pattern: [{begin: s, key: [a]}]}
`
	count := func(name string) engine.Output { return engine.Output{Name: name, Expression: "count()"} }
	want := []engine.Rule{
		{
			ID: "f", From: []string{"big"}, Key: []string{"key"}, Feature: &engine.Span{Over: 2e6, Every: 1e6},
			Aggregates: []engine.Output{count("n"), count("m")}, Spans: map[string]engine.Span{"m": {Over: 4e6, Every: 2e6}},
		},
		{ID: "w", Key: []string{"host"}, ExpectedKeys: "hosts", Window: &engine.Window{Tumbling: 1e6, Empty: 2e6}, Aggregates: []engine.Output{count("n")}, NoReport: true},
		{
			ID: "p", From: []string{"big", "w"}, Fields: []engine.Output{{Name: "b", Expression: "key"}, {Name: "a", Expression: "b"}}, KeyIsList: true,
			Pattern: pattern.Pattern{Elements: []pattern.Element{{Link: "begin", Name: "s", Key: []string{"a"}}}},
		},
	}
	if diff := cmp.Diff(want, rulesIn(t, text, Options{})[1:]); diff != "" {
		t.Error(diff)
	}
	if err := schemaCheck(t)(text); err != nil {
		t.Error(err)
	}
}

func TestProblemsOfContextHaveTheirPlaces(t *testing.T) {
	const feature = "id: f\naggregate: {n: count()}\n"
	const aggregate = "id: f\nfeature: {over: 1h}\naggregate:\n  "
	for text, want := range map[string]string{
		feature + "feature: {every: 1h}":                      "3:10: how far it looks back",
		feature + "feature: 30d":                              "3:10: expected keys",
		feature + "feature: {over: 5}":                        "3:17: needs a unit",
		feature + "feature: {over: 1h, every: 1d}":            "3:28: longer than over",
		feature + "feature: {over: 1h}\nhaving: n > 1":        "4:1: a feature reports nothing",
		feature + "feature: {over: 1h}\nresolve: true":        "4:1: a feature reports nothing",
		feature + "feature: {over: 1h}\nover: 1h":             "4:1: belongs inside feature",
		"id: f\nfeature: {over: 1h}":                          "2:10: add aggregate",
		aggregate + "n: {over: 5m}":                           "4:6: what to compute",
		aggregate + "n: {of: count(), every: 5m}":             "4:20: needs an over",
		aggregate + "n: {of: sum(lowr(x)), over: 5m}":         "4:15: did you mean lower",
		aggregate + "n: {of: count(), over: 5m, every: 1h}":   "4:37: longer than over",
		goodRule + "keys: hosts":                              "3:1: for window rules",
		goodRule + "fields: {a: 1 +}":                         "3:16: ends too early",
		goodRule + "from: []":                                 "3:7: from is empty",
		goodRule + "from: [x.match]":                          "3:8: ID.timeout",
		goodRule + "from: {a: b}":                             "3:7: one value",
		goodRule + "from: a":                                  "3:7: a → a",
		openStep + "key: [k, 1 +]":                            "4:17: ends too early",
		openStep + "key: []":                                  "4:10: is empty",
		big + stepWith("from: [big, bug]"):                    "2:23: did you mean big",
		spend + stepWith("from: spend"):                       "2:17: makes no records",
		spend + stepWith(`filter: 1 < feature("spend").totl`): "2:23: did you mean total",
		spend + stepWith(`emit: {n: feature("spend").n}`):     "2:21: put it in fields",
		"- {id: spend, feature: {over: 1}, aggregate: {n: count()}}\n" + stepWith("from: no"): "1:31: needs a unit",
	} {
		t.Run(want, func(t *testing.T) {
			_, err := Parse("r.yaml", []byte(text), Options{})
			wantProblems(t, err, want)
		})
	}
}

func TestARuleTakesTheSourceOfItsInputs(t *testing.T) {
	options := Options{Sources: []string{"a", "b"}, Rules: []engine.Rule{{ID: "first", Source: "b"}}}
	const second = "- {id: second, from: first, pattern: [{begin: s}]}\n"
	for _, r := range rulesIn(t, stepWith("from: second")+second, options) {
		if r.Source != "b" {
			t.Errorf("%s has the source %q", r.ID, r.Source)
		}
	}
	for text, want := range map[string]string{
		stepWith("from: first, source: a"): "1:17: one source",
		stepWith("from: r"):                "1:17: cycle",
		stepWith("from: nobody"):           "1:17: there is no rule",
	} {
		_, err := Parse("r.yaml", []byte(text), options)
		wantProblems(t, err, want)
	}
}

func TestARuleMustNotBreakAReaderOutsideTheFiles(t *testing.T) {
	options := Options{Rules: rulesIn(t, big+spend+stepWith(`from: big, filter: 'feature("spend", key).total > 1'`), Options{})}
	options.Rules = append(options.Rules, engine.Rule{ID: "broken-before", From: []string{"gone"}})
	rulesIn(t, big+spend, options)
	_, err := Parse("r.yaml", []byte(big+strings.Replace(spend, "total", "sum", 1)), options)
	wantProblems(t, err, `2:8: rule r reads this one, and would no longer load: feature spend has no aggregate "total"`)
	_, err = Parse("r.yaml", []byte(strings.Replace(big, "key: card", "from: r", 1)), options)
	wantProblems(t, err, "1:19: big → r → big")
	rulesIn(t, strings.Replace(spend, "total", "sum", 1)+stepWith(`filter: feature("spend").sum > 1`), options)
}

func TestWarningsOfContext(t *testing.T) {
	const (
		unkeyed = "- {id: all, pattern: [{begin: a}, {next: b, within: 1m}], resolve: ok}\n"
		counted = "- {id: counted, from: big, key: key, feature: {over: 1h}, aggregate: {n: count()}}\n"
	)
	shadow := func(line string) string { return strings.Replace(line, "key:", "shadow: true, key:", 1) }
	for text, want := range map[string]string{
		spend:                     "1:26: no rule reads this feature",
		stepWith("report: false"): "1:11: records go nowhere",
		spend + stepWith(`filter: feature("spend").n > 1`):                                             "",
		shadow(spend) + stepWith(`filter: feature("spend").n > feature("spend").total`):                "2:11: reads it as nil",
		shadow(big) + stepWith("from: big"):                                                            "2:11: gets none of its records",
		shadow(big) + stepWith("from: big, shadow: true"):                                              "",
		stepWith("fields: {cents: units * 100, units: int(text)}"):                                     "1:20: move it above cents",
		stepWith("fields: {typed: user, user: lower(user)}"):                                           "",
		"- {id: r, pattern: [{begin: a, key: k}, {next: b, key: a.to}], within: 1m}":                   "1:51: give that step `key: to`",
		"- {id: r, pattern: [{begin: a, key: a.to}, {next: b, key: a.to}], within: 1m}":                "",
		big + stepWith("from: big.timeout"):                                                            "2:11: never times out",
		big + stepWith("from: big, filter: data.amount > 1 && amount > 1"):                             "2:22: none has amount; write data.amount",
		big + stepWith("from: big, emit: {x: s.data.amont}"):                                           "2:29: did you mean data.amount?",
		big + stepWith("from: big, key: card"):                                                         "2:22: `emit: {card: …}`",
		big + stepWith("from: big, key: 'events.q[0].card'"):                                           "2:22: none has events.q",
		big + stepWith(`from: big, key: [labels.team, 'events.p[0].card', len(data), time, rule]`):     "",
		big + stepWith("from: big, fields: {amount: data.amount}, filter: amount > 1"):                 "",
		unkeyed + stepWith("from: [all.timeout, all.resolved], filter: waitingFor != nil || match"):    "",
		unkeyed + stepWith("from: all, filter: waitingFor != nil"):                                     "2:22: none has waitingFor",
		big + stepWith(`from: big, filter: rule == "bog"`):                                             `2:22: rule is never "bog"`,
		big + stepWith(`from: big, filter: kind == "timeout"`):                                         `2:22: kind is never "timeout"`,
		big + stepWith(`from: big, filter: 'rule == "big" && events.p[0].kind == "sale"'`):             "",
		big + unkeyed + stepWith("from: [big, all], key: key"):                                         "3:23: never meet",
		big + spend + stepWith(`from: big, filter: feature("spend").n > 1`):                            "3:22: reads card, which this rule's records lack",
		big + spend + stepWith(`from: big, filter: 'feature("spend", key).n > 1'`):                     "",
		big + counted + stepWith(`filter: feature("counted").n > 1`):                                   "3:11: reads key, a field of records",
		big + counted + stepWith(`from: big, filter: feature("counted").n > 1`):                        "",
		big + counted + stepWith(`filter: 'feature("counted", card).n > 1', fields: {x: lower(user)}`): "",
	} {
		t.Run(want, func(t *testing.T) {
			set, err := Parse("r.yaml", []byte(text), Options{})
			if err != nil {
				t.Fatal(err)
			}
			var warnings Problems
			for _, d := range set.Rules {
				warnings = append(warnings, d.Warnings...)
			}
			if want != "" {
				wantProblems(t, warnings, want)
			} else if warnings != nil {
				t.Errorf("%s%v", text, warnings)
			}
		})
	}
}

func TestTestsRunWithTheRulesThatARuleReads(t *testing.T) {
	const events = "events: [{at: 0s, card: c, amount: 10}, {at: 1s, card: c, amount: 20}, {at: 2s, amount: 30}]"
	const reader = `from: big, report: false, fields: {n: 'feature("spend", key).n'}, emit: {n: s.n}, tests: [{` + events + ", expect: [{data: {n: 1}}, {data: {n: 2}}]}]"
	outside := rulesIn(t, spend, Options{})
	outside[0].Paused = true
	set, err := Parse("r.yaml", []byte(big+stepWith(reader)), Options{Rules: outside})
	if err != nil {
		t.Fatal(err)
	}
	set.Rules = set.Rules[1:] // as cepd test --rule does
	results, err := set.Test(t.Context())
	if err != nil || !results[0].Passed || !slices.Contains(results[0].Notes, "in big, the rule passed over 1 event for lack of a key") {
		t.Errorf("got %+v, %v", results, err)
	}
}

func TestTestsOfAFeature(t *testing.T) {
	const feature = "id: f\nkey: card\nfeature: {over: 1m}\naggregate: {n: count(), top: max(x)}\ntests:\n" +
		"- events: [{at: 0s, card: 7, x: 5}, {at: 30s, card: 7, x: 1}]\n  "
	for text, want := range map[string]string{
		"expect: [{key: 7, values: {n: 2, top: 5}}, {key: other, values: {n: 0, top: null}}]": "",
		"expect: [{key: 7, values: {n: 1, top: 1}}]\n  end: 70s":                              "",
		"expect: [{key: 7, values: {n: 0}}]\n  end: 1h":                                       "",
		"expect: [{key: 7, values: {n: 3}}]":                                                  `key "7": values.n is 2, expected 3`,
	} {
		if got := runOne(t, feature+text); strings.Join(got.Differences, " | ") != want || got.Passed != (want == "") || len(got.Records) == 0 {
			t.Errorf("%s: got %+v", text, got)
		}
	}
	for text, want := range map[string]string{
		"expect: []":                              "7:11: would test nothing",
		"expect: [{key: 7}]":                      "7:12: nothing to compare",
		"expect: [{values: {n: 1}}]":              "7:12: key is [card]",
		"expect: [{key: 7, values: {tpo: null}}]": "7:30: did you mean top?",
	} {
		_, err := Parse("r.yaml", []byte(feature+text), Options{})
		wantProblems(t, err, want)
	}
}
