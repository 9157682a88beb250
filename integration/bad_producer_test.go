package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/nats/natstest"
)

func TestAFastClockCostsOthersNoAlertAlsoAfterAKill(t *testing.T) {
	t.Parallel()
	dir := folderWith(t, map[string]string{"rules.yaml": strings.Replace(unpaidRule, "1s", "10m", 1) + "---\n" + everyRule})
	args := []string{"--rules", "rules.yaml", "--max-buffer-bytes", "64KiB", "--out-of-orderness", "5s"}
	s := startServe(t, dir, args...)
	flood := func(ahead time.Duration) {
		event := fmt.Sprintf(`{"ts":%d,"pad":%q}`, time.Now().Add(ahead).UnixMilli(), strings.Repeat("x", 1000))
		s.post("", slices.Repeat([]string{event}, 100)...)
	}
	s.post("", userEvent("payer", "order", time.Now()))
	for i, ahead := range []time.Duration{40 * time.Minute, 30 * time.Minute} { // the second pushes out what a checkpoint has of the first
		flood(ahead)
		s.awaitPosition(101 + 100*i)
		s.call("POST", "/v1/checkpoints", "", new(any))
	}
	s.kill()
	s = startServe(t, dir, args...)
	s.post("", userEvent("payer", "paid", time.Now()))
	wantKeys(t, s.awaitRecords("kind=match", 2), "payer", "payer")
	status, ids := s.awaitPosition(202), map[string]bool{}
	givenUp := s.records("kind=invalid&limit=1000")
	for _, r := range givenUp {
		ids[r.ID] = true
	}
	if status.Late+status.Forced != 0 || len(ids) != len(givenUp) || len(givenUp)+status.Buffered != 200 {
		t.Errorf("%d records with %d ids are of given up events, and the status is %+v", len(givenUp), len(ids), status)
	}
}

func TestJunkHoldsBackNoAbsenceAndMakesNoneOfAnOutage(t *testing.T) {
	t.Parallel()
	nats := natstest.Start(t)
	s := startServe(t, folderWith(t, map[string]string{"rules.yaml": unpaidRule}), "--rules", "rules.yaml", "--nats", nats.URL)
	ordered := time.Now()
	s.post("", userEvent("payer", "order", ordered), userEvent("debtor", "order", ordered))
	s.awaitPosition(2)
	nats.Stop()
	natstest.WaitFor(t, "the deadline to be long past", func() bool { return time.Since(ordered) > 5*time.Second })
	nats.Resume()
	natstest.WaitFor(t, "cepd to be ready", func() bool { return s.status().Ready })
	s.post("", "{}", userEvent("slow", "other", ordered.Add(-time.Hour)), userEvent("payer", "paid", ordered.Add(500*time.Millisecond)))
	if late := s.awaitPosition(5).Late; late != 1 {
		t.Fatalf("%d events are late", late)
	}
	natstest.WaitFor(t, "the absence to fire under junk", func() bool {
		s.post("", "{}")
		return len(s.records("kind=match")) > 0
	})
	wantKeys(t, s.records("kind=match"), "debtor")
}
