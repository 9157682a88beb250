package keyed_test

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
)

// An entry's state is its deadline, and its owner the number of its shard.
type shard = keyed.Shard[int64, int]

func TestAgreesWithMaps(t *testing.T) {
	t.Run("deadlines in any order", func(t *testing.T) {
		checkAgainstMaps(t, func(random *rand.Rand, _ int) int64 { return random.Int64N(1000) })
	})
	t.Run("deadlines mostly in order", func(t *testing.T) {
		checkAgainstMaps(t, func(random *rand.Rand, round int) int64 {
			return int64(round/4 - random.IntN(2)*random.IntN(2)*random.IntN(200))
		})
	})
}

func checkAgainstMaps(t *testing.T, deadlineOf func(random *rand.Rand, round int) int64) {
	random := rand.New(rand.NewPCG(1, 2))
	var table keyed.Table[int64, int]
	shards := []*shard{keyed.NewShard(&table, 0), keyed.NewShard(&table, 1), keyed.NewShard(&table, 2)}
	models := []map[string]int64{{}, {}, {}}
	for round := range 30_000 {
		owner, key, deadline := random.IntN(len(shards)), strconv.Itoa(random.IntN(300)), deadlineOf(random, round)
		s, model, hash := shards[owner], models[owner], keyed.HashOf(key)
		e := s.Find(key, hash)
		if want, has := model[key]; has != (e != nil) || has && (e.State != want || e.Owner() != owner || e.Key() != key) {
			t.Fatalf("round %d: found %v, want %v, %v", round, e, want, has)
		}
		switch growing := round/5000%2 == 0; {
		case e == nil && growing:
			s.Add(key, hash, deadline, deadline)
			model[key] = deadline
		case e != nil && growing:
			e.State, model[key] = deadline, deadline
			s.Changed(e, deadline)
		case e != nil:
			s.Remove(e)
			delete(model, key)
		}
		if first := s.Due(nanos.Never); first != nil && random.IntN(3) == 0 {
			s.Remove(first)
			delete(model, first.Key())
		}
		earliest, due := nanos.Never, 0
		for _, other := range model {
			earliest = min(earliest, other)
			if other <= deadline {
				due++
			}
		}
		if got := s.AppendDue(make([]*keyed.Entry[int64, int], 0, len(model)), deadline); len(got) != due || len(s.Entries()) != len(model) {
			t.Fatalf("round %d: %d of %d entries are due, want %d of %d", round, len(got), len(s.Entries()), due, len(model))
		}
		if len(model) > 0 {
			if sample := s.At(random.IntN(len(model))); model[sample.Key()] != sample.State {
				t.Fatalf("round %d: the sample %s is not in the shard", round, sample.Key())
			}
		}
		if s.Len() != len(model) || s.Earliest() != earliest || s.Due(earliest-1) != nil || len(model) > 0 && s.Due(earliest).State != earliest {
			t.Fatalf("round %d: %d entries due at %d, want %d due at %d", round, s.Len(), s.Earliest(), len(model), earliest)
		}
	}
}

func TestAWalkSurvivesRemovalsThatShrinkTheTable(t *testing.T) {
	var table keyed.Table[int64, int]
	hash := keyed.HashOf("k")
	var shards []*shard
	for owner := range 500 {
		shards = append(shards, keyed.NewShard(&table, owner))
		shards[owner].Add("k", hash, 0, nanos.Never)
	}
	visits := 0
	for e := table.First("k", hash); e != nil; visits++ {
		next := e.Next()
		if e.Owner()%50 != 0 {
			shards[e.Owner()].Remove(e)
		}
		shards[0].Remove(shards[0].Add("other", keyed.HashOf("other"), 0, nanos.Never)) // a table shrinks only under use
		e = next
	}
	if visits != len(shards) {
		t.Errorf("visited %d entries of %d", visits, len(shards))
	}
}
