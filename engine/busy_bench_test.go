package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// busyRules are loops that one key's probes keep open, each with the step that ends it.
var busyRules = []struct{ name, loop, rest string }{
	{"readme", "where: amount < 2, timesOrMore: 3, greedy: true", "timeouts: false"},
	{"timeouts", "where: amount < 2, timesOrMore: 3, greedy: true", ""},
	{"fixed", "where: amount < 2, times: 3", "timeouts: false"},
	{"last", `where: "len(probes) == 0 || n > probes[-1].n && amount < 2", oneOrMore: true, greedy: true`, "timeouts: false"},
}

// Each run is so many probes on so many cards, then a cashout on the first card or else the end of the input.
func BenchmarkBusyKey(b *testing.B) {
	for _, r := range busyRules {
		config := configOf(b, fmt.Sprintf(`{id: a, key: card, within: 10m, skip: skipPastLastEvent, emit: {probes: len(probes)},
			pattern: [{begin: probes, %s}, {followedBy: cashout, where: amount >= 100}], %s}`, r.loop, r.rest))
		config.Workers = 1
		for _, size := range []struct{ probes, cards int }{{1000, 1}, {10_000, 1}, {5000, 1}, {5000, 5000}} {
			var messages []engine.Message
			for n := range size.probes {
				fields := fmt.Sprintf(`"card":"c%d","amount":1,"n":%d`, n%size.cards, n)
				messages = append(messages, engine.Message{Position: uint64(n + 1), Data: eventAt(time.Duration(n)*time.Millisecond, fields)})
			}
			if r.rest != "" {
				messages = append(messages, engine.Message{Position: uint64(size.probes + 1), Data: eventAt(minute, `"card":"c0","amount":100,"n":0`)})
			}
			b.Run(fmt.Sprintf("%s/%d probes on %d", r.name, size.probes, size.cards), func(b *testing.B) {
				for b.Loop() {
					f := newFeeder(b, config)
					f.all(messages)
					f.End()
				}
			})
		}
	}
}
