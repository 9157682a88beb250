package window

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
)

// sample is a value with what the twin needs to know of it, spelled out.
type sample struct {
	value     event.Value
	key, json string
}

// arrival is an event. The frontier is at now when it arrives, so it is late if now is after its time.
type arrival struct {
	id        int
	time, now int64
	sample
	skip bool
}

// outcome is a test, or a call of Gone if it has no values.
type outcome struct {
	Start, End, Time int64
	Update           int
	Late, Gone       bool
	Values           []event.Value
}

// twin keeps every event, and works out each window from them.
type twin struct {
	Spec
	watch    bool
	having   func(count int64) bool
	outcomes []outcome
	refused  []int
	// over is the span of the aggregates that have their own, which are those in odd places.
	over time.Duration
}

type twinWindow struct {
	start, end, ownStart      int64
	events                    []arrival
	updates                   int
	reported, closed, revised bool
}

func (w *twinWindow) add(events ...arrival) {
	w.events = append(w.events, events...)
	slices.SortFunc(w.events, func(a, b arrival) int { return cmp.Or(cmp.Compare(a.time, b.time), a.id-b.id) })
}

func lastOf(events []arrival, n int) []arrival {
	if n > 0 && len(events) > n {
		return events[len(events)-n:]
	}
	return events
}

func (t *twin) test(w *twinWindow, at int64, late bool) bool {
	if w.reported {
		return false
	}
	events := lastOf(w.events, t.Keep)
	o := outcome{Start: w.start, End: w.end, Time: at, Late: late, Values: recompute(events)}
	if t.over > 0 {
		own := recompute(slices.DeleteFunc(slices.Clone(events), func(e arrival) bool { return e.time < w.ownStart }))
		for i := 1; i < len(own); i += 2 {
			o.Values[i] = own[i]
		}
	}
	if late || w.revised {
		o.Update = w.updates + 1
	}
	t.outcomes = append(t.outcomes, o)
	if !t.having(int64(len(events))) {
		return false
	}
	w.updates, w.reported = max(w.updates, o.Update), t.OnEvent
	if t.Purge {
		w.events = nil
	}
	return true
}

func (t *twin) gone(at int64) {
	if t.watch {
		t.outcomes = append(t.outcomes, outcome{Time: at, Gone: true})
	}
}

func (t *twin) run(events []arrival) {
	switch {
	case t.slide() > 0:
		t.runGrid(events)
	case t.Session > 0:
		t.runSessions(events)
	default:
		t.runOnly(events)
	}
}

// gridWindows lists the windows around a span of time. For a zone it watches the clock, a quarter of an hour at a time.
func (t *twin) gridWindows(from, to int64) (windows []*twinWindow) {
	slide, length := int64(t.slide()), int64(t.Tumbling+t.Sliding)
	margin := 3*length + int64(t.Empty+t.AllowedLateness)
	when := func(reading int64) int64 { return reading }
	if t.Zone != "" {
		zone, _ := time.LoadLocation(t.Zone)
		margin += int64(day)
		when = func(reading int64) int64 {
			for at := reading - int64(15*time.Hour); ; at += int64(15 * time.Minute) {
				if _, ahead := time.Unix(0, at).In(zone).Zone(); at+int64(ahead)*1e9 >= reading {
					return at
				}
			}
		}
	}
	for reading := (from-margin)/slide*slide + int64(t.Offset); reading < to+margin; reading += slide {
		if w := (&twinWindow{start: when(reading), end: when(reading + length), ownStart: when(reading + length - int64(t.over))}); w.start < w.end {
			windows = append(windows, w)
		}
	}
	return windows
}

func (t *twin) runGrid(events []arrival) {
	windows := t.gridWindows(events[0].time, events[len(events)-1].now)
	present, last := false, int64(math.MinInt64)
	test := func(w *twinWindow, at int64, late bool) {
		held := w.events
		if t.test(w, at, late) && t.Purge {
			for _, other := range windows {
				other.events = slices.DeleteFunc(other.events, func(e arrival) bool {
					return slices.ContainsFunc(held, func(h arrival) bool { return h.id == e.id })
				})
			}
		}
	}
	advance := func(now int64) {
		for _, w := range windows {
			if w.closed || w.end > now {
				continue
			}
			w.closed = true
			switch {
			case !present:
			case w.start > last+int64(t.Empty):
				present = false
				t.gone(w.end)
			case !t.OnEvent && (len(w.events) > 0 || t.Empty > 0):
				test(w, w.end, false)
			}
		}
	}
	for _, e := range events {
		advance(e.now)
		takers := slices.DeleteFunc(slices.Clone(windows), func(w *twinWindow) bool {
			return e.time < w.start || e.time >= w.end || w.end+int64(t.AllowedLateness) <= e.now
		})
		if len(takers) == 0 {
			t.refused = append(t.refused, e.id)
			continue
		}
		present, last = true, max(last, e.time)
		for _, w := range takers {
			w.add(e)
		}
		for _, w := range takers {
			if (w.closed || t.OnEvent) && len(w.events) > 0 {
				test(w, e.time, w.closed)
			}
		}
	}
	advance(nanos.Never)
}

func (t *twin) runSessions(events []arrival) {
	var windows []*twinWindow
	present, lateness := false, int64(t.AllowedLateness)
	advance := func(now int64) {
		for len(windows) > 0 {
			due, open := nanos.Never, false
			for _, w := range windows {
				due = min(due, w.end+lateness)
				if !w.closed {
					due = min(due, w.end)
				}
			}
			if due > now {
				return
			}
			for _, w := range windows {
				if !w.closed && w.end == due {
					w.closed = true
					if !t.OnEvent {
						t.test(w, due, false)
					}
				}
				open = open || !w.closed
			}
			if present && !open {
				present = false
				t.gone(due)
			}
			windows = slices.DeleteFunc(windows, func(w *twinWindow) bool { return w.end+lateness <= due })
		}
	}
	for _, e := range events {
		advance(e.now)
		merged := &twinWindow{start: e.time, end: e.time + int64(t.Session), events: []arrival{e}}
		var others []*twinWindow
		for _, w := range windows {
			if w.end <= e.time || e.time+int64(t.Session) <= w.start {
				others = append(others, w)
				continue
			}
			merged.add(w.events...)
			merged.start, merged.end, merged.updates = min(merged.start, w.start), max(merged.end, w.end), max(merged.updates, w.updates)
			merged.reported, merged.revised = merged.reported || w.reported, merged.revised || w.revised || w.closed
		}
		if merged.end+lateness <= e.now {
			t.refused = append(t.refused, e.id)
			continue
		}
		present, windows = true, slices.Concat(others, []*twinWindow{merged})
		merged.closed = merged.end <= e.now
		merged.revised = merged.revised || merged.closed
		if merged.closed || t.OnEvent {
			t.test(merged, e.time, merged.closed)
		}
	}
	advance(nanos.Never)
}

func (t *twin) runOnly(events []arrival) {
	lifetime := int64(cmp.Or(t.Sliding, t.TTL, 30*day))
	var seen []arrival
	for i, e := range events {
		seen = append(seen, e)
		w := &twinWindow{end: e.time, events: lastOf(seen, t.Count)}
		w.start = lastOf(w.events, t.Keep)[0].time
		if t.Sliding > 0 {
			w.start, w.ownStart = e.time-lifetime, e.time-int64(t.over)+1
			w.events = slices.DeleteFunc(slices.Clone(seen), func(h arrival) bool { return h.time <= w.start })
		}
		due := t.Count == 0 || len(seen) >= t.Count && (len(seen)-t.Count)%cmp.Or(t.EveryCount, t.Count) == 0
		if due && t.test(w, e.time, false) && t.Purge {
			seen = nil
		}
		if i == len(events)-1 || events[i+1].time >= e.time+lifetime {
			seen = nil
			t.gone(e.time + lifetime)
		}
	}
}

// everyAggregate has a plain count first. The others share a value and a condition.
var everyAggregate = []Aggregate{
	{Func: Count}, {Func: Count}, {Func: Sum}, {Func: Min}, {Func: Max}, {Func: Avg}, {Func: First},
	{Func: Last}, {Func: Distinct}, {Func: Collect}, {Func: Percentile, Percent: 50}, {Func: Percentile, Percent: 90},
	{Func: Stddev}, {Func: Set},
}

func recompute(events []arrival) []event.Value {
	var passed int64
	var values, numbers []sample
	var list []string
	sum, keys := new(big.Rat), map[string]string{}
	for _, e := range events {
		if e.skip {
			continue
		}
		passed++
		if e.value.Kind != event.Nil {
			values, list, keys[e.key] = append(values, e.sample), append(list, e.json), e.json
		}
		if e.value.IsNumber() {
			numbers = append(numbers, e.sample)
			sum.Add(sum, e.number())
		}
	}
	out := make([]event.Value, len(everyAggregate))
	out[0], out[1], out[2] = event.IntValue(int64(len(events))), event.IntValue(passed), rationalValue(sum)
	out[8] = event.IntValue(int64(len(slices.Collect(maps.Keys(keys)))))
	var set []string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		set = append(set, keys[key])
	}
	out[12], out[13] = slowDeviation(numbers, sum), event.Value{Kind: event.Array, Bits: event.AsSet, Text: "[" + strings.Join(set, ",") + "]"}
	if n := len(values); n > 0 {
		out[6], out[7] = values[0].value, values[n-1].value
		out[9] = event.Value{Kind: event.Array, Text: fmt.Sprintf("[%s]", strings.Join(list, ","))}
	}
	if n := len(numbers); n > 0 {
		slices.SortFunc(numbers, func(a, b sample) int { return a.number().Cmp(b.number()) })
		out[3], out[4] = numbers[0].value, numbers[n-1].value
		out[5] = rationalValue(sum.Quo(sum, big.NewRat(int64(n), 1)))
		out[10], out[11] = numbers[(n*50+99)/100-1].value, numbers[(n*90+99)/100-1].value
	}
	return out
}

// slowDeviation takes the root of the mean squared distance from the mean.
func slowDeviation(numbers []sample, sum *big.Rat) event.Value {
	n := int64(len(numbers))
	if n < 2 {
		return event.Value{}
	}
	mean, squares := new(big.Rat).Quo(sum, big.NewRat(n, 1)), new(big.Rat)
	for _, s := range numbers {
		distance := new(big.Rat).Sub(s.number(), mean)
		squares.Add(squares, distance.Mul(distance, distance))
	}
	variance, _ := squares.Quo(squares, big.NewRat(n-1, 1)).Float64()
	return event.FloatValue(math.Sqrt(variance))
}

func (s sample) number() *big.Rat {
	r, _ := new(big.Rat).SetString(s.json)
	return r
}
