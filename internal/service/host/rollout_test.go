package host

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/rules"
)

// clockedNode is a member of a cluster whose rollout sees only the times that the test gives it.
type clockedNode struct {
	*Host
	ticks chan time.Time
	stop  func()
}

func startClockedNode(t *testing.T, natsURL, within string) clockedNode {
	t.Helper()
	path := filepath.Join(t.TempDir(), "rules.yaml")
	must(t, os.WriteFile(path, []byte("{id: r, pattern: [{begin: a}, {next: b}], within: "+within+"}"), 0o600))
	c := configAt(t, natsURL)
	c.Cluster, c.Rules = "test", []string{path}
	n := clockedNode{Host: open(t, c, rules.Set{}), ticks: make(chan time.Time)}
	n.coordinator.(*member).tick = func(time.Duration) <-chan time.Time { return n.ticks }
	n.stop = run(t, n.Host)
	return n
}

// filesAt returns the fingerprint of the files in force, once the node has acted on a time.
func (n clockedNode) filesAt(t *testing.T, now time.Time) string {
	t.Helper()
	natstest.WaitFor(t, "the lease and the roster", func() bool { return n.node.Refresh(t.Context()) == nil && n.node.Err() == nil })
	n.ticks <- now
	n.ticks <- now // it is received only when the first has been handled
	must(t, n.catalog.CatchUp(t.Context()))
	return n.catalog.State().Files()
}

func TestReplacedRuleFilesComeBackExactlyWhenAllNodesHaveHadThemForTheAgreementTime(t *testing.T) {
	url := natstest.Start(t).URL
	older := startClockedNode(t, url, "1h").catalog.State().Files()
	canary := startClockedNode(t, url, "2h")
	newer := canary.catalog.State().Files()
	restarted := startClockedNode(t, url, "1h")
	if newer == older {
		t.Fatal("the canary's files are not in force")
	}

	lastDisagreement := time.Now().Add(10 * agreementTime)
	if got := restarted.filesAt(t, lastDisagreement); got != newer {
		t.Fatalf("while a node has the newer files, %s are in force, want %s", got, newer)
	}
	canary.stop()
	natstest.WaitFor(t, "the canary to leave", func() bool { return restarted.node.Roster().AgreeOn(older) })
	if got := restarted.filesAt(t, lastDisagreement.Add(agreementTime-time.Nanosecond)); got != newer {
		t.Fatalf("just before the time is up, %s are in force, want %s", got, newer)
	}
	if got := restarted.filesAt(t, lastDisagreement.Add(agreementTime)); got != older {
		t.Fatalf("when the time is up, %s are in force, want %s", got, older)
	}
}
