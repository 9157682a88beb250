package persistent

import (
	"maps"
	"math/rand/v2"
	"testing"
)

func TestMapAgreesWithBuiltInMap(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var m Map[int, int]
	want := map[int]int{}
	for range 20 {
		old, before := m, maps.Clone(want)
		for range 1000 {
			key, value := random.IntN(10_000), random.IntN(3)
			m, want[key] = m.With(key, value), value
		}
		changes := maps.Clone(want)
		maps.DeleteFunc(changes, func(key, value int) bool { return before[key] == value })
		maps.DeleteFunc(want, func(_, value int) bool { return value == 0 })
		if !maps.Equal(maps.Collect(m.ChangesSince(old)), changes) {
			t.Fatal("the changes differ")
		}
		if !maps.Equal(maps.Collect(m.All()), want) || m.Len() != len(want) || !maps.Equal(maps.Collect(old.All()), before) {
			t.Fatal("the content differs")
		}
		for key := range 10_000 {
			if m.Get(key) != want[key] {
				t.Fatalf("%d has %d, want %d", key, m.Get(key), want[key])
			}
		}
	}
	for key := range want {
		m = m.With(key, 0)
	}
	if m != (Map[int, int]{}) {
		t.Error("a map without keys is not the zero value")
	}
}
