package explain_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/service/explain"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

var update = flag.Bool("update", false, "rewrite the transcripts in testdata")

var start = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// explained explains the key "a" with time stopping at the last event. An event is its second and then its fields.
func explained(t *testing.T, rule string, options explain.Options, events ...string) model.Explanation {
	t.Helper()
	set, err := rules.Parse("rule.yaml", []byte(rule), rules.Options{DefaultID: "r"})
	must(t, err)
	config := engine.DefaultConfig()
	config.Redact, config.Dedupe = []string{"pin"}, engine.Dedupe{By: "id", For: time.Hour}
	x, err := explain.New(config, set.Rules[0].Rule, []string{"a"}, options)
	must(t, err)
	for i, event := range events {
		var second int64
		_, err := fmt.Sscan(event, &second)
		must(t, err)
		_, fields, _ := strings.Cut(event, " ")
		data := fmt.Appendf(nil, `{"ts":%d,%s}`, start.Unix()+second, fields)
		_, err = x.Engine.Process([]engine.Message{{Data: data, Position: uint64(i + 1)}})
		must(t, err)
	}
	x.Engine.EndAtLastEvent()
	return x.Finish()
}

func textOf(t *testing.T, x model.Explanation) string {
	t.Helper()
	var text strings.Builder
	must(t, explain.WriteText(&text, x))
	return text.String()
}

func TestTranscripts(t *testing.T) {
	for name, c := range map[string]struct {
		rule   string
		events []string
	}{
		"sequence": {
			`{key: k, filter: v != 0, within: 10s, having: y.v < 500, suppress: 1m,
			  pattern: [{begin: x, where: v == 1}, {notFollowedBy: n, where: v == 2}, {followedBy: y, where: v >= 100}]}`,
			[]string{
				`0 "k":"a","v":1,"id":1`, `1 "k":"b","v":1`, `2 "k":"a","v":0`, `3 "k":"a","v":40`, `4 "k":"a","v":40`, `5 "k":"a","v":2`,
				`6 "k":"a","v":1`, `7 "k":"a","v":900`, `8 "k":"a","v":1`, `9 "k":"a","v":100`, `10 "k":"a","v":1`, `11 "k":"a","v":100`,
				`12 "k":"a","v":1`, `30 "k":"b","v":3`, `13 "k":"a","v":100`, `30 "k":"a","v":1,"id":1`, `31 "k":"a","v":1`,
			},
		},
		"repeats": {
			`{key: k, skip: skipPastLastEvent, within: 1m,
			  pattern: [{begin: x, where: v == 1, oneOrMore: true, greedy: true, until: v == 9}, {next: y, where: v == 2}]}`,
			[]string{
				`0 "k":"a","v":1`, `1 "k":"a","v":1`, `2 "k":"a","v":1`, `3 "k":"a","v":1`, `4 "k":"a","v":1`, `5 "k":"a","v":1`,
				`6 "k":"a","v":2`, `7 "k":"a","v":1`, `8 "k":"a","v":9`,
			},
		},
		"resolve": {
			`{key: k, pattern: [{begin: down, where: v == 1}], resolve: v == 2, resolveAfter: 10s}`,
			[]string{`0 "k":"a","v":1`, `1 "k":"a","v":1`, `2 "k":"a","v":2`, `3 "k":"a","v":1`, `20 "k":"a","v":3`},
		},
		"resolve-held": {
			`{key: k, pattern: [{begin: x, where: opens != nil}, {followedBy: y, where: closes == x.opens}],
			  within: 10s, skip: skipPastLastEvent, timeouts: false, resolve: ok}`,
			[]string{`0 "k":"a","opens":1`, `1 "k":"a","opens":2`, `2 "k":"a","closes":2`, `3 "k":"a","ok":true`, `20 "k":"a"`},
		},
		"window": {
			`{key: k, window: {tumbling: 10s, allowedLateness: 1m}, aggregate: {n: count(), total: sum(v)}, having: total > 5}`,
			[]string{`0 "k":"a","v":4`, `12 "k":"a","v":9`, `3 "k":"a","v":2`, `25 "k":"a","v":1`},
		},
		"remind": {
			`{key: k, window: {count: 1}, aggregate: {v: avg(v)}, having: v > 8, resolve: v < 3, remind: 10s, message: '{{key}} is at {{v}}'}`,
			[]string{`0 "k":"a","v":9`, `1 "k":"a","v":5`, `2 "k":"a","v":"n/a"`, `15 "k":"a","v":1`},
		},
		"alert-on-timeout": {
			`{key: k, pattern: [{begin: x, where: v > 0}, {followedBy: y, where: v == 0}], within: 10s, alertOn: timeout, having: x.v > 1}`,
			[]string{`0 "k":"a","v":2`, `1 "k":"a","v":0`, `2 "k":"a","v":1`, `3 "k":"a","v":2`, `20 "k":"b"`},
		},
		"secrets": {
			`{key: k, pattern: [{begin: x}, {followedBy: y, where: pin == x.pin + 1}], emit: {pin: y.pin}}`,
			[]string{`0 "k":"a","pin":4711`, `1 "k":"a","pin":4713`, `2 "k":"a","pin":4714`},
		},
		"query-stages": {
			`{sql: "SELECT k, SUM(step) AS moved FROM (SELECT k, ts, v - LAG(v) OVER (PARTITION BY k ORDER BY ts) AS step FROM events)
			  GROUP BY k, TUMBLE(ts, INTERVAL '10' SECOND)"}`,
			[]string{`0 "k":"a","v":1`, `1 "k":"a","v":5`, `20 "k":"b","v":1`},
		},
		"unknown-key": {`{key: k, pattern: [{begin: x, where: amuont > 1}]}`, []string{`0 "k":"b"`, `1 "v":1`, `2 oops`}},
	} {
		t.Run(name, func(t *testing.T) {
			x := explained(t, strings.ReplaceAll(c.rule, "\t", ""), explain.Options{}, c.events...)
			got, path := textOf(t, x), filepath.Join("testdata", name+".txt")
			if *update {
				must(t, os.WriteFile(path, []byte(got), 0o644))
			}
			want, err := os.ReadFile(path)
			must(t, err)
			if diff := cmp.Diff(string(want), got); diff != "" {
				t.Errorf("(-want +got); -update rewrites it:\n%s", diff)
			}
			data, err := json.Marshal(x)
			must(t, err)
			if strings.Contains(string(data), ":471") || strings.Contains(string(data), "is 471") {
				t.Errorf("a redacted field shows in %s", data)
			}
		})
	}
}

const everyEvent = `{key: k, pattern: [{begin: x}]}`

func eachSecond(n int, fields string) (events []string) {
	for second := range n {
		events = append(events, fmt.Sprintf(`%d "k":"a"%s`, second, fields))
	}
	return events
}

func TestACutKeepsTheLatestMomentsAndTheTotals(t *testing.T) {
	x := explained(t, everyEvent, explain.Options{Limit: 3}, eachSecond(10, "")...)
	if len(x.Moments) != 3 || x.Moments[0].Position != 8 || x.Omitted != 7 || x.Matches != 10 || x.Events != 10 || !x.Truncated {
		t.Errorf("got %+v", x)
	}
	if text := textOf(t, x); !strings.Contains(text, "is cut: it leaves out the first 7 of its 10 moments") {
		t.Errorf("the cut is not told:\n%s", text)
	}
}

func TestLargeEventsAreCutBySize(t *testing.T) {
	x := explained(t, everyEvent, explain.Options{Limit: 100}, eachSecond(20, `,"pad":"`+strings.Repeat("x", 200<<10)+`"`)...)
	data, err := json.Marshal(x)
	must(t, err)
	if len(data) > 5<<20 || x.Omitted == 0 || x.Moments[len(x.Moments)-1].Position != 20 {
		t.Errorf("%d bytes, with %d moments omitted", len(data), x.Omitted)
	}
}

func TestAMomentWithTooManyEffectsSaysSo(t *testing.T) {
	x := explained(t, `{key: k, pattern: [{begin: x}, {followedBy: y, where: stop}]}`, explain.Options{Limit: 1}, eachSecond(250, "")...)
	if m := x.Moments[0]; !m.Truncated || len(m.Effects) > 2 || x.Open.Open != 250 {
		t.Errorf("got %+v", m)
	}
}

func TestUntilKeepsItsOwnMomentAndNoLaterOne(t *testing.T) {
	x := explained(t, everyEvent, explain.Options{Limit: 2, Until: start.Add(4 * time.Second)}, eachSecond(10, "")...)
	if last := x.Moments[1]; last.Position != 5 || len(last.Records) != 1 || len(last.Effects) != 1 || x.Matches != 5 {
		t.Errorf("got %+v", x)
	}
}

func TestTextEscapesControlCharacters(t *testing.T) {
	x := explained(t, `{key: k, pattern: [{begin: x, where: v == "ok"}]}`, explain.Options{}, "0 \"k\":\"a\",\"v\":\"\\u001b[2J\u009b\u202e\x7f\"")
	if text := textOf(t, x); strings.ContainsAny(text, "\x1b\u009b\u202e\x7f") || !strings.Contains(text, `v is "\u001b[2J`) {
		t.Errorf("got %q", text)
	}
}
