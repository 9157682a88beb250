package keyed_test

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/cepd/cepd/internal/core/keyed"
	"github.com/cepd/cepd/internal/core/nanos"
)

// worker changes a shard as the engine does, and keeps a plain map of what the shard should hold.
type worker struct {
	*shard
	model map[string]int64
}

func newWorker() *worker {
	return &worker{keyed.NewShard(new(keyed.Table[int64, int]), 0), map[string]int64{}}
}

func (w *worker) put(key string, state int64) {
	w.model[key] = state
	e := w.Find(key, keyed.HashOf(key))
	if e == nil {
		w.Add(key, keyed.HashOf(key), state, state)
		return
	}
	w.BeforeChange(e)
	e.State = state
	w.Changed(e, state)
}

func (w *worker) remove(key string) {
	delete(w.model, key)
	if e := w.Find(key, keyed.HashOf(key)); e != nil {
		w.Remove(e)
	}
}

// snapshot collects what one cut saves.
type snapshot struct {
	*keyed.Cut[int64, int]
	lock    sync.Mutex
	states  map[string]int64
	removed []string
}

func (w *worker) cut(t *testing.T, whole bool, buffer keyed.CutBuffer) *snapshot {
	s := &snapshot{states: map[string]int64{}}
	s.Cut = w.Cut(whole, &buffer, &s.lock, func(key string, state *int64) {
		runtime.Gosched() // lets the other goroutine run into this save
		if state == nil {
			s.removed = append(s.removed, key)
			return
		}
		if _, again := s.states[key]; again {
			t.Errorf("%s is saved twice", key)
		}
		s.states[key] = *state
	})
	return s
}

func (s *snapshot) finishAndExpect(t *testing.T, states map[string]int64, removed ...string) {
	t.Helper()
	s.Finish()
	slices.Sort(s.removed)
	if !maps.Equal(s.states, states) || !slices.Equal(s.removed, removed) {
		t.Errorf("saved %v and removed %v, want %v and %v", s.states, s.removed, states, removed)
	}
}

func TestTheFirstCutIsWholeAndLaterOnesTakeChanges(t *testing.T) {
	w := newWorker()
	for _, key := range []string{"same", "changed", "removed", "changed and removed", "added again"} {
		w.put(key, 1)
	}
	w.cut(t, false, nil).finishAndExpect(t, w.model)

	w.put("short-lived", 2)
	w.put("changed and removed", 2)
	w.put("changed", 2)
	w.put("changed", 3)
	w.put("added", 2)
	for _, key := range []string{"short-lived", "removed", "changed and removed", "added again"} {
		w.remove(key)
	}
	w.put("added again", 2)
	w.cut(t, false, nil).finishAndExpect(t, map[string]int64{"changed": 3, "added": 2, "added again": 2},
		"added again", "changed and removed", "removed")

	w.cut(t, false, nil).finishAndExpect(t, nil)
	w.remove("same")
	w.cut(t, true, nil).finishAndExpect(t, w.model)
}

func TestACutHoldsNothingThatHappensAfterIt(t *testing.T) {
	for _, whole := range []bool{false, true} {
		w := newWorker()
		w.Restored()
		w.put("changed", 1)
		w.put("removed", 1)
		s := w.cut(t, whole, nil)
		w.put("changed", 2)
		w.remove("removed")
		w.put("added", 2)
		s.finishAndExpect(t, map[string]int64{"changed": 1, "removed": 1})
		w.cut(t, false, nil).finishAndExpect(t, map[string]int64{"changed": 2, "added": 2}, "removed")
	}
}

func TestTheFirstCutAfterARestoreTakesOnlyChanges(t *testing.T) {
	w := newWorker()
	for _, key := range []string{"same", "changed", "removed"} {
		w.put(key, 1)
	}
	w.Restored()
	w.put("changed", 2)
	w.remove("removed")
	w.cut(t, false, nil).finishAndExpect(t, map[string]int64{"changed": 2}, "removed")
}

func TestACutOfADiscardedShardStillFinishes(t *testing.T) {
	w := newWorker()
	w.put("a", 1)
	s := w.cut(t, true, nil)
	w.Discard()
	s.finishAndExpect(t, w.model)
}

// The buffer has slots for two of the three shards.
func TestWholeCutsShareABuffer(t *testing.T) {
	var lock sync.Mutex
	var saved []int64
	var cuts []*keyed.Cut[int64, int]
	buffer := keyed.NewCutBuffer(2)
	for state := range int64(3) {
		s := newWorker().shard
		s.Add("k", keyed.HashOf("k"), state, nanos.Never)
		cuts = append(cuts, s.Cut(true, &buffer, &lock, func(_ string, state *int64) { saved = append(saved, *state) }))
	}
	for _, c := range cuts {
		c.Finish()
	}
	if !slices.Equal(saved, []int64{0, 1, 2}) || len(buffer) != 0 {
		t.Errorf("saved %v, with %d slots left", saved, len(buffer))
	}
}

// With -race this also shows that the encoder never reads a state while the worker writes it.
func TestCutsSavedInTheBackgroundEqualTheStateAtTheCut(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	w, stored := newWorker(), map[string]int64{}
	work := func() {
		for range random.IntN(150) {
			if key := strconv.Itoa(random.IntN(100)); random.IntN(3) == 0 {
				w.remove(key)
			} else {
				w.put(key, random.Int64N(1e9))
			}
			if random.IntN(4) == 0 {
				runtime.Gosched()
			}
		}
	}
	for round := range 300 {
		work()
		whole, want := random.IntN(5) == 0, maps.Clone(w.model)
		s := w.cut(t, whole, keyed.NewCutBuffer(random.IntN(100)))
		var encoder sync.WaitGroup
		encoder.Go(s.Finish)
		work()
		encoder.Wait()

		if whole {
			clear(stored)
		}
		for _, key := range s.removed {
			delete(stored, key)
		}
		maps.Copy(stored, s.states)
		if !maps.Equal(stored, want) {
			t.Fatalf("round %d: the snapshots add up to %v, want %v", round, stored, want)
		}
	}
}
