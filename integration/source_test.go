package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// serveSources starts cepd with rules and a YAML list of sources.
func serveSources(t *testing.T, rules, sources string, args ...string) *service {
	t.Helper()
	return startServe(t, sourceFolder(t, rules, sources), append(args, "--config", "cepd.yaml")...)
}

func sourceFolder(t *testing.T, rules, sources string) string {
	return folderWith(t, map[string]string{"rules.yaml": rules, "cepd.yaml": "rules: rules.yaml\nsources: " + sources + "\n"})
}

func TestDedupeDropsAndCountsRetries(t *testing.T) {
	t.Parallel()
	dir := sourceFolder(t, everyRule, `[{name: events, dedupe: {by: id, for: 10m}, time: {outOfOrderness: 0s, idle: "off"}}]`)
	start := time.Now().Add(-time.Hour)
	at := func(minute int, user, id string) string {
		return fmt.Sprintf(`{"ts":%d,"user":%q,"id":%s}`, start.Add(time.Duration(minute)*time.Minute).UnixMilli(), user, id)
	}
	s := startServe(t, dir, "--config", "cepd.yaml")
	s.post("", at(0, "first", "1"), at(0, "retry", "1"), at(1, "no id", "null"), at(2, "no id again", "null"), at(0, "slow retry", "1"))
	s.awaitPosition(5)
	var status struct {
		Sources []struct{ Duplicates, Late int }
	}
	s.call(http.MethodGet, "/v1/status", "", &status)
	if status.Sources[0].Duplicates != 2 || status.Sources[0].Late != 0 {
		t.Errorf("%+v", status)
	}
	s.stop()

	s = startServe(t, dir, "--config", "cepd.yaml")
	s.post("", at(3, "retry after a restart", "1"), at(11, "other", "2"), at(12, "reused", "1"))
	s.awaitPosition(8)
	wantKeys(t, s.records(""), "first", "no id", "no id again", "other", "reused")
}

func TestRedactedFieldsAreReadByRulesAndShownNowhere(t *testing.T) {
	t.Parallel()
	const secret = "4111111111111111"
	hook := startWebhook(t)
	s := serveSources(t, `
id: twice
key: card.number
pattern:
  - {begin: first, where: 'card.number startsWith "4111"'}
  - {followedBy: second}
within: 1m
emit: {card: first.card, number: second.card.number, whole: first, brand: first.card.brand}
---
id: mistyped
pattern: [{begin: it, where: int(card.number + "x") > 1}]
---
id: counted
key: card.number
window: {count: 2}
aggregate: {seen: collect(card.number), newest: last(card), total: sum(card.number)}
`, fmt.Sprintf(`[{name: events, redact: [card.number], time: {outOfOrderness: 0s, idle: "off"}}]
sinks: [{name: all, url: %q, kinds: [match, timeout, late, invalid]}]`, hook.url))
	start := time.Now().Add(-time.Hour)
	card := func(minute int, number string) string {
		return fmt.Sprintf(`{"ts":%d,"card":{"number":%q,"brand":"visa"}}`, start.Add(time.Duration(minute)*time.Minute).UnixMilli(), number)
	}
	natstest.Publish(t, natstest.Connect(t, s.natsURL), "events.pay",
		card(0, secret), card(0, "5500"), card(0, secret), card(5, "5501"), card(1, secret),
		`{"card":{"number":"`+secret+`"}}`, `{"card":{"number":"`+secret, `{"card":{"number":`+secret+`x}}`)
	s.awaitPosition(8)
	s.awaitSink(0, 7, 0)
	for query, want := range map[string]int{"kind=match&rule=twice": 1, "rule=counted": 1, "kind=timeout": 1, "kind=late": 1, "kind=invalid": 3} {
		if got := s.records(query); len(got) != want {
			t.Errorf("%s: got %+v, want %d", query, got, want)
		}
	}
	wantKeys(t, s.records("kind=match&rule=twice"), "[redacted]")
	_, records := s.request(http.MethodGet, "/v1/records", "")
	_, status := s.request(http.MethodGet, "/v1/status", "")
	if !strings.Contains(records, `"brand":"visa"`) || !strings.Contains(status, `"lastError"`) {
		t.Errorf("too little is shown in %s and %s", records, status)
	}
	s.stop()
	for where, text := range map[string]string{"records": records, "status": status, "log": s.output.String(), "sink": fmt.Sprint(hook.deliveries())} {
		if strings.Contains(text, secret[:8]) {
			t.Errorf("the number shows in the %s: %s", where, text)
		}
	}
}

func TestStallAfterStopsTimeUntilEventsComeAgain(t *testing.T) {
	t.Parallel()
	rules := strings.Replace(unpaidRule, "1s", "2s", 1)
	// The second source has no stallAfter, and so shows when the first would have fired.
	s := serveSources(t, rules+"source: events\n---"+strings.Replace(rules, "unpaid", "control", 1)+"source: control\n", `
  - {name: events, time: {outOfOrderness: 0s, idle: 100ms, stallAfter: 500ms}}
  - {name: control, subjects: events.>, time: {outOfOrderness: 500ms, idle: 100ms}}`)
	start := time.Now()
	s.post("events.shop", userEvent("ann", "order", start), userEvent("bob", "order", start))
	s.awaitRecords("rule=control", 2)
	if stalled := s.records("kind=stalled"); len(stalled) != 1 || stalled[0].Source != "events" {
		t.Fatalf("got %+v", stalled)
	}
	wantKeys(t, s.records("rule=unpaid"))

	s.post("events.shop", userEvent("ann", "paid", start.Add(1900*time.Millisecond)), userEvent("eve", "visit", time.Now()))
	s.awaitRecords("kind=stalled", 2)
	wantKeys(t, s.records("rule=unpaid"), "bob")
}

func TestSubjectsOfSeveralStreamsAreLanesOfOneSource(t *testing.T) {
	t.Parallel()
	server := natstest.Start(t)
	js := natstest.Connect(t, server.URL)
	natstest.CreateStream(t, js, "ORDERS", "orders.>")
	natstest.CreateStream(t, js, "PAYMENTS", "payments.>", "refunds.>")
	dir := sourceFolder(t, `
id: paid
key: user
pattern:
  - {begin: order, where: _subject == "orders.eu"}
  - {next: payment, where: _subject == "payments.card"}
within: 1h
`, `[{name: shop, subjects: [orders.>, payments.>], time: {outOfOrderness: 0s, idle: 1h}}]`)
	start := time.Now().Add(-time.Hour)
	at := func(user string, minute int) string {
		return userEvent(user, "", start.Add(time.Duration(minute)*time.Minute))
	}
	natstest.Publish(t, js, "orders.eu", at("before the start", 0))
	s := startServe(t, dir, "--config", "cepd.yaml", "--nats", server.URL)
	natstest.Publish(t, js, "payments.card", at("before the start", 1), at("ann", 3), at("bob", 20), at("nobody", 30))
	natstest.Publish(t, js, "refunds.card", at("ann", 2))
	s.awaitPosition(4)
	natstest.Publish(t, js, "orders.eu", at("ann", 1), at("nobody else", 10)) // far behind the payments, and not late
	s.awaitPosition(6)
	wantKeys(t, s.records(""), "ann")
	s.stop()

	natstest.Publish(t, js, "orders.eu", at("bob", 15), at("nobody else", 25))
	s = startServe(t, dir, "--config", "cepd.yaml", "--nats", server.URL)
	s.awaitPosition(8)
	wantKeys(t, s.records(""), "ann", "bob")
}

const escalationRules = pairRule + `source: events
---
id: repeat-offender
source: alerts
key: event.key
pattern: [{begin: alerts, times: 2, where: rule == "pair"}]
within: 1h
`

func TestRulesReadOtherRulesRecords(t *testing.T) {
	t.Parallel()
	s := serveSources(t, escalationRules, `[{name: events}, {name: alerts, stream: CEP, subjects: cep.match.pair}]`,
		"--out-of-orderness", "0s", "--idle", "off")
	now := time.Now()
	for i, user := range []string{"ann", "bob", "ann"} {
		at := now.Add(time.Duration(i-3) * time.Second)
		s.post("", userEvent(user, "a", at), userEvent(user, "b", at))
	}
	got := s.awaitRecords("rule=repeat-offender", 1)
	pairs := s.records("kind=match&rule=pair")
	wantKeys(t, got, "ann")
	var events struct{ Alerts []storedRecord }
	if err := json.Unmarshal(got[0].Events, &events); err != nil || len(events.Alerts) != 2 || events.Alerts[1].ID != pairs[2].ID || got[0].Time != pairs[2].Time {
		t.Fatalf("%v: %+v", err, got)
	}
}

func TestRulesThatWouldReadTheirOwnRecordsAreRefused(t *testing.T) {
	t.Parallel()
	dir := sourceFolder(t, escalationRules, `[{name: events}, {name: alerts, stream: CEP, subjects: cep.match.*}]`)
	p := startProcess(t, dir, "serve", "--config", "cepd.yaml", "--http", "127.0.0.1:0", "--nats-listen", "127.0.0.1:0")
	p.awaitOutput(`alerts -> alerts`)
	if p.exitCode() != 1 {
		t.Fatalf("exit %d", p.exitCode())
	}
}

func TestStructuredCloudEventsNeedNoSetting(t *testing.T) {
	t.Parallel()
	s := serveSources(t, `
id: large
key: subject
pattern: [{begin: it, where: type == "com.example.paid" && data.amount > 100}]
`, `[{name: events, dedupe: {by: 'source + " " + id', for: 10m}, time: {outOfOrderness: 0s, idle: "off"}}]`)
	cloudEvent := func(second int, subject string, amount int) string {
		return fmt.Sprintf(`{"specversion":"1.0","id":"%d","source":"/shop","type":"com.example.paid","subject":%q,`+
			`"time":"2026-03-01T10:00:0%[1]dZ","data":{"amount":%[3]d}}`, second, subject, amount)
	}
	natstest.Publish(t, natstest.Connect(t, s.natsURL), "events.cloud", cloudEvent(0, "ann", 200), cloudEvent(0, "ann", 200))
	s.postAs(http.Header{"Content-Type": {"application/cloudevents+json"}}, cloudEvent(1, "bob", 200))
	s.postAs(http.Header{"Content-Type": {"application/cloudevents-batch+json"}}, "["+cloudEvent(2, "eve", 1)+","+cloudEvent(3, "eve", 1)+"]")
	s.awaitPosition(5)
	wantKeys(t, s.records(""), "ann", "bob")
}

func TestBinaryCloudEventsAreReadFromHeaders(t *testing.T) {
	t.Parallel()
	s := serveSources(t, `
id: large
key: _headers["ce-subject"]
pattern: [{begin: it, where: '_headers["ce-type"] == "com.example.paid" && amount > 100'}]
`, `[{name: events, dedupe: {by: '_headers["ce-id"]', for: 10m}, time: {field: '_headers["ce-time"]', outOfOrderness: 0s, idle: "off"}}]`)
	js := natstest.Connect(t, s.natsURL)
	for _, id := range []int{0, 0, 1} {
		if _, err := js.PublishMsg(t.Context(), &nats.Msg{Subject: "events.cloud", Header: binaryHeaders(id), Data: []byte(`{"amount":200}`)}); err != nil {
			t.Fatal(err)
		}
	}
	s.awaitPosition(3)
	got := s.records("")
	wantKeys(t, got, "user0", "user1")
	if got[0].Time != "2026-03-01T10:00:00Z" || !strings.Contains(string(got[0].Events), `"ce-id":"0"`) {
		t.Fatalf("%+v", got)
	}
}

func TestBinaryCloudEventsComeOverHTTP(t *testing.T) {
	t.Parallel()
	s := serveSources(t, `
id: paid
key: _headers["ce-subject"]
pattern: [{begin: it, where: '_headers["ce-type"] == "com.example.paid"'}]
`, `[{name: events, time: {outOfOrderness: 0s, idle: "off"}}]`)
	encoded, other := binaryHeaders(0), binaryHeaders(2)
	encoded["ce-subject"], other["ce-type"] = []string{"Zo%C3%AB"}, []string{"com.example.other"}
	s.postAs(encoded, `{"amount":200}`)
	s.postAs(binaryHeaders(1), "")
	s.postAs(other, "")
	s.awaitPosition(3)
	wantKeys(t, s.records(""), "Zoë", "user1")
}

func binaryHeaders(id int) map[string][]string {
	return map[string][]string{
		"ce-specversion": {"1.0"}, "ce-id": {fmt.Sprint(id)}, "ce-source": {"/shop"}, "ce-type": {"com.example.paid"},
		"ce-subject": {fmt.Sprint("user", id)}, "ce-time": {fmt.Sprintf("2026-03-01T10:00:0%dZ", id)}, "Content-Type": {"application/json"},
	}
}

// postAs stores events through the API, with headers.
func (s *service) postAs(header http.Header, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, s.httpURL+"/v1/events", strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	request.Header = header
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		s.t.Fatal(err)
	}
	response.Body.Close()
	if response.StatusCode != http.StatusOK {
		s.t.Fatalf("POST /v1/events: %s", response.Status)
	}
}
