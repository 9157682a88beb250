package window

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/cepd/cepd/internal/core/event"
)

func widened(d decimal) decimal { return decimal{wide: d.wideUnits(), scale: d.scale} }

func TestDeviationIsTheSameInEitherWidth(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	var narrow int
	for range 20_000 {
		var sum, squares decimal
		n, middle, spread, scale := 2+r.Int64N(6), r.Int64N(1<<r.IntN(31)), int64(1)<<r.IntN(31), int16(r.IntN(10))
		for range n {
			d := decimal{units: middle - r.Int64N(spread), scale: scale}
			sum, squares = sum.plus(d), squares.plus(d.squared())
		}
		if _, ok := narrowVariance(n, n-1, sum, squares); ok {
			narrow++
		}
		if got, want := new(Aggregate).spread(n, sum, squares), new(Aggregate).spread(n, widened(sum), widened(squares)); got != want {
			t.Fatalf("%d values with sum %v and squares %v: %v, want %v", n, sum, squares, got.Float(), want.Float())
		}
	}
	if narrow < 15_000 {
		t.Errorf("only %d cases were narrow", narrow)
	}
}

func TestDeviationOfExtremeValues(t *testing.T) {
	for _, c := range [][4]float64{{1e15 + 1, 1e15 + 2, 1e15 + 3, 1}, {-1e300, 0, 1e300, 1e300}, {1e-300, 2e-300, 3e-300, 1e-300}, {0.1, 0.1, 0.1, 0}} {
		var p partial
		for _, f := range c[:3] {
			var one partial
			one.set(&Aggregate{Func: Stddev}, new(event.FloatValue(f)), 0)
			p.merge(Stddev, &one)
		}
		if got := p.result(&Aggregate{Func: Stddev}).Float(); !(math.Abs(got-c[3]) <= c[3]*1e-15) {
			t.Errorf("stddev of %v is %v, want %v", c[:3], got, c[3])
		}
	}
}

func BenchmarkDeviation(b *testing.B) {
	sum, squares := decimal{units: 5e9, scale: 2}, decimal{units: 3e14, scale: 4}
	for name, sum := range map[string]decimal{"narrow": sum, "big": widened(sum)} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				new(Aggregate).spread(100_000, sum, squares)
			}
		})
	}
}
