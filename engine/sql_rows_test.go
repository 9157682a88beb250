package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/cepd/cepd/engine"
)

// A match of falls waits for its key's next row, or for the end of the input.
func TestRowsOfInnerQueriesAndMatches(t *testing.T) {
	const falls = " MATCH_RECOGNIZE (PARTITION BY k ORDER BY ts MEASURES A.x AS x, MATCH_ROWTIME() AS t PATTERN (A B+) DEFINE B AS x < PREV(x))"
	const peaks = "(SELECT k, MAX(x) AS x, TUMBLE_ROWTIME(ts, INTERVAL '1' SECOND) AS ts FROM events GROUP BY k, TUMBLE(ts, INTERVAL '1' SECOND))"
	var messages []engine.Message
	for i, row := range []struct {
		k string
		x int
	}{{"a", 9}, {"a", 8}, {"b", 7}, {"b", 6}, {"a", 10}, {"a", 5}, {"c", 1}} {
		data := fmt.Appendf(nil, `{"ts":%d,"k":%q,"x":%d,"u":{"k":1},"v":{"k":2}}`, epoch+1000*i, row.k, row.x)
		messages = append(messages, engine.Message{Data: data, Position: uint64(i + 1)})
	}
	for query, rows := range map[string]string{
		"SELECT COUNT(*) AS n FROM events" + falls + " GROUP BY TUMBLE(t, INTERVAL '1' DAY)":   `[{"n":3}]`,
		"SELECT COUNT(*) AS n FROM " + peaks + falls + " GROUP BY TUMBLE(t, INTERVAL '1' DAY)": `[{"n":3}]`,
		"SELECT x, LAG(x) OVER (PARTITION BY k ORDER BY t) AS before FROM events" + falls:      `[{"x":9,"before":null},{"x":7,"before":null},{"x":10,"before":9}]`,
		"SELECT COUNT(*) AS n, MAX(t) = TUMBLE_START(t, INTERVAL '1' SECOND) AS own FROM events" + falls +
			" GROUP BY TUMBLE(t, INTERVAL '1' SECOND)": `[{"n":1,"own":true},{"n":2,"own":true}]`,
		"SELECT COUNT(*) AS n, SUM(xs) AS xs FROM (SELECT * FROM events" + falls + ") MATCH_RECOGNIZE (ORDER BY t MEASURES SUM(x) AS xs, " +
			"MATCH_ROWTIME() AS u PATTERN (A+)) GROUP BY TUMBLE(u, INTERVAL '1' DAY)": `[{"n":1,"xs":26}]`,
		"SELECT * FROM events MATCH_RECOGNIZE (PARTITION BY u.k, v.k ORDER BY ts PATTERN (A{7}))":                              `[{"k":1,"v_k":2}]`,
		"SELECT k FROM events MATCH_RECOGNIZE (PARTITION BY u.k ORDER BY ts ALL ROWS PER MATCH PATTERN (A) DEFINE A AS x = 1)": `[{"k":"c"}]`,
		"SELECT MAX(n) AS most, SUM(n) AS n, SECOND(window_end) AS e FROM (SELECT window_start, window_end, COUNT(*) AS n FROM TABLE(TUMBLE(" +
			"TABLE events, DESCRIPTOR(ts), INTERVAL '4' SECOND)) GROUP BY k, window_start, window_end) GROUP BY window_start, window_end": `[{"most":2,"n":4,"e":24},{"most":2,"n":3,"e":28}]`,
		"SELECT SECOND(t) AS t FROM events" + falls: `[{"t":24},{"t":26},{"t":26}]`,
	} {
		var want []map[string]any
		must(t, json.Unmarshal([]byte(rows), &want))
		checkAgainstTwin(t, rand.New(rand.NewPCG(1, 19)), query, messages, want)
	}
}

func TestAMatchOverARulesRecordsReachesItsReaderBeforeTheInputEnds(t *testing.T) {
	var messages []engine.Message
	for i, x := range []int{9, 8, 10, 5} {
		messages = append(messages, engine.Message{Data: fmt.Appendf(nil, `{"ts":%d,"x":%d}`, epoch+1000*i, x), Position: uint64(i + 1)})
	}
	const query = "SELECT COUNT(*) AS n FROM input MATCH_RECOGNIZE (ORDER BY _time MEASURES MATCH_ROWTIME() AS t PATTERN (A B+) " +
		"DEFINE B AS top < PREV(top)) GROUP BY TUMBLE(t, INTERVAL '1' DAY)"
	for _, input := range []string{
		`pattern: [{begin: a, where: x > 0}], emit: {top: a.x}`,
		`window: {tumbling: 1s}, aggregate: {top: max(x)}`,
	} {
		f := newFeeder(t, configOf(t, fmt.Sprintf("{id: input, report: false, %s}\n---\n{id: q, sql: %q}", input, query)))
		records, err := f.Process(messages)
		must(t, err)
		if got := pick(t, append(records, f.End()...), "data"); got != `{"n":2}` {
			t.Errorf("over %s, the rows are\n%s", input, got)
		}
	}
}
