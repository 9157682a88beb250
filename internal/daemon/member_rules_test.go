package daemon

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/rules"
)

func TestReplacedRuleFilesComeBackOnceAllNodesHaveHadThemForAWhile(t *testing.T) {
	usual := agreementTime
	t.Cleanup(func() { agreementTime = usual })
	url := natstest.Start(t).URL
	startNode := func(within string, patience time.Duration) (*Daemon, func()) {
		agreementTime = patience
		c, path := onFreePorts(t), filepath.Join(t.TempDir(), "rules.yaml")
		c.Cluster, c.NATS.URL, c.Rules = "test", url, []string{path}
		if err := os.WriteFile(path, []byte("{id: r, pattern: [{begin: a}, {next: b}], within: "+within+"}"), 0o600); err != nil {
			t.Fatal(err)
		}
		return start(t, c, rules.Set{})
	}
	first, _ := startNode("1h", time.Hour)
	older := first.catalog.State().Files()
	canary, stopCanary := startNode("2h", time.Hour)
	newer := canary.catalog.State().Files()
	wantNewer := func(when string) {
		time.Sleep(1200 * time.Millisecond) // nothing is to happen, so there is no condition to wait for
		if err := first.catalog.CatchUp(t.Context()); err != nil || first.catalog.State().Files() != newer || newer == older {
			t.Fatalf("%s, the newer files are not in force (%v)", when, err)
		}
	}
	_, stopHasty := startNode("1h", 50*time.Millisecond)
	wantNewer("while a node has them")
	stopHasty()
	stopCanary()
	startNode("1h", time.Hour)
	wantNewer("before the time is up")
	startNode("1h", 50*time.Millisecond)
	natstest.WaitFor(t, "the rollback", func() bool { return first.catalog.State().Files() == older })
}
