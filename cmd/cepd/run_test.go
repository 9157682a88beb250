package main

import (
	"strings"
	"testing"
	"testing/fstest"
)

func TestRunFlagsAndExitCodes(t *testing.T) {
	const event = `{"ts":1700000000,"amount":1500}` + "\n"
	inFolderWith(t, fstest.MapFS{
		"big.yaml":     {Data: []byte("id: big\npattern: [{begin: s, where: amount > 1000}]")},
		"alone.yaml":   {Data: []byte("id: alone\npattern: [{begin: s}, {followedBy: t}]\nwithin: 1m")},
		"two.yaml":     {Data: []byte("rules: [pay.yaml]\nsources: [{name: pay, subjects: pay.>, time: {field: at}}, {name: ops, subjects: ops.>}]")},
		"pay.yaml":     {Data: []byte("id: pay\nsource: pay\npattern: [{begin: s}]")},
		"a.jsonl":      {Data: []byte(event)},
		"mixed.jsonl":  {Data: []byte(event + "oops\n")},
		"unclear.csv":  {Data: []byte("TS;Amount\n1700000000;1.500\n")},
		"headless.csv": {Data: []byte("1700000000,1500\n")},
	})
	for _, c := range []struct {
		args, stdin    string
		code           int
		stdout, stderr string
	}{
		{"--rules big.yaml", event, 0, `"kind":"match"`, "1 event, 1 match"},
		{"--rules big.yaml", "", 0, "", "0 events"},
		{"--rules big.yaml a.jsonl -", event, 0, `"kind":"match"`, "2 events, 2 matches"},
		{"--rules big.yaml mixed.jsonl", "", 0, `"kind":"invalid"`, "first invalid event, at line 2 of mixed.jsonl: not JSON"},
		{"--rules big.yaml", "oops\n", exitFailure, `"kind":"invalid"`, "every event is invalid"},
		{"--rules alone.yaml a.jsonl", "", 0, `"kind":"timeout"`, "1 timeout"},
		{"--rules alone.yaml --end last-event a.jsonl", "", 0, "", "0 timeouts"},
		{"--rules big.yaml unclear.csv", "", exitFailure, "", `unclear.csv: line 2: "1.500" in column "Amount" is ambiguous`},
		{"--rules big.yaml --decimal comma unclear.csv", "", 0, `{"ts":1700000000,"amount":1500}`, "1 match"},
		{"--rules big.yaml --text-columns amount unclear.csv", "", 0, "", "1 condition error"},
		{"--rules big.yaml headless.csv", "", exitFailure, "", "--columns"},
		{"--rules big.yaml --columns ts,amount headless.csv", "", 0, `"kind":"match"`, "1 match"},
		{"--rules big.yaml --delimiter : --encoding koi8-r", "ts:amount:w\n1700000000:2000:\xc4\xc1\n", 0, `"w":"да"`, "1 match"},
		{"--rules big.yaml --format json headless.csv", "", exitFailure, `"kind":"invalid"`, "not JSON"},
		{"--config two.yaml --source pay", `{"at":1700000000}`, 0, `"rule":"pay"`, "1 match"},
		{"--config two.yaml --source ops", "", exitFailure, "", "no rule for the source ops"},
		{"--config two.yaml", "", exitMisuse, "", "pay or ops"},
		{"--rules big.yaml gone.jsonl", "", exitFailure, "", "gone.jsonl: "},
		{"--rules big.yaml .", "", exitFailure, "", "is a folder"},
		{"a.jsonl", "", exitMisuse, "", "--rules"},
		{"--rules big.yaml - -", "", exitMisuse, "", "only once"},
		{"--rules big.yaml --end soon", "", exitMisuse, "", "--end"},
		{"--rules big.yaml --format xml", "", exitMisuse, "", "--format"},
		{"--rules big.yaml --decimal x", "", exitMisuse, "", "--decimal"},
		{"--rules big.yaml --delimiter ab", "", exitMisuse, "", "--delimiter"},
		{"--rules big.yaml --encoding x", "", exitMisuse, "", "--encoding"},
	} {
		code, stdout, stderr := cepd(t, "run "+c.args, c.stdin)
		if code != c.code || !strings.Contains(stdout, c.stdout) || c.stdout == "" && stdout != "" || !strings.Contains(stderr, c.stderr) {
			t.Errorf("cepd run %s: exit %d, %q and %q; want exit %d, %q and %q", c.args, code, stdout, stderr, c.code, c.stdout, c.stderr)
		}
	}
}
