package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// alertmanager is a real Alertmanager on a loopback port, without a cluster.
type alertmanager struct {
	t       *testing.T
	dir     string
	address string
	stop    func()
}

// startAlertmanager starts an Alertmanager that passes each alert to a webhook without delay.
func startAlertmanager(t *testing.T, notified *webhook) *alertmanager {
	t.Helper()
	if _, err := exec.LookPath("prometheus-alertmanager"); err != nil {
		t.Skip("prometheus-alertmanager is not installed; Debian's package of that name has it")
	}
	m := &alertmanager{t: t, address: "127.0.0.1:0", dir: folderWith(t, map[string]string{"alertmanager.yml": fmt.Sprintf(`
route: {receiver: hook, group_by: [alertname, key], group_wait: 0s, group_interval: 1s}
receivers: [{name: hook, webhook_configs: [{url: %q}]}]
`, notified.url)})}
	m.start()
	return m
}

func (m *alertmanager) start() {
	m.t.Helper()
	var output transcript
	cmd := exec.Command("prometheus-alertmanager", "--config.file=alertmanager.yml", "--storage.path=data",
		"--web.listen-address="+m.address, "--cluster.listen-address=")
	cmd.Dir, cmd.Stdout, cmd.Stderr = m.dir, &output, &output
	if err := cmd.Start(); err != nil {
		m.t.Fatal(err)
	}
	m.stop = sync.OnceFunc(func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
		if m.t.Failed() {
			m.t.Logf("Alertmanager:\n%s", &output)
		}
	})
	m.t.Cleanup(m.stop)
	listening := regexp.MustCompile(`msg="Listening on" address=(\S+)\n`)
	natstest.WaitFor(m.t, "Alertmanager to listen", func() bool { return listening.MatchString(output.String()) })
	m.address = listening.FindStringSubmatch(output.String())[1]
}

type shownAlert struct {
	Labels, Annotations map[string]string
	EndsAt              time.Time
	GeneratorURL        string
}

// awaitActive waits until the active alerts are those given as RULE/KEY, in order.
func (m *alertmanager) awaitActive(want ...string) (alerts []shownAlert) {
	m.t.Helper()
	natstest.WaitFor(m.t, fmt.Sprint("the alerts ", want), func() bool {
		response, err := http.Get("http://" + m.address + "/api/v2/alerts")
		if err != nil {
			m.t.Fatal(err)
		}
		defer response.Body.Close()
		alerts = nil
		if json.NewDecoder(response.Body).Decode(&alerts) != nil {
			m.t.Fatalf("Alertmanager answered %s", response.Status)
		}
		var got []string
		for _, a := range alerts {
			got = append(got, a.Labels["alertname"]+"/"+a.Labels["key"])
		}
		slices.Sort(got)
		return slices.Equal(got, want)
	})
	return alerts
}

// awaitNotification waits until Alertmanager has told its receiver that a key is firing or resolved.
func awaitNotification(t *testing.T, notified *webhook, key, status string) {
	t.Helper()
	natstest.WaitFor(t, key+" to be "+status, func() bool {
		return slices.ContainsFunc(notified.deliveries(), func(d delivery) bool {
			var got struct {
				Status      string
				GroupLabels struct{ Key string }
			}
			return json.Unmarshal([]byte(d.body), &got) == nil && got.Status == status && got.GroupLabels.Key == key
		})
	})
}

const alertingRules = `
id: down
key: user
pattern: [{begin: it, where: type == "down"}]
resolve: type == "up"
labels: {severity: page, on-call.team: ops}
emit: {how: it.type}
---
id: errors
key: user
window: {count: 2, every: 1}
aggregate: {n: count(type == "error")}
having: n == 2
resolve: true
---
id: once
key: user
pattern: [{begin: it, where: type == "blip"}]
`

func alertingFolder(t *testing.T, m *alertmanager, source string) string {
	return folderWith(t, map[string]string{"rules.yaml": alertingRules, "cepd.yaml": fmt.Sprintf(`
rules: rules.yaml
sources: [{name: events, time: {outOfOrderness: 0s, idle: "off"}, %s}]
sinks: [{name: pager, url: "http://%s", format: alertmanager}]
`, source, m.address)})
}

func TestAlertsFireAndResolveInAlertmanager(t *testing.T) {
	t.Parallel()
	notified := startWebhook(t)
	m := startAlertmanager(t, notified)
	s := startServe(t, alertingFolder(t, m, ""), "--config", "cepd.yaml")
	now := time.Now()
	s.post("", userEvent("db", "down", now), userEvent("db", "down", now))
	if a := m.awaitActive("down/db")[0]; a.Labels["severity"] != "page" || a.Labels["on_call_team"] != "ops" || a.Annotations["how"] != "down" {
		t.Fatalf("%+v", a)
	}
	now = time.Now()
	s.post("", userEvent("web", "error", now), userEvent("web", "error", now), userEvent("dns", "blip", now), userEvent("dns", "blip", now))
	m.awaitActive("down/db", "errors/web", "once/dns")
	awaitNotification(t, notified, "db", "firing")
	awaitNotification(t, notified, "web", "firing")

	now = time.Now()
	s.post("", userEvent("db", "up", now), userEvent("web", "ok", now))
	if left := time.Until(m.awaitActive("once/dns")[0].EndsAt); left < 14*time.Minute || left > 15*time.Minute {
		t.Fatalf("a match that never resolves ends in %v", left)
	}
	awaitNotification(t, notified, "db", "resolved")
	awaitNotification(t, notified, "web", "resolved")

	s.post("", userEvent("db", "down", time.Now()))
	m.awaitActive("down/db", "once/dns")
	if sink := s.awaitSink(0, 7, 0); sink.LastError != "" {
		t.Fatalf("%+v", sink)
	}
}

func TestAlertsWithRedactedKeysStayApartInAlertmanager(t *testing.T) {
	t.Parallel()
	m := startAlertmanager(t, startWebhook(t))
	s := startServe(t, alertingFolder(t, m, "redact: user"), "--config", "cepd.yaml")
	s.post("", userEvent("ann", "down", time.Now()), userEvent("bob", "down", time.Now()))
	m.awaitActive("down/[redacted]", "down/[redacted]")
	s.post("", userEvent("ann", "up", time.Now()))
	if a, bob := m.awaitActive("down/[redacted]")[0], s.records("kind=match")[1]; a.Labels["match"] != bob.ID {
		t.Fatalf("%+v is left, not the alert of %+v", a, bob)
	}
}

func TestFiringAlertsOutliveRestartsOfEitherSide(t *testing.T) {
	t.Parallel()
	m := startAlertmanager(t, startWebhook(t))
	dir := alertingFolder(t, m, "")
	s := startServe(t, dir, "--config", "cepd.yaml")
	s.post("", userEvent("db", "down", time.Now()), userEvent("web", "down", time.Now()))
	s.awaitSink(0, 2, 0)

	s.signal(os.Kill)
	s.exitCode()
	m.stop()
	m.start()
	m.awaitActive()
	s = startServe(t, dir, "--config", "cepd.yaml")
	m.awaitActive("down/db", "down/web")

	m.stop()
	s.post("", userEvent("db", "up", time.Now()))
	s.awaitSink(0, 2, 1)
	m.start()
	m.awaitActive("down/web")
	s.post("", userEvent("web", "up", time.Now()))
	m.awaitActive()
}
