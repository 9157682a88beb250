package window

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
	"github.com/cepd/cepd/internal/core/wire"
)

// harness drives one key as the engine does, and checks what the machine promises about sizes and deadlines.
type harness struct {
	t        testing.TB
	program  *Program
	machine  *Machine
	state    State
	having   func(count int64) bool
	outcomes []outcome
	refused  []int
	bad      int
}

func mustCompile(t testing.TB, spec Spec, aggregates []Aggregate, watch bool) *Program {
	t.Helper()
	p, problems := Compile(spec, aggregates, Options{Watch: watch})
	if len(problems) > 0 {
		t.Fatal(problems)
	}
	return p
}

func newHarness(t testing.TB, p *Program) *harness {
	r := &harness{t: t, program: p, having: func(int64) bool { return true }}
	r.machine = NewMachine(r)
	return r
}

func (r *harness) Test(t *Test) bool {
	o := outcome{Start: t.Start, End: t.End, Time: t.Time, Update: t.Update, Late: t.Late}
	for i, a := range r.program.aggregates {
		o.Values = append(o.Values, t.Value(i))
		if a.Func == Set {
			checkSet(r.t, o.Values[i], t.Len(i), func(text string) bool { return t.Has(i, text) })
		}
	}
	r.outcomes = append(r.outcomes, o)
	return r.having(o.Values[0].Int())
}

// checkSet requires that a set's length and members are those of its list.
func checkSet(t testing.TB, list event.Value, length int, has func(string) bool) {
	members := slices.Collect(list.Elements())
	if len(members) != length {
		t.Fatalf("the length of %s is %d", list.Text, length)
	}
	for _, text := range []string{"1", "2", "true", "[1]", "0.125", "other"} {
		if want := slices.ContainsFunc(members, func(v event.Value) bool { return v.Key() == text }); has(text) != want {
			t.Fatalf("%s in %s is not %t", text, list.Text, want)
		}
	}
}

func (r *harness) Gone(time int64)          { r.outcomes = append(r.outcomes, outcome{Time: time, Gone: true}) }
func (r *harness) BadValue(int, event.Kind) { r.bad++ }

func (r *harness) advance(now int64) {
	for !r.state.Empty() && r.state.Deadline() <= now {
		deadline, size := r.state.Deadline(), r.state.Size()
		r.machine.Expire(r.program, &r.state)
		if r.state.Deadline() <= deadline || r.state.Size() > size {
			r.t.Fatalf("after Expire the deadline went from %d to %d, the size from %d to %d", deadline, r.state.Deadline(), size, r.state.Size())
		}
	}
}

func (r *harness) offer(e arrival) {
	r.advance(e.now)
	inputs := make([]Input, len(r.program.aggregates))
	for i := range inputs {
		inputs[i] = Input{Value: e.value, Skip: e.skip && i > 0}
	}
	var added int
	taken := true
	size := r.state.Size()
	if e.time == e.now {
		added = r.machine.Offer(r.program, &r.state, e.time, inputs)
	} else {
		added, taken = r.machine.OfferLate(r.program, &r.state, e.time, e.now, inputs)
	}
	if !taken {
		r.refused = append(r.refused, e.id)
	}
	if r.state.Size() > size+added {
		r.t.Fatalf("the size went from %d to %d, but %d was added", size, r.state.Size(), added)
	}
}

func (r *harness) restore() {
	stored := r.state.AppendBinary(r.program, nil)
	reader := wire.NewReader(stored)
	s, err := Decode(r.program, reader)
	if err != nil || reader.More() {
		r.t.Fatalf("Decode: %v, with bytes left: %t", err, reader.More())
	}
	facts := func(s *State) [3]int64 { return [...]int64{int64(s.Size()), s.Deadline(), s.Oldest()} }
	if facts(&s) != facts(&r.state) || !bytes.Equal(stored, s.AppendBinary(r.program, nil)) {
		r.t.Fatalf("restoring changed the state: size, deadline and oldest went from %d to %d", facts(&r.state), facts(&s))
	}
	r.state = s
}

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomSample(r *rand.Rand) sample {
	float := func(text string) sample {
		f, _ := strconv.ParseFloat(text, 64)
		return sample{event.FloatValue(f), text, text}
	}
	n := int64(r.IntN(9) - 3)
	switch text := fmt.Sprint(n); r.IntN(12) {
	case 0:
		return sample{}
	case 1:
		return sample{event.StringValue(text), text, `"` + text + `"`}
	case 2:
		return pick(r, float("1e+30"), float("-1e+30"), float("1e-25"), float("0.30000000000000004"), float("0.125"),
			sample{event.IntValue(math.MaxInt64), "9223372036854775807", "9223372036854775807"},
			sample{event.IntValue(math.MinInt64), "-9223372036854775808", "-9223372036854775808"},
			sample{event.UintValue(math.MaxUint64), "18446744073709551615", "18446744073709551615"},
			sample{event.BoolValue(true), "true", "true"}, sample{event.Value{Kind: event.Array, Text: "[1]"}, "[1]", "[1]"})
	case 3, 4, 5, 6:
		return sample{event.IntValue(n), text, text}
	default:
		return float(fmt.Sprintf("%d.%d%d", r.IntN(40), r.IntN(10), 1+r.IntN(9)))
	}
}

// randomSpec returns a window that may be refused, a unit of time that suits it, and a time to start at.
func randomSpec(r *rand.Rand) (s Spec, unit time.Duration, start int64) {
	unit, start = pick(r, time.Nanosecond, time.Second), pick[int64](r, -20e9, -20, 1.7e18)
	units := func(most int) time.Duration { return time.Duration(1+r.IntN(most)) * unit }
	sometimes := func(d time.Duration) time.Duration { return pick(r, 0, 0, d) }
	switch r.IntN(8) {
	case 0:
		s.Tumbling = units(8)
	case 1, 2:
		s.Sliding, s.Every = units(12), units(4)
	case 3:
		s.Sliding = units(12)
	case 4:
		s.Session = units(4)
	case 5:
		s.Count, s.EveryCount = 1+r.IntN(6), r.IntN(4)
	case 6:
		s.Global = true
	default:
		change := pick(r, [2]string{"Europe/Berlin", "2025-03-29"}, [2]string{"Europe/Berlin", "2025-10-25"},
			[2]string{"America/Havana", "2025-03-08"}, [2]string{"America/Havana", "2025-11-01"},
			[2]string{"Australia/Lord_Howe", "2025-10-03"}, [2]string{"Pacific/Apia", "2011-12-29"})
		date, _ := time.Parse(time.DateOnly, change[1])
		s = pick(r, Spec{Tumbling: day}, Spec{Tumbling: 2 * time.Hour}, Spec{Sliding: day, Every: 6 * time.Hour}, Spec{Sliding: 2 * day, Every: day})
		s.Zone, unit, start = change[0], 30*time.Minute, date.UnixNano()
	}
	if s.slide() > 0 {
		s.Offset, s.Empty = sometimes(units(8)-3*unit), sometimes(s.slide()+units(9)-unit)
	}
	if s.slide() > 0 || s.Session > 0 {
		s.AllowedLateness, s.OnEvent = pick(r, 0, units(12), units(12)), r.IntN(4) == 0
	} else if s.Sliding == 0 {
		s.TTL = sometimes(units(9))
	}
	s.Purge, s.Keep = r.IntN(3) == 0, pick(r, 0, 0, 1+r.IntN(4))
	return s, unit, start
}

func randomEvents(r *rand.Rand, s Spec, unit time.Duration, now int64) (events []arrival) {
	for id := range 50 {
		now += int64(unit) * pick[int64](r, 0, 0, 0, 1, 1, 1, 2, 3, pick[int64](r, 1, 5, 25))
		e := arrival{id: id, time: now, now: now, sample: randomSample(r), skip: r.IntN(5) == 0}
		if s.AllowedLateness > 0 && r.IntN(3) == 0 {
			e.time -= int64(unit) * r.Int64N(16)
		}
		events = append(events, e)
	}
	return events
}

// agrees allows a percentile its error. With late events, a set may show 1 and "1" as either.
func agrees(got, want outcome, late bool) bool {
	got.Values = slices.Clone(got.Values)
	for i := range min(len(got.Values), len(want.Values)) {
		g, w := got.Values[i], want.Values[i]
		if everyAggregate[i].Func == Percentile && g.IsNumber() && w.IsNumber() && math.Abs(g.Float()-w.Float()) <= math.Abs(w.Float())/100 {
			got.Values[i] = w
		}
		if late && everyAggregate[i].Func == Set && strings.ReplaceAll(g.Text, `"`, "") == strings.ReplaceAll(w.Text, `"`, "") {
			got.Values[i] = w
		}
	}
	return reflect.DeepEqual(got, want)
}

func TestWindowsAgreeWithRecomputation(t *testing.T) {
	var layouts [global + 1]int
	var updates, refused, spans int
	for seed := range uint64(2500) {
		r := rand.New(rand.NewPCG(seed, 5))
		spec, unit, start := randomSpec(r)
		watch := r.IntN(2) == 0
		aggregates, over := slices.Clone(everyAggregate), time.Duration(r.IntN(6))*cmp.Or(spec.Every, unit)
		if spec.CheckSpan(over, 0) != nil {
			over = 0
		}
		for i := 1; i < len(aggregates); i += 2 {
			aggregates[i].Over = over
		}
		p, problems := Compile(spec, aggregates, Options{Watch: watch})
		if len(problems) > 0 {
			continue
		}
		events, least := randomEvents(r, spec, unit, start), r.Int64N(5)
		slow := twin{Spec: spec, watch: watch, over: over, having: func(n int64) bool { return n >= least && n != least+2 }}
		slow.run(events)
		plain, restored := newHarness(t, p), newHarness(t, p)
		plain.having, restored.having = slow.having, slow.having
		for _, e := range events {
			plain.offer(e)
			restored.offer(e)
			restored.state.Current(p, e.now) // looking must change no result
			if r.IntN(6) == 0 {
				restored.restore()
			}
			if !bytes.Equal(plain.state.AppendBinary(p, nil), restored.state.AppendBinary(p, nil)) || plain.state.Size() != restored.state.Size() {
				t.Fatalf("seed %d, %+v: a restore changed the state at event %d", seed, spec, e.id)
			}
		}
		plain.advance(nanos.Never)
		restored.advance(nanos.Never)
		if !reflect.DeepEqual(plain.outcomes, restored.outcomes) {
			t.Fatalf("seed %d, %+v: a restore changed the results", seed, spec)
		}
		for i := range max(len(plain.outcomes), len(slow.outcomes)) {
			got, want := append(plain.outcomes, outcome{})[i], append(slow.outcomes, outcome{})[i]
			if !agrees(got, want, spec.AllowedLateness > 0) {
				t.Fatalf("seed %d, %+v: outcome %d is\n%+v, want\n%+v", seed, spec, i, got, want)
			}
			updates += cmp.Compare(want.Update, 0)
		}
		if !slices.Equal(plain.refused, slow.refused) {
			t.Fatalf("seed %d, %+v: refused %v, want %v", seed, spec, plain.refused, slow.refused)
		}
		layouts[p.layout]++
		spans += cmp.Compare(over, 0)
		refused += len(slow.refused)
	}
	if slices.Min(layouts[:]) < 100 || updates < 100 || refused < 100 || spans < 100 {
		t.Errorf("too few cases: %v by layout, %d updates, %d events too late, %d spans", layouts, updates, refused, spans)
	}
}
