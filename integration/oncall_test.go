package integration

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// ends returns the annotations of the alerts of a rule and key that Alertmanager has told its receiver are resolved.
func ends(notified *webhook, rule, key string) (annotations []map[string]string) {
	for _, d := range notified.deliveries() {
		var got struct {
			Alerts []struct {
				Status              string
				Labels, Annotations map[string]string
			}
		}
		_ = json.Unmarshal([]byte(d.body), &got) // a body that is no notification has no alerts
		for _, a := range got.Alerts {
			if a.Status == "resolved" && a.Labels["alertname"] == rule && a.Labels["key"] == key {
				annotations = append(annotations, a.Annotations)
			}
		}
	}
	return annotations
}

// onCall is a service with a real Alertmanager, and a clock of events that only the test moves.
type onCall struct {
	*service
	t        *testing.T
	dir      string
	manager  *alertmanager
	notified *webhook
	at       time.Time
}

func newOnCall(t *testing.T, settings string) *onCall {
	t.Parallel()
	c := &onCall{t: t, notified: startWebhook(t), at: time.Now().Add(-48 * time.Hour).Truncate(time.Hour)}
	c.manager = startAlertmanager(t, c.notified)
	c.dir = folderWith(t, map[string]string{"cepd.yaml": fmt.Sprintf(`
http: {publicUrl: "https://cepd.example"}
sinks:
  - {name: pager, url: "http://%s", format: alertmanager}
%s`, c.manager.address, settings)})
	c.start()
	return c
}

func (c *onCall) start(args ...string) {
	c.service = startLive(c.t, c.dir, append(args, "--config", "cepd.yaml")...)
}

func (c *onCall) send(after time.Duration, user, kind string) {
	c.at = c.at.Add(after)
	c.post("", userEvent(user, kind, c.at))
}

func (c *onCall) change(method, path, body string) {
	c.t.Helper()
	c.call(method, path, body, &struct{}{})
}

// awaitPage waits until Alertmanager has just one alert, and has sent a notification of it that no earlier call has seen.
func (c *onCall) awaitPage(rule, key string) shownAlert {
	c.t.Helper()
	shown := c.manager.awaitActive(rule + "/" + key)[0]
	natstest.WaitFor(c.t, "a notification", func() bool {
		return slices.ContainsFunc(c.notified.deliveries(), func(d delivery) bool { return strings.Contains(d.body, shown.Annotations["record"]) })
	})
	return shown
}

// awaitEnd waits for the notification of an end, which may pass for good news only if the key has recovered.
func (c *onCall) awaitEnd(rule, key, reason string) {
	c.t.Helper()
	var told map[string]string
	natstest.WaitFor(c.t, "an end with the reason "+reason, func() bool {
		all := ends(c.notified, rule, key)
		if len(all) > 0 {
			told = all[len(all)-1]
		}
		return told["reason"] == reason
	})
	if strings.HasPrefix(told["summary"], "Not recovered ("+reason+"): ") == (reason == "recovered") {
		c.t.Fatalf("the end was told as %v", told)
	}
}

// awaitDoubt waits until an alert that is still active says that its rule has lost track of it.
func (c *onCall) awaitDoubt(rule, key, reason string) {
	c.t.Helper()
	natstest.WaitFor(c.t, "an alert with the reason "+reason, func() bool {
		return c.manager.awaitActive(rule + "/" + key)[0].Annotations["reason"] == reason
	})
}

func TestOneAlertFromFiringToEachEndInAlertmanager(t *testing.T) {
	hook := startWebhook(t)
	c := newOnCall(t, fmt.Sprintf("  - {name: hook, url: %q}", hook.url))
	const rule = downRule + "remind: 1h\nresolveAfter: 10h\n"
	c.change(http.MethodPut, "/v1/rules/down", rule)

	c.send(0, "db", "down")
	shown, match := c.awaitPage("down", "db"), c.awaitAlerts("", "db")[0].Match
	if shown.Annotations["summary"] != "db is down" || shown.Annotations["description"] != "The host has said that it is down." ||
		shown.GeneratorURL != "https://cepd.example/#/records?id="+match {
		t.Fatalf("got %+v", shown)
	}
	c.send(61*time.Minute, "other", "noise")
	hook.awaitRecords(t, "match/db", "reminder/db")

	// The silence holds back a reminder of db, and the start of web.
	id := c.runClient("silence", "--rule", "down", "--for", "1h")
	c.send(time.Hour, "web", "down")
	natstest.WaitFor(t, "two to be passed over", func() bool { return c.status().Sinks[1].Silenced == 2 })
	c.crash()
	c.start()
	c.awaitAlerts("", "(web)", "(db)")
	c.manager.awaitActive("down/db")

	// A new data folder has a new NATS, and a restarted Alertmanager has forgotten everything.
	c.stop()
	if o := runToEnd(t, c.dir, "", "savepoint", "create", "state", "--data", "cepd-data"); o.code != 0 {
		t.Fatal(o.stderr)
	}
	c.manager.stop()
	c.manager.start()
	c.start("--data", "moved", "--from-savepoint", "state")
	c.awaitAlerts("", "(web)", "(db)")
	if moved := c.manager.awaitActive("down/db")[0]; moved.Annotations["summary"] != "db is down" || moved.Annotations["record"] != match {
		t.Fatalf("after the move: %+v", moved)
	}
	c.send(time.Second, "web", "up")
	c.awaitAlerts("", "(db)")
	c.runClient("silence", "end", id)
	hook.awaitRecords(t, "match/db", "reminder/db", "match/db")
	awaitNotification(t, c.notified, "db", "firing")
	natstest.WaitFor(t, "the restarted Alertmanager to notify", func() bool { return len(c.notified.deliveries()) > 1 })

	c.change(http.MethodPut, "/v1/rules/down", strings.Replace(rule, "begin: it,", "begin: it, times: 1}, {next: again,", 1))
	c.awaitDoubt("down", "db", "edited")
	c.change(http.MethodPut, "/v1/rules/down", rule)
	c.send(time.Second, "db", "down")
	c.awaitDoubt("down", "db", "")
	if told := ends(c.notified, "down", "db"); len(told) > 0 {
		t.Fatalf("told of an end while the host was down: %v", told)
	}

	c.send(time.Second, "db", "up")
	c.awaitEnd("down", "db", "recovered")
	for _, end := range []struct {
		reason string
		cause  func()
	}{
		{"expired", func() { c.send(11*time.Hour, "other", "noise") }},
		{"paused", func() {
			c.change(http.MethodPost, "/v1/rules/down/pause", "")
			c.change(http.MethodPost, "/v1/rules/down/resume", "")
		}},
		{"deleted", func() { c.change(http.MethodDelete, "/v1/rules/down", "") }},
	} {
		c.send(time.Second, "db", "down")
		c.awaitPage("down", "db")
		end.cause()
		c.awaitEnd("down", "db", end.reason)
	}

	c.change(http.MethodPut, "/v1/lists/hosts", `["db"]`)
	c.change(http.MethodPut, "/v1/rules/down", `{key: user, keys: hosts, filter: type == "beat", window: {tumbling: 1m, empty: 1h},
  aggregate: {beats: count()}, having: beats == 0, resolve: true}`)
	c.send(time.Second, "other", "noise")
	c.send(3*time.Minute, "other", "noise")
	c.awaitPage("down", "db")
	c.change(http.MethodPut, "/v1/lists/hosts", `[]`)
	c.awaitEnd("down", "db", "unlisted")
	if slices.ContainsFunc(slices.Concat(hook.deliveries(), c.notified.deliveries()), func(d delivery) bool { return strings.Contains(d.body, `"web"`) }) {
		t.Error("somebody heard of an alert that began and ended within a silence")
	}
}

func TestAnEvictedAlertStaysInAlertmanager(t *testing.T) {
	c := newOnCall(t, "limits: {stateBytes: 1MiB}")
	c.change(http.MethodPut, "/v1/rules/down", downRule)
	c.send(0, "db", "down")
	c.awaitPage("down", "db")
	// The sink passes over the flood of newer alerts that pushes the first one out.
	c.change(http.MethodPut, "/v1/rules/down", strings.Replace(downRule, "severity: page", "severity: low", 1))
	c.runClient("silence", "--label", "severity=low", "--for", "1h")
	var flood []string
	for i := range 300 {
		flood = append(flood, userEvent(fmt.Sprint(i, strings.Repeat("x", 4000)), "down", c.at.Add(time.Second)))
	}
	for range 4096 { // the budget is looked at only so often
		flood = append(flood, userEvent("other", "noise", c.at.Add(time.Second)))
	}
	c.post("", flood...)
	c.awaitDoubt("down", "db", "evicted")
	if told := ends(c.notified, "down", "db"); len(told) > 0 {
		t.Fatalf("told of an end while the host was down: %v", told)
	}
}

// A proxy adds a second to the times of each alert, as if cepd's clock were that far ahead of Alertmanager's.
func TestAlertmanagerTakesAnEndFromAClockThatIsAhead(t *testing.T) {
	t.Parallel()
	m := startAlertmanager(t, startWebhook(t))
	stamp := regexp.MustCompile(`\d{4}-\d\d-\d\dT[\d:.]+Z`)
	proxy := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: m.address})
		body, _ := io.ReadAll(r.In.Body) // Alertmanager refuses one that is cut off
		body = stamp.ReplaceAllFunc(body, func(text []byte) []byte {
			at, _ := time.Parse(time.RFC3339Nano, string(text))
			return at.Add(time.Second).AppendFormat(nil, time.RFC3339Nano)
		})
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}})
	t.Cleanup(proxy.Close)
	s := startServe(t, alertingFolder(t, &alertmanager{address: proxy.Listener.Addr().String()}, ""), "--config", "cepd.yaml")
	s.post("", userEvent("db", "down", time.Now()))
	m.awaitActive("down/db")
	s.post("", userEvent("db", "up", time.Now()))
	m.awaitActive()
}
