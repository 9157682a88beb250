package daemon

import (
	"fmt"
	"testing"

	"github.com/cepd/cepd/api"
	"github.com/cepd/cepd/internal/nats/natsio"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/rules"
)

// A change that another process stores is one that no unit has seen, as is one that a crash has cut short.
func TestUnitsTakeUpAChangeThatOnlyTheCatalogHas(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	text := func(threshold int) []byte {
		return fmt.Appendf(nil, "{id: r, pattern: [{begin: a}, {followedBy: b, where: n > %d}], within: 1d}", threshold)
	}
	c := onFreePorts(t)
	c.NATS.URL, c.Sources[0].Time.OutOfOrderness = natstest.Start(t).URL, 0
	seed, err := rules.Parse("seed.yaml", text(1), rules.Options{})
	must(err)
	d, stop := start(t, c, seed)
	runs := func(version int) bool {
		rule := d.sources[0].units[0].Status().Engine.Rules[0]
		return rule.Version == version && rule.Attempts == 1
	}
	natstest.Publish(t, natstest.Connect(t, c.NATS.URL), "events.x", `{"ts":1700000000}`)
	natstest.WaitFor(t, "the attempt", func() bool { return runs(1) })
	if rule, err := (editor{d.catalog}).Rule("r"); err != nil || rule.Owner != "api" {
		t.Errorf("the seed is %+v, %v", rule, err)
	}

	conn, err := natsio.Connect(t.Context(), c.NATS, quiet)
	must(err)
	defer conn.Close()
	store, err := conn.OpenCatalog(t.Context())
	must(err)
	other, err := catalog.Open(t.Context(), store, catalog.Settings{Rules: c.RuleOptions(), Check: func(rules.Set) error { return nil }}, quiet)
	must(err)
	_, err = other.PutRule(t.Context(), "r", text(2), api.Edit{})
	must(err)
	natstest.WaitFor(t, "the change", func() bool { return runs(2) })

	stop()
	_, err = other.PutRule(t.Context(), "r", text(3), api.Edit{})
	must(err)
	if d, _ = start(t, c, rules.Set{}); !runs(3) {
		t.Errorf("after the start: %+v", d.sources[0].units[0].Status().Engine.Rules)
	}
}
