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
	"time"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natstest"
)

const (
	paidRule = `{id: paid, key: user, within: 1h, pattern: [{begin: order, where: type == "order"}, {followedBy: payment, where: type == "paid"}]}`
	// fourParts takes no checkpoint by itself, so only a handover can carry its state.
	fourParts = `
checkpoint: {interval: 1h, keep: 2}
sources: [{name: events, subjects: [events.>], create: true, time: {outOfOrderness: 0s}, partitions: {count: 4, token: 2, by: user}}]`
	clusterUsers = 20
)

// smallCluster starts nodes that share one NATS server.
type smallCluster struct {
	t        *testing.T
	dir, url string
}

func newSmallCluster(t *testing.T, settings string) smallCluster {
	t.Parallel()
	return smallCluster{t: t, dir: folderWith(t, map[string]string{"cepd.yaml": settings, "rules.yaml": paidRule}), url: natstest.Start(t).URL}
}

func (c smallCluster) start(data string, args ...string) *node {
	return startNode(c.t, c.dir, c.url, data, args...)
}

func (c smallCluster) write(name, content string) {
	if err := os.WriteFile(filepath.Join(c.dir, name), []byte(content), 0o600); err != nil {
		c.t.Fatal(err)
	}
}

func (c smallCluster) wantRefusal(p *process, parts ...string) {
	c.t.Helper()
	code := p.exitCode()
	for _, part := range parts {
		if code != 1 || !strings.Contains(p.output.String(), part) {
			c.t.Errorf("exit %d, want 1 and %q in\n%s", code, part, &p.output)
		}
	}
}

func sendToAll(s *service, kind string) {
	for i := range clusterUsers {
		s.post(fmt.Sprint("events.u", i), userEvent(fmt.Sprint("u", i), kind, time.Now()))
	}
}

func awaitAttempts(s *service) {
	s.t.Helper()
	natstest.WaitFor(s.t, "an attempt for each user", func() bool {
		rules := s.status().Rules
		return len(rules) == 1 && rules[0].Attempts == clusterUsers
	})
}

// wantAllPaid shows that every attempt has survived, with no gap on the way.
func wantAllPaid(s *service) {
	s.t.Helper()
	sendToAll(s, "paid")
	s.awaitRecords("kind=match", clusterUsers)
	if records := s.records(""); len(records) != clusterUsers {
		s.t.Errorf("got %+v, want a match for each user", records)
	}
}

func moves(before, after map[string]string) (n int) {
	for unit := range after {
		if before[unit] != after[unit] {
			n++
		}
	}
	return n
}

func TestNodesShareUnitsWithTheFewestMoves(t *testing.T) {
	c := newSmallCluster(t, fourParts)
	a := c.start("a", "--rules", "rules.yaml")
	sendToAll(a.service, "order")
	awaitAttempts(a.service)
	b := c.start("b")
	two := awaitShare(t, a, b)
	third := c.start("c")
	three := awaitShare(t, third, a, b)
	held := len(slices.DeleteFunc(a.status().Sources, func(s api.SourceStatus) bool { return s.Node != a.name }))
	a.stop()
	if left := awaitShare(t, b, third); moves(two, three) != 1 || moves(three, left) != held {
		t.Errorf("the units went from %v over %v to %v", two, three, left)
	}
	awaitAttempts(b.service)
	for _, source := range b.status().Sources {
		if source.Messages > 0 {
			t.Errorf("the last checkpoint left something to replay: %+v", source)
		}
	}
	wantAllPaid(b.service)
}

func TestAnyNodeAnswersForTheWhole(t *testing.T) {
	c := newSmallCluster(t, fourParts)
	a, b := c.start("a"), c.start("b")
	awaitShare(t, a, b)
	a.call(http.MethodPut, "/v1/rules/paid", paidRule, new(json.RawMessage))
	b.call(http.MethodGet, "/v1/rules/paid/status", "", new(api.Rule))
	sendToAll(b.service, "order")
	open := 0
	for _, n := range []*node{a, b} {
		awaitAttempts(n.service)
		for i := range clusterUsers {
			var key api.LiveKey
			n.call(http.MethodGet, fmt.Sprint("/v1/rules/paid/keys/u", i), "", &key)
			if key.Open != 1 {
				t.Errorf("u%d has %+v", i, key)
			}
		}
		if _, steps := n.request(http.MethodGet, "/v1/rules/paid/steps", ""); !strings.Contains(steps, fmt.Sprint(`"open":`, clusterUsers)) {
			t.Errorf("the steps are %s", steps)
		}
		var own int
		_, metrics := n.request(http.MethodGet, "/metrics", "")
		_, after, _ := strings.Cut(metrics, `cepd_rule_open_attempts{rule="paid",source="events"} `)
		if _, err := fmt.Sscan(after, &own); err != nil || !strings.Contains(metrics, "cepd_cluster_units 2") {
			t.Fatalf("%v in %s", err, metrics)
		}
		open += own
	}
	if open != clusterUsers {
		t.Errorf("the nodes' metrics add up to %d attempts", open)
	}
	var taken struct{ Checkpoints []api.Checkpoint }
	for range 12 {
		b.call(http.MethodPost, "/v1/checkpoints", "", &taken)
	}
	store, err := natstest.Connect(t, c.url).ObjectStore(t.Context(), "CEPD_CHECKPOINTS")
	if err != nil {
		t.Fatal(err)
	}
	shared, err := store.List(t.Context())
	if len(taken.Checkpoints) != 4 || err != nil || len(shared) < 4*2 || len(shared) > 4*5 {
		t.Errorf("took %+v, and NATS has %d files (%v)", taken, len(shared), err)
	}
	b.call(http.MethodPost, "/v1/rules/paid/pause", "", new(json.RawMessage))
	if rule := a.status().Rules[0]; !rule.Paused || rule.Attempts != 0 {
		t.Errorf("once the pause is acknowledged, the rule is %+v", rule)
	}
}

func TestANewcomerThatDiffersIsRefused(t *testing.T) {
	c := newSmallCluster(t, fourParts)
	a := c.start("a")
	c.write("cepd.yaml", strings.Replace(fourParts, "count: 4", "count: 8", 1))
	c.wantRefusal(launchNode(t, c.dir, c.url, "b", "--rules", "rules.yaml"), "source events: partitions: {count: 8", "{count: 4")
	c.write("cepd.yaml", strings.Replace(fourParts, "}}]", "}}, {name: more, subjects: [more.>], create: true}]", 1))
	c.wantRefusal(launchNode(t, c.dir, c.url, "b"), "sources: events, more here, events in the cluster")
	c.wantRefusal(launchServe(t, c.dir, "--nats", c.url), "a cluster is running", a.name)
	if status := a.status(); len(status.Nodes) != 1 || len(status.Rules) != 0 || !status.Ready {
		t.Errorf("the refused have left %+v", status)
	}
	a.stop()
	if sources := c.start("b").status().Sources; len(sources) != 5 {
		t.Errorf("once all had stopped, the cluster took %+v", sources)
	}
}

func TestRuleFilesDoNotFlapDuringARollout(t *testing.T) {
	c := newSmallCluster(t, "{}")
	newer := strings.Replace(paidRule, "1h", "2h", 1)
	c.write("new.yaml", newer)
	wantRule := func(n *node, version int, within string) {
		t.Helper()
		var rule api.Rule
		n.call(http.MethodGet, "/v1/rules/paid/status", "", &rule)
		if rule.Version != version || !strings.Contains(rule.Text, within) {
			t.Fatalf("got %+v, want version %d with %s", rule, version, within)
		}
	}
	c.start("a", "--rules", "rules.yaml").kill()
	b := c.start("a", "--rules", "new.yaml")
	old := c.start("b", "--rules", "rules.yaml")
	wantRule(old, 2, "2h")
	if status := old.status(); len(slices.DeleteFunc(status.Nodes, func(n api.NodeStatus) bool { return n.RuleFiles != status.RuleFiles })) != 1 {
		t.Errorf("the status does not tell the files apart: %+v", old.status())
	}
	c.write("new.yaml", paidRule) // now all have the earlier files
	natstest.WaitFor(t, "the rollback", func() bool { return b.status().Rules[0].Version == 3 })
	c.write("rules.yaml", newer)
	natstest.WaitFor(t, "the files to be held back again", func() bool { return strings.Count(old.output.String(), "stay in force") == 2 })
	wantRule(b, 3, "1h")
	old.call(http.MethodPost, "/v1/reload", "", new(json.RawMessage))
	wantRule(b, 4, "2h")
}

func TestALoneProcessBecomesAClusterAndBack(t *testing.T) {
	c := newSmallCluster(t, strings.Replace(fourParts, ", partitions: {count: 4, token: 2, by: user}", "", 1))
	alone := []string{"--config", "cepd.yaml", "--nats", c.url, "--data", "a", "--rules", "rules.yaml"}
	s := startServe(t, c.dir, alone...)
	sendToAll(s, "order")
	awaitAttempts(s)
	s.stop()
	a, standby := c.start("a"), c.start("b")
	if holders := awaitShare(t, standby, a); holders["events"] != a.name {
		t.Errorf("the unit has moved: %v", holders)
	}
	a.stop()
	awaitShare(t, standby)
	for range 4 { // the first node's checkpoints become too old to replay from
		standby.call(http.MethodPost, "/v1/checkpoints", "", new(json.RawMessage))
		standby.call(http.MethodPut, "/v1/lists/any", fmt.Sprintf("[%d]", time.Now().UnixNano()), new(json.RawMessage))
	}
	standby.stop()
	c.wantRefusal(startProcess(t, c.dir, "savepoint", "create", "stale", "--data", "a"), "belongs to a node of a cluster")
	wantAllPaid(startServe(t, c.dir, alone...))
}

func TestAClustersSavepointStartsAnother(t *testing.T) {
	c := newSmallCluster(t, fourParts)
	a, b := c.start("a", "--rules", "rules.yaml"), c.start("b")
	awaitShare(t, a, b)
	sendToAll(a.service, "order")
	awaitAttempts(a.service)
	if p := startProcess(t, c.dir, "savepoint", "create", "saved", "--server", b.httpURL); p.exitCode() != 0 {
		t.Fatal(&p.output)
	}
	c.wantRefusal(launchNode(t, c.dir, c.url, "c", "--from-savepoint", "saved"), "did not start from this savepoint")
	a.stop()
	b.stop()
	c.write("cepd.yaml", strings.Replace(fourParts, "count: 4", "count: 3", 1))
	a, b = c.start("c", "--from-savepoint", "saved"), c.start("b", "--from-savepoint", "saved")
	if holders := awaitShare(t, a, b); len(holders) != 3 {
		t.Errorf("the units are %v", holders)
	}
	wantAllPaid(b.service)
}
