package window

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/DataDog/sketches-go/ddsketch"

	"github.com/cepd/cepd/internal/core/event"
	"github.com/cepd/cepd/internal/core/nanos"
)

const minute = time.Minute

var justCount = []Aggregate{{Func: Count}}

func at(time int64, v event.Value) arrival {
	return arrival{time: time, now: time, sample: sample{value: v}}
}

// transcript lists a harness's outcomes, with times in minutes.
func (r *harness) transcript() string {
	var lines []string
	for _, o := range r.outcomes {
		if o.Gone {
			lines = append(lines, fmt.Sprintf("gone@%d", o.Time/int64(minute)))
			continue
		}
		lines = append(lines, fmt.Sprintf("%d..%d=%d%s", o.Start/int64(minute), o.End/int64(minute), o.Values[0].Int(), strings.Repeat("'", o.Update)))
	}
	return strings.Join(lines, " ")
}

func TestStories(t *testing.T) {
	for _, c := range []struct {
		spec    Spec
		minutes []int64 // a time before the newest is late
		want    string
	}{
		{Spec{Tumbling: 10 * minute}, []int64{0, 9, 10, 45}, "0..10=2 10..20=1 gone@30 40..50=1 gone@60"},
		{Spec{Tumbling: 10 * minute, Empty: 20 * minute}, []int64{3}, "0..10=1 10..20=0 20..30=0 gone@40"},
		{Spec{Tumbling: 10 * minute, OnEvent: true}, []int64{1, 2, 11}, "0..10=1 10..20=1 gone@30"},
		{Spec{Tumbling: 10 * minute, AllowedLateness: 5 * minute}, []int64{1, 14, 2, 3, 15, 4}, "0..10=1 0..10=2' 0..10=3'' 10..20=2 gone@30"},
		{Spec{Sliding: 10 * minute, Every: 5 * minute}, []int64{7}, "0..10=1 5..15=1 gone@20"},
		{Spec{Sliding: 10 * minute, Every: 5 * minute, Purge: true}, []int64{7}, "0..10=1 gone@20"},
		{Spec{Sliding: 5 * minute}, []int64{5, 9, 10}, "0..5=1 4..9=2 5..10=2 gone@15"},
		{Spec{Session: 5 * minute, AllowedLateness: 9 * minute}, []int64{0, 8, 4}, "0..5=1 gone@5 0..13=3' gone@13"},
		{Spec{Count: 2, TTL: 10 * minute}, []int64{1, 2, 3, 13, 14}, "1..2=2 gone@13 13..14=2 gone@24"},
		{Spec{Global: true, Purge: true, TTL: 10 * minute}, []int64{1, 2}, "1..1=1 2..2=1 gone@12"},
	} {
		r, now := newHarness(t, mustCompile(t, c.spec, justCount, true)), int64(0)
		for _, m := range c.minutes {
			now = max(now, m*int64(minute))
			r.offer(arrival{time: m * int64(minute), now: now})
		}
		r.advance(nanos.Never)
		if r.transcript() != c.want {
			t.Errorf("%+v: got %s, want %s", c.spec, r.transcript(), c.want)
		}
	}
}

func TestLocalWindows(t *testing.T) {
	for _, c := range []struct {
		zone         string
		length       time.Duration
		event, start string
		lasts        time.Duration
	}{
		{"Europe/Berlin", day, "2025-03-30T12:00:00Z", "2025-03-29T23:00:00Z", 23 * time.Hour},
		{"Europe/Berlin", day, "2025-10-26T12:00:00Z", "2025-10-25T22:00:00Z", 25 * time.Hour},
		{"Europe/Berlin", time.Hour, "2025-10-26T01:30:00Z", "2025-10-26T01:00:00Z", time.Hour},
		{"Asia/Kolkata", time.Hour, "2025-06-01T10:00:00Z", "2025-06-01T09:30:00Z", time.Hour},
	} {
		r := newHarness(t, mustCompile(t, Spec{Tumbling: c.length, Zone: c.zone}, justCount, false))
		when, _ := time.Parse(time.RFC3339, c.event)
		r.offer(at(when.UnixNano(), event.Value{}))
		r.advance(nanos.Never)
		if o := r.outcomes[0]; string(event.AppendTime(nil, o.Start)) != c.start || o.End-o.Start != int64(c.lasts) {
			t.Errorf("%+v: starts at %s and lasts %s", c, event.AppendTime(nil, o.Start), time.Duration(o.End-o.Start))
		}
	}
}

func TestValues(t *testing.T) {
	type values = []event.Value
	f, n, s := event.FloatValue, event.IntValue, event.StringValue
	moment := event.Value{Kind: event.Time, Bits: 1e9}
	for _, c := range []struct {
		f    Func
		of   values
		want event.Value
		bad  int
	}{
		{Sum, values{f(0.1), f(0.2)}, f(0.3), 0},
		{Sum, values{f(1e300), f(0.01), f(-1e300)}, f(0.01), 0},
		{Sum, values{n(1 << 53), n(1)}, n(1<<53 + 1), 0},
		{Sum, values{n(math.MaxInt64), n(1)}, event.UintValue(1 << 63), 0},
		{Sum, values{n(math.MinInt64), n(-1)}, event.Value{Kind: event.Float, Bits: f(-1 << 63).Bits, Text: "-9223372036854775809"}, 0},
		{Sum, values{s("5"), f(math.NaN()), f(math.Inf(1)), {}, n(2)}, n(2), 3},
		{Avg, values{f(0.1), f(0.1), f(0.1)}, f(0.1), 0},
		{Max, values{n(1<<53 + 1), f(1 << 53), s("z")}, n(1<<53 + 1), 1},
		{Max, values{moment, {Kind: event.Time}}, moment, 0},
		{Distinct, values{n(42), s("42"), f(42), s(""), {}}, n(2), 0},
		{Collect, values{s("a\n"), moment, {Kind: event.Array, Text: "[1,\n2]"}}, event.Value{Kind: event.Array, Text: `["a\n","1970-01-01T00:00:01Z",[1,2]]`}, 0},
	} {
		for _, spec := range []Spec{{Global: true}, {Sliding: minute}} {
			r := newHarness(t, mustCompile(t, spec, []Aggregate{{Func: c.f}}, false))
			for _, v := range c.of {
				r.offer(at(0, v))
				r.restore()
			}
			if got := r.outcomes[len(c.of)-1].Values[0]; got != c.want || r.bad != c.bad {
				t.Errorf("%s of %v is %v with %d bad values, want %v with %d", c.f, c.of, got, r.bad, c.want, c.bad)
			}
		}
	}
}

func TestKeptTextsAreCopies(t *testing.T) {
	r := newHarness(t, mustCompile(t, Spec{Tumbling: minute}, []Aggregate{{Func: First}, {Func: Distinct}}, false))
	buffer := []byte("one")
	r.offer(at(0, event.StringValue(unsafe.String(&buffer[0], len(buffer)))))
	copy(buffer, "two")
	r.offer(at(0, event.StringValue("two")))
	r.advance(nanos.Never)
	if got := r.outcomes[0].Values; got[0].Text != "one" || got[1].Int() != 2 {
		t.Errorf("got %v", got)
	}
}

func TestSketchAgreesWithTheLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	theirs, _ := ddsketch.NewDefaultDDSketch(sketchAccuracy)
	var ours sketch
	const n = 1001 // makes the two definitions of a rank meet
	for range n {
		f := r.NormFloat64() * math.Exp(r.Float64()*20)
		ours.add(binOf(f), 1)
		if err := theirs.Add(f); err != nil {
			t.Fatal(err)
		}
	}
	for _, percent := range []float64{0, 25, 50, 75, 100} {
		want, _ := theirs.GetValueAtQuantile(percent / 100)
		if got := ours.percentile(percent, n).Float(); math.Abs(got/want-1) > 0.0005 {
			t.Errorf("percentile %v is %v, want %v", percent, got, want)
		}
	}
}

func TestEditsKeepState(t *testing.T) {
	for _, c := range []struct {
		before, after Spec
		want          string
	}{
		{Spec{Global: true}, Spec{Global: true, TTL: minute}, "0..0=1 gone@1"},
		{Spec{Tumbling: minute}, Spec{Tumbling: minute, Empty: minute, AllowedLateness: minute}, "0..1=1 1..2=0 gone@3"},
		{Spec{Sliding: 2 * minute, Every: minute, Empty: day}, Spec{Sliding: 2 * minute, Every: minute}, "-1..1=1 0..2=1 gone@3"},
	} {
		r := newHarness(t, mustCompile(t, c.before, justCount, false))
		r.offer(at(0, event.Value{}))
		edited := mustCompile(t, c.after, justCount, true)
		if c.after.Shape() != c.before.Shape() {
			t.Fatalf("%+v does not take %+v", c.after, c.before)
		}
		r.program = edited
		r.state.Refit(edited)
		r.restore()
		r.advance(nanos.Never)
		if r.transcript() != c.want {
			t.Errorf("%+v: got %s, want %s", c.after, r.transcript(), c.want)
		}
		c.after.Keep = 1
		if c.after.Shape() == c.before.Shape() {
			t.Errorf("%+v: state outlives a change of keep", c.before)
		}
	}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		spec      Spec
		key, says string
	}{
		{Spec{}, "", "above zero"},
		{Spec{Tumbling: -1}, "tumbling", "negative"},
		{Spec{Session: math.MaxInt64}, "session", "at most 3660d"},
		{Spec{Count: 1e7}, "count", "1 to 1000000"},
		{Spec{Tumbling: minute, Global: true}, "global", "one of tumbling and global"},
		{Spec{Sliding: minute, Every: day}, "every", "at most 1m"},
		{Spec{Sliding: day, Every: 1}, "every", "longer every"},
		{Spec{Sliding: day, EveryCount: 1}, "every", "every: 1m"},
		{Spec{Count: 2, Every: minute}, "every", "by events"},
		{Spec{Count: 2, EveryCount: 3}, "every", "at most 2"},
		{Spec{Tumbling: day, Every: minute}, "every", "sliding: 5m"},
		{Spec{Tumbling: day, Offset: day}, "offset", "every 1d"},
		{Spec{Sliding: day, Offset: minute}, "offset", "applies to"},
		{Spec{Tumbling: day, Zone: "Mars/Base"}, "zone", "Europe/Berlin"},
		{Spec{Tumbling: day, Zone: "Local"}, "zone", "unknown"},
		{Spec{Tumbling: 7 * time.Hour, Zone: "UTC"}, "zone", "every 7h"},
		{Spec{Session: day, Zone: "UTC"}, "zone", "applies to"},
		{Spec{Global: true, OnEvent: true}, "trigger", "anyway"},
		{Spec{Count: 3, OnEvent: true}, "trigger", "every: 1"},
		{Spec{Sliding: day, Every: minute, OnEvent: true}, "trigger", "1000 windows"},
		{Spec{Tumbling: day, Purge: true}, "purge", "allowedLateness"},
		{Spec{Tumbling: day, Purge: true, OnEvent: true}, "purge", "only once"},
		{Spec{Count: 3, Purge: true}, "purge", "every: 1"},
		{Spec{Count: 3, Keep: 3}, "keep", "smaller"},
		{Spec{Session: day, TTL: day}, "ttl", "remove"},
		{Spec{Sliding: day, AllowedLateness: day}, "allowedLateness", "outOfOrderness"},
		{Spec{Sliding: day, Every: minute, AllowedLateness: day}, "allowedLateness", "1000 windows"},
		{Spec{Global: true, Empty: day}, "empty", "applies to"},
		{Spec{Tumbling: day, Empty: day, OnEvent: true}, "empty", "trigger"},
		{Spec{Tumbling: day, Empty: minute}, "empty", "at least 1d"},
		{Spec{Tumbling: time.Millisecond, Empty: day}, "empty", "at most 1m40s"},
	} {
		_, problems := Compile(c.spec, justCount, Options{})
		if len(problems) != 1 || !slices.Equal(problems[0].Path, strings.Fields("window "+c.key)) || !strings.Contains(problems[0].Message, c.says) {
			t.Errorf("%+v: got %v, want a problem at %q that says %q", c.spec, problems, c.key, c.says)
		}
	}
}

func TestParseAggregate(t *testing.T) {
	for call, want := range map[string]string{
		"count": "count 0 -1 -1", "count ok": "count 0 -1 0", "sum x": "sum 0 0 -1", "last x ok": "last 0 0 1",
		"percentile x 99.9": "percentile 99.9 0 -1", "percentile x 50 ok": "percentile 50 0 2",
		"count x ok": "write count()", "sum": "write sum(amount)", "percentile x": "write percentile(ms, 99)",
		"percentile x NaN": "0 to 100", "percentile x y": "0 to 100",
		"cuont": "did you mean count?", "mean x": "did you mean avg?", "entropy x": "one of count, sum",
	} {
		words := strings.Fields(call)
		a, value, condition, err := ParseAggregate(words[0], words[1:])
		got := fmt.Sprint(a.Func, a.Percent, value, condition)
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) {
			t.Errorf("%s: got %s, want %s", call, got, want)
		}
	}
}
