package daemon

import (
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/cepd/cepd/internal/nats/natstest"
	"github.com/cepd/cepd/rules"
)

// hotKeyRules are the README's rule, and another that alerts on each ping.
const hotKeyRules = `
id: card-testing
filter: type == "payment"
key: card
pattern:
  - {begin: probes, where: amount < 2, timesOrMore: 3, greedy: true}
  - {followedBy: cashout, where: amount >= 100}
within: 10m
skip: skipPastLastEvent
timeouts: false
emit: {probes: len(probes), lost: cashout.amount}
---
id: other
pattern: [{begin: ping, where: type == "ping"}]
emit: {sent: ping.ts}
`

// BenchmarkLatencyBesideAHotKey measures from publishing an event to receiving its alert, first on a source that has
// nothing else to do, and then while 10,000 probes a second hit one card under the README's rule.
func BenchmarkLatencyBesideAHotKey(b *testing.B) {
	const (
		length      = 10 * time.Second
		pings       = 2000
		probes      = 100_000
		pingAtTick  = probes / pings
		tickSpacing = length / probes
	)
	set, err := rules.Parse("bench.yaml", []byte(hotKeyRules), rules.Options{})
	check(b, err)
	c := onFreePorts(b)
	c.Sources[0].Time.OutOfOrderness = 0
	d, _ := start(b, c, set)
	nc := natstest.Connect(b, d.NATSURL()).Conn()
	var mu sync.Mutex
	var arrived []time.Duration
	_, err = nc.Subscribe("cep.match.other", func(msg *nats.Msg) {
		var record struct{ Data struct{ Sent int64 } }
		if err := json.Unmarshal(msg.Data, &record); err != nil {
			b.Error(err)
		}
		mu.Lock()
		defer mu.Unlock()
		arrived = append(arrived, time.Since(time.Unix(0, record.Data.Sent)))
	})
	check(b, err)

	// One goroutine sends both kinds, so that their times are in order and none is late.
	measure := func(attack bool) (delays []time.Duration) {
		began := time.Now()
		for tick := range probes {
			pinging := tick%pingAtTick == 0
			if attack || pinging {
				time.Sleep(time.Until(began.Add(time.Duration(tick) * tickSpacing)))
			}
			if attack {
				check(b, nc.Publish("events.bench", fmt.Appendf(nil, `{"ts":%d,"type":"payment","card":"c1","amount":1}`, time.Now().UnixNano())))
			}
			if pinging {
				check(b, nc.Publish("events.bench", fmt.Appendf(nil, `{"ts":%d,"type":"ping"}`, time.Now().UnixNano())))
			}
		}
		natstest.WaitFor(b, "every alert", func() bool {
			mu.Lock()
			defer mu.Unlock()
			if len(arrived) == pings {
				delays, arrived = arrived, nil
			}
			return delays != nil
		})
		return delays
	}

	var calm, attacked []time.Duration
	for b.Loop() {
		calm = append(calm, measure(false)...)
		attacked = append(attacked, measure(true)...)
	}
	p99 := func(delays []time.Duration) float64 {
		slices.Sort(delays)
		return delays[len(delays)*99/100].Seconds() * 1000
	}
	b.ReportMetric(p99(calm), "calm-p99-ms")
	b.ReportMetric(p99(attacked), "attacked-p99-ms")
	b.ReportMetric(p99(attacked)/p99(calm), "p99-ratio")
}
