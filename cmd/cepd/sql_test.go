package main

import (
	"bufio"
	"io"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

// cepdSQL runs cepd sql with a query, and further arguments that are split at spaces.
func cepdSQL(t *testing.T, query, args string) (code int, stdout, stderr string) {
	var out, errOut strings.Builder
	root := newRootCommand()
	root.SetOut(&out)
	root.SetErr(&errOut)
	code = execute(t.Context(), root, append([]string{"sql", query}, strings.Fields(args)...))
	return code, out.String(), errOut.String()
}

func TestSQLOverFiles(t *testing.T) {
	inFolderWith(t, fstest.MapFS{
		"e.jsonl": {Data: []byte(`{"ts":1700000040,"k":"a","n":1}` + "\n" + `{"ts":1700000041,"k":"b","n":20}` + "\n" + `{"ts":1700000105,"k":"a","n":300}`)},
		"bad":     {Data: []byte(`{"ts":1700000040,"n":"x"}` + "\n" + `{"ts":1600000000,"n":1}` + "\n{\n")},
		"e.csv":   {Data: []byte("ts,k,n\n1700000040,a,1\n")},
		"q.sql":   {Data: []byte("\ufeff-- a comment\r\nSELECT k,\r\n\tnope(n) FROM events")},
		"r.yaml": {Data: []byte(`[{id: query, shadow: true, pattern: [{begin: a, where: n > 10}], emit: {twice: 2 * a.n}},
			{id: unread, pattern: [{begin: a, where: k > 1}]}, {list: keys, values: [b]},
			{id: seen, key: k, feature: {over: 1h}, aggregate: {count: count()}}]`)},
	})
	const byMinute = "SELECT SUM(n) AS total FROM events GROUP BY TUMBLE(ts, INTERVAL '1' MINUTE)"
	for _, c := range []struct {
		query, args    string
		code           int
		stdout, stderr string
	}{
		{"SELECT n, k FROM events WHERE n > 100", "e.jsonl", 0, `{"n":300,"k":"a"}` + "\n", "3 events, 1 row, 0 late, 0 invalid"},
		{"SELECT n, k FROM events WHERE n > 100", "-o table e.jsonl", 0, "   n  k\n----  ----\n 300  a\n", ""},
		{"SELECT * FROM events", "--output csv e.csv", 0, "ts,k,n\n1700000040,a,1\n", ""},
		{byMinute, "-o csv e.jsonl", 0, "total\n21\n300\n", ""},
		{byMinute, "-o csv --end last-event e.jsonl", 0, "total\n21\n", ""},
		{"SELECT k FROM events", "--plan", 0, "stage 1: select, over the source events\n  columns   k\n", ""},
		{"SELECT * FROM query", "--rules r.yaml -o csv e.jsonl", 0, "twice\n40\n600\n", "3 events, 2 rows"},
		{"SELECT k FROM events WHERE k IN list('keys') OR feature('seen').count = 1", "--rules r.yaml -o csv e.jsonl", 0, "k\nb\na\n", ""},
		{"SELECT n + 1 AS m FROM events", "bad", 0, `{"m":null}` + "\n", "1 row, 1 late, 1 invalid"},
		{"SELECT n + 1 AS m FROM events", "bad", 0, `{"m":null}` + "\n", "\nquery: 1 error; the last: n + 1: "},
		{"SELECT '東京', k FORM events", "e.jsonl", 1, "", "\n  SELECT '東京', k FORM events\n" + strings.Repeat(" ", 19) + "^\n"},
		{"SELECT k FROM events\rid: other", "e.jsonl", 1, "", "query:2:3: expected"},
		{"q.sql", "e.jsonl", 1, "", "q.sql:3:2: unknown function NOPE\n   nope(n) FROM events\n   ^\n"},
		{"SELECT k FROM events", "-o xml", 2, "", "--output: write"},
		{"SELECT k FROM events", "--since 1h e.jsonl", 2, "", "not both"},
		{"SELECT k FROM events", "--since 1h --rules r.yaml", 2, "", "--rules is for files"},
	} {
		code, stdout, stderr := cepdSQL(t, c.query, c.args)
		if code != c.code || stdout != c.stdout || !strings.Contains(stderr, c.stderr) || strings.Contains(stderr, "unread") {
			t.Errorf("%q %s: got %d, %q and\n%s\nwant %d, %q and %q", c.query, c.args, code, stdout, stderr, c.code, c.stdout, c.stderr)
		}
	}
}

func TestSQLFailsIfALimitHasDroppedRows(t *testing.T) {
	inFolderWith(t, fstest.MapFS{"e.jsonl": {Data: []byte(strings.Repeat(`{"ts":1700000040}`+"\n", 50))}})
	code, _, stderr := cepdSQL(t, "SELECT COUNT(*) FROM events GROUP BY HOP(ts, INTERVAL '0.001' SECOND, INTERVAL '30' SECOND)", "--max-burst-bytes 64KiB e.jsonl")
	if code != exitFailure || !strings.Contains(stderr, "raise --max-burst-bytes") || !strings.Contains(stderr, "incomplete") {
		t.Errorf("got %d and %s", code, stderr)
	}
}

func TestSQLPrintsATableWhileItsPipeIsOpen(t *testing.T) {
	in, feed := io.Pipe()
	printed, out := io.Pipe()
	root := newRootCommand()
	root.SetIn(in)
	root.SetOut(out)
	root.SetErr(io.Discard)
	defer time.AfterFunc(time.Minute, func() { feed.Close(); out.Close() }).Stop() // a row that never comes then fails the test
	ended := make(chan int, 1)
	go func() {
		code := execute(t.Context(), root, []string{"sql", "-o", "table", "SELECT k FROM events"})
		out.Close()
		ended <- code
	}()
	_, _ = io.WriteString(feed, `{"ts":1700000001,"k":"first"}`+"\n"+`{"ts":1700000100,"k":"next"}`+"\n")
	lines := bufio.NewScanner(printed)
	for _, want := range []string{"k", "-----", "first", "next"} {
		if want == "next" {
			feed.Close()
		}
		if !lines.Scan() || lines.Text() != want {
			t.Fatalf("got %q, want %q", lines.Text(), want)
		}
	}
	if code := <-ended; code != 0 {
		t.Errorf("it ended with %d", code)
	}
}
