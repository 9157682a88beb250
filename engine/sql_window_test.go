package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/pattern"
)

// queryConfig runs one query. more are further keys of its rule, each after a comma.
func queryConfig(t testing.TB, query, more string) engine.Config {
	t.Helper()
	return configOf(t, fmt.Sprintf("{id: q, sql: %q%s}", query, more))
}

// tableRow is an event as the twins see it. k and x may be nil.
type tableRow struct {
	n, ms int
	k, x  any
}

func randomTable(random *rand.Rand, count int) (rows []tableRow, messages []engine.Message) {
	ms := 0
	for n := range count {
		if n/40%4 != 3 { // the others make a long run of one time
			ms += []int{0, 0, 1, 100, 500, 1000, 4000}[random.IntN(7)]
		}
		row := tableRow{n, ms, []any{"p", "p", "null", 7, nil}[random.IntN(5)], []any{nil, 1, 2, 3, -5, 8}[random.IntN(6)]}
		data, _ := json.Marshal(map[string]any{"n": n, "ts": epoch + ms, "k": row.k, "x": row.x})
		rows, messages = append(rows, row), append(messages, engine.Message{Data: data, Position: uint64(n + 1)})
	}
	return rows, messages
}

// twinAggregates are given the values that are not NULL.
var twinAggregates = map[string]func(xs []int) any{
	"COUNT(x)":          func(xs []int) any { return len(xs) },
	"COUNT(DISTINCT x)": func(xs []int) any { return len(slices.Compact(slices.Sorted(slices.Values(xs)))) },
	"SUM(x)":            unlessEmpty(func(xs []int) any { return sumOf(xs) }),
	"AVG(x)":            unlessEmpty(func(xs []int) any { return float64(sumOf(xs)) / float64(len(xs)) }),
	"MIN(x)":            unlessEmpty(func(xs []int) any { return slices.Min(xs) }),
	"MAX(x)":            unlessEmpty(func(xs []int) any { return slices.Max(xs) }),
	"FIRST_VALUE(x)":    unlessEmpty(func(xs []int) any { return xs[0] }),
	"LAST_VALUE(x)":     unlessEmpty(func(xs []int) any { return xs[len(xs)-1] }),
	"SUM(x) FILTER (WHERE x > 1)": func(xs []int) any {
		return unlessEmpty(func(xs []int) any { return sumOf(xs) })(slices.DeleteFunc(xs, func(x int) bool { return x <= 1 }))
	},
}

func sumOf(xs []int) (sum int) {
	for _, x := range xs {
		sum += x
	}
	return sum
}

func unlessEmpty(of func([]int) any) func([]int) any {
	return func(xs []int) any {
		if len(xs) == 0 {
			return nil
		}
		return of(xs)
	}
}

func randomAggregate(random *rand.Rand) (call string, of func([]tableRow) any) {
	call = slices.Sorted(maps.Keys(twinAggregates))[random.IntN(len(twinAggregates))]
	return call, func(rows []tableRow) any {
		var xs []int
		for _, row := range rows {
			if x, ok := row.x.(int); ok {
				xs = append(xs, x)
			}
		}
		return twinAggregates[call](xs)
	}
}

func rowsWhere(rows []tableRow, keep func(tableRow) bool) []tableRow {
	return slices.DeleteFunc(slices.Clone(rows), func(row tableRow) bool { return !keep(row) })
}

// randomOver returns a call, and what it gives for the row at an index of its partition.
func randomOver(random *rand.Rand) (call string, of func(partition []tableRow, at int) any) {
	const over = " OVER (PARTITION BY k ORDER BY ts "
	call, aggregate := randomAggregate(random)
	rows, ms := random.IntN(4), []int{0, 500, 1000, 6000}[random.IntN(4)]
	switch random.IntN(7) {
	case 0:
		return fmt.Sprintf("LAG(x, %d, -n)%s)", rows, over), func(partition []tableRow, at int) any {
			if at < rows {
				return -partition[at].n
			}
			return partition[at-rows].x
		}
	case 1:
		return "ROW_NUMBER()" + over + ")", func(_ []tableRow, at int) any { return at + 1 }
	case 2:
		return fmt.Sprintf("%s%sROWS %d PRECEDING)", call, over, rows), func(partition []tableRow, at int) any { return aggregate(partition[max(at-rows, 0) : at+1]) }
	case 3:
		return call + over + "ROWS UNBOUNDED PRECEDING)", func(partition []tableRow, at int) any { return aggregate(partition[:at+1]) }
	case 4:
		call, ms = call+over+")", 1<<30
	default:
		call += fmt.Sprintf("%sRANGE INTERVAL '%g' SECOND PRECEDING)", over, float64(ms)/1000)
	}
	return call, func(partition []tableRow, at int) any {
		return aggregate(rowsWhere(partition, func(row tableRow) bool { return partition[at].ms-ms <= row.ms && row.ms <= partition[at].ms }))
	}
}

// checkAgainstTwin also requires the same records from one batch as from many with restores between them.
func checkAgainstTwin(t *testing.T, random *rand.Rand, query string, messages []engine.Message, want []map[string]any) {
	t.Helper()
	config := queryConfig(t, query, "")
	f := newFeeder(t, config)
	whole, err := f.Process(messages)
	must(t, err)
	whole = append(whole, f.End()...)
	var got, wanted []string
	for _, record := range whole {
		var fields struct{ Data map[string]any }
		must(t, json.Unmarshal(record.JSON, &fields))
		got = append(got, fmt.Sprint(fields.Data))
	}
	for _, row := range want {
		wanted = append(wanted, fmt.Sprint(row))
	}
	sameLines(t, query, slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(wanted)))

	f = newFeeder(t, config)
	var pieces []engine.Record
	for batch := range slices.Chunk(messages, 10+random.IntN(30)) {
		records, err := f.Process(batch)
		must(t, err)
		config.Workers = 1 + random.IntN(3)
		f.Engine, err = engine.Restore(config, f.Snapshot(true).Encode())
		must(t, err)
		pieces = append(pieces, records...)
	}
	fields := []string{"id", "key", "time", "data"}
	sameLines(t, query+", with restores", strings.Split(pick(t, append(pieces, f.End()...), fields...), "\n"), strings.Split(pick(t, whole, fields...), "\n"))
}

func TestFramesAgreeWithTheirTwin(t *testing.T) {
	for seed := range seeds(40) {
		random := rand.New(rand.NewPCG(seed, 19))
		rows, messages := randomTable(random, 200)
		query, want := "SELECT n, k", make([]map[string]any, len(rows))
		for i, row := range rows {
			want[i] = map[string]any{"n": row.n, "k": row.k}
		}
		for _, name := range []string{"a", "b", "c"}[:1+random.IntN(3)] {
			call, of := randomOver(random)
			query += ", " + call + " AS " + name
			for i, row := range rows {
				partition := rowsWhere(rows, func(other tableRow) bool { return other.k == row.k })
				want[i][name] = of(partition, slices.Index(partition, row))
			}
		}
		checkAgainstTwin(t, random, query+" FROM events", messages, want)
	}
}

func TestGroupsAgreeWithTheirTwin(t *testing.T) {
	for seed := range seeds(20) {
		random := rand.New(rand.NewPCG(seed, 20))
		rows, messages := randomTable(random, 200)
		slide := 1 + random.IntN(4)
		size, offset := slide+random.IntN(2)*random.IntN(8), random.IntN(13)-6
		window := fmt.Sprintf("HOP(TABLE events, DESCRIPTOR(ts), INTERVAL '%d' SECOND, INTERVAL '%d' SECOND, INTERVAL '%d' SECOND)", slide, size, offset)
		if size == slide {
			window = fmt.Sprintf("TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '%d' SECOND, INTERVAL '%d' SECOND)", size, offset)
		}
		call, of := randomAggregate(random)
		var want []map[string]any
		for start := -size; start*1000 <= rows[len(rows)-1].ms; start++ {
			for _, k := range []any{"p", "null", 7, nil} {
				group := rowsWhere(rows, func(row tableRow) bool { return row.k == k && start*1000 <= row.ms && row.ms < (start+size)*1000 })
				if (epoch/1000+start-offset)%slide == 0 && len(group) > 1 {
					want = append(want, map[string]any{"k": k, "a": of(group), "began": clock(time.Duration(start) * s).UTC().Format(time.RFC3339)})
				}
			}
		}
		query := fmt.Sprintf("SELECT k, %s AS a, window_start AS began FROM TABLE(%s) GROUP BY window_start, window_end, k HAVING COUNT(*) > 1", call, window)
		checkAgainstTwin(t, random, query, messages, want)
	}
}

const perUser = "(PARTITION BY `user` ORDER BY ts"

func TestARowComesOutWhenItsTimeHasPassed(t *testing.T) {
	f := newFeeder(t, queryConfig(t, "SELECT v, SUM(v) OVER "+perUser+" RANGE INTERVAL '1' SECOND PRECEDING) AS total FROM events", ""))
	expect(t, pick(t, f.play(moment{0, `"v":1`}, moment{0, `"v":2`}), "data"), "")
	expect(t, pick(t, f.send(s, `"v":4`), "key", "time", "data"), `null "22:13:20Z" {"v":1,"total":3}`+"\n"+`null "22:13:20Z" {"v":2,"total":3}`)
	expect(t, pick(t, f.send(s+time.Millisecond, `"v":8`), "data"), `{"v":4,"total":7}`)
	state, err := f.Inspect("q", []string{"NULL"})
	must(t, err)
	expect(t, fmt.Sprintf("%s", state.Values), "map[SUM(v) OVER (RANGE INTERVAL '1' SECOND PRECEDING):12]")
	expect(t, pick(t, f.End(), "data"), `{"v":8,"total":12}`)
}

func TestRowsAreForgottenAfterTheTTL(t *testing.T) {
	query := "SELECT LAG(v) OVER w AS earlier, SUM(v) OVER w AS total, COUNT(*) OVER " + perUser + " RANGE INTERVAL '1' HOUR PRECEDING) AS recent FROM events WINDOW w AS " + perUser + ")"
	f := newFeeder(t, queryConfig(t, query, ", ttl: 1h"))
	records := append(f.send(0, `"user":1,"v":1`), f.send(minute, `"user":1,"v":2`)...)
	records = append(records, f.send(2*minute, `"user":2,"v":1`)...)
	state, err := f.Inspect("q", []string{"1"})
	must(t, err)
	expect(t, string(state.Values["SUM(v) OVER (RANGE UNBOUNDED PRECEDING)"]), "3")
	records = append(records, f.update(queryConfig(t, query, ", ttl: 5m"))...)
	records = append(records, f.send(6*minute, `"user":1,"v":4`)...)
	records = append(records, f.send(7*minute-1, `"user":2,"v":4`)...)
	records = append(records, f.send(3*time.Hour, `"user":3,"v":0`)...)
	expect(t, pick(t, records, "data"), `{"earlier":null,"total":1,"recent":1}
{"earlier":1,"total":3,"recent":2}
{"earlier":null,"total":1,"recent":1}
{"earlier":null,"total":4,"recent":3}
{"earlier":1,"total":5,"recent":2}`)
	expect(t, f.Status().Rules[0].Keys, 1)
}

func TestTheBudgetEvictsFramesAndSaysSo(t *testing.T) {
	config := queryConfig(t, "SELECT * FROM (SELECT COUNT(*) OVER "+perUser+") AS n FROM events) WHERE n > 1", "")
	config.Limits.StateBytes = 1 << 20
	f := newFeeder(t, config)
	const users = 10_000
	var overflows []engine.Record
	for user := range users {
		overflows = append(overflows, f.send(time.Duration(user)*time.Millisecond, fmt.Sprintf(`"user":%d`, user))...)
	}
	expect(t, pick(t, overflows[:1], "kind", "key", "reason"), `"overflow" "0" "stateBytes"`)
	expect(t, f.Status().Rules[0].Keys+len(overflows), users)
	f.send(minute, `"user":0`)
	f.send(minute, fmt.Sprintf(`"user":%d`, users-2))
	expect(t, pick(t, f.End(), "key", "data"), fmt.Sprintf(`"%d" {"n":2}`, users-2))
}

func TestAFrameReadsAFeatureAsOfItsRow(t *testing.T) {
	f := newFeeder(t, configOf(t, `
- {id: spend, key: user, feature: {over: 1h}, aggregate: {total: sum(v)}}
- {id: q, sql: "SELECT feature('spend').total AS earlier, COUNT(*) OVER `+perUser+`) AS n FROM events"}`))
	records := f.play(moment{0, `"user":1,"v":1`}, moment{s, `"user":1,"v":2`}, moment{s, `"user":1,"v":4`})
	expect(t, pick(t, append(records, f.End()...), "data"), `{"earlier":0,"n":1}
{"earlier":1,"n":3}
{"earlier":3,"n":3}`)
}

func TestExplainingWindowsAndFramesOfQueries(t *testing.T) {
	moments := []moment{{0, `"user":1,"v":5,"pin":1234`}, {s, `"user":1,"v":7,"pin":1`}}
	expect(t, explain(t, `{id: q, sql: "SELECT SUM(v) AS total FROM events GROUP BY TUMBLE(ts, INTERVAL '1' SECOND), user HAVING SUM(v) > 6 AND MAX(pin) > 9"}`, moments...),
		`"event" 1
"deadline"
"refused" "SUM(v) > 6: SUM(v) is 5" {"MAX(pin)":"[redacted]","SUM(v)":5}
"event" 2
"deadline"
"refused" "MAX(pin) > 9: MAX(pin) is [redacted]" {"MAX(pin)":"[redacted]","SUM(v)":7}`)
	expect(t, explain(t, `{id: q, sql: "SELECT * FROM (SELECT v, LAG(v) OVER `+perUser+`) AS earlier FROM events) WHERE v > earlier"}`, moments...),
		`"event" 1
"refused" "v > LAG(v): v is 5, LAG(v) is NULL" {"LAG(v)":null}
"event" 2
"holds" {"LAG(v)":5}
"match"
"deadline"`)
}

func TestProblemsOfWindowsAndFrames(t *testing.T) {
	const tumble = " FROM events GROUP BY TUMBLE(ts, INTERVAL '1' SECOND)"
	for query, want := range map[string]string{
		"SELECT APPROX_PERCENTILE(v, 0.5)" + tumble: "7 APPROX_PERCENTILE is not supported; a query's answers are exact",
		"SELECT SUM(v, 2)" + tumble:                 "7 SUM takes 1 argument, not 2",
		"SELECT AVG(_time)" + tumble:                "7 AVG takes numbers",
		"SELECT feature('f').n" + tumble:            "a window has no single event",
		"SELECT COUNT(*) FROM events GROUP BY HOP(ts, INTERVAL '1' HOUR, INTERVAL '1' MINUTE)":  "37 the slide is longer than the window",
		"SELECT COUNT(*) FROM events GROUP BY HOP(ts, INTERVAL '1' SECOND, INTERVAL '30' DAY)":  "37 a row would lie in more than 100000 windows",
		"SELECT LAG(v, n, 0) OVER (ORDER BY ts) FROM events":                                    "14 LAG needs a number of rows",
		"SELECT SUM(DISTINCT v) OVER (ORDER BY ts) FROM events":                                 "7 SUM(DISTINCT …) is not supported with OVER",
		"SELECT SUM(v) OVER (ORDER BY ts RANGE INTERVAL '9999' DAY PRECEDING) AS a FROM events": "a frame can reach back",
		"SELECT UPPER(v) OVER (ORDER BY ts) FROM events":                                        "7 UPPER is no aggregate",
	} {
		problems := engine.Rule{ID: "q", SQL: query}.Validate(pattern.DefaultLimits())
		if len(problems) != 1 || !strings.Contains(fmt.Sprint(problems[0].Offset, " ", problems[0].Message), want) {
			t.Errorf("%s gives %+v, not %s", query, problems, want)
		}
	}
}

// The state is taken while a row of waits is waiting for others of its time.
const frameRules = `
- {id: stalled, key: user, pattern: [{begin: x}, {followedBy: y, where: n < 0}], within: 20ms, report: false, alertOn: timeout}
- id: waits
  sql: SELECT key, COUNT(*) OVER (ORDER BY _time RANGE INTERVAL '0.1' SECOND PRECEDING) AS n, LAG(key) OVER (ORDER BY _time) AS earlier FROM stalled
- id: frames
  sql: |
    SELECT n, MIN(type) OVER (PARTITION BY shop ORDER BY ts ROWS 3 PRECEDING) AS least, COUNT(DISTINCT user) OVER (PARTITION BY shop ORDER BY ts) AS users,
      SUM(n) OVER (PARTITION BY shop ORDER BY ts RANGE INTERVAL '0.2' SECOND PRECEDING) AS total, LAG(n, 2, 0) OVER (PARTITION BY shop ORDER BY ts) AS earlier
    FROM events
- id: groups
  sql: SELECT shop, missing, MAX(type) AS most, SUM(DISTINCT n) AS total, ARRAY_AGG(missing) AS nulls FROM events GROUP BY HOP(ts, INTERVAL '0.1' SECOND, INTERVAL '0.3' SECOND), shop, missing
`

func TestWindowsAndFramesOfFormat2StillOpen(t *testing.T) {
	const path = "testdata/frames-v2.gob"
	if *writeGolden {
		g := golden{Rules: frameRules}
		messages, _ := traffic(rand.New(rand.NewPCG(3, 3)), 160)
		f := newFeeder(t, g.config(t))
		for _, m := range messages {
			f.message(m)
			if state, _ := f.Inspect("waits", nil); f.position > 100 && state.Window != nil && state.Window.Next.Nanosecond()%1000 == 1 {
				break
			}
		}
		if int(f.position) == len(messages) {
			t.Fatal("no row ever waits")
		}
		g.Images, g.Rest = []engine.Image{f.Snapshot(true).Encode()}, messages[f.position:]
		g.Want = g.finish(t, f.Engine)
		g.write(t, path)
	}
	g := readGolden(t, path)
	e, err := engine.Restore(g.config(t), g.Images...)
	must(t, err)
	sameLines(t, "after the golden images", g.finish(t, e), g.Want)
}

// BenchmarkFramesOfOneKey should take the same time for each event, however many a frame holds.
func BenchmarkFramesOfOneKey(b *testing.B) {
	for _, frame := range []string{"ROWS 10", "ROWS 100000", "RANGE INTERVAL '0.01' SECOND", "RANGE INTERVAL '100' SECOND", "RANGE UNBOUNDED"} {
		b.Run(frame, func(b *testing.B) {
			f := newFeeder(b, queryConfig(b, "SELECT * FROM (SELECT SUM(v) OVER w + MAX(v) OVER w + COUNT(DISTINCT v) OVER w + LAG(v, 1000) OVER w AS a "+
				"FROM events WINDOW w AS (ORDER BY ts "+frame+" PRECEDING)) WHERE a < 0", ""))
			var batch []engine.Message
			for i := 0; b.Loop(); i++ {
				batch = append(batch, engine.Message{Position: uint64(i + 1), Data: eventAt(time.Duration(i/2)*time.Millisecond, fmt.Sprintf(`"v":%d`, i*7919%10007))})
				if len(batch) == 1000 {
					_, err := f.Process(batch)
					must(b, err)
					batch = batch[:0]
				}
			}
		})
	}
}

func TestAnEditOfHavingKeepsWindowsAndFrames(t *testing.T) {
	for _, query := range []string{
		"SELECT SUM(v) AS total FROM events GROUP BY TUMBLE(ts, INTERVAL '1' HOUR) HAVING SUM(v) > 100",
		"SELECT * FROM (SELECT SUM(v) OVER (ORDER BY ts) AS total FROM events) WHERE total > 100",
	} {
		f := newFeeder(t, queryConfig(t, query, ""))
		f.play(moment{0, `"v":1`}, moment{s, `"v":2`})
		records := f.update(queryConfig(t, strings.Replace(query, "100", "2", 1), ""))
		expect(t, pick(t, append(records, f.End()...), "data"), `{"total":3}`)
	}
}

func TestAggregatesOfSecretsAreMasked(t *testing.T) {
	for query, want := range map[string]string{
		"SELECT pin, MAX(pin) + 1 AS most, COUNT(DISTINCT pin) AS n, SUM(v) AS total FROM events GROUP BY TUMBLE(ts, INTERVAL '1' HOUR), pin": `"[redacted]" {"pin":"[redacted]","most":"[redacted]","n":1,"total":5}`,
		"SELECT LAG(v, 1, pin) OVER (ORDER BY ts) AS a, ARRAY_AGG(pin) OVER (ORDER BY ts) AS b, v FROM events":                                `"" {"a":"[redacted]","b":"[redacted]","v":5}`,
	} {
		config := queryConfig(t, query, "")
		config.Redact = []string{"pin"}
		f := newFeeder(t, config)
		f.send(0, `"pin":1234,"v":5`)
		for _, key := range []string{"", "1234"} {
			if state, _ := f.Inspect("q", []string{key}); strings.Contains(fmt.Sprintf("%s", state.Values), "1234") {
				t.Errorf("%s shows %s", query, state.Values)
			}
		}
		expect(t, pick(t, f.End(), "key", "data"), want)
	}
}

func TestTimesThatComeFromFieldsKeepTheirTypeBetweenParts(t *testing.T) {
	f := newFeeder(t, queryConfig(t, `SELECT MAX(age) > INTERVAL '1' MINUTE AS stale, MAX(due) AS due FROM (
		SELECT ts, ts - made AS age, made + INTERVAL '1' HOUR AS due, LAG(v) OVER (ORDER BY ts) AS earlier FROM events)
		GROUP BY TUMBLE(ts, INTERVAL '1' HOUR)`, ""))
	f.send(0, `"made":"2023-11-14 22:00:00"`)
	expect(t, pick(t, f.End(), "data"), `{"stale":true,"due":"23:00:00Z"}`)
}
