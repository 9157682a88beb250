package rules

import (
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
)

func TestAMistakeInAQueryHasItsPlaceInTheFile(t *testing.T) {
	for text, want := range map[string]string{
		"id: a\nsql: SELECT a b c FROM events":                                          `2:17: expected "," or FROM`,
		"id: a\nsql: |\n  SELECT a\n\n    FROM events -- why\n  WHERE a == 1":           "6:11: compare with =",
		"id: a\nsql: |\n  SELEC a":                                                      "3:3: expected WITH or SELECT",
		"id: a\nsql: >-\n  SELECT é,\n  nosuch(a)\n  FROM events":                       "4:3: NOSUCH",
		"id: a\nsql: 'SELECT ''it''''s'' AS a FROM events\n  LIMIT 1'":                  "3:3: LIMIT is not supported",
		"id: a\nsql: |\n  SELECT a\n  FROM events WHERE\n":                              "4:20: the query ends",
		`{"id": "a", "sql": "SELECT \"n\"\n\n\t\tFROM events WHERE n \u003e 1 \nnull"}`: `1:72: found "null"`,
		"id: a\nsql: SELECT a FROM events WHERE a IN list('vips')":                      `2:43: there is no list "vips"`,
		"id: a\nsql: SELECT feature('f').n AS n FROM events":                            `2:25: there is no feature "f"`,
		"id: a\nsql: SELECT * FROM paymnets":                                            `2:20: there is no source or rule "paymnets"`,
		"id: a\nsql: SELECT * FROM a":                                                   "2:20: cycle",
		"id: a\nsql: SELECT * FROM events ORDER BY price":                               "2:36: write _time or the time field (at)",
		"id: a\nsql: SELECT a FROM events\nmessage: '{{b}}'":                            "3:13: b",
		"id: a\nsql: SELECT a FROM events\nfilter: a > 1":                               "3:1: write WHERE in the query",
		"id: a\nsql: ' '":    "2:6: sql has no value",
		goodRule + "ttl: 1h": "3:1: ttl is for queries",
		"- {id: a, sql: SELECT x FROM events}\n- {id: b, sql: SELECT x FROM a ORDER BY x}":       "2:41: write _time",
		"- {id: a, sql: SELECT x FROM events}\n- {id: b, from: a.timeout, sql: SELECT x FROM a}": "2:11: write FROM in the query",
	} {
		t.Run(text, func(t *testing.T) {
			_, err := Parse("r.yaml", []byte(text), Options{Sources: []string{"main"}, Times: map[string]engine.Time{"main": {Field: "at"}}})
			wantProblems(t, err, want)
		})
	}
}

func TestAQueryHasTheSourceThatItReads(t *testing.T) {
	const text = `
- {id: a, sql: SELECT * FROM logins}
- {id: b, sql: SELECT * FROM a}
- {id: c, source: orders, sql: SELECT * FROM events}
- {id: d, from: b, pattern: [{begin: x}]}`
	for _, sources := range [][]string{{"orders", "logins"}, nil} {
		set, err := Parse("r.yaml", []byte(text), Options{Sources: sources})
		if err != nil {
			t.Fatal(err)
		}
		if warned := len(set.Rules[0].Warnings) > 0; warned != (sources == nil) {
			t.Errorf("with the sources %v, the warnings are %v", sources, set.Rules[0].Warnings)
		}
		for i, want := range []string{"logins", "logins", "orders", "logins"} {
			if got := set.Rules[i].Rule; got.Source != want {
				t.Errorf("with the sources %v, %s reads %q", sources, got.ID, got.Source)
			}
		}
	}
	options := Options{Sources: []string{"orders", "logins"}}
	_, err := Parse("r.yaml", []byte("- {id: a, sql: SELECT * FROM events}\n- {id: b, source: orders, sql: SELECT * FROM logins}"), options)
	wantProblems(t, err, "1:3: several sources", "2:19: reads the source logins")
}

func TestAColumnThatAnInputLacksGetsAWarning(t *testing.T) {
	set, err := Parse("r.yaml", []byte("- {id: a, sql: SELECT x FROM events}\n- {id: b, sql: 'SELECT x, key, version FROM a'}"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if got := set.Rules[1].Warnings; len(got) != 1 || !strings.Contains(got[0].Message, "write _record.version") {
		t.Errorf("got %v", got)
	}
}

func TestTheTimeOfATestsEventIsAQuerysTimeField(t *testing.T) {
	set, err := Parse("r.yaml", []byte(`
id: a
sql: SELECT EXTRACT(MINUTE FROM ts) AS minute FROM events WHERE x > 1
tests:
  - events: [{at: 1m, x: 1}, {at: 7m, x: 2}]
    expect: [{data: {minute: 7}}]`), Options{})
	if err != nil {
		t.Fatal(err)
	}
	if results, _ := set.Test(t.Context()); len(results) != 1 || !results[0].Passed {
		t.Errorf("got %+v", results)
	}
}
