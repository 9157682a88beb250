package window

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"
	"unsafe"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/prefetch"
	"github.com/cepd/cepd/internal/text/quantity"
)

func countAndAvg(over, every time.Duration) *Feature {
	return CompileFeature([]Aggregate{{Func: Count, Over: over, Every: every}, {Func: Avg, Over: over, Every: every}})
}

func cents(r *rand.Rand) event.Value { return event.FloatValue(float64(r.IntN(100_000)) / 100) }

// The heap that a key of a 30d feature with every: 1d takes after 90 days, and that of a window which covers the same.
// Sums of amounts with 17 digits do not fit in 64 bits.
func BenchmarkFeatureMemory(b *testing.B) {
	const keys = 200
	measure := func(b *testing.B, perDay int64, amount func(*rand.Rand) event.Value, own uintptr, add func(key int, now int64, inputs []Input)) {
		r, before := rand.New(rand.NewPCG(1, 2)), liveBytes()
		for now := int64(0); now < int64(90*day); now += int64(day) / perDay {
			for key := range keys {
				add(key, now, []Input{{}, {Value: amount(r)}})
			}
		}
		b.ReportMetric(float64(liveBytes()-before)/keys+float64(own), "B/key")
		b.ReportMetric(0, "ns/op")
		runtime.KeepAlive(add)
	}
	m := NewMachine(&reader{})
	long := func(r *rand.Rand) event.Value { return event.FloatValue(r.Float64() * 1000) }
	for name, amount := range map[string]func(*rand.Rand) event.Value{"cents": cents, "17-digits": long} {
		for _, perDay := range []int64{1, 50} {
			b.Run(fmt.Sprintf("feature/%s/%d-a-day", name, perDay), func(b *testing.B) {
				f, states := countAndAvg(30*day, day), make([]FeatureState, keys)
				measure(b, perDay, amount, unsafe.Sizeof(states[0]), func(key int, now int64, inputs []Input) { m.Add(f, &states[key], now, inputs) })
			})
		}
	}
	b.Run("window/cents/1-a-day", func(b *testing.B) {
		p, states := mustCompile(b, Spec{Sliding: 30 * day, Every: day}, []Aggregate{{Func: Count}, {Func: Avg}}, false), make([]State, keys)
		measure(b, 1, cents, unsafe.Sizeof(states[0]), func(key int, now int64, inputs []Input) { offerAt(m, p, &states[key], now, inputs) })
	})
}

// One key holds a number of events in an exact span. Each round reads it and adds an event, while the oldest leaves.
func BenchmarkFeatureRead(b *testing.B) {
	shops := make([]string, 200_000)
	for i := range shops {
		shops[i] = "shop-" + strconv.Itoa(i)
	}
	for _, function := range []Func{Count, Avg, Stddev, Max, Distinct, Set} {
		for _, events := range []int{100, 100_000} {
			f := CompileFeature([]Aggregate{{Func: function, Over: time.Duration(events) * time.Second}})
			m, r, inputs := NewMachine(&reader{}), rand.New(rand.NewPCG(1, 2)), make([]Input, 1)
			var s FeatureState
			var now int64
			add := func() {
				inputs[0].Value = cents(r)
				if function.Hashes() {
					inputs[0].Value = event.StringValue(shops[r.IntN(2*events)])
				}
				m.Add(f, &s, now, inputs)
				now += int64(time.Second)
			}
			read := func() {
				s.Advance(f, now)
				if function == Set {
					s.Has(f, 0, shops[now%199])
				} else {
					s.Value(f, 0)
				}
			}
			b.Run(fmt.Sprintf("%s/events=%d/read", function, events), func(b *testing.B) {
				for range 2 * events {
					add()
				}
				for b.Loop() {
					read()
				}
			})
			b.Run(fmt.Sprintf("%s/events=%d/read-and-add", function, events), func(b *testing.B) {
				for range 2 * events {
					add()
				}
				for b.Loop() {
					read()
					add()
				}
			})
		}
	}
}

// Each event reads count and avg of one of many keys, and is added to it. A key has 36 events an hour.
// States are prefetched in batches, as a worker does it.
func BenchmarkFeatureKeys(b *testing.B) {
	for _, keys := range []int{100, 100_000} {
		for _, c := range [][2]time.Duration{{30 * day, day}, {time.Hour, time.Minute}, {10 * time.Minute, 0}} {
			b.Run(fmt.Sprintf("keys=%d/over=%s/every=%s", keys, quantity.Spell(c[0]), quantity.Spell(c[1])), func(b *testing.B) {
				f, states := countAndAvg(c[0], c[1]), make([]FeatureState, keys)
				host := &reader{}
				m, r, inputs := NewMachine(host), rand.New(rand.NewPCG(1, 2)), make([]Input, 2)
				var batch [32]*FeatureState
				b.ReportAllocs()
				for i, now := 0, int64(1.7e18); b.Loop(); i, now = (i+1)%len(batch), now+100*int64(time.Second)/int64(keys) {
					for j := 0; i == 0 && j < len(batch); j++ {
						batch[j] = &states[r.IntN(keys)]
						prefetch.Value(batch[j])
					}
					for j := 0; i == 0 && j < 2*len(batch); j++ {
						batch[j%len(batch)].Prefetch(j / len(batch))
					}
					s := batch[i]
					s.Advance(f, now)
					host.sum += s.Value(f, 0).Bits + s.Value(f, 1).Bits
					inputs[1].Value = cents(r)
					m.Add(f, s, now, inputs)
				}
			})
		}
	}
}
