package state

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestOldestPicksWhatSortingAllWould(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 0))
		var pieces []Piece
		for i := range random.IntN(8000) {
			key := random.IntN(300) // the pieces of one key have the same size
			since := int64(random.IntN(50) + i*(int(seed%3)-1))
			pieces = append(pieces, Piece{Since: since, Size: int64(32 + key), Key: strconv.Itoa(key), Map: random.Uint64N(2)})
		}
		size := 1 + random.Int64N(2_000_000>>random.IntN(12))
		got, total := Oldest(func(visit func(Piece)) {
			for _, p := range pieces {
				visit(p)
			}
		}, size)
		want, wantTotal := keepOldest(pieces, size)
		if !slices.Equal(got, want) || total != wantTotal {
			t.Errorf("seed %d: got %d pieces of %d bytes, want %d of %d", seed, len(got), total, len(want), wantTotal)
		}
	}
}
