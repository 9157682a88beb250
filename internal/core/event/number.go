package event

import (
	"cmp"
	"math"
	"math/big"
)

// WholeValue returns f as an integer, if it is one of 64 bits.
func WholeValue(f float64) (Value, bool) {
	switch {
	case f != math.Trunc(f) || f < -(1<<63) || f >= 1<<64:
		return Value{}, false
	case f < 0:
		return IntValue(int64(f)), true
	}
	return UintValue(uint64(f)), true
}

// CompareNumbers orders two numbers, neither of them NaN. It is exact: it never rounds an integer to a float.
func CompareNumbers(a, b Value) int {
	if a.Kind == b.Kind && a.Kind != Float {
		return cmp.Compare(a.Int(), b.Int()) // every Uint has its top bit set
	}
	// Rounding keeps order, so only a tie needs a closer look.
	if order := cmp.Compare(a.Float(), b.Float()); order != 0 || math.Abs(a.Float()) < maxExactFloat {
		return order
	}
	return exactly(a).Cmp(exactly(b))
}

func exactly(v Value) *big.Float {
	switch {
	case v.Kind == Int:
		return new(big.Float).SetInt64(v.Int())
	case v.Kind == Uint:
		return new(big.Float).SetUint64(v.Bits)
	case v.Text != "":
		if long, ok := new(big.Int).SetString(v.Text, 10); ok {
			return new(big.Float).SetInt(long)
		}
	}
	return big.NewFloat(v.Float())
}
