package integration

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/cepd/cepd/internal/natsio/natstest"
)

var partitionCost = flag.Int("partition-cost", 0, "measure the CPU time of one cepd, with and without partitions, over this many events")

// One payment in a hundred opens an attempt, and the user's next closes it.
const costRule = `
id: cash-out
key: user
pattern: [{begin: probe, where: amount == 0}, {followedBy: cashout, where: amount == 1}]
within: 1m
`

// TestPartitionCost logs cepd's CPU time from its start to its end: for events as they come, and then for the same as a backlog.
func TestPartitionCost(t *testing.T) {
	events := *partitionCost
	if events == 0 {
		t.Skip("give -partition-cost EVENTS")
	}
	s := newSplit(t, costRule, "start: all")
	for _, count := range []int{0, 16} {
		s.start(count, "--data", t.TempDir())
		s.sendPayments(events)
		live := s.costOf(events)
		s.start(count, "--data", t.TempDir())
		t.Logf("%d partitions: %v an event live, %v from a backlog", count, live, s.costOf(events))
		s.check(s.js.DeleteStream(t.Context(), "IN"))
		natstest.CreateStream(t, s.js, "IN", "events.>")
	}
}

// sendPayments publishes 20,000 a second.
func (s *split) sendPayments(events int) {
	began := time.Now()
	for n := range events {
		time.Sleep(time.Until(began.Add(time.Duration(n) * time.Second / 20_000)))
		user := fmt.Sprintf("user-%05d", n/2%10_000)
		_, err := s.js.PublishAsync("events.shop."+user, fmt.Appendf(nil,
			`{"ts":%d,"type":"payment","user":%q,"amount":%d,"merchant":"corner-shop-17","country":"DE","channel":"terminal"}`,
			time.Now().UnixNano(), user, n%100), jetstream.WithStallWait(time.Minute))
		s.check(err)
	}
}

// costOf stops the service once it has read so many events, has NATS forget it, and returns its CPU time for each.
func (s *split) costOf(events int) time.Duration {
	for read := uint64(0); read < uint64(events); {
		before := read
		natstest.WaitFor(s.t, "more events", func() bool {
			time.Sleep(250 * time.Millisecond) // each answer costs the process too
			read = s.rule("cash-out").Events
			return read > before
		})
	}
	s.stop()
	s.check(s.js.DeleteStream(s.t.Context(), "CEP"))
	return (s.cmd.ProcessState.UserTime() + s.cmd.ProcessState.SystemTime()) / time.Duration(events)
}
