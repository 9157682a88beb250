package window

import (
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"

	"github.com/cepd/cepd/internal/core/event"
)

// decimal is the exact number units / 10^scale. It uses 64 bits without allocating while the number fits,
// as sums of money do, and math/big otherwise. BenchmarkDecimal compares the two.
type decimal struct {
	units int64
	scale int16
	wide  *big.Int // the units, if they or the scale are too large; never changed once set
}

const (
	narrowScale = 18
	maxScale    = 345     // enough for the digits of any float64
	exactFloat  = 1 << 53 // whole numbers up to this size are float64s
)

var powersOfTen = [narrowScale + 1]int64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

func widePowerOfTen(n int16) *big.Int {
	if n <= narrowScale {
		return big.NewInt(powersOfTen[n])
	}
	return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil)
}

// decimalOf converts a finite number. A float becomes the shortest decimal that parses back to it, as its producer wrote it.
func decimalOf(v event.Value) decimal {
	switch v.Kind {
	case event.Int:
		return decimal{units: v.Int()}
	case event.Uint:
		return decimal{wide: new(big.Int).SetUint64(v.Bits)}
	}
	f := v.Float()
	for _, scale := range [...]int16{2, 6} {
		// No two decimals of up to 15 digits are the same float.
		power := float64(powersOfTen[scale])
		if units := math.RoundToEven(f * power); math.Abs(units) < 1e15 && units/power == f {
			return decimal{units: int64(units), scale: scale}
		}
	}
	whole, fraction, _ := strings.Cut(strconv.FormatFloat(f, 'f', -1, 64), ".")
	units, _ := new(big.Int).SetString(whole+fraction, 10)
	return narrowed(units, int16(len(fraction)))
}

// narrowed returns units / 10^scale, in 64 bits if it can. It may change or keep units.
func narrowed(units *big.Int, scale int16) decimal {
	ten := big.NewInt(10)
	var tenth, digit big.Int
	for !units.IsInt64() || scale > narrowScale {
		if scale == 0 || units.Bit(0) == 1 {
			return decimal{wide: units, scale: scale}
		}
		tenth.QuoRem(units, ten, &digit)
		if digit.Sign() != 0 {
			return decimal{wide: units, scale: scale}
		}
		units.Set(&tenth)
		scale--
	}
	return decimal{units: units.Int64(), scale: scale}
}

func (d decimal) plus(e decimal) decimal {
	if d.scale < e.scale {
		d, e = e, d
	}
	if d.wide == nil && e.wide == nil {
		power := powersOfTen[d.scale-e.scale]
		if scaled := e.units * power; power == 1 || e.units == 0 || scaled/power == e.units {
			if sum := d.units + scaled; (sum > d.units) == (scaled > 0) {
				return decimal{units: sum, scale: d.scale}
			}
		}
	}
	sum := widePowerOfTen(d.scale - e.scale)
	return narrowed(sum.Add(sum.Mul(sum, e.wideUnits()), d.wideUnits()), d.scale)
}

// signed returns d times a sign of 1 or -1.
func (d decimal) signed(sign int64) decimal {
	if sign > 0 {
		return d
	}
	if d.wide == nil && d.units != math.MinInt64 {
		return decimal{units: -d.units, scale: d.scale}
	}
	return decimal{wide: new(big.Int).Neg(d.wideUnits()), scale: d.scale}
}

func (d decimal) squared() decimal {
	const rootOfMax = 3_037_000_499
	if d.wide == nil && -rootOfMax <= d.units && d.units <= rootOfMax && 2*d.scale <= narrowScale {
		return decimal{units: d.units * d.units, scale: 2 * d.scale}
	}
	return narrowed(new(big.Int).Mul(d.wideUnits(), d.wideUnits()), 2*d.scale)
}

// wideSize returns the bytes that d holds outside itself.
func (d decimal) wideSize() int {
	if d.wide == nil {
		return 0
	}
	return d.wide.BitLen() / 8
}

func (d decimal) wideUnits() *big.Int {
	if d.wide != nil {
		return d.wide
	}
	return big.NewInt(d.units)
}

// over returns d / n for a positive n: an integer if it is one, and else the nearest float.
// The result depends on the number alone, not on its scale or width.
func (d decimal) over(n int64) event.Value {
	if d.wide == nil {
		overflow, divisor := bits.Mul64(uint64(n), uint64(powersOfTen[d.scale]))
		switch {
		case overflow > 0 || divisor > math.MaxInt64:
		case divisor <= exactFloat && -exactFloat <= d.units && d.units <= exactFloat:
			quotient := float64(d.units) / float64(int64(divisor))
			if whole := int64(quotient); whole*int64(divisor) == d.units {
				return event.IntValue(whole)
			}
			return event.FloatValue(quotient)
		case d.units%int64(divisor) == 0:
			return event.IntValue(d.units / int64(divisor))
		}
	}
	divisor := widePowerOfTen(d.scale)
	return rationalValue(new(big.Rat).SetFrac(d.wideUnits(), divisor.Mul(divisor, big.NewInt(n))))
}

func rationalValue(r *big.Rat) event.Value {
	f, _ := r.Float64()
	v := event.FloatValue(f)
	switch {
	case !r.IsInt():
	case r.Num().IsInt64():
		return event.IntValue(r.Num().Int64())
	case r.Num().IsUint64():
		return event.UintValue(r.Num().Uint64())
	case r.Num().BitLen() <= 128: // any sum of 64-bit integers
		v.Text = r.Num().String()
	}
	return v
}
