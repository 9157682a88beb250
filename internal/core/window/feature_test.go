package window

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/wire"
)

// randomFeature gives each of everyAggregate one of two spans.
func randomFeature(r *rand.Rand, unit time.Duration) *Feature {
	aggregates := slices.Clone(everyAggregate)
	var overs, everys [2]time.Duration
	for i := range overs {
		overs[i], everys[i] = time.Duration(1+r.IntN(14))*unit, time.Duration(pick(r, 0, r.IntN(6)))*unit
	}
	for i := range aggregates {
		which := r.IntN(2)
		aggregates[i].Over, aggregates[i].Every = overs[which], everys[which]
	}
	return CompileFeature(aggregates)
}

func addTo(m *Machine, f *Feature, s *FeatureState, e arrival) (added int) {
	inputs := make([]Input, len(f.aggregates))
	for i := range inputs {
		inputs[i] = Input{Value: e.value, Skip: e.skip && i > 0}
	}
	return m.Add(f, s, e.time, inputs)
}

// slowFeature works out each aggregate from all the events so far.
func slowFeature(f *Feature, events []arrival, now int64) (o outcome) {
	results := map[int64][]event.Value{}
	for i, a := range f.aggregates {
		from := now - int64(a.Over) + 1
		if every := int64(a.Every); every > 0 {
			from--
			from -= (from%every + every) % every
		}
		if results[from] == nil {
			results[from] = recompute(slices.DeleteFunc(slices.Clone(events), func(e arrival) bool { return e.time < from }))
		}
		o.Values = append(o.Values, results[from][i])
	}
	return o
}

func readFeature(t testing.TB, f *Feature, s *FeatureState) (o outcome) {
	for i, a := range f.aggregates {
		o.Values = append(o.Values, s.Value(f, i))
		if a.Func == Set {
			checkSet(t, o.Values[i], s.Len(f, i), func(text string) bool { return s.Has(f, i, text) })
		}
	}
	return o
}

func factsOf(f *Feature, s *FeatureState) string {
	return fmt.Sprintf("size %d, deadline %d, oldest %d, %x", s.Size(), s.Deadline(), s.Oldest(), s.AppendBinary(f, nil))
}

func restoreFeature(t testing.TB, f *Feature, s *FeatureState) {
	reader := wire.NewReader(s.AppendBinary(f, nil))
	restored, err := DecodeFeature(f, reader)
	if err != nil || reader.More() {
		t.Fatalf("DecodeFeature: %v, with bytes left: %t", err, reader.More())
	}
	*s = restored
}

func TestFeaturesAgreeWithRecomputation(t *testing.T) {
	m := NewMachine(&reader{})
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 6))
		unit := pick(r, time.Nanosecond, time.Second)
		f, events := randomFeature(r, unit), randomEvents(r, Spec{}, unit, pick[int64](r, -20e9, -20, 1.7e18))
		// One state is read before each event. The other is not, and is restored now and then.
		var read, restored FeatureState
		for i, e := range events {
			before, stale, over := read.AppendBinary(f, nil), read.Stale(f, e.time), read.Deadline() <= e.time
			read.Advance(f, e.time)
			if stale == bytes.Equal(before, read.AppendBinary(f, nil)) || over && !read.Empty() {
				t.Fatalf("seed %d, event %d: Stale (%t) or the deadline (passed: %t) was wrong", seed, i, stale, over)
			}
			got, want := readFeature(t, f, &read), slowFeature(f, events[:i], e.time)
			if !agrees(got, want, false) {
				t.Fatalf("seed %d, before event %d:\n%+v, want\n%+v", seed, i, got.Values, want.Values)
			}
			size := read.Size()
			if added := addTo(m, f, &read, e); added != max(read.Size()-size, 0) {
				t.Fatalf("seed %d: the size went from %d to %d, but %d was added", seed, size, read.Size(), added)
			}
			addTo(m, f, &restored, e)
			if r.IntN(4) == 0 {
				restoreFeature(t, f, &restored)
			}
			if factsOf(f, &read) != factsOf(f, &restored) || !slices.Equal(readFeature(t, f, &read).Values, readFeature(t, f, &restored).Values) {
				t.Fatalf("seed %d, event %d: a read or a restore changed the state:\n%s\n%s", seed, i, factsOf(f, &read), factsOf(f, &restored))
			}
		}
	}
}

func TestAFeatureKeepsOnlyWhatCanDecideItsResult(t *testing.T) {
	var aggregates []Aggregate
	for _, function := range []Func{Set, Distinct, Min, Max, Last} {
		aggregates = append(aggregates, Aggregate{Func: function, Over: day})
	}
	f, m := CompileFeature(aggregates), NewMachine(&reader{})
	var s FeatureState
	var sizes []int
	for i := range int64(1000) {
		addTo(m, f, &s, at(i, event.IntValue(i%5)))
		sizes = append(sizes, s.Size())
	}
	if sizes[999] != sizes[9] {
		t.Errorf("five values took %d bytes after 10 events, and %d after 1000", sizes[9], sizes[999])
	}
}

func storedFeature(seed uint64) (*Feature, []byte) {
	r := rand.New(rand.NewPCG(seed, 9))
	f, m := randomFeature(r, time.Hour), NewMachine(&reader{})
	var s FeatureState
	for _, e := range randomEvents(r, Spec{}, time.Hour, 1.7e18)[:18] {
		addTo(m, f, &s, e)
	}
	return f, s.AppendBinary(f, nil)
}

func TestFeatureEncodingIsStable(t *testing.T) {
	var got strings.Builder
	for seed := range uint64(5) {
		_, stored := storedFeature(seed)
		fmt.Fprintf(&got, "%x\n", stored)
	}
	checkGolden(t, "testdata/features.golden", got.String())
}

func TestDamagedFeaturesAreSafe(t *testing.T) {
	r, m := rand.New(rand.NewPCG(7, 8)), NewMachine(&reader{})
	for seed := range uint64(8) {
		f, stored := storedFeature(seed)
		for i := range stored {
			if _, err := DecodeFeature(f, wire.NewReader(stored[:i])); err == nil {
				t.Fatalf("%d of %d bytes were read as a state", i, len(stored))
			}
			flip := byte(1) << r.IntN(8)
			stored[i] ^= flip
			s, _ := DecodeFeature(f, wire.NewReader(stored))
			stored[i] ^= flip
			for _, when := range []int64{0, 1.7e18 + int64(day), math.MaxInt64} {
				addTo(m, f, &s, at(when, event.FloatValue(1.5)))
				readFeature(t, f, &s)
				restoreFeature(t, f, &s)
			}
			s.Advance(f, s.Deadline())
			if !s.Empty() || s.Deadline() != nanos.Never {
				t.Fatal("the state outlasts its deadline")
			}
		}
	}
}
