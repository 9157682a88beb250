package integration

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/api"
)

const draftRules = `
id: burst
key: k
pattern:
  - {begin: small, where: v < 3, timesOrMore: 2, greedy: true}
  - {followedBy: large, where: v > 7 && k not in list("trusted")}
within: 20s
skip: skipPastLastEvent
suppress: 30s
---
{id: quiet, key: k, pattern: [{begin: last, where: v == 5}, {notFollowedBy: next}], within: 10s, resolve: v == 0}
---
{id: busy, key: k, window: {tumbling: 30s, allowedLateness: 20s}, aggregate: {total: sum(v)}, having: total > 40}
---
{list: trusted, values: [k0]}
`

const historyConfig = `sources: [{name: events, subjects: [events.>], time: {field: at, outOfOrderness: 2s}, dedupe: {by: n, for: 1m}, redact: [pin]}]`

// untidyEvents are somewhat out of order, with some late, some sent twice and some without a time.
func untidyEvents(count int) (events []string) {
	random := rand.New(rand.NewPCG(7, 7))
	for n := range count {
		at := 1_700_000_000_000 + n*700 - random.IntN(3500)
		events = append(events, fmt.Sprintf(`{"n":%d,"at":%d,"k":"k%d","v":%d,"pin":"hush"}`, n, at, random.IntN(5), random.IntN(10)))
		switch n % 200 {
		case 50:
			events = append(events, events[len(events)-2])
		case 150:
			events = append(events, `{"k":"k1"}`)
		}
	}
	return events
}

var recordIDs = regexp.MustCompile(`"(id|match)":"[0-9a-f]{32}"`)

func linesWithoutIDs(text string) []string {
	return strings.Split(strings.TrimSpace(recordIDs.ReplaceAllString(text, `"$1":""`)), "\n")
}

func TestBacktestAndExplainGiveTheRecordsOfRun(t *testing.T) {
	t.Parallel()
	events := untidyEvents(3000)
	dir := folderWith(t, map[string]string{"cepd.yaml": historyConfig, "draft.yaml": draftRules, "events.jsonl": strings.Join(events, "\n")})
	s := startServe(t, dir, "--config", "cepd.yaml")
	s.post("", events...)
	files := []string{"--config", "cepd.yaml", "--rules", "draft.yaml", "--end", "last-event", "events.jsonl"}
	ran := runToEnd(t, dir, "", append([]string{"run"}, files...)...)
	for _, kind := range []string{"match", "timeout", "resolved", "late", "invalid"} {
		if !strings.Contains(ran.stdout, `"kind":"`+kind+`"`) {
			t.Fatalf("the run has no %s record: %s", kind, ran.stderr)
		}
	}

	tested := runToEnd(t, dir, "", "backtest", "--server", s.httpURL, "--since", "1h", "--records", "draft.yaml")
	onAStream := strings.ReplaceAll(ran.stdout, `"file":"events.jsonl",`, "") // late and invalid records name their file
	if diff := cmp.Diff(linesWithoutIDs(onAStream), linesWithoutIDs(tested.stdout)); tested.code != 0 || diff != "" {
		t.Errorf("exit %d (-run +backtest):\n%.2000s", tested.code, diff)
	}
	if !strings.Contains(tested.stderr, "Rule burst: matches ") || !strings.Contains(tested.stderr, "shorter than asked for") {
		t.Errorf("the summary is %s", tested.stderr)
	}
	if published := s.records("kind=match"); len(published) > 0 {
		t.Errorf("a backtest published %v", published)
	}

	for _, rule := range []string{"burst", "quiet", "busy"} {
		want := slices.DeleteFunc(linesWithoutIDs(ran.stdout), func(line string) bool {
			return !strings.Contains(line, `"rule":"`+rule+`","version":1,"key":"k1"`)
		})
		printed := runToEnd(t, dir, "", append([]string{"explain", "--json", "--rule", rule, "--key", "k1"}, files...)...)
		// Silence moves the live watermark. Without until, it would pass deadlines that the run on the file has not passed.
		_, answered := s.request(http.MethodPost, "/v1/explain?key=k1&limit=1000&until="+newestTime(t, events)+"&rule="+rule, draftRules)
		for _, reply := range []string{printed.stdout, answered} {
			if got := explainedRecords(t, reply); len(want) == 0 || !slices.Equal(got, want) || strings.Contains(reply, "hush") {
				t.Errorf("rule %s: the explanation has %d records and the run %d, or they differ, or a secret shows", rule, len(got), len(want))
			}
		}
	}
}

func newestTime(t *testing.T, events []string) string {
	var newest int64
	for _, text := range events {
		var event struct{ At int64 }
		if err := json.Unmarshal([]byte(text), &event); err != nil {
			t.Fatal(err)
		}
		newest = max(newest, event.At)
	}
	return time.UnixMilli(newest).UTC().Format(time.RFC3339Nano)
}

func explainedRecords(t *testing.T, reply string) []string {
	t.Helper()
	var x api.Explanation
	if err := json.Unmarshal([]byte(reply), &x); err != nil {
		t.Fatalf("%v: %s", err, reply)
	}
	var lines strings.Builder
	for _, m := range x.Moments {
		for _, record := range m.Records {
			_ = json.NewEncoder(&lines).Encode(record) // it was just decoded, so it encodes
		}
	}
	return linesWithoutIDs(lines.String())
}

const orderRule = `id: unpaid
key: [shop, order]
pattern:
  - {begin: placed, where: type == "order"}
  - {notFollowedBy: paid, where: type == "payment"}
within: 1h
tests:
  - {name: no payment, events: [{at: 0s, shop: s, order: 1, type: order}], expect: [{kind: match}]}
`

func TestLookingIntoLiveRules(t *testing.T) {
	t.Parallel()
	quick := strings.NewReplacer("id: unpaid", "id: quick", "[shop, order]", "shop", "1h", "200ms").Replace(orderRule)
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": orderRule + "---\n" + quick}),
		"--rules", "rules.yaml", "--out-of-orderness", "0s", "--idle", "50ms")
	s.post("", fmt.Sprintf(`{"ts":%d,"type":"order","shop":"a/b %%2F<i>","order":7}`, time.Now().UnixMilli()))
	s.awaitRecords("rule=quick", 1)

	const shop = "a%2Fb%20%252F%3Ci%3E"
	misspelt := strings.Replace(orderRule, "within", "withn", 1)
	for _, c := range []struct {
		route, body string
		status      int
		want        string
	}{
		{"GET /v1/rules/unpaid/keys/" + shop + "/7", "", 200, `"unless":["paid"]`},
		{"GET /v1/rules/unpaid/keys?key=" + shop + "&key=7", "", 200, `"open":1`},
		{"GET /v1/rules/unpaid/keys/" + shop + "/8", "", 200, "nothing for this key"},
		{"GET /v1/rules/unpaid/keys/7", "", 400, "one each for shop and order"},
		{"GET /v1/rules/quick/keys/a/b", "", 200, "nothing for this key"},
		{"GET /v1/rules/nope/keys/7", "", 404, "no rule"},
		{"GET /v1/rules/unpaid/steps", "", 200, `"name":"placed","where":"type == \"order\"","min":1,"max":1,"reached":1,"open":1`},
		{"GET /v1/rules/nope/steps", "", 404, "no rule"},

		{"POST /v1/explain?rule=quick&key=" + shop, "", 200, `"matches":1`},
		{"POST /v1/explain?rule=unpaid&key=" + shop + "&key=7", "", 200, `"open":{"open":1`},
		{"POST /v1/explain?key=other&since=30d", quick, 200, "No event has this key"},
		{"POST /v1/explain?key=other&since=30d", quick, 200, "shorter than asked for"},
		{"POST /v1/explain?rule=unpaid", "", 400, "one each for shop and order"},
		{"POST /v1/explain?key=a", orderRule + "---\n" + quick, 400, "?rule="},
		{"POST /v1/explain?key=a", "", 400, "?rule="},
		{"POST /v1/explain?key=a&rule=nope", "", 404, "no rule"},
		{"POST /v1/explain?key=a&rule=quick&since=5", "", 400, "since must be"},
		{"POST /v1/explain?key=a&rule=quick&until=noon", "", 400, "until must be"},
		{"POST /v1/explain?key=a&rule=quick&rule=quick", "", 400, "once"},

		{"POST /v1/backtest?since=all", strings.Replace(orderRule, "1h", "2h", 1), 200, `"live":{"version":1`},
		{"POST /v1/backtest?records=true", orderRule, 200, `{"progress":{"read":0,"total":1,"matches":0}}` + "\n"},
		{"POST /v1/backtest", misspelt, 400, `"line":6`},

		{"POST /v1/check", strings.Replace(orderRule, "1h", "2h", 1), 200, `"ok":true,"problems":[],"warnings":[],"rules":[{"id":"unpaid","state":"kept"}]`},
		{"POST /v1/check", strings.Replace(orderRule, "[shop, order]", "shop", 1), 200, `"state":"reset"`},
		{"POST /v1/check?rule=other", strings.TrimPrefix(orderRule, "id: unpaid\n"), 200, `{"id":"other","state":"new"}`},
		{"POST /v1/check", strings.Replace(orderRule, "type: order", "type: refund", 1), 200, `"passed":false`},
		{"POST /v1/check", misspelt, 200, `"ok":false,"problems":[{`},
	} {
		method, path, _ := strings.Cut(c.route, " ")
		if status, reply := s.request(method, path, c.body); status != c.status || !strings.Contains(reply, c.want) {
			t.Errorf("%s: got %d %s\nwant %d with %s", c.route, status, reply, c.status, c.want)
		}
	}
}
