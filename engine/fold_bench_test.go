package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// BenchmarkFolds gives one key a run of events and then the event that ends it. The time should grow as the run does.
func BenchmarkFolds(b *testing.B) {
	const (
		oneAttempt   = `pattern: [{begin: s, where: v == 0}, {followedBy: a, where: "%s", until: "%s", oneOrMore: true, greedy: true}, {followedBy: z, where: v < 0}]`
		manyAttempts = `pattern: [{begin: a, where: v >= 0, oneOrMore: true, greedy: true}, {followedBy: z, where: v < 0}], having: "%s"`
	)
	for _, test := range []struct{ name, rule string }{
		{"where sum", fmt.Sprintf(oneAttempt, "sum(a, .v) + v >= 0", "false")},
		{"where count", fmt.Sprintf(oneAttempt, "count(a, .v > 1) <= v", "false")},
		{"where max", fmt.Sprintf(oneAttempt, "v > (max(map(a, .v)) ?? 0)", "false")},
		{"until mean", fmt.Sprintf(oneAttempt, "v > 0", "mean(map(a, .price)) < 0")},
		{"having sum", fmt.Sprintf(manyAttempts, "sum(a, .v) < 0")},
		{"having min", fmt.Sprintf(manyAttempts, "min(map(a, .price)) < 0")},
		{"having sum of floats", fmt.Sprintf(manyAttempts, "sum(a, .price) < 0")},
	} {
		config := configOf(b, `{id: r, within: 1h, timeouts: false, skip: skipPastLastEvent, `+test.rule+`}`)
		config.Workers = 1
		for _, count := range []int{1000, 10_000} {
			messages := make([]engine.Message, count)
			for i := range messages {
				fields := fmt.Sprintf(`"v":%d,"price":%d.1`, i, i%100)
				if i == count-1 {
					fields = `"v":-1`
				}
				messages[i] = engine.Message{Data: eventAt(time.Duration(i)*time.Millisecond, fields), Position: uint64(i + 1)}
			}
			b.Run(fmt.Sprint(test.name, "/", count), func(b *testing.B) {
				for b.Loop() {
					_, err := newFeeder(b, config).Process(messages)
					must(b, err)
				}
			})
		}
	}
}
