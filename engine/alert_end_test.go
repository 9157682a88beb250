package engine_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

const (
	hotHost  = `{id: a, key: host, window: {sliding: 1m}, aggregate: {v: last(v)}, having: v > 5, resolve: true}`
	loudHost = `{id: a, key: host, pattern: [{begin: x, where: v > 5}], resolve: v < 3, resolveAfter: 1m}`
)

// brief is pick on one line, without quotes.
func brief(t testing.TB, records []engine.Record, fields ...string) string {
	t.Helper()
	return strings.NewReplacer(`"`, "", "\n", ", ").Replace(pick(t, records, fields...))
}

// readings returns an event of one host for each value, a step apart.
func readings(step time.Duration, values string) (moments []moment) {
	for i, v := range strings.Fields(values) {
		moments = append(moments, moment{time.Duration(i) * step, `"host":1,"v":` + v})
	}
	return moments
}

// playRestoring is play on an engine that is restored after each event.
func (f *feeder) playRestoring(config engine.Config, moments ...moment) (records []engine.Record) {
	f.t.Helper()
	for _, m := range moments {
		records = append(records, f.play(m)...)
		var err error
		f.Engine, err = engine.Restore(config, f.Snapshot(true).Encode())
		must(f.t, err)
	}
	return records
}

func TestEachEndOfAnAlertHasItsReason(t *testing.T) {
	edit := func(old, next string) func(*feeder, string) []engine.Record {
		return func(f *feeder, rule string) []engine.Record {
			return f.update(configOf(t, strings.Replace(rule, old, next, 1)))
		}
	}
	ends := []struct {
		reason string
		end    func(f *feeder, rule string) []engine.Record
	}{
		{"recovered", func(f *feeder, _ string) []engine.Record { return f.send(s, `"host":1,"v":1`) }},
		{"expired", func(f *feeder, _ string) []engine.Record { return f.send(time.Hour, ``) }},
		{"expired", func(f *feeder, _ string) []engine.Record { return f.End() }},
		{"edited", edit("key: host", "key: host, filter: v > 0")},
		{"edited", func(f *feeder, rule string) []engine.Record {
			withoutResolve, _, _ := strings.Cut(rule, ", resolve")
			return f.update(configOf(t, withoutResolve+"}"))
		}},
		{"deleted", edit("id: a", "id: b")},
		{"paused", func(f *feeder, rule string) []engine.Record {
			config := configOf(t, strings.Replace(rule, "key: host", "key: v", 1))
			config.Rules[0].Paused = true
			return f.update(config)
		}},
	}
	for _, rule := range []string{hotHost, loudHost} {
		for i, c := range ends {
			f := newFeeder(t, configOf(t, rule))
			f.send(0, `"host":1,"v":9`)
			expect(t, fmt.Sprint(i, " ", brief(t, c.end(f, rule), "kind", "reason")), fmt.Sprint(i, " resolved ", c.reason))
		}
	}
}

func TestEvictedAlertsSaySoAndFireAgain(t *testing.T) {
	if testing.Short() {
		t.Skip("it is too slow under the race detector")
	}
	// The count window is older than its alert, and the other is newer.
	for _, window := range []string{"count: 1, ttl: 1d", "global: true", "sliding: 1d"} {
		config := configOf(t, strings.Replace(hotHost, "sliding: 1m", window, 1))
		config.Limits.StateBytes = 200_000
		f := newFeeder(t, config)
		var records []engine.Record
		for i := range 4096 {
			records = append(records, f.send(time.Duration(i)*time.Millisecond, fmt.Sprintf(`"host":%d,"v":9`, i%1000))...)
		}
		evicted := map[string]bool{}
		for _, r := range records {
			if r.Kind == engine.Resolved {
				expect(t, brief(t, []engine.Record{r}, "reason"), "evicted")
				evicted[brief(t, []engine.Record{r}, "key")] = true
			}
		}
		if len(evicted) == 0 {
			t.Fatalf("%s: nothing was evicted", window)
		}
		for host := range evicted {
			expect(t, window+": "+brief(t, f.send(5*s, `"v":9,"host":`+host), "kind"), window+": match")
		}
	}
}

func TestAHeldMatchEndsForItsOwnReason(t *testing.T) {
	f := newFeeder(t, configOf(t, strings.Replace(heldAlerts, ", within: 1m", "", 1)))
	f.play(moment{0, `"opens":0`}, moment{s, `"opens":1`}, moment{s, `"closes":1`}, moment{2 * s, `"ok":true`}, moment{3 * s, `"opens":2`}, moment{3 * s, `"closes":2`})
	expect(t, brief(t, f.End(), "kind", "reason"), "match, resolved recovered, match, resolved expired")
}

func TestEditsThatKeepAnAlertsMeaningKeepTheAlert(t *testing.T) {
	for rule, edits := range map[string][][2]string{
		hotHost:  {{"resolve: true", "resolve: v < 3"}, {"v > 5", "v > 6"}, {"resolve: true", "resolve: true, for: 1s"}},
		loudHost: {{"v < 3", "v < 4"}, {"v > 5", "v > 6"}, {"resolveAfter: 1m", "resolveAfter: 2m"}},
	} {
		for _, added := range []string{
			"description: d", "message: 'm {{key}}'", "labels: {team: {from: key}, tier: a}", "remind: 1h", "emit: {k: key}", "shadow: true",
			"suppress: {for: 1h, allow: 2}", "fields: {w: v + 1}",
		} {
			edits = append(edits, [2]string{"id: a", "id: a, " + added})
		}
		for _, edit := range edits {
			f := newFeeder(t, configOf(t, rule))
			match := f.send(0, `"host":1,"v":9`)
			records := f.update(configOf(t, strings.Replace(rule, edit[0], edit[1], 1)))
			records = append(records, f.play(moment{s, `"host":1,"v":9`}, moment{2 * s, `"host":1,"v":1`})...)
			expect(t, edit[1]+": "+brief(t, records, "reason", "match", "labels", "shadow"), edit[1]+": recovered "+brief(t, match, "id"))
		}
	}
}

// In each case the fault lasts until the last reading, and one before that is a text.
func TestAnErrorEndsNoAlert(t *testing.T) {
	for _, rule := range []string{
		`window: {sliding: 1m}, aggregate: {v: last(v)}, having: v > 5, resolve: true`,
		`window: {sliding: 1m}, aggregate: {v: last(v)}, having: v != 1, resolve: v < 5`,
		`window: {sliding: 1m}, aggregate: {v: last(v)}, having: v > 5, resolve: v != 9`,
		`window: {count: 1}, aggregate: {v: avg(v)}, having: v > 5, resolve: true`,
		`window: {count: 1}, aggregate: {v: max(v * 1)}, having: v > 5, resolve: true`,
		`window: {count: 1}, aggregate: {n: count(v > 5)}, having: n > 0, resolve: true`,
		`window: {sliding: 5s}, aggregate: {v: sum(v)}, having: v > 5, resolve: true, key: host`,
		`window: {tumbling: 4s}, aggregate: {v: sum(v)}, having: v > 5, resolve: true`,
		`window: {tumbling: 4s}, aggregate: {v: sum(v)}, having: v > 5, resolve: v < 3`,
		`window: {sliding: 4s, every: 2s}, aggregate: {v: sum(v)}, having: v > 5, resolve: true`,
		`window: {count: 1}, fields: {w: v * 1, x: w}, aggregate: {v: last(x)}, having: v > 5, resolve: true`,
		`pattern: [{begin: x, where: v == 9}], resolve: '!(v > 5)'`,
		`pattern: [{begin: x, where: v == 9}], fields: {w: v * 1}, resolve: '!(w > 5)'`,
	} {
		config := configOf(t, "{id: a, "+rule+"}")
		f := newFeeder(t, config)
		expect(t, rule+": "+brief(t, f.playRestoring(config, readings(4*s, `9 9 "n/a" "n/a" 9 9`)...), "kind"), rule+": match")
		records := f.play(moment{24 * s, `"host":1,"v":1`}, moment{28 * s, `"host":1,"v":1`}, moment{32 * s, `"host":1,"v":1`})
		expect(t, rule+": "+brief(t, records, "reason"), rule+": recovered")

		f = newFeeder(t, config)
		f.play(readings(4*s, `9 9 "n/a" 9`)...)
		expect(t, fmt.Sprint(rule, ": ", f.Status().Rules[0].Errors), rule+": 1")
	}
}

func TestAnErrorInTheFilterEndsNoAlert(t *testing.T) {
	for _, rule := range []string{
		`filter: v > 5, window: {tumbling: 4s, empty: 1m}, key: host`,
		`filter: v > 5, window: {sliding: 4s, every: 2s, empty: 1m}, key: host`,
		`filter: w > 5, fields: {w: v * 1, h: host}, window: {tumbling: 4s, empty: 1m}, key: h`,
		`filter: v > 5 && feature("f").n >= 0, window: {tumbling: 4s, empty: 1m}, key: host`,
	} {
		config := configOf(t, "{id: a, aggregate: {n: count()}, having: n > 0, resolve: true, "+rule+"}\n---\n"+
			"{id: f, key: host, feature: {over: 1m}, aggregate: {n: count()}}")
		f := newFeeder(t, config)
		expect(t, rule+": "+brief(t, f.playRestoring(config, readings(4*s, `9 9 "n/a" "n/a" 9 9`)...), "kind"), rule+": match")
		// The error of one key holds no alert of another.
		records := f.play(moment{24 * s, `"host":1,"v":1`}, moment{25 * s, `"host":2,"v":"n/a"`}, moment{29 * s, `"host":1,"v":1`})
		expect(t, rule+": "+brief(t, records, "reason"), rule+": recovered")

		f = newFeeder(t, config)
		f.play(readings(4*s, `9 9 "n/a" 9`)...)
		expect(t, fmt.Sprint(rule, ": ", f.Status().Rules[0].Errors, f.Status().Rules[0].Events), rule+": 1 3")
	}
}

const (
	loudEvents = "{id: in, key: host, pattern: [{begin: x, where: v > 5}], report: false}\n---\n"
	countsLoud = "key: key, window: {tumbling: 10s, empty: 1h}, aggregate: {n: count()}, having: n > 2, resolve: true}"
	loudCount  = "{id: in, key: host, feature: {over: 1m}, aggregate: {n: count(v > 5)}}\n---\n"
)

// keepSending has a host send a value each second of a span.
func (f *feeder) keepSending(from, to time.Duration, v int) (records []engine.Record) {
	for at := from; at < to; at += s {
		records = append(records, f.send(at, fmt.Sprint(`"host":1,"v":`, v))...)
	}
	return records
}

func TestASilentInputIsNoRecovery(t *testing.T) {
	pause, shadow := func(r *engine.Rule) { r.Paused = true }, func(r *engine.Rule) { r.Shadow = true }
	for i, c := range []struct {
		rules  string
		change func(*engine.Rule)
		want   string
	}{
		{loudEvents + "{id: a, from: in, " + countsLoud, pause, "paused"},
		{loudEvents + "{id: a, from: in, " + countsLoud, shadow, "edited"},
		{loudEvents + "{id: b, from: in, key: key, pattern: [{begin: x}], report: false}\n---\n{id: a, from: b, " + countsLoud, pause, "paused"},
		{loudCount + `{id: a, key: host, window: {count: 1}, aggregate: {n: 'last(feature("in").n)'}, having: n > 2, resolve: true}`, pause, "paused"},
		{loudCount + `{id: a, key: host, pattern: [{begin: x, where: 'feature("in").n > 2'}], resolve: '!(feature("in").n > 2)'}`, pause, "paused"},
	} {
		f, config := newFeeder(t, configOf(t, c.rules)), configOf(t, c.rules)
		records := f.keepSending(0, 20*s, 9)
		c.change(&config.Rules[0])
		records = append(append(records, f.update(config)...), f.keepSending(20*s, 60*s, 9)...)
		expect(t, fmt.Sprint(i, " ", brief(t, records, "kind", "reason")), fmt.Sprint(i, " match, resolved ", c.want))
	}
}

func TestAWindowThatAnInputMissedInPartEndsNoAlert(t *testing.T) {
	rules := loudEvents + "{id: a, from: in, " + countsLoud
	f, paused := newFeeder(t, configOf(t, rules)), configOf(t, rules)
	paused.Rules[0].Paused = true
	records := f.keepSending(0, 21*s, 9)
	records = append(append(records, f.update(paused)...), f.keepSending(21*s, 29*s, 9)...)
	records = append(records, f.update(configOf(t, rules))...)
	records = append(records, f.playRestoring(configOf(t, rules), moment{29 * s, `"host":1,"v":9`})...)
	records = append(append(records, f.keepSending(30*s, 40*s, 9)...), f.keepSending(40*s, 55*s, 1)...)
	expect(t, brief(t, records, "kind", "time", "reason"), "match 22:13:30Z, resolved 22:14:10Z recovered")
}

func TestAShadowBesideOtherInputsHidesNoRecovery(t *testing.T) {
	f := newFeeder(t, configOf(t, loudEvents+"{id: b, key: host, pattern: [{begin: x, where: v > 99}], shadow: true}\n---\n{id: a, from: [in, b], "+countsLoud))
	expect(t, brief(t, append(f.keepSending(0, 10*s, 9), f.keepSending(10*s, 25*s, 1)...), "kind", "reason"), "match, resolved recovered")
}

func TestReadableEventsStillEndAnAlert(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {tumbling: 10s}, aggregate: {v: avg(v)}, having: v > 5, resolve: true}`))
	expect(t, brief(t, f.play(readings(5*s, `9 9 1 "n/a" 1`)...), "kind", "reason"), "match, resolved recovered")

	// No test reads the aggregate that fails.
	f = newFeeder(t, configOf(t, `{id: a, window: {count: 1}, aggregate: {v: avg(v), bytes: sum(size)}, having: v > 5, resolve: true}`))
	expect(t, brief(t, f.play(moment{0, `"v":9`}, moment{s, `"v":1,"size":"-"`}), "kind", "reason"), "match, resolved recovered")
}

func TestAnErrorLeavesTheWaitAsItWas(t *testing.T) {
	for _, aggregate := range []string{"last(v)", "avg(v)"} {
		config := configOf(t, `{id: a, window: {count: 1}, aggregate: {v: `+aggregate+`}, having: v > 5, for: 2s}`)
		expect(t, brief(t, newFeeder(t, config).playRestoring(config, readings(s, `9 "x" "x" 9 9`)...), "time"), "22:13:23Z")
		expect(t, brief(t, newFeeder(t, config).playRestoring(config, readings(s, `"x" 9 9 9`)...), "time"), "22:13:23Z")
	}
}

func TestAWindowResolvesOnItsOwnCondition(t *testing.T) {
	config := configOf(t, `{id: a, window: {count: 1, ttl: 1m}, aggregate: {v: last(v)}, having: v > 8, for: 1s, resolve: v < 3}`)
	f := newFeeder(t, config)
	// Between 3 and 8 an alert goes on, but a wait does not.
	records := append(f.playRestoring(config, readings(s, `9 5 9 9 5 9 5 2 5 9 9 5`)...), f.End()...)
	expect(t, brief(t, records, "kind", "time", "reason"), "match 22:13:23Z, resolved 22:13:27Z recovered, match 22:13:30Z, resolved 22:14:31Z expired")

	// The test that starts an alert does not end it, and the one that ends it starts none.
	f = newFeeder(t, configOf(t, `{id: a, window: {count: 1}, aggregate: {v: last(v)}, having: v > 5, resolve: v < 8}`))
	expect(t, brief(t, f.play(readings(s, `6 6 6`)...), "kind", "time"), "match 22:13:20Z, resolved 22:13:21Z, match 22:13:22Z")
}

func TestAWindowKnowsTheTimeOfItsTest(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {tumbling: 10s, empty: 1m}, aggregate: {n: count()}, having: 'n == 0 && _time.Second() == 50',
  emit: {at: _time}, message: '{{_time.Hour()}} h', suppress: {for: 1h, by: _time.Minute()}}`))
	f.send(0, "")
	expect(t, brief(t, f.End(), "time", "data", "message"), "22:13:50Z {at:22:13:50Z} 22 h")
}
