package sql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

var timed = Source{Name: "payments", Times: []string{"ts"}}

const (
	tumble = "TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE))"
	sums   = "WITH sums AS (SELECT k, window_time AS rt, SUM(x) AS total FROM " + tumble + " GROUP BY window_start, window_end, window_time, k) "
)

func match(inside string) string {
	return "SELECT * FROM events MATCH_RECOGNIZE (ORDER BY ts " + inside + ")"
}

var plans = map[string]string{
	"select e.a.b, `select`, -x * (y + 1), ts -- a comment\n from payments e where x not between 1 and 2 or t is not true;": `
stage 1: select, over the source payments
  filter    (x NOT BETWEEN 1 AND 2) OR (t IS DISTINCT FROM TRUE)
  columns   a.b AS b, 'select', (-(x)) * (y + 1) AS '-x * (y + 1)', _time AS ts`,

	"SELECT *, double + 1 AS more FROM (SELECT *, x * 2 AS double FROM events WHERE x > 0) WHERE double < 9": `
stage 1: select, over the source events
  filter    (x > 0) AND ((x * 2) < 9)
  columns   _time AS ts, *, x * 2 AS double, (x * 2) + 1 AS more`,

	"SELECT key, total, _record.id, * FROM card-testing WHERE labels.team = data.key": `
stage 1: select, over the rule card-testing
  filter    labels.team = data.key
  columns   key, data.total AS total, id, data.*`,

	`SELECT * FROM (SELECT n, COUNT(*) OVER w AS c, MAX(x) OVER w AS most FROM events WHERE x > 0
	 WINDOW w AS (PARTITION BY k ORDER BY ts RANGE BETWEEN INTERVAL '120' SECOND PRECEDING AND CURRENT ROW)) WHERE c >= 6`: `
stage 1: frames, over the source events
  filter    x > 0
  key       k
  aggregate $1 = COUNT(*) OVER (RANGE INTERVAL '2' MINUTE PRECEDING)
  aggregate $2 = MAX(x) OVER (RANGE INTERVAL '2' MINUTE PRECEDING)
  having    $1 >= 6
  columns   n, $1 AS c, $2 AS most`,

	"SELECT n, LAG(ts) OVER (PARTITION BY a ORDER BY ts) AS p, SUM(x) OVER (PARTITION BY b ORDER BY ts ROWS 3 PRECEDING) AS s FROM events": `
stage 1: frames, over the source events
  key       a
  aggregate $1 = LAG(_time)
  columns   _time AS row_time, $1 AS row_over1, b, _time AS ts, x, n
stage 2: frames, over stage 1
  key       b
  aggregate $1 = SUM(x) OVER (ROWS 3 PRECEDING)
  columns   n, CAST(row_over1 AS TIMESTAMP) AS p, $1 AS s`,

	`SELECT LOWER(k) AS who, HOP_END(ts, INTERVAL '5' SECOND, INTERVAL '1' MINUTE) AS until, SUM(x) AS total FROM events
	 GROUP BY HOP(ts, INTERVAL '5' SECOND, INTERVAL '1' MINUTE), LOWER(k) HAVING total > SUM(x) FILTER (WHERE x < 0)`: `
stage 1: window, over the source events
  key       LOWER(k)
  window    HOP(INTERVAL '5' SECOND, INTERVAL '1' MINUTE)
  aggregate $1 = SUM(x)
  aggregate $2 = SUM(x) FILTER (WHERE x < 0)
  having    $1 > $2
  columns   LOWER(k) AS who, window_end AS until, $1 AS total`,

	"SELECT COUNT(*) AS n FROM " + tumble + " WHERE x > 1 AND HOUR(window_start) < 6 GROUP BY window_start, window_end ORDER BY window_start": `
stage 1: window, over the source events
  filter    x > 1
  window    TUMBLE(INTERVAL '1' MINUTE)
  aggregate $1 = COUNT(*)
  having    HOUR(window_start) < 6
  columns   $1 AS n`,

	sums + `SELECT high FROM sums MATCH_RECOGNIZE (PARTITION BY k ORDER BY rt MEASURES b.total AS high, COUNT(b.*) AS n
	 AFTER MATCH SKIP TO b PATTERN (a {- b{2,}? -} | PERMUTE(a, b)) DEFINE b AS b.total > a.total) WHERE n > 2`: `
stage 1: window, over the source events
  key       k
  window    TUMBLE(INTERVAL '1' MINUTE)
  aggregate $1 = SUM(x)
  columns   k, window_time AS rt, $1 AS total, window_time AS row_time
stage 2: pattern, over stage 1
  key       k
  pattern   ((A {- B{2,}? -}) | PERMUTE(A, B))
  define    B AS B.total > A.total
  skip      TO LAST B
  having    COUNT(B.*) > 2
  columns   B.total AS high`,

	"SELECT * FROM (SELECT ts, COALESCE(x, 0) AS y FROM events) MATCH_RECOGNIZE (ORDER BY ts MEASURES A.y AS a ALL ROWS PER MATCH PATTERN (A? B))": `
stage 1: pattern, over the source events
  pattern   (A? B)
  skip      PAST LAST ROW
  rows      ALL ROWS PER MATCH
  columns   _time AS ts, CASE WHEN A._time IS NULL THEN NULL ELSE COALESCE(A.x, 0) END AS a, COALESCE(x, 0) AS y`,
}

func TestQueriesBecomeStages(t *testing.T) {
	for query, want := range plans {
		plan, problem := Split(query, timed)
		if problem != nil {
			t.Errorf("%s\n%v", query, problem)
		} else if diff := cmp.Diff(want[1:]+"\n", strings.ReplaceAll(plan.String(), "`", "'")); diff != "" {
			t.Errorf("%s\n%s", query, diff)
		}
	}
}

func TestOnlyTheFirstOfTheUsualTimeFieldsIsTheTime(t *testing.T) {
	plan, _ := Split("SELECT `time` FROM events", Source{Times: []string{"ts", "time"}})
	if got, want := plan.Last().Columns[0].Expr.String(), "CASE WHEN (time IS NULL) OR (ts IS NOT NULL) THEN time ELSE _time END"; got != want {
		t.Errorf("got %s", got)
	}
}

// mistakes has a § where the problem is, and a part of its message.
var mistakes = map[string]string{
	"§":                                "expected WITH or SELECT, but the query ends",
	"SELECT a b §c FROM events":        `expected "," or FROM, but found "c"`,
	"SELECT a §FORM events":            "did you mean FROM?",
	"SELECT a FROM events §WERE a > 1": "did you mean WHERE?",
	"§SELEC a":                         "did you mean SELECT?",
	"SELECT §window_end FROM events GROUP BY TUMBLE(ts, INTERVAL '1' HOUR)": "write TUMBLE_END(…) with the same arguments",
	"SELECT §PERCENTILE_CONT(0.9) WITHIN GROUP (ORDER BY x) FROM events":    "a window rule with percentile(x, 90)",
	"SELECT SUMM(§x) FROM events GROUP BY TUMBLE(ts, INTERVAL '1' HOUR)":    "SUMM is no aggregate (did you mean SUM?)",
	sums + "SELECT MAX(total) FROM sums GROUP BY §rt":                       "DESCRIPTOR(window_time)",
	"SELECT a, §FROM events":              `expected an expression, but found "FROM"`,
	"SELECT a FROM events e §WERE a > 1":  `expected MATCH_RECOGNIZE, WHERE, GROUP BY, HAVING, WINDOW or the end of the query, but found "WERE"`,
	"SELECT a FROM events WHERE a §== 1":  "compare with =",
	"SELECT (a + 1 §FROM events":          `expected ")"`,
	"SELECT §'a FROM events":              "this ' is never closed",
	"SELECT a §/* FROM events":            "add */",
	"SELECT §5m FROM events":              "INTERVAL '5' MINUTE",
	"SELECT INTERVAL '1' §MONTH":          "months or years",
	"SELECT INTERVAL §'1e99' DAY":         "one number",
	"SELECT INTERVAL §'99999' DAY":        "146 years",
	"SELECT CAST(a AS §BLOB) FROM events": "expected BOOLEAN, BIGINT",
	"SELECT CASE WHEN a THEN 1 §FROM t":   "expected WHEN, ELSE or END",
	"SELECT a FROM events; §SELECT 1":     "one query",

	"SELECT * FROM a §JOIN b ON a.x = b.x":                                                         "joins are not supported; read a table with lookup",
	"SELECT * FROM a§, b":                                                                          "joins",
	"SELECT * FROM a §UNION SELECT * FROM b":                                                       "UNION is not supported",
	"SELECT * FROM a §LIMIT 1":                                                                     "suppress",
	"SELECT §DISTINCT a FROM events":                                                               "SELECT DISTINCT",
	"§INSERT INTO a SELECT * FROM events":                                                          "INSERT is not supported",
	"SELECT * FROM a WHERE x IN (§SELECT y FROM b)":                                                "list('name')",
	"SELECT §NOW() FROM events":                                                                    "_time",
	"SELECT * FROM TABLE(§CUMULATE(TABLE events))":                                                 "CUMULATE is not supported; write HOP",
	"SELECT k, COUNT(*) FROM events GROUP BY §k":                                                   "GROUP BY without a window",
	"SELECT §COUNT(*) FROM events":                                                                 "COUNT needs a window",
	"SELECT a FROM events WHERE §SUM(a) > 1":                                                       "not allowed in WHERE",
	"SELECT §PREV(a) FROM events":                                                                  "LAG",
	"SELECT §LEAD(a) OVER (ORDER BY ts) FROM events":                                               "LAG",
	"SELECT SUM(§*) OVER (ORDER BY ts) FROM events":                                                "COUNT(*)",
	"SELECT SUM(a) OVER (ORDER BY ts §DESC) FROM t":                                                "top-N, are not supported",
	"SELECT SUM(a) OVER (ORDER BY a §+ 1) FROM t":                                                  "order of their time",
	"SELECT SUM(a) OVER §w FROM events":                                                            `there is no window "w"`,
	"SELECT a, §a FROM events":                                                                     "two columns are named a",
	"SELECT §totl FROM (SELECT x AS total FROM t)":                                                 "did you mean total?",
	"SELECT * FROM TABLE(§" + tumble[len("TABLE("):]:                                               "add GROUP BY window_start, window_end",
	"SELECT k FROM " + tumble + " GROUP BY §k":                                                     "add window_start, window_end",
	"SELECT §x FROM events GROUP BY TUMBLE(ts, INTERVAL '1' HOUR), k":                              "add it to GROUP BY",
	"SELECT MAX(§SUM(x)) FROM events GROUP BY TUMBLE(ts, INTERVAL '1' HOUR)":                       "within another",
	"SELECT §TUMBLE_END(ts, INTERVAL '2' HOUR) FROM events GROUP BY TUMBLE(ts, INTERVAL '1' HOUR)": "the arguments of the window",
	"SELECT 1 FROM events GROUP BY §HOP(ts, INTERVAL '1' HOUR)":                                    "its slide and its size",
	"SELECT 1 FROM events GROUP BY TUMBLE(ts, §INTERVAL '0' HOUR)":                                 "longer than zero",
	"SELECT SUM(a) OVER (ORDER BY ts ROWS BETWEEN 1 PRECEDING AND §1 FOLLOWING) FROM events":       "AND CURRENT ROW",
	"SELECT §COUNT_IF(x > 1) FROM events GROUP BY TUMBLE(ts, INTERVAL '1' DAY)":                    "COUNT(*) FILTER",
	"SELECT §DATEDIFF(second, a, b) FROM events":                                                   "TIMESTAMPDIFF",
	"SELECT user§:id FROM events":                                                                  "a.b",
	"SELECT AVG(x) OVER (PARTITION BY k§) FROM events":                                             "add ORDER BY ts",
	"SELECT LOWER(k) AS s FROM events GROUP BY §s, TUMBLE(ts, INTERVAL '1' DAY)":                   "write LOWER(k) here too",
	"SELECT MAX(x) AS s, §k FROM events GROUP BY s, TUMBLE(ts, INTERVAL '1' DAY)":                  "k has many values",
	sums + "SELECT LAG(k) OVER (ORDER BY §total) FROM sums":                                        "window_time or MATCH_ROWTIME()",
	"SELECT LAG(k) OVER (ORDER BY §ts) FROM (" + match("ALL ROWS PER MATCH PATTERN (A)") + ")":     "MATCH_ROWTIME()",
	"SELECT k FROM TABLE(§SESSION(TABLE events, DESCRIPTOR(ts), INTERVAL '1' HOUR)) GROUP BY k, window_start, window_end": "PARTITION BY (k)",

	match("PATTERN (§A* B?)"):                        "can match no row",
	match("PATTERN (§^ A)"):                          "anchors",
	match("PATTERN (A §$)"):                          "anchors",
	match("PATTERN (A | §)"):                         "expected a pattern variable",
	match("PATTERN (A§{3,2})"):                       "quantifier",
	match("PATTERN (A) DEFINE §B AS x > 1"):          "B is not a variable",
	match("PATTERN (A) DEFINE A AS x > §NEXT(x)"):    "PREV",
	match("AFTER MATCH SKIP TO §B PATTERN (A)"):      "B is not a variable",
	match("MEASURES COUNT(§B.*) AS n PATTERN (A)"):   "B is not a variable",
	match("MEASURES 1 AS n §DEFINE A AS x > 1"):      `expected ",", ONE ROW PER MATCH, ALL ROWS PER MATCH, AFTER MATCH SKIP or PATTERN`,
	match("ALL ROWS PER MATCH §WITH UNMATCHED ROWS"): "WITH UNMATCHED ROWS is not supported",
}

func TestMistakesHaveAPlaceAndSayWhatToWrite(t *testing.T) {
	for marked, want := range mistakes {
		_, problem := Split(strings.Replace(marked, "§", "", 1), timed)
		if problem == nil || problem.Offset != strings.Index(marked, "§") || !strings.Contains(problem.Message, want) {
			t.Errorf("%s\ngot %#v, want %q", marked, problem, want)
		}
	}
}

func TestLimits(t *testing.T) {
	doubling, chain, cases := "WITH q0 AS (SELECT x FROM events)", "WITH q0 AS (SELECT * FROM events)", "x"
	for i := range 40 {
		doubling += fmt.Sprintf(", q%d AS (SELECT x + x AS x FROM q%d)", i+1, i)
		chain += fmt.Sprintf(", q%d AS (SELECT ts, LAG(x) OVER (ORDER BY ts) AS x FROM q%d)", i+1, i)
		cases = "CASE " + cases + " WHEN 1 THEN 2 WHEN 2 THEN 1 END"
	}
	for query, want := range map[string]string{
		"SELECT " + strings.Repeat("x", MaxBytes):                               "over 64 KiB",
		"SELECT " + strings.Repeat("(", 9999):                                   "nested over 64 deep",
		"SELECT " + strings.Repeat("NOT -", 9999):                               "expected",
		"SELECT " + strings.Repeat("NOT ", 9999):                                "nested over 64 deep",
		strings.Repeat("SELECT * FROM (", 999):                                  "nested over 64 deep",
		match("PATTERN " + strings.Repeat("(", 9999)):                           "nested over 64 deep",
		"SELECT x" + strings.Repeat("+x", 9999):                                 "1000 operators in a row",
		"SELECT x" + strings.Repeat(",x", 9999):                                 "over 1000 entries",
		doubling + " SELECT x FROM q40":                                         "terms once its columns are written out",
		"SELECT " + cases + " AS x FROM events":                                 "terms once its columns are written out",
		match("MEASURES " + cases + " AS x PATTERN (A)"):                        "terms once its columns are written out",
		chain + " SELECT x FROM q40":                                            "over 16 windows",
		"SELECT 1 FROM t GROUP BY TUMBLE(ts, INTERVAL '1' DAY) HAVING " + cases: "terms once its columns are written out",
	} {
		if _, problem := Split(query, timed); problem == nil || !strings.Contains(problem.Message, want) {
			t.Errorf("%.80s\ngot %v, want %q", query, problem, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	for query := range plans {
		f.Add(query)
	}
	for marked := range mistakes {
		f.Add(strings.Replace(marked, "§", "", 1))
	}
	f.Fuzz(func(t *testing.T, query string) {
		plan, problem := Split(query, Source{Times: []string{"ts", "time"}})
		if problem != nil {
			if problem.Offset < 0 || problem.Offset > len(query) {
				t.Fatalf("%#v lies outside the query", problem)
			}
			return
		}
		if plan.String() == "" {
			t.Fatal("the plan is empty")
		}
		// Edits compare expressions by their text, so that must say all.
		if filter := plan.Parts[0].Filter; filter != nil && strings.Count(filter.String(), "(") < maxNesting/2 {
			if again, problem := ParseExpr(filter.String()); problem != nil || again.String() != filter.String() {
				t.Fatalf("%s reads back as %v, %v", filter, again, problem)
			}
		}
	})
}

func BenchmarkSplit(b *testing.B) {
	query := match("MEASURES A.amount AS top, LAST(B.amount) AS bottom PATTERN (A B+ C) WITHIN INTERVAL '60' SECOND " +
		"DEFINE A AS A.amount > 500, B AS B.amount < 100, C AS C.amount > 500")
	b.Run("parse", func(b *testing.B) {
		for b.Loop() {
			_, _ = Parse(query)
		}
	})
	b.Run("deep group", func(b *testing.B) {
		deep := "SELECT SUM(x)" + strings.Repeat(" + SUM(x)", 900) + " AS n FROM events GROUP BY x + 1, TUMBLE(ts, INTERVAL '1' DAY)"
		for b.Loop() {
			_, _ = Split(deep, timed)
		}
	})
	b.Run("split", func(b *testing.B) {
		for b.Loop() {
			_, _ = Split(query, timed)
		}
	})
}
