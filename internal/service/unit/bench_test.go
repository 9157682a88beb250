package unit

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

func (f *fixture) openAttempts(keys []int) {
	for some := range slices.Chunk(keys, 20_000) {
		var events [][]byte
		for _, key := range some {
			events = append(events, fmt.Appendf(nil,
				`{"key":"card-%07d","amount":0,"type":"payment","merchant":"corner-shop-17","country":"DE","channel":"terminal"}`, key))
		}
		f.publish(events...)
		f.await()
	}
}

// BenchmarkMillionKeys has an open attempt for each key. It takes a whole checkpoint, and another after 1% of the keys
// have changed. After 1% more it crashes, and measures the time until the unit is ready again.
func BenchmarkMillionKeys(b *testing.B) {
	const keys = 1_000_000
	f := newFixture(b, settingsOf(pairRule("pair", 100)))
	order := rand.New(rand.NewPCG(1, 2)).Perm(keys)
	f.openAttempts(order)
	var whole, delta CheckpointInfo
	var restarts time.Duration
	for b.Loop() {
		_, err := f.Savepoint(b.Context())
		f.check(err)
		whole = *f.Status().Checkpoints.Last
		f.openAttempts(order[:keys/100])
		delta = f.checkpoint()
		f.openAttempts(order[keys-keys/100:])
		f.check(f.journal.Commit(b.Context()))
		attempts := f.Status().Engine.Rules[0].Attempts
		f.crash()
		f.Unit, f.crash = nil, func() {}
		began := time.Now()
		f.start()
		restarts += time.Since(began)
		if restored := f.Status().Engine.Rules[0].Attempts; restored != attempts || attempts < keys || delta.Whole {
			b.Fatalf("%d of %d attempts were restored, after %+v", restored, attempts, delta)
		}
	}
	b.ReportMetric(restarts.Seconds()/float64(b.N), "restart-s")
	b.ReportMetric(max(whole.Pause, delta.Pause).Seconds()*1000, "pause-ms")
	b.ReportMetric(whole.Duration.Seconds()*1000, "whole-ms")
	b.ReportMetric(float64(whole.Bytes)/1e6, "whole-MB")
	b.ReportMetric(delta.Duration.Seconds()*1000, "delta-ms")
	b.ReportMetric(float64(delta.Bytes)/1e6, "delta-MB")
}

// BenchmarkReconfigure changes one rule among 1,000, up to the stored commit.
func BenchmarkReconfigure(b *testing.B) {
	rules := make([]engine.Rule, 1000)
	for i := range rules {
		rules[i] = pairRule(fmt.Sprint("rule-", i), i)
	}
	f := newFixture(b, settingsOf(rules...))
	for least := 1; b.Loop(); least++ {
		rules = slices.Clone(rules)
		rules[0] = pairRule("rule-0", least)
		f.check(f.Reconfigure(b.Context(), settingsOf(rules...)))
	}
}
