package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestAQueryOverTheHistoryOfPartitions(t *testing.T) {
	const seen = "{id: seen, key: user, feature: {over: 1h}, aggregate: {count: count()}}"
	s := newPartitioned(t, seen, "time: {outOfOrderness: 0s, idle: off}, redact: [pin]")
	s.start(3)
	publish := func(user string, second int) {
		natstest.Publish(t, s.js, "events.shop."+user, fmt.Sprintf(`{"ts":%d,"user":%q,"pin":"s3cret"}`, 1_700_000_040+second, user))
	}
	for i, user := range []string{"a", "b", "c", "d", "a"} {
		publish(user, i)
	}
	later := time.Now().Format(time.RFC3339Nano)
	publish("a", 70)
	publish("a", 5)
	natstest.Publish(t, s.js, "events.shop.a", "junk")

	const minute = "TUMBLE(ts, INTERVAL '1' MINUTE)"
	const byUser = "SELECT user, COUNT(*) AS n FROM events GROUP BY user, " + minute
	for _, c := range []struct {
		query, args  string
		code         int
		rows, stderr string
	}{
		{byUser, "", 0, "a,1 a,2 b,1 c,1 d,1 user,n", "8 events, 5 rows, 1 late, 1 invalid\nThe last row is of windows"},
		{byUser, "--end last-event", 0, "a,2 b,1 c,1 d,1 user,n", "they would give 1 row."},
		{byUser, "--since " + later, 0, "a,1 user,n", "lack the events before that"},
		{"SELECT COUNT(*) AS n FROM events GROUP BY " + minute, "", 0, "1 5 n", "cannot be saved as a rule"},
		{"SELECT feature('seen').count AS n FROM events", "--since " + later, 0, "2 n", ""},
		{"SELECT LOWER(pin) AS p, * FROM events WHERE user = 'b'", "", 0, "[redacted],1700000041,b,[redacted] p,ts,user,pin", ""},
		{"SELECT pin + 1 AS p FROM events WHERE user = 'b'", "", 0, `"" p`, "An expression failed 1 time"},
		{"SELECT user,\n nope(1) FROM events", "", 1, "", "query:2:2: unknown function NOPE\n   nope(1) FROM events\n   ^"},
	} {
		o := runToEnd(t, s.dir, "", append([]string{"sql", c.query, "-o", "csv", "--server", s.httpURL}, strings.Fields(c.args)...)...)
		rows := strings.Join(slices.Sorted(strings.FieldsSeq(o.stdout)), " ")
		if o.code != c.code || rows != c.rows || !strings.Contains(o.stderr, c.stderr) || strings.Contains(o.stderr, "s3cret") {
			t.Errorf("%s %s: got %d, %s and\n%s\nwant %d, %s and %q", c.query, c.args, o.code, rows, o.stderr, c.code, c.rows, c.stderr)
		}
	}
	s.wantReply("POST", "/v1/sql?limit=4", byUser, 200, `"rows":4,"open":0,"incomplete":true`, "its limit of 4 rows")
	s.wantReply("POST", "/v1/sql?limit=5", byUser, 200, `"rows":5,"open":1,"incomplete":false`)
	s.wantReply("POST", "/v1/sql?plan=true", byUser, 200, `"columns":["user","n"],"plan":"stage 1: window`)
	s.wantReply("POST", "/v1/sql?source=other", byUser, 400, "unknown source")
	// A query that is saved now did not exist for any of these events.
	s.wantReply("PUT", "/v1/rules/q", "sql: SELECT * FROM (SELECT user, n, LAG(n) OVER (PARTITION BY user ORDER BY t) FROM ("+
		strings.Replace(byUser, "user,", "user, TUMBLE_ROWTIME(ts, INTERVAL '1' MINUTE) AS t,", 1)+"))", 200, `"state":"new"`)
	s.wantReply("POST", "/v1/explain?rule=q&key=a", "", 200, `"matches":0`)
	if records := s.records("kind=match"); len(records) > 0 {
		t.Errorf("the queries have published %v", records)
	}
}
