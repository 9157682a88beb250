package host

import (
	"fmt"
	"testing"

	"github.com/cepd/cepd/internal/nats/connection"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/internal/nats/stores"
	"github.com/cepd/cepd/internal/service/catalog"
	"github.com/cepd/cepd/internal/service/model"
	"github.com/cepd/cepd/rules"
)

// A change that another process stores stands in for one that a crash kept from reaching the units.
func TestUnitsTakeUpAChangeThatOnlyTheCatalogHas(t *testing.T) {
	text := func(threshold int) []byte {
		return fmt.Appendf(nil, "{id: r, pattern: [{begin: a}, {followedBy: b, where: n > %d}], within: 1d}", threshold)
	}
	c := configAt(t, natstest.Start(t).URL)
	seed, err := rules.Parse("seed.yaml", text(1), rules.Options{})
	must(t, err)
	h := open(t, c, seed)
	stop := run(t, h)
	runs := func(version int) bool {
		rule := h.Status().Rules[0]
		return rule.Version == version && rule.Attempts == 1
	}
	natstest.Publish(t, natstest.Connect(t, c.NATS.URL), "events.x", `{"ts":1700000000}`)
	natstest.WaitFor(t, "the attempt", func() bool { return runs(1) })
	if rule, err := h.catalog.Rule("r"); err != nil || rule.Owner != "api" {
		t.Errorf("the seed is %+v, %v", rule, err)
	}

	conn, err := connection.Connect(t.Context(), c.NATS, quiet)
	must(t, err)
	defer conn.Close()
	store, err := stores.OpenCatalog(t.Context(), conn)
	must(t, err)
	other, err := catalog.Open(t.Context(), store, catalog.Settings{Rules: c.RuleOptions(), Check: func(rules.Set) error { return nil }}, quiet)
	must(t, err)
	_, err = other.PutRule(t.Context(), "r", text(2), model.Edit{})
	must(t, err)
	natstest.WaitFor(t, "the change", func() bool { return runs(2) })

	stop()
	_, err = other.PutRule(t.Context(), "r", text(3), model.Edit{})
	must(t, err)
	h = open(t, c, rules.Set{})
	run(t, h)
	if !runs(3) {
		t.Errorf("after the start: %+v", h.Status().Rules)
	}
}
