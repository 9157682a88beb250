package integration

import (
	"fmt"
	"strings"
	"testing"
)

const risingQuery = `id: rising
warmup: 1ms
sql: |
  WITH totals AS (SELECT ts, user, SUM(amount) OVER (PARTITION BY user ORDER BY ts ROWS 1 PRECEDING) AS total FROM events)
  SELECT * FROM totals MATCH_RECOGNIZE (
    PARTITION BY user ORDER BY ts MEASURES A.total AS low, B.total AS high
    PATTERN (A B) DEFINE B AS total > 100 * A.total)
`

func TestAQueryOfTwoStagesOutlastsAnEditASavepointAndOtherPartitions(t *testing.T) {
	const users = 6
	s := newPartitioned(t, "{id: other, sql: SELECT * FROM events WHERE amount < 0}", "time: {outOfOrderness: 0s}")
	s.start(3)
	s.wantReply("PUT", "/v1/rules/rising", strings.Replace(risingQuery, "BY user ORDER BY ts ROWS", "BY shop ORDER BY ts ROWS", 1), 400,
		`"line":4`, `"column":36`, "partitioned by user")
	s.wantChange("1 new", "PUT", "/v1/rules/rising", risingQuery)
	s.pay(10, users)
	s.pay(20, users)
	s.awaitEvents("rising", 2*users)
	s.wantReply("GET", "/v1/rules/rising/steps", "", 200, `"key":["user"]`, `"kind":"frames"`, `"reads":"stage 1"`)
	s.wantReply("GET", "/v1/rules/rising/keys/u1", "", 200, `"open":1`)

	edited := strings.Replace(risingQuery, "100 *", "5 *", 1)
	s.wantChange("2 kept", "PUT", "/v1/rules/rising", edited)
	s.savepoint("--server", s.httpURL)
	s.kill()
	s.start(2, "--from-savepoint", "state")
	s.pay(200, users)
	s.awaitRecords("rule=rising", users)
	s.wantReply("GET", "/v1/records", "", 200, `"data":{"user":"u1","low":30,"high":220}`)
	s.wantReply("POST", "/v1/backtest", edited, 200, fmt.Sprintf(`"matches":%d`, users))
	if _, reply := s.request("GET", "/v1/status", ""); strings.Contains(reply, "rising#") {
		t.Errorf("an inner part shows in %s", reply)
	}
}
