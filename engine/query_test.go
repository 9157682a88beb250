package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/operator"
	"github.com/cepd/cepd/internal/core/pipeline"
)

func TestAQueryHasAMatchForEachRow(t *testing.T) {
	f := newFeeder(t, configOf(t, `
id: q
sql: SELECT *, x * 2 AS twice, UPPER(k) AS k FROM events WHERE x > 1
message: '{{k}} in {{shop.city}} has {{twice}} at {{_time}}'
labels: {city: {from: shop.city}}
suppress: {for: 1m, by: [k]}`))
	const shop = `,"shop":{"city":"Oslo"}`
	records := f.play(moment{0, `"k":"a","x":1`}, moment{s, `"k":"a","x":2.50` + shop}, moment{2 * s, `"k":"A","x":3`}, moment{2 * s, `"k":"b","x":3`})
	expect(t, pick(t, records, "key", "time", "data", "message", "labels"),
		`"" "22:13:21Z" {"ts":1700000001000,"x":2.50,"shop":{"city":"Oslo"},"twice":5,"k":"A"} "A in Oslo has 5 at 22:13:21Z" {"city":"Oslo"}
"" "22:13:22Z" {"ts":1700000002000,"x":3,"twice":6,"k":"B"} "B in  has 6 at 22:13:22Z"`)
	expect(t, f.Status().Rules[0].Keys, 0)
	expect(t, len(f.Status().Rules[0].UnseenFields), 0)
}

func TestAQueryHasNoOtherKindsFields(t *testing.T) {
	config := engine.DefaultConfig()
	config.Rules = []engine.Rule{{ID: "q", SQL: "SELECT * FROM events", Filter: "x > 1"}}
	if _, err := engine.New(config); err == nil {
		t.Error("the filter is ignored")
	}
}

func TestQueriesAndOtherRulesReadEachOther(t *testing.T) {
	f := newFeeder(t, configOf(t, `
- {id: usual, key: k, feature: {over: 1h}, aggregate: {mean: avg(x)}}
- {id: high, report: false, sql: "SELECT k, x AS id FROM events WHERE x > 2 * feature('usual').mean"}
- {id: twice, report: false, from: high, key: data.k, pattern: [{begin: a, times: 2}], emit: {last: 'a[-1].data.id'}}
- {id: top, sql: 'SELECT key, last, _record.rule FROM twice'}`))
	records := f.play(moment{0, `"k":"a","x":1`}, moment{s, `"k":"a","x":3`}, moment{2 * s, `"k":"a","x":3`}, moment{3 * s, `"k":"a","x":9`})
	expect(t, pick(t, records, "rule", "data"), `"top" {"key":"a","last":9,"rule":"twice"}`)
}

const twoWindows = `
SELECT k, MAX(total) AS most, MIN(began) + INTERVAL '1' SECOND AS second FROM (
  SELECT k, TUMBLE_ROWTIME(ts, INTERVAL '5' SECOND) AS rt, MIN(ts) AS began, SUM(x * 1) AS total
  FROM events GROUP BY TUMBLE(ts, INTERVAL '5' SECOND), k HAVING COUNT(*) > 0)
GROUP BY TUMBLE(rt, INTERVAL '20' SECOND), k HAVING MAX(total) > 1`

func TestInnerPartsAreHiddenAndCountForTheRule(t *testing.T) {
	f := newFeeder(t, queryConfig(t, twoWindows, ""))
	f.play(moment{0, `"k":1,"x":1`}, moment{s, `"k":1,"x":2`}, moment{2 * s, `"k":1,"x":"bad"`}, moment{19 * s, `"k":1,"x":4`})
	status := f.Status().Rules
	expect(t, fmt.Sprint(len(status), status[0].ID, status[0].Events, status[0].Errors, status[0].Keys, status[0].Matches), "1q4 1 2 0")
	expect(t, strings.Contains(status[0].LastErrorEvent, "bad"), true)
	expect(t, pick(t, f.End(), "rule", "key", "data"), `"q" "1" {"k":1,"most":4,"second":"22:13:21Z"}`)
}

func TestWhatAnInnerPartLosesIsReportedForTheRule(t *testing.T) {
	config := queryConfig(t, twoWindows, "")
	config.Limits.StateBytes = 20_000
	f := newFeeder(t, config)
	var records []engine.Record
	for i := range 4400 {
		records = append(records, f.send(time.Duration(i)*time.Millisecond, fmt.Sprintf(`"k":%d`, i))...)
	}
	expect(t, pick(t, records[:1], "kind", "rule")+records[0].Name, `"overflow" "q"q`)
	expect(t, f.Status().Rules[0].Dropped > 0, true)
}

func TestRowsForEachEventAreNoBurst(t *testing.T) {
	config := queryConfig(t, "SELECT n FROM events", "")
	config.Limits.BurstBytes = 1
	messages := make([]engine.Message, 10_100)
	for i := range messages {
		messages[i] = engine.Message{Data: eventAt(0, ""), Position: uint64(i + 1)}
	}
	records, err := newFeeder(t, config).Process(messages)
	must(t, err)
	expect(t, len(records), len(messages))
}

func TestWhichEditsOfAQueryKeepState(t *testing.T) {
	const totals = "SELECT SUM(x) AS s FROM events GROUP BY TUMBLE(ts, INTERVAL '20' SECOND) HAVING MIN(x) > 1 AND COUNT(*) > 1"
	const pattern = "SELECT * FROM events MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES B.x AS x PATTERN (A B) DEFINE B AS B.x > A.x)"
	for _, c := range []struct{ query, old, next, reason string }{
		{twoWindows, "MAX(total) > 1", "max(total)>2", ""},
		{twoWindows, "COUNT(*) > 0", "COUNT(*) > 1", ""},
		{twoWindows, "AS most", "AS highest", ""},
		{totals, "MIN(x) > 1 AND COUNT(*) > 1", "COUNT(*) > 1 AND MIN(x) > 1", ""},
		{totals, "SUM(x) AS s", "COUNT(*) AS n, SUM(x) AS s", ""},
		{twoWindows, "'20' SECOND", "'20000' MILLISECOND", ""},
		{twoWindows, "'20' SECOND", "'30' SECOND", "the window changed"},
		{twoWindows, "MAX(total) > 1", "SUM(total) > 1", "the aggregates changed"},
		{twoWindows, "1) AS total", "1) + 1 AS total", "a column of an inner query that WHERE, a key or an aggregate reads changed"},
		{twoWindows, "FROM events", "FROM events WHERE x > 0", "WHERE changed"},
		{twoWindows, "FROM events", "FROM other", "FROM changed"},
		{twoWindows, twoWindows, "", "the kind of rule changed"},
		{pattern, "B.x > A.x", "B.y < 3", ""},
		{pattern, "B.x AS x", "SUM(y) AS y", ""},
		{pattern, "(A B)", "(a (b))", ""},
		{pattern, "(A B)", "(A B+)", "the pattern changed"},
		{pattern, "BY k", "BY j", "the key changed"},
		{pattern, "PATTERN", "AFTER MATCH SKIP TO B PATTERN", "AFTER MATCH SKIP changed"},
	} {
		edited := engine.Rule{SQL: strings.Replace(c.query, c.old, c.next, 1)}
		expect(t, c.next+": "+edited.ResetReason(engine.Rule{SQL: c.query}), c.next+": "+c.reason)
	}
	for edit, want := range map[[2]string]string{{"> 1", "> 2"}: `"most":3`, {"'20'", "'10'"}: `"most":2`} {
		f := newFeeder(t, queryConfig(t, twoWindows, ""))
		f.play(moment{0, `"x":3`}, moment{5 * s, `"x":0`})
		f.update(queryConfig(t, strings.Replace(twoWindows, edit[0], edit[1], 1), ""))
		f.send(6*s, `"x":2`)
		expect(t, strings.Contains(pick(t, f.End(), "data"), want), true)
	}
	f := newFeeder(t, queryConfig(t, totals, ""))
	f.play(moment{0, `"x":9`}, moment{5 * s, `"x":2`})
	f.update(queryConfig(t, strings.Replace(totals, "SUM(x) AS s", "COUNT(*) AS n, MIN(x) AS least, SUM(x) AS s", 1), ""))
	f.send(6*s, `"x":5`)
	expect(t, pick(t, f.End(), "data"), `{"n":3,"least":2,"s":16}`)
}

func TestAWarmupFillsEveryPartOfAQuery(t *testing.T) {
	config := queryConfig(t, twoWindows, ", warmup: 1s")
	history := []engine.Message{{Data: eventAt(0, `"k":1,"x":5`), Position: 1}, {Data: eventAt(6*s, `"k":2,"x":7`), Position: 2}}
	warmup, err := pipeline.NewWarmup(config, []string{"q"}, pipeline.Past{})
	must(t, err)
	must(t, warmup.Replay(history, nil))
	before := config
	before.Rules = nil
	f := newFeeder(t, before)
	_, err = f.Process(history)
	must(t, err)
	_, err = (*pipeline.Pipeline)(f.Engine).Switch(config, warmup)
	must(t, err)
	expect(t, pick(t, f.End(), "data"), `{"k":1,"most":5,"second":"22:13:21Z"}`+"\n"+`{"k":2,"most":7,"second":"22:13:27Z"}`)
}

func TestQueriesShowNoSecret(t *testing.T) {
	config := configOf(t, `
- {id: all, sql: "SELECT *, card.number + 1 AS next, pin LIKE '9%' AS nine FROM events", message: '{{pin}} {{next}} {{card}}'}
- {id: reader, sql: 'SELECT *, next AS again FROM all'}
- {id: yaml, from: all, pattern: [{begin: x}], emit: {number: x.data.card.number, pin: x.data.pin, brand: x.data.card.brand}}
- id: parts
  sql: |
    SELECT * FROM (SELECT *, LAG(pin, 0) OVER (PARTITION BY pin ORDER BY ts) AS same FROM events)
    MATCH_RECOGNIZE (PARTITION BY same ORDER BY ts MEASURES COUNT(A.pin) AS n, A.card AS c ALL ROWS PER MATCH PATTERN (A))`)
	config.Redact = []string{"card.number", "pin"}
	f := newFeeder(t, config)
	records := append(f.send(0, `"card":{"number":4111222233334444,"brand":"v"},"pin":"918273645"`), f.End()...)
	showsNone(t, records, "411122223333444", "918273645")
	expect(t, len(records), 4)
	expect(t, pick(t, records[:1], "data"), `{"ts":1700000000000,"card":{"number":"[redacted]","brand":"v"},"pin":"[redacted]","next":"[redacted]","nine":true}`)
	expect(t, strings.Contains(pick(t, records, "data"), `{"number":"[redacted]","pin":"[redacted]","brand":"v"}`), true)
}

func TestAQueryMustKeepAPartitionTogether(t *testing.T) {
	const byMinute = "SELECT COUNT(*) AS n FROM %s GROUP BY TUMBLE(_time, INTERVAL '1' MINUTE), %s"
	const inner = "(SELECT *, user AS who, LAG(x) OVER (PARTITION BY user ORDER BY ts) AS before FROM events)"
	for keys, fine := range map[string]bool{
		`sql: "SELECT * FROM events"`: true, `sql: "SELECT * FROM events", suppress: 1m`: false,
		`sql: "SELECT user AS who FROM events", suppress: {for: 1m, by: [who]}`: true,
		`sql: "` + fmt.Sprintf(byMinute, "events", "shop, user") + `"`:          true,
		`sql: "` + fmt.Sprintf(byMinute, "events", "shop") + `"`:                false,
		`sql: "` + fmt.Sprintf(byMinute, inner, "who") + `"`:                    true,
		`sql: "` + fmt.Sprintf(byMinute, inner, "user") + `"`:                   true,
		`sql: "` + fmt.Sprintf(byMinute, inner, "before") + `"`:                 false,
		`sql: "` + fmt.Sprintf(byMinute, "plain", "user") + `"`:                 true,
		`sql: "` + fmt.Sprintf(byMinute, "plain", "key") + `"`:                  false,
		`sql: "` + fmt.Sprintf(byMinute, "keyed", "key") + `"`:                  true,
		`from: plain, key: data.user, pattern: [{begin: x}]`:                    true,
	} {
		config := configOf(t, `[{id: plain, sql: SELECT * FROM events}, {id: keyed, key: user, pattern: [{begin: x}]}, {id: a, `+keys+`}]`)
		config.Partition = byUser
		if _, err := engine.New(config); (err == nil) != fine {
			t.Errorf("%s gave %v", keys, err)
		}
	}
}

const queryRules = `
- {id: usual, key: user, feature: {over: 2s}, aggregate: {mean: avg(n)}}
- {id: plain, sql: "SELECT user, n FROM events WHERE n > feature('usual').mean + 3", suppress: {for: 300ms, by: [user]}}
- id: sums
  sql: |
    SELECT user, window_time AS rt, SUM(n) AS total FROM TABLE(HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '0.2' SECOND, INTERVAL '0.4' SECOND))
    GROUP BY user, window_start, window_end, window_time HAVING SUM(n) > 4
- id: rising
  sql: |
    SELECT * FROM (SELECT *, AVG(total) OVER (PARTITION BY user ORDER BY rt RANGE INTERVAL '1' SECOND PRECEDING) AS mean FROM sums)
    MATCH_RECOGNIZE (PARTITION BY user ORDER BY rt MEASURES LAST(B.total) AS top PATTERN (A B+) WITHIN INTERVAL '2' SECOND DEFINE B AS total > mean)
- id: deep
  sql: |
    WITH steps AS (SELECT ts, user, n - LAG(n) OVER (PARTITION BY user ORDER BY ts) AS step FROM events),
    jumps AS (SELECT * FROM steps MATCH_RECOGNIZE (PARTITION BY user ORDER BY ts MEASURES MATCH_ROWTIME() AS rt PATTERN (A B) DEFINE A AS step > 2))
    SELECT user, COUNT(*) AS n FROM jumps GROUP BY SESSION(rt, INTERVAL '0.5' SECOND), user
- {id: yaml, from: [deep, plain], key: data.user, window: {sliding: 1s}, aggregate: {n: count()}, having: n > 1, resolve: true}
`

func TestQueriesDependOnNeitherBatchingNorWorkersNorPauses(t *testing.T) {
	defer pauseAfter(operator.MaxResults)
	random := rand.New(rand.NewPCG(1, 9))
	messages, times := traffic(random, 1200)
	messages = shuffled(random, messages, times, disorder+30*time.Millisecond)
	config := disorderedConfig(t, queryRules)
	want := transcript(t, config, messages, oneByOne)
	for _, r := range config.Rules[1:] {
		expect(t, fmt.Sprint(r.ID, strings.Contains(strings.Join(want, ""), `"match","rule":"`+r.ID+`"`)), r.ID+"true")
	}
	for _, results := range []int{1, 7, 1 << 14} {
		pauseAfter(results)
		config.Workers, config.FixedRules = 1+random.IntN(8), random.IntN(2) == 0
		sameLines(t, fmt.Sprint("a pause after ", results), transcript(t, config, messages, func() int { return 1 + random.IntN(900) }), want)
	}
}

func TestRestoringQueriesChangesNoRecord(t *testing.T) {
	checkRestores(t, queryRules, [][2]string{
		{"SUM(n) > 4", "SUM(n) > 9"}, {"total > mean", "total >= PREV(total)"}, {"step > 2", "step < 0"}, {"(A B+)", "(A B*)"}, {"LAG(n)", "LAG(n, 2)"},
		{"n - LAG(n) OVER (PARTITION BY user ORDER BY ts)", "n"}, {"- id: deep", "- id: deep\n  shadow: true"}, {"AS step", "+ feature('usual').mean AS step"},
	}, seeds(2))
}

func TestRedistributingQueriesChangesNoRecord(t *testing.T) { checkRedistribution(t, queryRules) }

func FuzzQuery(f *testing.F) {
	for _, r := range parseRules(f, queryRules) {
		f.Add(r.SQL)
	}
	f.Add(twoWindows)
	messages, _ := traffic(rand.New(rand.NewPCG(2, 9)), 12)
	f.Fuzz(func(t *testing.T, query string) {
		config := engine.DefaultConfig()
		config.Rules, config.Redact, config.Workers = []engine.Rule{{ID: "q", SQL: query}}, []string{"shop"}, 1
		e, err := engine.New(config)
		if err != nil {
			return
		}
		records, err := e.Process(messages)
		must(t, err)
		pick(t, append(records, e.End()...)) // which fails unless they are JSON
	})
}
