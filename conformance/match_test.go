package conformance_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/core/cond"
)

func configOfQuery(query string) engine.Config {
	config := engine.DefaultConfig()
	config.Rules, config.Time.Field, config.Time.OutOfOrderness = []engine.Rule{{ID: "r", SQL: query}}, "ts", 0
	return config
}

// TestTrinoAnswersToGeneratedQueries has Trino 434's answers to the first 1,179 queries of generate-queries. Left out are the
// 156 at which Trino stops because a skip has no target, and one that it did not finish.
//
// Six keep the trinoSql with which Trino was asked again, since it takes two ways for equal that their conditions tell apart.
// Five needed LAST(CLASSIFIER(), 1) in place of PREV(CLASSIFIER()), and one with FIRST(C.x, 1) a COUNT(C.*) >= 0 beside it.
func TestTrinoAnswersToGeneratedQueries(t *testing.T) {
	t.Parallel()
	for i, c := range loadRulesCases(t, "rules/sql-trino.jsonl.gz", 1022) {
		if testing.Short() && i%40 != 0 {
			continue
		}
		for _, row := range c.Rows {
			c.Records = append(c.Records, map[string]any{"kind": "match", "data": row})
		}
		config, messages := configOfQuery(c.SQL), testCase{Events: c.Events}.messages()
		config.Workers, config.Time.OutOfOrderness = 1, disorderOf(t, messages)
		records := run(t, config, messages)
		c.check(t, c.SQL, records)
		if i%20 == 0 {
			c.check(t, c.SQL+", with restores", runWithRestores(t, config, messages, i))
			compareWithExplanations(t, config, messages, records)
		}
	}
}

// compareWithExplanations also requires each record to have an id of its own.
func compareWithExplanations(t *testing.T, config engine.Config, messages []engine.Message, records []engine.Record) {
	t.Helper()
	byKey, ids := map[string][]string{}, map[string]bool{}
	for _, r := range records {
		var record struct {
			ID  string
			Key *string
		}
		must(t, json.Unmarshal(r.JSON, &record))
		key := cond.NullKey
		if record.Key != nil {
			key = *record.Key
		}
		byKey[key], ids[record.ID] = append(byKey[key], string(r.JSON)), true
	}
	if len(ids) != len(records) {
		t.Fatalf("%s: %d records have %d ids", config.Rules[0].SQL, len(records), len(ids))
	}
	for key, want := range byKey {
		if got, _ := explainedRecords(t, config, key, messages); !slices.Equal(got, want) {
			t.Fatalf("%s, key %q\nwant %s\ngot  %s", config.Rules[0].SQL, key, want, got)
		}
	}
}

// numberedRows returns rows of one key, a millisecond apart, that have these values as x.
func numberedRows(xs ...int) []engine.Message {
	var events []json.RawMessage
	for i, x := range xs {
		events = append(events, fmt.Appendf(nil, `{"n":%d,"ts":%d,"x":%d}`, i+1, 1_700_000_000_000+i, x))
	}
	return testCase{Events: events}.messages()
}

func recognizing(clauses string) string {
	return "SELECT * FROM events MATCH_RECOGNIZE (ORDER BY ts " + clauses + ")"
}

func TestAnEditOfDefineAndMeasuresKeepsAttempts(t *testing.T) {
	t.Parallel()
	rows := numberedRows(1, 2, 2, 4, 5)
	e, err := engine.New(configOfQuery(recognizing("MEASURES COUNT(*) AS n PATTERN (A+ B) DEFINE A AS x < 5, B AS FALSE")))
	must(t, err)
	_, err = e.Process(rows[:4])
	must(t, err)
	_, err = e.Update(configOfQuery(recognizing("MEASURES SUM(DISTINCT x) FILTER (WHERE x > 1) AS s PATTERN (A+ B) DEFINE A AS x < 5, B AS x = COUNT(DISTINCT A.x) + 2")))
	must(t, err)
	records, err := e.Process(rows[4:])
	must(t, err)
	if lines := linesOf(append(records, e.End()...)); len(lines) != 1 || !strings.Contains(lines[0], `"data":{"s":11}`) {
		t.Errorf("got %s", lines)
	}
}

func TestLimitsOfMatchRecognizeAreReported(t *testing.T) {
	t.Parallel()
	rows := numberedRows(slices.Repeat([]int{1}, 400)...)
	for clauses, want := range map[string]string{
		"MEASURES COUNT(*) AS c PATTERN (A+ B) DEFINE B AS SUM(A.x) < 0":                                    `"reason":"attempts"`,
		"MEASURES COUNT(*) AS c AFTER MATCH SKIP TO NEXT ROW PATTERN (A{50}) DEFINE A AS x = 1":             `"truncated":true`,
		"MEASURES x AS c ALL ROWS PER MATCH AFTER MATCH SKIP TO NEXT ROW PATTERN (A{50}) DEFINE A AS x = 1": `"reason":"matches"`,
	} {
		config := configOfQuery(recognizing(clauses))
		config.Limits.Attempts, config.Limits.BurstBytes = 100, 10_000
		if !slices.ContainsFunc(linesOf(run(t, config, rows)), func(line string) bool { return strings.Contains(line, want) }) {
			t.Errorf("%s: no record has %s", clauses, want)
		}
	}
}

func TestWhatMatchRecognizeRefuses(t *testing.T) {
	t.Parallel()
	for condition, want := range map[string]string{
		"FINAL LAST(A.x) > 0":   "FINAL is not allowed in DEFINE",
		"MATCH_NUMBER() > 1":    "MATCH_NUMBER() is not supported in DEFINE",
		"SUM(A.x + B.x) > 0":    "must name the same variable",
		"LAST(A.x + B.x) > 0":   "must name the same variable",
		"SUM(PREV(x)) > 0":      "PREV cannot stand inside another call",
		"LAST(1 + PREV(x)) > 0": "PREV cannot stand inside another call",
		"PREV(x, 1001) > 0":     "a whole number from 0 to 1000",
		"PREV(x, x) > 0":        "a whole number from 0 to 1000",
		"PREV() > 0":            "PREV takes a value",
	} {
		if _, err := engine.New(configOfQuery(recognizing("PATTERN (A B) DEFINE B AS " + condition))); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", condition, err, want)
		}
	}
}
