package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/cepd/cepd/api"
)

const (
	meanFeature = `{id: spend, key: card, feature: {over: 1h}, aggregate: {mean: avg(amount), n: count()}}`
	unusualRule = `{id: spike, key: card, report: false, fields: {usual: feature("spend").mean},
 pattern: [{begin: payment, where: feature("spend").n >= 2 && amount > 5 * usual}]}`
	riskRule  = `{id: risk, from: [spike], key: key, window: {sliding: 1h}, aggregate: {n: count()}, having: n >= 2}`
	riskChain = meanFeature + "\n---\n" + unusualRule + "\n---\n" + riskRule
)

// backtestOf returns each rule's matches, and those that it gains and loses.
func (s *service) backtestOf(query, draft string) (result api.Backtest, figures string) {
	s.t.Helper()
	s.call(http.MethodPost, "/v1/backtest?"+query, draft, &result)
	for _, r := range result.Rules {
		figures += fmt.Sprintf("%s %d", r.ID, r.Matches)
		if r.Live != nil {
			figures += fmt.Sprintf("+%d-%d", r.Live.Gained, r.Live.Lost)
		}
		figures += "; "
	}
	return result, strings.TrimSuffix(figures, "; ")
}

func sinceNow() string { return "since=" + url.QueryEscape(time.Now().Format(time.RFC3339Nano)) }

func TestExplanationsAndBacktestsFollowChains(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"rules.yaml": riskChain})
	s := startTill(t, dir, "--rules", "rules.yaml")
	s.pay("a", 10, 10, 100)
	since := sinceNow()
	s.pay("a", 900)
	const short = "They know nothing from before that event"

	t.Log("what came before since fills the feature and the inputs, and is not told")
	x := s.explain("rule=spike&key=a&"+since, "")
	wantStory(t, x, "event MATCH", short)
	if got := string(x.Moments[0].Features[`feature("spend").n`]); got != "3" || x.History.Earlier != 3 || x.History.Messages != 1 {
		t.Errorf("it read %s of the feature, in the history %+v", x.Moments[0].Features, x.History)
	}
	wantStory(t, s.explain("rule=risk&key=a&"+since, ""), "event MATCH", short)
	for query, want := range map[string][]string{
		"spike": {`reads feature("spend").mean = 40, feature("spend").n = 3`, "has the fields usual = 40", "report: false"},
		"risk":  {"record #2  spike MATCH from", "has n = 2; having holds"},
		"spend": {"the feature is now mean = 255, n = 4"},
	} {
		printed := runToEnd(t, dir, "", "explain", "--server", s.httpURL, "--rule", query, "--key", "a")
		wantIn(t, printed.stdout+printed.stderr, want...)
	}

	stricter := strings.Replace(unusualRule, "5 * usual", "20 * usual", 1)
	for _, c := range []struct{ query, draft, want string }{
		{"since=all", strings.Replace(unusualRule, `("spend").mean}`, `("spend").mean / 2}`, 1), "risk 1+0-0; spike 2+0-0"},
		{"since=all", riskRule, "risk 1+0-0"},
		{since, unusualRule, "risk 1+0-0; spike 1+0-0"},
		{"since=all", stricter, "risk 0+0-1; spike 1+0-1"},
		{"since=all", strings.Replace(meanFeature, "avg(amount)", "sum(amount)", 1), "risk 0+0-1; spend 0+0-0; spike 1+0-1"},
		{"since=all&rule=risk", stricter + "\n---\n" + riskRule, "risk 0+0-1"},
	} {
		result, got := s.backtestOf(c.query, c.draft)
		if got != c.want || len(result.Caveats) != 1 {
			t.Errorf("%s of %s:\n got %s, with the caveats %q\nwant %s", c.query, c.draft, got, result.Caveats, c.want)
		}
	}
	wantStory(t, s.explain("reader=risk&key=a", stricter), "event", "what-if", short)
	if _, lines := s.request(http.MethodPost, "/v1/backtest?records", riskChain); strings.Count(lines, `{"record":`) != 1 {
		t.Errorf("only the record of risk would be published, but it gives %s", lines)
	}
}

func TestExplainOnFilesFollowsChainsAndStepKeys(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{
		"rules.yaml": riskChain + `
---
{id: mule, within: 1h, pattern: [{begin: in, key: to}, {followedBy: out, key: card, where: amount > 50}]}
---
{id: tagged, key: each(tags), pattern: [{begin: x}]}`,
		"events.jsonl": `{"ts":1700000000,"card":"b","to":"a","amount":70,"tags":["red","blue"]}
{"ts":1700000001,"card":"a","amount":10}
{"ts":1700000002,"card":"a","amount":10}
{"ts":1700000003,"card":"a","amount":100}
{"ts":1700000004,"card":"a","amount":900}`,
	})
	for question, want := range map[string][]string{
		"risk a":      {"2 events, 1 match"},
		"spike a":     {"4 events, 2 matches"},
		"mule a":      {"the step's key is to, by which the event belongs to another key", "5 events, 1 match"},
		"tagged blue": {"1 event, 1 match"},
		"risk b":      {"No record of spike has this key"},
	} {
		rule, key, _ := strings.Cut(question, " ")
		printed := runToEnd(t, dir, "", "explain", "--rules", "rules.yaml", "--rule", rule, "--key", key, "events.jsonl")
		wantIn(t, printed.stdout+printed.stderr, want...)
	}
}

func TestALostAlertIsExplainedUnderTheDraftsKey(t *testing.T) {
	t.Parallel()
	const counted = `{id: counted, key: card, window: {sliding: 1h}, aggregate: {n: count()}, having: n == 4}`
	s := startTill(t, folderWith(t, map[string]string{"cepd.yaml": `sources: [{name: events, subjects: [events.>], redact: [pin]}]`}), "--config", "cepd.yaml")
	s.change(http.MethodPut, "/v1/rules", probeRule+"\n---\n"+counted)
	s.sendNow(`"card":"c","shop":"x","pin":11,"amount":1`, `"card":"c","shop":"y","pin":11,"amount":1`,
		`"card":"c","shop":"y","pin":22,"amount":1`, `"card":"c","shop":"y","pin":11,"amount":900`)
	for key, want := range map[string][][]string{
		"shop": {{"y"}, {"x"}}, "[card, upper(shop)]": {{"c", "Y"}, {"c", "X"}}, "pin": {{"[redacted]"}, {"[redacted]"}}, "missing": nil,
	} {
		for _, live := range []string{probeRule, counted} {
			draft := strings.Replace(live, "key: card", "key: "+key, 1)
			result, _ := s.backtestOf("", draft)
			id := string(result.Rules[0].Live.LostSamples[0][len(`{"id":"`):][:32])
			x := s.explain("key=c&lost="+id, draft)
			if diff := cmp.Diff(want, x.Keys); diff != "" || len(x.Caveats) != 2 || want != nil && story(x) != "event event event" {
				t.Errorf("%s: %s, with the caveats %q (-want +got):\n%s", draft, story(x), x.Caveats, diff)
			}
		}
	}
	if code, reply := s.request(http.MethodPost, "/v1/explain?key=c&lost="+strings.Repeat("0", 32), probeRule); code != http.StatusBadRequest {
		t.Errorf("an unknown alert gets %d %s", code, reply)
	}
}

func TestAWarmUpIsMarkedAndABacktestReadsIt(t *testing.T) {
	t.Parallel()
	const again = `{id: again, key: card, warmup: 1s, suppress: 1h, within: 1h, skip: skipPastLastEvent, pattern: [{begin: a}, {followedBy: b}]}`
	s := startTill(t, t.TempDir())
	s.pay("a", 1)
	s.awaitWatermark(time.Now().Add(1200 * time.Millisecond))
	s.pay("a", 2, 3, 4)
	since := sinceNow()
	s.change(http.MethodPut, "/v1/rules/again", again)
	s.pay("a", 5)
	x := s.explain("rule=again&key=a", "")
	wantStory(t, x, "absent warming warming warming change event MATCH", "look 1s back")
	wantIn(t, x.Moments[0].Effects[0].Text, "before the history that the rule was warmed up from")

	unsuppressed := strings.Replace(again, "suppress: 1h, ", "", 1)
	if result, got := s.backtestOf(since, unsuppressed); !strings.HasPrefix(got, "again 1") || result.Sources[0].Messages != 1 || result.Rules[0].Events != 1 {
		t.Errorf("got %s in %+v", got, result)
	}
	x = s.explain("key=a", strings.Replace(unsuppressed, "1s", "1h", 1))
	if !slices.ContainsFunc(x.Moments[1].Effects, func(e api.Effect) bool { return e.What == "uncovered" }) || x.Matches != 0 {
		t.Errorf("a draft that has not covered its warmup is explained as %+v", x)
	}
}

// The stream is younger than the feature's span, so both versions cover the same time.
func TestAnExplanationWarmsAFeatureThatAnEditHasReset(t *testing.T) {
	t.Parallel()
	rules := meanFeature + "\n---\n" + strings.Replace(unusualRule, "report: false, ", "", 1)
	s := startTill(t, t.TempDir())
	s.change(http.MethodPut, "/v1/rules", rules)
	s.pay("a", 10, 10)
	s.change(http.MethodPut, "/v1/rules", strings.Replace(rules, "n: count()", "n: count(), most: max(amount)", 1))
	s.pay("a", 900)
	wantStory(t, s.explain("rule=spike&key=a", ""), "event event change event MATCH", "shows the warm-up of version 2 of spend", "look 1h back")
}
