package buffer_test

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/cepd/cepd/buffer"
)

func TestQueueSortsByTimeThenPush(t *testing.T) {
	type item struct{ time, push int64 }
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		disorder := 1 + random.Int64N(40)
		var queue buffer.Queue[item]
		var model []item
		for push := range int64(600) {
			it := item{time: push/3 - random.Int64N(disorder), push: push}
			queue.Push(it.time, it)
			model = append(model, it)
			slices.SortStableFunc(model, func(a, b item) int { return cmp.Compare(a.time, b.time) })
			if earliest, ok := queue.Earliest(); !ok || earliest != model[0].time || len(slices.Collect(queue.All())) != len(model) {
				t.Fatalf("seed %d: earliest is %d, want %d of %d items", seed, earliest, model[0].time, len(model))
			}
			limit := push/3 - disorder
			for ; len(model) > 0 && model[0].time <= limit; model = model[1:] {
				if time, got, _ := queue.Pop(limit); got != model[0] || time != got.time {
					t.Fatalf("seed %d: popped %v, want %v", seed, got, model[0])
				}
			}
			if _, early, ok := queue.Pop(limit); ok || queue.Len() != len(model) {
				t.Fatalf("seed %d: popped %v at %d, leaving %d of %d", seed, early, limit, queue.Len(), len(model))
			}
		}
	}
}
