package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

// One event completes 40 MB of matches, which are ten pieces. Each process but the last dies among them.
func TestKillsWithinOneEntryChangeNoRecord(t *testing.T) {
	t.Parallel()
	const matches = 200
	// A batch's commit or, where records are labelled, the label of the 30th, the 70th and so on.
	const withinEntry = `(?s)Nats-Batch-Commit.*"stored":|match\.pair \d*[37]0\r`
	const rule = `
id: pair
key: user
pattern: [{begin: probe, where: type == "probe"}, {followedBy: large, where: type == "large"}]
within: 1h`
	for _, replicas := range []int{1, 3} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			var url string
			if replicas == 1 {
				url = natstest.Start(t).URL
			} else {
				url = natstest.StartThree(t)
			}
			dir := folderWith(t, map[string]string{"rules.yaml": rule, "cepd.yaml": fmt.Sprintf(`
rules: rules.yaml
nats: {replicas: %d}
limits: {burstBytes: 1GiB}
sources: [{name: events, subjects: [events.>], create: true, time: {outOfOrderness: 0s}}]`, replicas)})
			launch := func(url string) *process { return launchServe(t, dir, "--config", "cepd.yaml", "--nats", url) }
			launch(url).awaitReady().stop()
			js, now := natstest.Connect(t, url), time.Now()
			natstest.Publish(t, js, "events.x", slices.Repeat([]string{userEvent("ann", "probe", now)}, matches)...)
			natstest.Publish(t, js, "events.x", fmt.Sprintf(`{"ts":%d,"user":"ann","type":"large","padding":%q}`, now.UnixMilli(), strings.Repeat("x", 200_000)))
			for _, after := range []bool{true, false, true} {
				proxy := startCutProxy(t, url, withinEntry, after)
				p := launch(proxy.url)
				awaitCut(t, "a part of the entry", proxy.cut)
				p.kill()
			}
			s := launch(url).awaitReady()
			s.awaitPosition(matches + 1)
			records, ids := s.records(""), map[string]bool{}
			for _, record := range records {
				ids[record.ID] = true
			}
			if len(records) != matches || len(ids) != matches {
				t.Errorf("%d records have %d ids, want %d", len(records), len(ids), matches)
			}
		})
	}
}
