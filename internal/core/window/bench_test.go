package window

import (
	"math/big"
	"math/rand/v2"
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/text/quantity"
)

// reader reads every aggregate and reports nothing.
type reader struct{ sum uint64 }

func (r *reader) Test(t *Test) bool {
	for i := range t.aggregates {
		r.sum += t.Value(i).Bits
	}
	return false
}
func (*reader) Gone(int64)               {}
func (*reader) BadValue(int, event.Kind) {}

func offerAt(m *Machine, p *Program, s *State, now int64, inputs []Input) {
	for s.Deadline() <= now {
		m.Expire(p, s)
	}
	m.Offer(p, s, now, inputs)
}

// One key has an event a second, from a given number of shops. The window is full before the clock starts.
func BenchmarkSliding(b *testing.B) {
	for _, c := range []struct {
		name  string
		every time.Duration
		shops int
	}{{"shops=20", 0, 20}, {"shops=1000", 0, 1000}, {"shops=1000000", 0, 1e6}, {"every=10s", 10 * time.Second, 1000}} {
		shops := make([]string, c.shops)
		for i := range shops {
			shops[i] = "shop-" + strconv.Itoa(i)
		}
		for _, length := range []time.Duration{time.Minute, day} {
			b.Run(c.name+"/"+quantity.Spell(length), func(b *testing.B) {
				p := mustCompile(b, Spec{Sliding: length, Every: c.every}, []Aggregate{{Func: Sum}, {Func: Max}, {Func: Distinct}}, false)
				m, r, inputs := NewMachine(&reader{}), rand.New(rand.NewPCG(1, 2)), make([]Input, 3)
				var s State
				var now int64
				next := func() {
					amount := event.FloatValue(float64(r.IntN(100_000)) / 100)
					inputs[0].Value, inputs[1].Value, inputs[2].Value = amount, amount, event.StringValue(shops[r.IntN(len(shops))])
					now += int64(time.Second)
					offerAt(m, p, &s, now, inputs)
				}
				for now < int64(2*day) {
					next()
				}
				for b.Loop() {
					next()
				}
			})
		}
	}
}

// Each of 10,000 keys has ten events in a window.
func BenchmarkTumblingCount(b *testing.B) {
	const keys = 10_000
	p := mustCompile(b, Spec{Tumbling: time.Minute}, justCount, false)
	m, inputs := NewMachine(&reader{}), make([]Input, 1)
	before := liveBytes()
	states := make([]State, keys)
	for i := range states {
		offerAt(m, p, &states[i], 0, inputs)
	}
	perKey := float64(liveBytes()-before) / keys
	for i := int64(0); b.Loop(); i++ {
		offerAt(m, p, &states[i%keys], i*int64(time.Minute/keys/10), inputs)
	}
	b.ReportMetric(perKey, "B/key")
}

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func BenchmarkDecimal(b *testing.B) {
	const amount = 19.99
	b.Run("decimal", func(b *testing.B) {
		var sum decimal
		for b.Loop() {
			sum = sum.plus(decimalOf(event.FloatValue(amount)))
		}
	})
	b.Run("big", func(b *testing.B) {
		var sum, addend big.Rat
		for b.Loop() {
			addend.SetString(strconv.FormatFloat(amount, 'f', -1, 64))
			sum.Add(&sum, &addend)
		}
	})
}
