package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

// alerts returns every page of the alerts that a query picks.
func (s *service) alerts(query string) (all []api.Alert) {
	s.t.Helper()
	for after := ""; ; {
		var page api.AlertPage
		s.call(http.MethodGet, "/v1/alerts?after="+after+"&"+query, "", &page)
		all, after = append(all, page.Alerts...), page.Next
		if after == "" {
			return all
		}
	}
}

// awaitAlerts waits until a query picks just the alerts of these keys, in order. A silenced one is given as (KEY).
func (s *service) awaitAlerts(query string, want ...string) (alerts []api.Alert) {
	s.t.Helper()
	eventually(s.t, func() error {
		alerts = s.alerts(query)
		var got []string
		for _, a := range alerts {
			key := strings.Trim(string(a.Key), `"`)
			if a.Silenced {
				key = "(" + key + ")"
			}
			got = append(got, key)
		}
		if !slices.Equal(got, want) {
			return fmt.Errorf("the alerts are %v, want %v", got, want)
		}
		return nil
	})
	return alerts
}

// runClient runs a command against the service, and returns its standard output.
func (s *service) runClient(args ...string) string {
	s.t.Helper()
	o := runToEnd(s.t, s.t.TempDir(), "", append(args, "--server", s.httpURL)...)
	if o.code != 0 {
		s.t.Fatalf("cepd %v: exit %d with %s", args, o.code, o.stderr)
	}
	return strings.TrimSpace(o.stdout)
}

// awaitRecords waits until a webhook has had just these records, each given as KIND/KEY.
// One that was sent twice in a row, as after a crash, stands once.
func (h *webhook) awaitRecords(t *testing.T, want ...string) {
	t.Helper()
	eventually(t, func() error {
		var got []string
		for _, d := range h.deliveries() {
			var r storedRecord
			if err := json.Unmarshal([]byte(d.body), &r); err != nil {
				return err
			}
			got = append(got, r.Kind+"/"+r.Key)
		}
		if !slices.Equal(slices.Compact(got), want) {
			return fmt.Errorf("the webhook has had %v, want %v", got, want)
		}
		return nil
	})
}

const downRule = `
id: down
description: The host has said that it is down.
key: user
pattern: [{begin: it, where: type == "down"}]
resolve: type == "up"
message: "{{key}} is down"
labels: {severity: page}
emit: {who: it.user}
`

func TestAlertsOfAllPartitionsAreListedAndSilencedThroughATakeover(t *testing.T) {
	t.Parallel()
	server, hook := natstest.Start(t), startWebhook(t)
	natstest.CreateStream(t, natstest.Connect(t, server.URL), "IN", "events.>")
	dir := folderWith(t, map[string]string{"rules.yaml": downRule, "cepd.yaml": fmt.Sprintf(`
rules: rules.yaml
sources: [{name: events, subjects: [events.>], time: {outOfOrderness: 0s, idle: "off"}, partitions: {count: 4, token: 2, by: user}}]
sinks: [{name: hook, url: %q}]
`, hook.url)})
	a := startNode(t, dir, server.URL, "a")
	b := startNode(t, dir, server.URL, "b")
	awaitShare(t, a, b)
	if a.status().Sinks[0].Node != a.name {
		a, b = b, a
	}
	at := time.Now().Add(-time.Minute)
	send := func(through *node, user, kind string) {
		at = at.Add(time.Second)
		through.post("events."+user, userEvent(user, kind, at))
	}
	send(a, "h0", "down")
	hook.awaitRecords(t, "match/h0")
	id := b.runClient("silence", "--label", "severity=page", "--for", "1h")
	for _, user := range []string{"h1", "h2", "h3", "h4"} {
		send(b, user, "down")
	}
	all := []string{"(h4)", "(h3)", "(h2)", "(h1)", "(h0)"}
	a.awaitAlerts("limit=2", all...)
	if got := b.awaitAlerts("rule=down&key=h3", "(h3)")[0]; got.Message != "h3 is down" || string(got.Data) != `{"who":"h3"}` || got.Labels["severity"] != "page" {
		t.Errorf("got %+v", got)
	}
	natstest.WaitFor(t, "four to be passed over", func() bool { return b.status().Sinks[0].Silenced == 4 })

	a.stop()
	awaitShare(t, b)
	b.awaitAlerts("", all...)
	for _, user := range []string{"h0", "h1", "h2", "h3"} {
		send(b, user, "up")
	}
	b.awaitRecords("kind=resolved", 4)
	if got := b.records("key=h1"); len(got) != 2 || got[0].Kind != "match" || got[1].Kind != "resolved" {
		t.Errorf("the records of a key are %+v", got)
	}
	if table := b.runClient("alerts"); !strings.Contains(table, "silenced  h4 is down") || !strings.HasSuffix(table, "1 alert is firing, 1 silenced") {
		t.Errorf("cepd alerts says:\n%s", table)
	}
	b.runClient("silence", "end", id)
	hook.awaitRecords(t, "match/h0", "resolved/h0", "match/h4")
}

func TestAlertsShowNoSecretAndCannotBeAskedForOne(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{
		"rules.yaml": downRule + "---\n{id: trial, shadow: true, key: type, pattern: [{begin: it}], resolve: 'false'}",
		"cepd.yaml":  "rules: rules.yaml\nsources: [{name: events, redact: user}]",
	})
	s := startLive(t, dir, "--config", "cepd.yaml")
	s.post("", userEvent("secret-1", "down", time.Now()), userEvent("secret-2", "down", time.Now()))
	s.awaitAlerts("limit=1", "[redacted]", "[redacted]")
	s.awaitAlerts("key=[redacted]", "[redacted]", "[redacted]")
	s.awaitAlerts("rule=trial", "down")
	for _, path := range []string{"/v1/alerts", "/v1/alerts?limit=1", "/v1/records?key=[redacted]"} {
		if _, reply := s.request(http.MethodGet, path, ""); strings.Contains(reply, "secret") || !strings.Contains(reply, "[redacted]") {
			t.Errorf("%s: %s", path, reply)
		}
	}
	if alerts, records := s.alerts("key=secret-1"), s.records("key=secret-1"); len(alerts)+len(records) > 0 {
		t.Errorf("a guess was confirmed: %+v %+v", alerts, records)
	}
}
