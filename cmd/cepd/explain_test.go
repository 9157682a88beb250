package main

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestExplainFlagsAndExitCodes(t *testing.T) {
	inFolderWith(t, fstest.MapFS{
		"one.yaml":  {Data: []byte("{id: big, key: card, pattern: [{begin: s, where: amount >= 100}, {followedBy: t}], within: 1m}")},
		"pair.yaml": {Data: []byte("{id: pair, key: [card, amount], pattern: [{begin: s}]}")},
		"all.yaml":  {Data: []byte("{id: all, pattern: [{begin: s}]}")},
		"pay.yaml":  {Data: []byte("{id: pay, source: pay, pattern: [{begin: s}]}")},
		"two.yaml":  {Data: []byte("rules: [pay.yaml]\nsources: [{name: ops, subjects: ops.>}, {name: pay, subjects: pay.>}]")},
		"a.csv":     {Data: []byte("ts,card,amount\n1700000000,\"c,1\",40\n1700000001,\"c,1\",400\n")},
		"b.jsonl":   {Data: []byte(`{"ts":1700000002,"card":"c,1"}`)},
		"bad.jsonl": {Data: []byte("{oops\n")},
	})
	for _, c := range []struct {
		args string
		code int
		want string
	}{
		{"--rules one.yaml --key c,1 a.csv", 0, "amount >= 100: amount is 40"},
		{"--rules one.yaml --key c,1 a.csv", 0, "2 events, 0 matches, 1 timeout"},
		{"--rules one.yaml --key c,1 --end last-event a.csv", 0, "waits for t until 2023-11-14T22:14:21Z"},
		{"--rules one.yaml --key c,1 a.csv b.jsonl", 0, "b.jsonl#1"},
		{"--rules one.yaml --key c,1 --json a.csv", 0, `"timeouts": 1`},
		{"--rules one.yaml --key c,1 --limit 1 a.csv", 0, "leaves out the first 2 of its 3 moments"},
		{"--rules one.yaml --key c,1 --until 2023-11-14T22:13:20Z a.csv", 0, "1 event, 0 matches, 0 timeouts"},
		{"--rules one.yaml --key c2 a.csv", 0, "No event has this key"},
		{"--rules one.yaml --rules pair.yaml --rule pair --key c,1 --key 40 a.csv", 0, "1 event, 1 match"},
		{"--rules all.yaml a.csv", 0, "2 events, 2 matches"},
		{"--config two.yaml --rule pay a.csv", 0, "2 events, 2 matches"},
		{"--rules all.yaml bad.jsonl", exitFailure, "every event is invalid"},
		{"--rules all.yaml --key c a.csv", exitMisuse, "has no key"},
		{"--rules one.yaml a.csv", exitMisuse, "give one value of card"},
		{"--rules pair.yaml --key c a.csv", exitMisuse, "one each for card and amount"},
		{"--rules one.yaml --rules pair.yaml a.csv", exitMisuse, "name one of big, pair"},
		{"--rules one.yaml --rule small a.csv", exitMisuse, `no rule "small"`},
		{"--rules all.yaml --until noon a.csv", exitMisuse, "--until"},
	} {
		code, stdout, stderr := cepd(t, "explain "+c.args, "")
		if code != c.code || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%s: exit %d with\n%s\nwant %d with %q", c.args, code, stdout+stderr, c.code, c.want)
		}
	}
}

func TestAnExplanationWithNoLimitIsWrittenAsOneThatIsKeptWhole(t *testing.T) {
	line := `{"ts":1700000000,"n":"<` + strings.Repeat("x", 3000) + `>"}` + "\n"
	inFolderWith(t, fstest.MapFS{
		"r.yaml":     {Data: []byte("{id: r, pattern: [{begin: s}, {next: t}], within: 1m}")},
		"none.jsonl": {},
		"few.jsonl":  {Data: []byte(strings.Repeat(line, 3))},
		"many.jsonl": {Data: []byte(strings.Repeat(line, spoolBytes/len(line)/2))},
	})
	for _, args := range []string{"none.jsonl", "none.jsonl --json", "few.jsonl", "few.jsonl --json", "many.jsonl", "many.jsonl --json"} {
		_, streamed, _ := cepd(t, "explain --rules r.yaml --limit 0 "+args, "")
		_, whole, _ := cepd(t, "explain --rules r.yaml --limit 100000 "+args, "")
		if streamed != whole || whole == "" {
			t.Errorf("%s: got\n%.2000s\nwant\n%.2000s", args, streamed, whole)
		}
	}
}
