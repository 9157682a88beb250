package window

import (
	"cmp"
	"math"
	"slices"
	"strconv"

	"github.com/DataDog/sketches-go/ddsketch/mapping"

	"github.com/cepd/cepd/internal/core/event"
)

// With the rounding of the result to four digits, this keeps a percentile within 1%.
const sketchAccuracy = 0.009

// The error is only for an accuracy outside (0, 1).
var sketchMapping, _ = mapping.NewLogarithmicMapping(sketchAccuracy)

var (
	// binBias makes the bin of every positive number positive.
	binBias = 1 - sketchMapping.Index(sketchMapping.MinIndexableValue())
	lastBin = binOf(math.MaxFloat64)
)

// sketch is a DDSketch: how many values lie in each of the library's bins, in rising order.
// The counts are kept here because the library's stores cannot remove values that leave a window.
type sketch []bin

type bin struct{ index, count int64 }

// binOf returns 0 for zero, and mirrors the bins of positive numbers for negative ones.
func binOf(f float64) int64 {
	size := min(math.Abs(f), sketchMapping.MaxIndexableValue())
	if size < sketchMapping.MinIndexableValue() {
		return 0
	}
	index := int64(sketchMapping.Index(size) + binBias)
	if f < 0 {
		return -index
	}
	return index
}

func binValue(index int64) event.Value {
	if index == 0 {
		return event.IntValue(0)
	}
	middle := math.Copysign(sketchMapping.Value(int(max(index, -index))-binBias), float64(index))
	var buf [32]byte
	rounded, _ := strconv.ParseFloat(string(strconv.AppendFloat(buf[:0], middle, 'e', 3, 64)), 64)
	return event.FloatValue(rounded)
}

// add puts values in a bin, or takes them out if count is negative.
func (s *sketch) add(index, count int64) {
	at, found := slices.BinarySearchFunc(*s, index, func(b bin, index int64) int { return cmp.Compare(b.index, index) })
	if !found {
		*s = slices.Insert(*s, at, bin{index, count})
		return
	}
	(*s)[at].count += count
	if (*s)[at].count == 0 {
		*s = slices.Delete(*s, at, at+1)
	}
}

// percentile returns the smallest of the n values that at least percent of them do not exceed.
func (s sketch) percentile(percent float64, n int64) event.Value {
	// The factor keeps a product that should be whole from rounding up to the next rank.
	rank := int64(math.Ceil(percent * float64(n) / 100 * (1 - 1e-15)))
	for _, b := range s {
		rank -= b.count
		if rank <= 0 {
			return binValue(b.index)
		}
	}
	return event.Value{}
}
