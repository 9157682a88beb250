package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

const (
	logRules = `
{id: twice, source: logs, key: host, pattern: [{begin: fails, times: 2, where: program == "sshd"}], skip: skipPastLastEvent, within: 1h}
---
{id: denied, source: trail, key: user, pattern: [{begin: calls, times: 3}], skip: skipPastLastEvent, within: 1h}
`
	logSources = `
  - {name: logs, subjects: logs.>, create: true, parse: syslog, redact: [pid], partitions: {count: 2, token: 2, by: host}, time: {outOfOrderness: 0s, idle: "off"}}
  - {name: trail, subjects: trail.>, create: true, eventsAt: Records, time: {outOfOrderness: 0s, idle: "off"}}`
)

func TestLinesAndDocumentsOnNATSAndHTTP(t *testing.T) {
	t.Parallel()
	dir := sourceFolder(t, logRules, logSources)
	server := natstest.Start(t)
	js, args := natstest.Connect(t, server.URL), []string{"--config", "cepd.yaml", "--nats", server.URL, "--checkpoint-interval", "1h"}
	at := time.Now().UTC().Add(-time.Minute)
	failure := func(host string) string {
		return at.Format(time.Stamp) + " " + host + " sshd[4711047]: Failed password"
	}
	calls := func(users ...string) string {
		for i, user := range users {
			users[i] = fmt.Sprintf(`{"ts":%d,"user":%q}`, at.Unix(), user)
		}
		return `{"Records":[` + strings.Join(users, ",") + "]}"
	}
	s := startServe(t, dir, args...)
	natstest.Publish(t, js, "logs.a", "<38>"+failure("a")+"\n", failure("a"))
	s.post("logs.b", failure("b"), "sshd[4711047] is no line of syslog")
	natstest.Publish(t, js, "trail.x", calls("ann", "ann", "bob"), calls(), calls("bob", "ann"))
	s.awaitRecords("kind=match", 2)
	s.awaitRecords("kind=invalid", 1)
	s.kill()

	// What came before the crash is replayed as syslog, though logfmt comes from now on.
	config := "rules: rules.yaml\nsources: " + strings.Replace(logSources, "parse: syslog", "format: logfmt", 1)
	if err := os.WriteFile(filepath.Join(dir, "cepd.yaml"), []byte(config), 0o600); err != nil {
		t.Fatal(err)
	}
	s = startServe(t, dir, args...)
	s.post("logs.b", fmt.Sprintf("ts=%d host=b program=sshd pid=4711047", at.Unix()))
	var receipt struct{ Stored int }
	s.call(http.MethodPost, "/v1/events?subject=trail.x&eventsAt=page.Records", `{"page":`+calls("bob", "cy")+"}", &receipt)
	s.awaitRecords("kind=match", 4)
	wantKeys(t, s.records("rule=twice"), "a", "b")
	wantKeys(t, s.records("rule=denied"), "ann", "bob")
	if _, all := s.request(http.MethodGet, "/v1/records", ""); strings.Contains(all, "4711047") || len(s.records("kind=invalid")) != 1 || receipt.Stored != 2 {
		t.Errorf("stored %d, and the records are %s", receipt.Stored, all)
	}

	for path, want := range map[string]string{
		"/v1/explain?rule=denied&key=bob":          `"kind":"match"`,
		"/v1/backtest?rule=denied":                 `"matches":2`,
		"/v1/events?subject=logs.a&eventsAt=items": "this source takes lines of text",
	} {
		if _, reply := s.request(http.MethodPost, path, ""); !strings.Contains(reply, want) {
			t.Errorf("%s answered %s; want %s", path, reply, want)
		}
	}

	// A new feature is filled from the documents in the stream.
	s.call(http.MethodPut, "/v1/rules/calls", "{id: calls, source: trail, key: user, feature: {over: 1h}, aggregate: {n: count()}}", new(any))
	s.awaitWarm("calls")
	if _, reply := s.request(http.MethodGet, "/v1/rules/calls/keys/ann", ""); !strings.Contains(reply, `"n":3`) {
		t.Errorf("the feature holds %s", reply)
	}
}
