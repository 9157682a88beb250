package host

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/internal/config"
	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/rules"
)

func TestAStandaloneHostAndAClusterOfOneAnswerAlike(t *testing.T) {
	for _, clusterName := range []string{"", "test"} {
		t.Run("cluster="+clusterName, func(t *testing.T) {
			ctx := t.Context()
			c := configAt(t, natstest.Start(t).URL)
			c.Cluster = clusterName
			seed, err := rules.Parse("seed.yaml", []byte("{id: r, key: card, pattern: [{begin: a}, {followedBy: b, where: n > 1}], within: 1d}"), c.RuleOptions())
			must(t, err)
			h := open(t, c, seed)
			run(t, h)
			must(t, h.Publish(ctx, "", nil, [][]byte{[]byte(`{"ts":1700000000,"card":"x"}`)}))
			natstest.WaitFor(t, "the attempt", func() bool {
				status := h.Status()
				return status.Ready && status.Rules[0].Attempts == 1 && status.Sources[0].Position == 1
			})

			status := h.Status()
			if status.Cluster != clusterName || (status.Node == "") != (clusterName == "") || status.Sources[0].Node != status.Node || status.Sinks == nil {
				t.Errorf("the status is %+v", status)
			}
			local := h.LocalStatus()
			if keys := status.Rules[0].BusiestKeys; len(keys) != 1 || keys[0].Key[0] != "x" || status.Rules[0].Bytes == 0 || status.Rules[0].CPUSeconds == 0 {
				t.Errorf("the rule's health is %+v", status.Rules[0])
			}
			local.Rules[0].BusiestKeys = status.Rules[0].BusiestKeys // their rates fall as time passes
			if !reflect.DeepEqual(local.Rules, status.Rules) {
				t.Errorf("the local rules are %+v, and all rules %+v", local.Rules, status.Rules)
			}
			rule := h.catalog.State().Set().Rules[0].Rule
			if steps, err := h.Steps(ctx, rule); err != nil || len(steps) != 2 || steps[0].Reached != 1 {
				t.Errorf("the steps are %+v, %v", steps, err)
			}
			if key, err := h.Inspect(ctx, rule, []string{"x"}); err != nil || len(key.Attempts) != 1 {
				t.Errorf("the key is %+v, %v", key, err)
			}
			if taken, err := h.Checkpoint(ctx); err != nil || len(taken) != 1 || taken[0].Position != 1 {
				t.Errorf("the checkpoints are %+v, %v", taken, err)
			}
			savepoint, err := h.Savepoint(ctx)
			if _, saved := savepoint.Units["events"]; err != nil || !saved || !bytes.Contains(savepoint.Catalog, []byte(`"id":"r"`)) {
				t.Errorf("the savepoint is %+v, %v", savepoint, err)
			}

			js := natstest.Connect(t, c.NATS.URL)
			for _, bucket := range []string{"CEPD_MEMBERS", "CEPD_CLUSTER"} {
				if _, err := js.KeyValue(ctx, bucket); (err == nil) != (clusterName != "") {
					t.Errorf("opening the bucket %s gave %v", bucket, err)
				}
			}
		})
	}
}

func TestCountersOutliveAUnitThatLeavesAndGaugesDoNot(t *testing.T) {
	h := &Host{config: config.Default(), log: quiet}
	h.slots = h.newSlots()
	h.slots[0].clear(engine.RuleStatus{ID: "deleted", Matches: 1}, engine.RuleStatus{ID: "r", Version: 1, Matches: 3, Attempts: 7})
	got := h.withPastCounters("events", engine.Status{Rules: []engine.RuleStatus{{ID: "r", Version: 2, Matches: 2, Attempts: 1}}}).Rules
	if want := []engine.RuleStatus{{ID: "r", Version: 2, Matches: 5, Attempts: 1}}; !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
