package main

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"
)

func ruleFile(key, where string, times int) *fstest.MapFile {
	return textFile(fmt.Sprintf("id: r\nkey: %q\npattern: [{begin: hit, times: %d, where: %q}]\nwithin: 1m\ntimeouts: false", key, times, where))
}

func textFile(lines ...string) *fstest.MapFile {
	return &fstest.MapFile{Data: []byte(strings.Join(lines, "\n") + "\n")}
}

func logsAndRules() fstest.MapFS {
	var ahead []string
	for i := range 40 {
		ahead = append(ahead, fmt.Sprintf(`{"ts":%d}`, 1767225600+i))
	}
	ahead[2] = `{"ts":1769817600}`
	const denied = `{"eventTime":"2026-01-01T10:00:00Z","errorCode":"AccessDenied","userIdentity":{"userName":"builder"}}`
	return fstest.MapFS{
		"any.yaml":    ruleFile("_time", "true", 1),
		"ssh.yaml":    ruleFile("extract(message, `from (\\S+)`)", `program == "sshd"`, 2),
		"probe.yaml":  ruleFile("ip", "status == 404", 2),
		"slow.yaml":   ruleFile("host", `ms > 500 && msg == "slow query"`, 1),
		"denied.yaml": ruleFile("userIdentity.userName", `errorCode == "AccessDenied"`, 2),
		"scan.yaml":   ruleFile("id.orig_h", `conn_state == "REJ" && id.resp_p < 1024`, 2),
		"paid.yaml":   textFile("id: r\nkey: tx\npattern: [{begin: paid, where: status == 'pay'}, {notFollowedBy: receipt, where: channel != nil}]\nwithin: 10s"),
		"syslog.yaml": textFile("sources: [{parse: syslog, time: {year: 2025}}]"),
		"both.yaml":   textFile("sources: [{parse: syslog, format: logfmt}]"),
		"auth.log.1":  textFile("Dec 31 23:59:50 gate sshd[411]: Failed password for root from 203.0.113.7 port 4022 ssh2"),
		"auth.log":    textFile("-- Boot --", "Jan  1 00:00:05 gate sshd[413]: Failed password for admin from 203.0.113.7 port 4023 ssh2"),
		"access.log": textFile(`203.0.113.7 - - [01/Jan/2026:10:00:00 +0100] "GET /admin HTTP/1.1" 404 153 "-" "probe/1.0 (\"x\")"`,
			`198.51.100.2 - ann [01/Jan/2026:10:00:01 +0100] "POST /cart HTTP/2.0" 200 -`,
			`203.0.113.7 - - [01/Jan/2026:10:00:02 +0100] "\x16\x03" 404 153 "-" "-"`),
		"app.log":    textFile(`ts=2026-01-01T10:00:00Z host=db1 msg="slow query" ms=812`, `ts=2026-01-01T10:00:01Z host=db2 msg=ok ms=3`),
		"klog.log":   textFile("E0229 10:00:00.5 failed"),
		"trail.json": textFile(`{"meta":{"ids":[1]},"Records":[` + denied + "," + denied + "]}"),
		"conn.log": textFile(`#separator \x09`, "#fields\tts\tid.orig_h\tid.resp_p\tconn_state", "#types\ttime\taddr\tport\tstring",
			"1767225600.120000\t192.0.2.9\t22\tREJ", "1767225601.450000\t192.0.2.9\t23\tREJ"),
		"orders.csv":   textFile("1,pay,t1,1767225600", "2,pay,t2,1767225601"),
		"receipts.csv": textFile("t1,card,1767225603"),
		"more.csv":     textFile("3,pay,t3,1767225602"),
		"empty.csv":    textFile(),
		"search.json":  textFile(`{"hits":{"hits":[{"_source":{"@timestamp":1767225600}}]}}`),
		"deep.json":    textFile(strings.Repeat("[", 100) + `{"Records":[{"ts":1767225600}]}` + strings.Repeat("]", 100)),
		"install.log":  textFile("2026-01-01 10:00:00+01 mac installd[1]: a", "2026-01-01 10:00:00.500000-0800  localhost kernel[0]: b"),
		"redact.yaml":  textFile("sources: [{redact: [userIdentity.userName]}]"),
		"headed.csv":   textFile("tx,channel,ts", "t2,card,1767225603"),
		"epochs.jsonl": textFile(`{"ts":"1.7672256E12"}`, `{"ts":"1.767225600123e+09"}`, `{"ts":"\/Date(1767225601000+0100)\/"}`),
		"ahead.jsonl":  textFile(ahead...),
	}
}

func TestLogsAsTheyCome(t *testing.T) {
	inFolderWith(t, logsAndRules())
	for _, c := range []struct{ args, keys, says string }{
		{"ssh.yaml --parse syslog --time-year 2025 auth.log.1 auth.log", "203.0.113.7", "line 1 of auth.log: not syslog"},
		{"any.yaml --parse syslog --time-year 2026 auth.log auth.log.1", "2025-12-31T23:59:50Z 2026-01-01T00:00:05Z", ""},
		{"any.yaml --config syslog.yaml auth.log.1", "2025-12-31T23:59:50Z", ""},
		{"slow.yaml --config syslog.yaml --format logfmt app.log", "db1", ""},
		{"probe.yaml --parse access access.log", "203.0.113.7", "0 invalid"},
		{"denied.yaml --events-at Records --time-field eventTime trail.json", "builder", "2 events"},
		{"scan.yaml --format zeek conn.log", "192.0.2.9", ""},
		{"paid.yaml --columns order,status,tx,ts --columns tx,channel,ts orders.csv receipts.csv", "t2", ""},
		{"paid.yaml --columns order,status,tx,ts --columns= orders.csv headed.csv", "t1", ""},
		{"paid.yaml --columns order,status --columns tx,ts orders.csv", "t1 t2", ""},
		{"paid.yaml --columns order,status,tx --columns ts orders.csv more.csv", "t1 t2 t3", "0 invalid"},
		{"paid.yaml --columns order,status --columns tx,ts orders.csv more.csv empty.csv", "t1 t2 t3", "0 invalid"},
		{"any.yaml --events-at hits.hits --time-field _source.@timestamp search.json", "2026-01-01T00:00:00Z", ""},
		{"any.yaml --parse syslog install.log", "2026-01-01T09:00:00Z 2026-01-01T18:00:00.5Z", ""},
		{`any.yaml --parse ^.(?P<ts>\d+\s\S+) --time-format 0102_15:04:05 --time-field replace(ts,"\u0020","_") --time-year 2024 klog.log`, "2024-02-29T10:00:00.5Z", ""},
		{"any.yaml epochs.jsonl", "2026-01-01T00:00:00Z 2026-01-01T00:00:00.123Z 2026-01-01T00:00:01Z", ""},
		{"probe.yaml ahead.jsonl", "", "line 3 of ahead.jsonl is dated 2026-01-31T00:00:00Z, ahead of 37 events"},

		{"any.yaml auth.log.1", "", "--parse syslog"},
		{"any.yaml --parse syslog auth.log.1", "", "--time-year"},
		{"any.yaml access.log", "", "--parse access"},
		{"any.yaml app.log", "", "--format logfmt"},
		{"any.yaml conn.log", "", "--format zeek"},
		{"any.yaml klog.log", "", "--parse"},
		{"any.yaml --format text klog.log", "", "--time-mode ingestion"},
		{"any.yaml trail.json", "", "--events-at Records"},
		{"any.yaml --max-event-bytes 100 trail.json", "", "--events-at Records"},
		{"any.yaml --events-at records trail.json", "", "no list records"},
		{"any.yaml --events-at Records --parse syslog trail.json", "", "does not go with"},
		{"any.yaml --events-at Records deep.json", "", "nested over"},
		{"any.yaml --parse nginx access.log", "", "named groups"},
		{"any.yaml --format syslog auth.log", "", "--parse syslog"},
		{"any.yaml --parse syslog --format csv auth.log", "", "no other format"},
		{"any.yaml --config both.yaml auth.log", "", "both.yaml:1:"},
	} {
		_, stdout, stderr := cepd(t, "run --rules "+c.args, "")
		var keys []string
		for line := range strings.Lines(stdout) {
			var r struct{ Kind, Key string }
			if json.Unmarshal([]byte(line), &r) == nil && r.Kind == "match" {
				keys = append(keys, r.Key)
			}
		}
		if strings.Join(keys, " ") != c.keys || !strings.Contains(stderr, c.says) {
			t.Errorf("cepd run --rules %s: matched %q and said %q; want %q and %q", c.args, keys, stderr, c.keys, c.says)
		}
	}
}

func TestADocumentTakenForAnEventKeepsItsSecrets(t *testing.T) {
	inFolderWith(t, logsAndRules())
	_, stdout, _ := cepd(t, "run --rules any.yaml --config redact.yaml trail.json", "")
	if strings.Contains(stdout, "builder") || !strings.Contains(stdout, "AccessDenied") {
		t.Errorf("got %s, want the document without its user names", stdout)
	}
}

func TestSQLAndExplainReadLogs(t *testing.T) {
	files := logsAndRules()
	files["q.sql"] = textFile("SELECT ip, COUNT(*) AS n FROM TABLE(TUMBLE(TABLE events, DESCRIPTOR(ts), INTERVAL '1' MINUTE)) WHERE status = 404 GROUP BY ip, window_start, window_end")
	inFolderWith(t, files)
	for args, want := range map[string]string{
		"sql q.sql --parse access access.log":                                    `{"ip":"203.0.113.7","n":2}`,
		"explain --rules probe.yaml --key 203.0.113.7 --parse access access.log": `#3  {"ip":"203.0.113.7"`,
	} {
		if code, stdout, stderr := cepd(t, args, ""); code != 0 || !strings.Contains(stdout, want) {
			t.Errorf("cepd %s: exit %d, %q and %q; want %q", args, code, stdout, stderr, want)
		}
	}
}
