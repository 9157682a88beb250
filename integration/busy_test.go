package integration

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

const (
	// slowRule runs a costly regular expression once for each open attempt, since it reads the attempt's first event.
	slowRule = `{id: slow, key: card, within: 1h, timeouts: false, pattern: [{begin: probe, where: type == "probe"},
  {followedBy: use, where: 'type == "use" && (probe.note + note) matches "(a|aa|ab)*(b|a)*c[0-9]{3}$"'}]}`
	otherRule = `{id: other, pattern: [{begin: a, where: type == "other"}]}`
	oneSource = "sources: [{name: events, subjects: [events.>], create: true, time: {outOfOrderness: 0s, idle: off}}]\n"
)

// jam is flood, and returns once the source is stuck.
func (s *service) jam() (position int) {
	s.t.Helper()
	position = s.flood()
	s.awaitStuck()
	return position
}

// flood gives one card thousands of attempts, and then events that take minutes under slowRule, with three alerts of otherRule
// among them. It returns the last position.
func (s *service) flood() (position int) {
	s.t.Helper()
	position = int(s.status().Sources[0].Position)
	const probes, uses = 3000, 1000
	add := func(events *[]string, kind, note string) {
		position++
		*events = append(*events, fmt.Sprintf(`{"ts":%d,"type":%q,"card":"c1","note":%q}`, 1_700_000_000_000+position, kind, note))
	}
	var first, second []string
	add(&first, "other", "")
	for range probes {
		add(&first, "probe", "a")
	}
	s.post("", first...)
	s.awaitPosition(position)
	add(&second, "other", "")
	for range uses {
		add(&second, "use", strings.Repeat("ab", 500))
	}
	add(&second, "other", "")
	add(&second, "tick", "")
	s.post("", second...)
	return position
}

func (s *service) putSlowRules() {
	s.t.Helper()
	s.call(http.MethodPut, "/v1/rules", slowRule+"\n---\n"+otherRule, new(json.RawMessage))
}

func (s *service) awaitStuck() {
	s.t.Helper()
	natstest.WaitFor(s.t, "the source to be stuck", func() bool {
		source := s.status().Sources[0]
		return strings.Contains(source.Error, "stuck") && slices.Equal(source.BusyRules, []string{"slow"})
	})
}

// stopRule pauses or deletes the slow rule, and checks that the reply says whether that is in force.
func (s *service) stopRule(method, path string) {
	s.t.Helper()
	code, reply := s.request(method, "/v1/rules/slow"+path, "")
	if pending := strings.Contains(reply, `"pending"`); pending && code != http.StatusAccepted || !pending && code != http.StatusOK {
		s.t.Fatalf("%s: %d %s", method, code, reply)
	}
}

// wantOtherAlerts waits for the source to come through a jam.
func (s *service) wantOtherAlerts(position int) {
	s.t.Helper()
	s.awaitPosition(position)
	natstest.WaitFor(s.t, "a healthy service", func() bool {
		status := s.status()
		return status.Ready && status.PendingRules == nil && !status.Sources[0].ChangePending
	})
	if alerts := s.records("kind=match"); len(alerts) != 3 {
		s.t.Errorf("got the alerts %+v, want 3\n%s", alerts, &s.output)
	}
}

func startJammed(t *testing.T, args ...string) (s *service, dir string, position int) {
	t.Helper()
	dir = folderWith(t, map[string]string{"cepd.yaml": oneSource})
	s = startServe(t, dir, append(args, "--config", "cepd.yaml")...)
	s.putSlowRules()
	return s, dir, s.jam()
}

func TestAStuckSourceSaysSoAndItsRuleCanBePaused(t *testing.T) {
	s, _, position := startJammed(t)
	status := s.status()
	if source, rule := status.Sources[0], status.Rules[1]; status.Ready || source.BusySeconds < 3 || source.FiguresAgeSeconds < 3 || rule.FiguresAgeSeconds < 3 {
		t.Errorf("the status is %+v", status)
	}
	for path, want := range map[string]string{"/readyz": "in the rule slow", "/v1/rules/slow/steps": "stuck", "/metrics": `cepd_source_up{source="events"} 0`} {
		if _, reply := s.request(http.MethodGet, path, ""); !strings.Contains(reply, want) {
			t.Errorf("%s lacks %q: %s", path, want, reply)
		}
	}

	// A change that cannot help waits, is shown as pending, and keeps no pause out.
	added := make(chan int)
	go func() { added <- s.statusOf(http.MethodPut, "/v1/rules/added", "pattern: [{begin: a, where: n == 1}]") }()
	natstest.WaitFor(t, "the pending change", func() bool {
		status := s.status()
		return slices.Equal(status.PendingRules, []string{"added"}) && status.Sources[0].ChangePending
	})
	s.stopRule(http.MethodPost, "/pause")
	if code := <-added; code != http.StatusOK {
		t.Errorf("adding a rule gave %d", code)
	}
	s.wantOtherAlerts(position)
	if gaps := s.records("kind=gap"); len(gaps) > 0 {
		t.Errorf("got the gaps %+v", gaps)
	}
}

func TestAnEditOfTheRuleFreesAStuckSource(t *testing.T) {
	s, _, position := startJammed(t)
	s.call(http.MethodPut, "/v1/rules/slow", `pattern: [{begin: a, where: type == "none"}]`, new(api.RuleChange))
	s.wantOtherAlerts(position)
}

func TestAStuckSourceStopsAndItsRuleCanBeDeletedAfterTheRestart(t *testing.T) {
	s, dir, position := startJammed(t)
	s.stop()
	s = startServe(t, dir, "--config", "cepd.yaml")
	s.awaitStuck()
	s.crash()
	s = startServe(t, dir, "--config", "cepd.yaml")
	s.stopRule(http.MethodDelete, "")
	s.wantOtherAlerts(position)
}

// With every checkpoint lost, the restart replays under today's rules what a quicker version got through.
func TestTheAPIIsUpDuringASlowReplayAndAPauseEndsIt(t *testing.T) {
	dir := folderWith(t, map[string]string{"cepd.yaml": oneSource + "checkpoint: {interval: 1ms, minPause: 0s, keep: 1}"})
	s := startServe(t, dir, "--config", "cepd.yaml")
	s.call(http.MethodPut, "/v1/rules", otherRule, new(json.RawMessage))
	position := s.flood()
	s.wantOtherAlerts(position)
	s.putSlowRules()
	for range 2 { // so that the commit forgets when the slow rule came
		s.call(http.MethodPost, "/v1/checkpoints", "", new(json.RawMessage))
	}
	s.stop()
	if err := os.RemoveAll(filepath.Join(dir, "cepd-data", "checkpoints")); err != nil {
		t.Fatal(err)
	}

	launch := func() *service {
		address := freeAddresses(t, 1)[0]
		s := &service{process: launchServe(t, dir, "--config", "cepd.yaml", "--http", address), httpURL: "http://" + address}
		s.awaitOutput("rebuilding the state")
		if status := s.status(); status.Ready || status.Sources[0].Error != "it is recovering" {
			t.Fatalf("the status is %+v", status)
		}
		return s
	}
	launch().stop()
	s = launch()
	s.post("", `{"ts":1700000100}`)
	s.stopRule(http.MethodPost, "/pause")
	s.wantOtherAlerts(position + 1)
}

func TestARuleWithACostlyFilterCanBeDeleted(t *testing.T) {
	s := startServe(t, folderWith(t, map[string]string{"cepd.yaml": oneSource}), "--config", "cepd.yaml")
	var tests []string
	for i := range 100 {
		tests = append(tests, fmt.Sprintf(`(note + "%d") matches "(a|aa|ab)*(b|a)*c[0-9]{3}$"`, i))
	}
	costly := fmt.Sprintf(`{id: slow, filter: 'type == "use" && (%s)', pattern: [{begin: a}]}`, strings.Join(tests, " || "))
	s.call(http.MethodPut, "/v1/rules", costly+"\n---\n"+otherRule, new(json.RawMessage))
	position := s.flood()
	natstest.WaitFor(t, "the source to be busy", func() bool { return s.status().Sources[0].BusySeconds > 0 })
	s.stopRule(http.MethodDelete, "")
	s.wantOtherAlerts(position)
}

func TestAPauseOfAWorkingSourceInterruptsNothing(t *testing.T) {
	s := startLive(t, t.TempDir())
	s.putSlowRules()
	s.post("", `{"ts":1700000000,"type":"other"}`)
	s.awaitPosition(1)
	s.stopRule(http.MethodPost, "/pause")
	natstest.WaitFor(t, "the pause", func() bool { return s.liveRule("slow").Health.Paused })
	if log := s.output.String(); strings.Contains(log, "interrupted") || strings.Contains(log, "resuming") {
		t.Error(log)
	}
}

func TestAnotherNodePausesTheRuleOfAStuckSource(t *testing.T) {
	dir, url := folderWith(t, map[string]string{"cepd.yaml": oneSource}), natstest.Start(t).URL
	holder, other := startNode(t, dir, url, "a"), startNode(t, dir, url, "b")
	other.putSlowRules()
	position := other.jam()
	if code, _ := holder.request(http.MethodGet, "/readyz", ""); code != http.StatusServiceUnavailable {
		t.Errorf("the stuck node's /readyz gave %d", code)
	}
	other.stopRule(http.MethodPost, "/pause")
	other.wantOtherAlerts(position)
}

func TestARulesHealthHasItsCostAcrossACluster(t *testing.T) {
	c := newSmallCluster(t, strings.Replace(fourParts, "create: true", "create: true, redact: [pin]", 1))
	a, b := c.start("a"), c.start("b")
	awaitShare(t, a, b)
	a.call(http.MethodPut, "/v1/rules/held", `{key: [user, pin], within: 1h, pattern: [{begin: a}, {followedBy: b, where: n == 1}]}`, new(api.RuleChange))
	const users, hot = 8, 300
	for i := range users + hot {
		user := fmt.Sprint("u", min(i, users))
		a.post("events."+user, fmt.Sprintf(`{"ts":%d,"user":%q,"pin":"1234"}`, 1_700_000_000_000+i, user))
	}
	for _, n := range []*node{a, b} {
		natstest.WaitFor(t, "the attempts", func() bool { return n.liveRule("held").Health.Attempts > hot })
		health := n.liveRule("held").Health
		if health.CPUSeconds <= 0 || health.Bytes < hot*100 || !slices.Equal(health.BusiestKeys[0].Key, []string{"u8", "[redacted]"}) {
			t.Errorf("the health is %+v", health)
		}
		if _, metrics := n.request(http.MethodGet, "/metrics", ""); strings.Contains(metrics, "u8") || !strings.Contains(metrics, "cepd_rule_state_bytes{") {
			t.Error(metrics)
		}
	}
}

func TestConsoleShowsBusiestKeysAsTextAndPausesAStuckRule(t *testing.T) {
	s, b := startConsole(t, "", map[string]string{}, "503")
	s.putSlowRules()
	s.post("", fmt.Sprintf(`{"ts":1600000000,"type":"probe","card":%q,"amount":1}`, markupKey), `{"ts":1600000001}`)
	s.awaitPosition(2)
	b.open("#/rules/cash-out")
	b.see("td code", markupKey)
	b.see(".estimate", "CPU time")

	s.jam()
	b.open("#/rules/slow")
	b.see(".notice", "in the rule slow")
	b.see(".notice", "these figures are")
	b.click("#pause", "Pause")
	b.click("dialog button", "Pause")
	b.see(".notice", "This rule is paused")
}
