package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

const newDeviceRules = `
id: devices
key: user
warmup: 30d
feature: {over: 30d}
aggregate: {seen: set(device)}
---
id: new-device
key: user
pattern: [{begin: login, where: 'feature("devices").seen != nil && device not in feature("devices").seen'}]
`

const warmupUsers = 12

func login(user int, device string, at time.Time) string {
	return fmt.Sprintf(`{"user":"u%d","device":%q,"ts":%d}`, user, device, at.UnixMilli())
}

// logIn has each user log in some days ago.
func (s *partitioned) logIn(device string, daysAgo int) {
	for user := range warmupUsers {
		natstest.Publish(s.t, s.js, fmt.Sprint("events.shop.u", user), login(user, device, time.Now().AddDate(0, 0, -daysAgo)))
	}
}

func (s *service) awaitWarm(ids ...string) {
	s.t.Helper()
	natstest.WaitFor(s.t, "the warm-up", func() bool {
		status := s.status()
		warm := slices.DeleteFunc(status.Rules, func(r api.RuleStatus) bool { return r.ChangePending || r.Warming != nil || !slices.Contains(ids, r.ID) })
		return status.Ready && len(warm) == len(ids)
	})
}

// wantOnlyNewDevices checks that the rule knows the old devices, and reports a new one once for each user.
func (s *partitioned) wantOnlyNewDevices(old ...string) {
	s.t.Helper()
	for _, device := range append(old, "tablet") {
		s.logIn(device, 0)
	}
	records := s.awaitRecords("rule=new-device", warmupUsers)
	for _, r := range records {
		if len(records) != warmupUsers || !strings.Contains(string(r.Events), "tablet") {
			s.t.Fatalf("got %d records, among them %s", len(records), r.Events)
		}
	}
}

func TestApplyWarmsRulesFromTheStream(t *testing.T) {
	for _, partitions := range []int{0, 4} {
		t.Run(fmt.Sprint(partitions, " partitions"), func(t *testing.T) {
			s := newPartitioned(t, partitionedRules, "time: {outOfOrderness: 0s, idle: off}")
			s.check(os.WriteFile(filepath.Join(s.dir, "new.yaml"), []byte(newDeviceRules), 0o600))
			s.logIn("old", 40)
			s.logIn("phone", 20) // a partition's mirror lacks these
			s.start(partitions)
			s.logIn("laptop", 10)
			s.awaitEnd(warmupUsers)
			if o := runToEnd(t, s.dir, "", "apply", "--dry-run", "--server", s.httpURL, "new.yaml"); !strings.Contains(o.stdout, "would read 36 events") {
				t.Errorf("the dry run says %s%s", o.stdout, o.stderr)
			}
			if o := runToEnd(t, s.dir, "", "apply", "--server", s.httpURL, "new.yaml"); o.code != 0 {
				t.Fatal(o.stderr)
			}
			if r := s.rule("devices"); r.Warming != nil || r.Uncovered || time.Since(r.CoveredSince).Round(24*time.Hour) != 40*24*time.Hour {
				t.Errorf("after apply the status is %+v", r)
			}
			s.kill() // most likely before a checkpoint has the switch
			s.start(partitions)
			s.wantOnlyNewDevices("phone", "laptop")
		})
	}
}

func TestAFirstStartWarmsFromStoredEventsAndReportsNone(t *testing.T) {
	s := newPartitioned(t, newDeviceRules, "time: {outOfOrderness: 300ms, idle: 100ms}")
	s.logIn("old", 40)
	s.logIn("phone", 5)
	s.logIn("laptop", 0)
	s.start(0)
	s.wantOnlyNewDevices("phone", "laptop")
}

func TestAFirstStartWarmsAnUnreportedInputWithItsReader(t *testing.T) {
	s := newPartitioned(t, `
- {id: swap, report: false, key: user, within: 30d, pattern: [{begin: a, where: device == "phone"}, {followedBy: b, where: device == "tablet"}]}
- {id: reader, warmup: 1d, from: [swap], key: key, pattern: [{begin: swapped}]}
`, "time: {outOfOrderness: 0s, idle: off}")
	s.logIn("old", 40)
	s.logIn("phone", 5)
	s.start(0)
	s.awaitWarm("swap", "reader")
	s.logIn("tablet", 0)
	s.awaitRecords("rule=reader", warmupUsers)
	wantStory(t, s.explain("rule=reader&key=u0", ""), "event MATCH") // the backfill leaves no caveat of a short stream
}

func TestAShortStreamSaysFromWhenARuleReports(t *testing.T) {
	s := newPartitioned(t, partitionedRules, "time: {outOfOrderness: 0s}")
	s.start(0)
	s.logIn("phone", 10)
	s.awaitEnd(1)
	s.call(http.MethodPut, "/v1/rules", newDeviceRules, new(api.Outcome))
	s.awaitWarm("devices", "new-device")
	if r := s.rule("devices"); !r.Uncovered || time.Until(r.ReportsFrom).Round(24*time.Hour) != 20*24*time.Hour {
		t.Errorf("the status is %+v", r)
	}
	s.wantReply(http.MethodGet, "/metrics", "", http.StatusOK, `cepd_rule_uncovered{rule="devices",source="events"} 1`)
}

func TestHistoryLeavesOutWhatWasLateAfterASilence(t *testing.T) {
	s := newPartitioned(t, partitionedRules, "time: {outOfOrderness: 0s, idle: 50ms}")
	s.start(0)
	s.logIn("phone", 0)
	sent := time.Now()
	natstest.WaitFor(t, "time to move", func() bool {
		w := s.status().Sources[0].Watermark
		return w != nil && w.After(sent.Add(time.Millisecond))
	})
	s.awaitEnd(1)
	natstest.Publish(t, s.js, "events.shop.u0", login(0, "tablet", sent))
	s.awaitRecords("kind=late", 1)
	s.call(http.MethodPut, "/v1/rules", newDeviceRules, new(api.Outcome))
	s.awaitWarm("devices", "new-device")
	if _, state := s.request(http.MethodGet, "/v1/rules/devices/keys/u0", ""); !strings.Contains(state, "phone") || strings.Contains(state, "tablet") {
		t.Errorf("the feature has %s", state)
	}
}

func TestAnAlertThatAResumeReportsAgainHasANewID(t *testing.T) {
	t.Parallel()
	s := startTill(t, folderWith(t, nil))
	s.send(time.Now().Add(-2*time.Hour), paymentsOf("old", 1)...)
	s.change(http.MethodPut, "/v1/rules/high", `{warmup: 1h, key: card, resolve: amount < 5, pattern: [{begin: a, where: amount > 5}]}`)
	s.send(time.Now(), paymentsOf("c", 9)...)
	s.send(time.Now(), paymentsOf("other", 1)...)
	for round := 1; round <= 2; round++ {
		s.awaitRecords("kind=match", round)
		s.change(http.MethodPost, "/v1/rules/high/pause", "")
		s.change(http.MethodPost, "/v1/rules/high/resume", "")
	}
	s.send(time.Now(), paymentsOf("c", 1)...)
	s.send(time.Now(), paymentsOf("other", 1)...)
	ids := map[string]bool{}
	for _, r := range s.awaitRecords("rule=high", 6) {
		ids[r.ID] = true
	}
	if len(ids) != 6 {
		t.Errorf("three matches and their ends have %d ids", len(ids))
	}
	if got := story(s.explain("rule=high&key=c", "")); !strings.HasPrefix(got, "warming MATCH") || !strings.HasSuffix(got, "event RESOLVED") {
		t.Errorf("the explanation is %q", got)
	}
}

func TestAChangeOfPartitionsKeepsARuleThatIsToBeWarmed(t *testing.T) {
	const pair = `{id: pair, key: user, within: 1h, pattern: [{begin: x, where: type == "a"}, {followedBy: y, where: type == "b"}]`
	s := newPartitioned(t, pair+"}", "time: {outOfOrderness: 0s, idle: off}")
	s.logIn("old", 40)
	s.start(2)
	s.send("a", warmupUsers)
	s.awaitEnd(warmupUsers)
	s.savepoint("--server", s.httpURL)
	s.stop()
	s.send("b", warmupUsers) // these alerts are due from one version or the other
	s.send("c", warmupUsers)
	s.logIn("phone", 0)
	s.check(os.WriteFile(filepath.Join(s.dir, "rules.yaml"), []byte(pair+", warmup: 1d}\n---"+newDeviceRules), 0o600))
	s.start(3, "--from-savepoint", "state")
	s.awaitWarm("pair", "devices", "new-device")
	if records := s.awaitRecords("rule=pair", warmupUsers); len(records) != warmupUsers {
		t.Errorf("got %d records", len(records))
	}
}

func TestANodeThatTakesOverRepeatsAWarmup(t *testing.T) {
	// The last stored events wait for the watermark, and so does the switch.
	s := newPartitioned(t, partitionedRules, "")
	settings := "sources: [{name: events, subjects: [events.>], time: {outOfOrderness: 4s}, partitions: {count: 2, token: 3, by: user}}]"
	s.check(os.WriteFile(filepath.Join(s.dir, "cepd.yaml"), []byte(settings), 0o600))
	s.logIn("old", 40)
	s.logIn("phone", 0)
	a := startNode(t, s.dir, s.nats.URL, "a")
	b := startNode(t, s.dir, s.nats.URL, "b")
	awaitShare(t, a, b)
	b.call(http.MethodPut, "/v1/rules", newDeviceRules, new(api.Outcome))
	a.kill()
	awaitShare(t, b)
	s.service = b.service
	s.awaitWarm("devices", "new-device")
	s.wantOnlyNewDevices("phone")
}

func TestEachNodeExplainsAndBacktestsAWarmedRule(t *testing.T) {
	s := newPartitioned(t, partitionedRules, "")
	settings := "sources: [{name: events, subjects: [events.>], time: {outOfOrderness: 0s, idle: 100ms}, partitions: {count: 2, token: 3, by: user}}]"
	s.check(os.WriteFile(filepath.Join(s.dir, "cepd.yaml"), []byte(settings), 0o600))
	s.logIn("old", 40)
	s.logIn("phone", 5)
	a := startNode(t, s.dir, s.nats.URL, "a")
	b := startNode(t, s.dir, s.nats.URL, "b")
	awaitShare(t, a, b)
	s.service = b.service
	b.call(http.MethodPut, "/v1/rules", newDeviceRules, new(api.Outcome))
	s.awaitWarm("devices", "new-device")
	s.wantOnlyNewDevices("phone")
	ask := func(n *node) {
		for user := range 4 {
			if x := n.explain(fmt.Sprint("rule=new-device&key=u", user), ""); x.Matches != 1 || !strings.HasSuffix(story(x), "event event MATCH") {
				t.Fatalf("u%d has %d matches in %q, with the caveats %q", user, x.Matches, story(x), x.Caveats)
			}
		}
		var result struct{ Rules []struct{ Matches int } }
		n.call(http.MethodPost, "/v1/backtest?rule=new-device", "", &result)
		if want := 2 * warmupUsers; len(result.Rules) != 1 || result.Rules[0].Matches != want { // the phones were new once too
			t.Errorf("the backtest is %+v, want %d matches", result, want)
		}
	}
	ask(a)
	ask(b)
	a.stop()
	awaitShare(t, b)
	ask(b)
}
