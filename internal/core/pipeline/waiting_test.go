package pipeline

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheHeapGivesItsFirstAndLast(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 0))
		var heap minMaxHeap
		var sorted []dated
		for arrival := range uint64(1000) {
			var got, want dated
			switch choice := random.IntN(8 - int(arrival/200)); {
			case choice > 1 || len(sorted) == 0:
				item := dated{time: random.Int64N(50), arrival: arrival}
				heap.push(item)
				sorted = append(sorted, item)
				slices.SortStableFunc(sorted, func(a, b dated) int { return cmp.Compare(a.time, b.time) })
			case choice == 0:
				got, want, sorted = heap.remove(0), sorted[0], sorted[1:]
			default:
				got, want, sorted = heap.remove(heap.last()), sorted[len(sorted)-1], sorted[:len(sorted)-1]
			}
			if got != want {
				t.Fatalf("seed %d: got %v, want %v", seed, got, want)
			}
		}
	}
}

func BenchmarkGivingUp(b *testing.B) {
	for _, size := range []int{1000, 1_000_000} {
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			var heap minMaxHeap
			var arrival uint64
			push := func() {
				arrival++
				heap.push(dated{time: int64(arrival), arrival: arrival})
			}
			for range size {
				push()
			}
			for b.Loop() {
				push()
				heap.popLast()
			}
		})
	}
}
