package window

import "github.com/cepd/cepd/internal/core/event"

// total is a running count, sum, avg, stddev or percentile. These are exact, so a partial that was added can be subtracted.
type total struct {
	n      int64
	sum    decimal
	spread *spread
}

// spread is what only stddev and percentile need.
type spread struct {
	squares decimal
	sketch  sketch
}

// add adds a partial, or subtracts it if sign is -1.
func (t *total) add(f Func, p *partial, sign int64) {
	if p.n == 0 {
		return
	}
	t.n += sign * p.n
	if t.spread == nil && (f == Stddev || f == Percentile) {
		t.spread = new(spread)
	}
	switch f {
	case Sum, Avg:
		t.sum = t.sum.plus(p.sum().signed(sign))
	case Stddev:
		t.sum, t.spread.squares = t.sum.plus(p.sum().signed(sign)), t.spread.squares.plus(p.squares().signed(sign))
	case Percentile:
		p.eachBin(func(b bin) { t.spread.sketch.add(b.index, sign*b.count) })
	}
}

func (t *total) result(a *Aggregate) event.Value {
	switch {
	case a.Func == Count:
		return event.IntValue(t.n)
	case a.Func == Sum && (t.n > 0 || !a.SQL):
		return t.sum.over(1)
	case t.n <= 0:
		return event.Value{}
	case a.Func == Avg:
		return t.sum.over(t.n)
	case a.Func == Stddev:
		return a.spread(t.n, t.sum, t.spread.squares)
	default:
		return t.spread.sketch.percentile(a.Percent, t.n)
	}
}
