package window

import (
	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/wire"
)

// Running is SQL's count, sum, avg, stddev, min or max outside a window, with the same results as in one. It takes
// values and never gives them back. Adding to a copy leaves the original as it was.
type Running struct {
	n            int64
	sum, squares decimal
	// Extreme is the result of min or max. It is exported for the owner to store.
	Extreme event.Value
}

// Add takes a value that is not nil, without copying its text. It returns false if the function cannot use one of that kind.
func (r *Running) Add(f Func, v event.Value) (ok bool) {
	switch {
	case f == Count:
		r.n++
	case f == Min || f == Max:
		if !isOrdered(v, true) {
			return false
		}
		if order := compare(v, r.Extreme); r.Extreme.Kind == event.Nil || f == Min && order < 0 || f == Max && order > 0 {
			r.Extreme = v
		}
	case !isFinite(v):
		return false
	case f == Sum: // equal sums of more or fewer values are then equal states
		r.n, r.sum = 1, r.sum.plus(decimalOf(v))
	case f == Avg:
		r.n, r.sum = r.n+1, r.sum.plus(decimalOf(v))
	default:
		d := decimalOf(v)
		r.n, r.sum, r.squares = r.n+1, r.sum.plus(d), r.squares.plus(d.squared())
	}
	return true
}

// Result returns the aggregate's value.
func (r *Running) Result(a *Aggregate) event.Value {
	switch {
	case a.Func == Count:
		return event.IntValue(r.n)
	case r.n == 0:
		return r.Extreme
	case a.Func == Stddev:
		return a.spread(r.n, r.sum, r.squares)
	}
	return r.sum.over(r.n)
}

// Append appends all but Extreme, for [ReadRunning].
func (r *Running) Append(dst []byte) []byte {
	return appendDecimal(appendDecimal(wire.AppendUint(dst, uint64(r.n)), r.sum), r.squares)
}

// ReadRunning reads what [Running.Append] wrote.
func ReadRunning(in *wire.Reader) Running {
	d := partialDecoder{in}
	return Running{n: int64(d.Below(1 << 62)), sum: d.decimal(1), squares: d.decimal(2)}
}
