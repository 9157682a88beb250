package window

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/wire"
)

var update = flag.Bool("update", false, "rewrite the golden file")

var storedSpecs = []Spec{
	{Tumbling: 5 * time.Hour, AllowedLateness: 6 * time.Hour},
	{Tumbling: day, Zone: "Europe/Berlin", Keep: 3, Empty: day},
	{Sliding: 7 * time.Hour, Every: 2 * time.Hour, AllowedLateness: 6 * time.Hour},
	{Sliding: 6 * time.Hour, Every: 2 * time.Hour, AllowedLateness: 6 * time.Hour, Keep: 2, Purge: true},
	{Sliding: 4 * time.Hour, Every: 2 * time.Hour, OnEvent: true},
	{Sliding: 5 * time.Hour},
	{Session: 2 * time.Hour, AllowedLateness: 9 * time.Hour},
	{Session: 2 * time.Hour, AllowedLateness: 9 * time.Hour, Keep: 2},
	{Count: 5},
	{Count: 3, EveryCount: 1},
	{Global: true},
}

func storedState(t testing.TB, spec Spec) []byte { return storedStateOf(t, spec, everyAggregate) }

func storedStateOf(t testing.TB, spec Spec, aggregates []Aggregate) []byte {
	r := newHarness(t, mustCompile(t, spec, aggregates, true))
	r.having = func(n int64) bool { return n == 3 }
	for _, e := range randomEvents(rand.New(rand.NewPCG(3, 4)), spec, time.Hour, 1.7e18)[:18] {
		r.offer(e)
	}
	return r.state.AppendBinary(r.program, nil)
}

// A change to these files makes stored checkpoints unreadable.
func TestEncodingIsStable(t *testing.T) {
	for path, aggregates := range map[string][]Aggregate{
		"testdata/states.golden":            everyAggregate[:12],
		"testdata/states-stddev-set.golden": {{Func: Count}, {Func: Stddev}, {Func: Set}},
	} {
		var got strings.Builder
		for _, spec := range storedSpecs {
			fmt.Fprintf(&got, "%x\n", storedStateOf(t, spec, aggregates))
		}
		checkGolden(t, path, got.String())
	}
}

func checkGolden(t *testing.T, path, got string) {
	if *update {
		if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	if want, err := os.ReadFile(path); err != nil || string(want) != got {
		t.Errorf("the encoding differs from %s (%v)", path, err)
	}
}

func TestCutStatesAreRefused(t *testing.T) {
	for _, spec := range storedSpecs {
		p, stored := mustCompile(t, spec, everyAggregate, true), storedState(t, spec)
		for n := range stored {
			if _, err := Decode(p, wire.NewReader(stored[:n])); err == nil {
				t.Fatalf("%+v: %d of %d bytes were read as a state", spec, n, len(stored))
			}
		}
	}
}

// driveDecoded requires that whatever decodes can take events, be stored again, and come to an end.
func driveDecoded(t *testing.T, p *Program, stored []byte) {
	s, err := Decode(p, wire.NewReader(stored))
	if err != nil {
		return
	}
	r := newHarness(t, p)
	r.state, r.having = s, func(n int64) bool { return n%2 == 0 }
	r.restore()
	for _, hours := range []int64{0, -3, 1, -5, 4} {
		when := s.last + hours*int64(time.Hour)
		r.offer(arrival{time: when, now: max(when, s.last), sample: sample{value: event.FloatValue(1.5)}})
	}
	r.advance(nanos.Never)
}

func TestDamagedStatesAreSafe(t *testing.T) {
	r := rand.New(rand.NewPCG(7, 8))
	for _, spec := range storedSpecs {
		p, stored := mustCompile(t, spec, everyAggregate, true), storedState(t, spec)
		for i := range stored {
			flip := byte(1) << r.IntN(8)
			stored[i] ^= flip
			driveDecoded(t, p, stored)
			stored[i] ^= flip
		}
	}
}

func FuzzDecode(f *testing.F) {
	var programs []*Program
	for i, spec := range storedSpecs {
		programs = append(programs, mustCompile(f, spec, everyAggregate, true))
		f.Add(uint8(i), storedState(f, spec))
	}
	f.Fuzz(func(t *testing.T, which uint8, stored []byte) {
		driveDecoded(t, programs[int(which)%len(programs)], stored)
	})
}

func TestTheEndsOfTime(t *testing.T) {
	longest := Spec{Sliding: MaxSpan, Every: MaxSpan / 2, Zone: "Europe/Berlin", Empty: MaxSpan, AllowedLateness: MaxSpan}
	for _, spec := range append([]Spec{longest, {Tumbling: 1}, {Session: MaxSpan}, {Monthly: true, Zone: "Asia/Tokyo"}}, storedSpecs...) {
		r := newHarness(t, mustCompile(t, spec, everyAggregate, true))
		for _, when := range []int64{math.MinInt64, earliest, latest, math.MaxInt64 - 1} {
			r.offer(at(when, event.IntValue(1)))
			r.restore()
		}
		r.advance(nanos.Never)
		if !r.outcomes[len(r.outcomes)-1].Gone {
			t.Errorf("%+v: the key never went", spec)
		}
	}
}
