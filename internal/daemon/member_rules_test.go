package daemon

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/natsio/natstest"
	"github.com/cepd/cepd/rules"
)

func TestReplacedRuleFilesComeBackOnceAllNodesHaveHadThemForAWhile(t *testing.T) {
	usual := agreementTime
	agreementTime = 300 * time.Millisecond
	t.Cleanup(func() { agreementTime = usual })
	url := natstest.Start(t).URL
	startNode := func(within string) (*Daemon, func()) {
		c, path := onFreePorts(t), filepath.Join(t.TempDir(), "rules.yaml")
		c.Cluster, c.NATS.URL, c.Rules = "test", url, []string{path}
		if err := os.WriteFile(path, []byte("{id: r, pattern: [{begin: a}, {next: b}], within: "+within+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		return start(t, c, rules.Set{})
	}
	first, _ := startNode("1h")
	older := first.catalog.State().Files()
	canary, stopCanary := startNode("2h")
	newer := canary.catalog.State().Files()
	restarted, _ := startNode("1h")
	time.Sleep(3 * agreementTime) // nothing is to happen, so there is no condition to wait for
	if inForce := restarted.catalog.State().Files(); inForce != newer || newer == older {
		t.Fatalf("while a node has %s, and others %s, %s are in force", newer, older, inForce)
	}
	left := time.Now()
	stopCanary()
	natstest.WaitFor(t, "the rollback", func() bool { return first.catalog.State().Files() == older })
	if waited := time.Since(left); waited < agreementTime*9/10 {
		t.Errorf("the rollback came after %v", waited)
	}
}
