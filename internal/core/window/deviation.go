package window

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/cepd/cepd/internal/core/event"
)

// spread returns the standard deviation or the variance of n values, given their sum and the sum of their squares.
// The variance of a sample is (n·squares − sum²) / (n·(n−1)). That is worked out exactly and rounded once, so nothing is lost when
// large values lie close together, and the result does not depend on how the sums are represented.
func (a *Aggregate) spread(n int64, sum, squares decimal) event.Value {
	freedom := n - 1
	if a.Population {
		freedom = n
	}
	if freedom < 1 {
		return event.Value{}
	}
	switch variance, ok := narrowVariance(n, freedom, sum, squares); {
	case ok && a.Variance:
		return event.FloatValue(variance)
	case ok:
		return event.FloatValue(math.Sqrt(variance))
	}
	scaled := decimal{wide: new(big.Int).Mul(squares.wideUnits(), big.NewInt(n)), scale: squares.scale}
	dividend := scaled.plus(sum.squared().signed(-1))
	if dividend.wideUnits().Sign() <= 0 {
		return event.FloatValue(0)
	}
	divisor := widePowerOfTen(dividend.scale)
	divisor.Mul(divisor, big.NewInt(n)).Mul(divisor, big.NewInt(freedom))
	variance := new(big.Float).SetPrec(53).Quo(new(big.Float).SetInt(dividend.wideUnits()), new(big.Float).SetInt(divisor))
	if a.Variance {
		nearest, _ := variance.Float64()
		return event.FloatValue(min(nearest, math.MaxFloat64))
	}
	// The variance may be out of a float64's range while its root is not.
	exponent := variance.MantExp(variance)
	mantissa, _ := variance.Float64()
	root := math.Ldexp(math.Sqrt(math.Ldexp(mantissa, exponent&1)), exponent>>1)
	return event.FloatValue(min(root, math.MaxFloat64))
}

// narrowVariance works in 128 bits without allocating, if the numbers fit. BenchmarkDeviation compares it with math/big.
func narrowVariance(n, freedom int64, sum, squares decimal) (variance float64, ok bool) {
	if sum.wide != nil || squares.wide != nil || squares.scale != 2*sum.scale || squares.units < 0 || n > math.MaxUint32 {
		return 0, false
	}
	size := uint64(max(sum.units, -sum.units))
	high, low := bits.Mul64(uint64(n), uint64(squares.units))
	sumHigh, sumLow := bits.Mul64(size, size)
	low, borrow := bits.Sub64(low, sumLow, 0)
	high, borrow = bits.Sub64(high, sumHigh, borrow)
	overflow, divisor := bits.Mul64(uint64(n)*uint64(freedom), uint64(powersOfTen[squares.scale]))
	length := bits.Len64(low)
	if high > 0 {
		length = 64 + bits.Len64(high)
	}
	// The dividend is shifted so that the quotient has 62 or 63 bits. Its last bit then stands for any remainder.
	shift := 62 + bits.Len64(divisor) - length
	switch {
	case borrow > 0 || overflow > 0 || shift < 0:
		return 0, false
	case shift >= 64:
		high, low = low<<(shift-64), 0
	default:
		high, low = high<<shift|low>>(64-shift), low<<shift
	}
	quotient, remainder := bits.Div64(high, low, divisor)
	return math.Ldexp(float64(quotient|min(remainder, 1)), -shift), true
}
