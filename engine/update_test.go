package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

const spend = `{id: a, key: user, pattern: [{begin: x, where: v == 1}, {followedBy: y, where: v > 100}], within: 10s}`

func (f *feeder) update(config engine.Config) []engine.Record {
	f.t.Helper()
	records, err := f.Update(config)
	must(f.t, err)
	return records
}

func TestWhichEditsKeepState(t *testing.T) {
	for edit, reason := range map[[2]string]string{
		{"v > 100", "v > 50 && x.n == 7"}:      "",
		{"within: 10s", "within: 1h"}:          "",
		{"key: user", "key: ( user )"}:         "",
		{"id: a", "id: a, shadow: true"}:       "",
		{", where: v == 1", ""}:                "",
		{"key: user", "key: n"}:                "the key changed",
		{"id: a", "id: a, filter: v > 0"}:      "the filter changed",
		{"followedBy", "followedByAny"}:        "the steps, links or counts changed",
		{"id: a", "id: a, skip: skipToNext"}:   "the skip strategy changed",
		{"begin: x", "begin: x, times: [1,2]"}: "the steps, links or counts changed",
	} {
		before, after := configOf(t, spend), configOf(t, strings.Replace(spend, edit[0], edit[1], 1))
		expect(t, edit[1]+": "+after.Rules[0].ResetReason(before.Rules[0]), edit[1]+": "+reason)
		f := newFeeder(t, before)
		f.send(0, `"user":1,"v":1,"n":7`)
		f.update(after)
		if matched := len(f.send(s, `"user":1,"v":200,"n":7`)) == 1; matched != (reason == "") {
			t.Errorf("after the edit to %q, matched is %v", edit[1], matched)
		}
		expect(t, f.Status().Rules[0].Events, 2)
	}
}

func TestDeadlinesAreWorkedOutAnew(t *testing.T) {
	f := newFeeder(t, configOf(t, spend))
	f.play(moment{0, `"user":1,"v":1`}, moment{4 * s, `"user":2,"v":1`})
	expect(t, pick(t, f.update(configOf(t, strings.Replace(spend, "10s", "3s", 1))), "kind", "key", "time"), `"timeout" "1" "22:13:23Z"`)
	f.update(configOf(t, strings.Replace(spend, "10s", "1m", 1)))
	expect(t, pick(t, f.send(50*s, `"user":2,"v":200`), "kind"), `"match"`)
}

func TestBufferedEventsMeetNewRulesAndLists(t *testing.T) {
	config := configOf(t, spend)
	config.Time.OutOfOrderness = minute
	f := newFeeder(t, config)
	f.send(0, `"shop":"a"`)
	prepared := f.Prepare([]engine.Message{{Data: eventAt(s, `"shop":"b"`), Position: 2}})

	config.Rules = parseRules(t, `{id: b, key: shop, pattern: [{begin: x}]}`)
	config.Rules[0].Filter = `shop in list("watched")`
	if _, err := f.Update(config); err == nil || f.Status().Rules[0].ID != "a" {
		t.Fatalf("a rule with an unknown list gave %v", err)
	}
	watched, err := engine.NewList("watched", []byte(`["a", "b"]`))
	must(t, err)
	config.Lists = []*engine.List{watched}
	f.update(config)
	_, err = f.Apply(prepared)
	must(t, err)
	expect(t, pick(t, f.End(), "rule", "key"), "\"b\" \"a\"\n\"b\" \"b\"")
}

func TestAPauseEndsAlertsAndKeepsSuppression(t *testing.T) {
	const rule = `{id: a, key: user, pattern: [{begin: x}], resolve: done, suppress: 1m, labels: {to: a}}`
	running, paused := configOf(t, rule), configOf(t, rule)
	paused.Rules[0].Paused = true
	f := newFeeder(t, running)
	match := f.send(0, `"user":1`)
	f.update(configOf(t, strings.Replace(rule, "to: a", "to: b", 1)))
	expect(t, pick(t, f.update(paused), "kind", "match", "labels"), `"resolved" `+pick(t, match, "id", "labels"))
	expect(t, len(f.send(s, `"user":2`)), 0)
	f.update(running)
	expect(t, pick(t, f.play(moment{2 * s, `"user":1`}, moment{minute, `"user":1`}), "kind", "suppressed"), `"match" 1`)
	running.Rules = nil
	expect(t, pick(t, f.update(running), "kind"), `"resolved"`)
}

func TestEditsOfOneRuleLeaveTheOthersAlone(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	random := rand.New(rand.NewPCG(3, 3))
	messages, times := traffic(random, 2000)
	messages = shuffled(random, messages, times, disorder)
	config := mixedConfig(t)
	config.Workers = 3
	want := transcript(t, config, messages, oneByOne)
	f := newFeeder(t, config)
	var got []string
	for done := 0; done < len(messages); done += 20 {
		edited := config
		edited.Rules = append(slices.Clip(config.Rules), parseRules(t, fmt.Sprintf(
			`{id: edited, key: %s, pattern: [{begin: a, where: n > %d}, {followedBy: b, times: %d}], within: %dms}`,
			[]string{"user", "shop"}[random.IntN(2)], random.IntN(9), 1+random.IntN(2), 1+random.IntN(500)))...)
		got = appendLines(got, done, f.update(edited))
		records, err := f.Process(messages[done : done+20])
		must(t, err)
		got = appendLines(got, done, records)
	}
	got = slices.DeleteFunc(appendLines(got, len(messages), f.End()), func(line string) bool { return strings.Contains(line, `"rule":"edited"`) })
	sameLines(t, "with edits", got, want)
}

func TestWhichEditsResetAWindow(t *testing.T) {
	const rule = `{id: a, window: {global: true, ttl: 1h}, aggregate: {n: sum(v)}}`
	for edit, reason := range map[[2]string]string{
		{"1h", "2h"}: "", {"(v)", "( v )"}: "", {"1h", "1h, keep: 5"}: "the window changed",
		{"sum", "max"}: "the aggregates changed", {"(v)", "(w)"}: "the aggregates changed", {"n: ", "m: "}: "the aggregates changed",
	} {
		after := parseRules(t, strings.Replace(rule, edit[0], edit[1], 1))[0]
		expect(t, edit[1]+": "+after.ResetReason(parseRules(t, rule)[0]), edit[1]+": "+reason)
	}
}

func TestTheLastErrorBelongsToAVersion(t *testing.T) {
	for name, text := range map[string]string{
		"a step":   `{id: a, pattern: [{begin: x, where: FIELD > 1}]}`,
		"a filter": `{id: a, filter: FIELD > 1, pattern: [{begin: x}]}`,
		"emit":     `{id: a, pattern: [{begin: x}], emit: {n: x.FIELD * 2}}`,
		"a query": `{id: a, sql: "SELECT LAG(p) OVER (PARTITION BY b ORDER BY ts) AS q FROM
  (SELECT ts, b, LAG(v) OVER (PARTITION BY c ORDER BY ts) AS p FROM events WHERE FIELD * 2 > 1)"}`,
	} {
		version := func(number int, field string) engine.Config {
			config := configOf(t, strings.Replace(text, "FIELD", field, 1))
			config.Rules[0].Version = number
			return config
		}
		f := newFeeder(t, version(1, "first"))
		health := func() string {
			s := f.status("a")
			return fmt.Sprintln(name, s.Errors, s.EarlierErrors, strings.Contains(s.LastError, "first"), strings.Contains(s.LastError, "second"), s.LastErrorTime.UnixMilli())
		}
		f.send(time.Second, `"first":"text"`)
		expect(t, health(), fmt.Sprintln(name, 1, 0, true, false, epoch+1000))
		f.update(version(2, "second"))
		expect(t, health(), fmt.Sprintln(name, 1, 1, false, false, time.Time{}.UnixMilli()))
		f.send(2*time.Second, `"second":"text"`)
		expect(t, health(), fmt.Sprintln(name, 2, 1, false, true, epoch+2000))
	}
}
