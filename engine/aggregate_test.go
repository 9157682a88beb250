package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
	"github.com/cepd/cepd/rules"
)

// dataOf sends an event a second, each with a value of v, and returns the data of the records.
func dataOf(t *testing.T, ruleText string, values ...string) string {
	t.Helper()
	f := newFeeder(t, configOf(t, ruleText))
	var records []engine.Record
	for i, v := range values {
		records = append(records, f.send(time.Duration(i)*s, `"v":`+v)...)
	}
	records = append(records, f.End()...)
	if status := f.Status().Rules[0]; status.Errors > 0 {
		t.Errorf("%s failed: %s", ruleText, status.LastError)
	}
	return strings.ReplaceAll(pick(t, records, "data"), "\n", " ")
}

func TestStddevAndSetInEveryKindOfWindow(t *testing.T) {
	for _, window := range []string{
		"tumbling: 10s", "tumbling: month", "sliding: 10s", "sliding: 20s, every: 10s, purge: true", "session: 5s", "count: 5", "count: 5, every: 1",
		"global: true", "tumbling: 10s, keep: 5", "tumbling: 10s, trigger: event",
	} {
		rule := `{id: a, window: {` + window + `}, aggregate: {n: count(), sd: stddev(v), s: set(v)}, having: 'n == 5 && "4" in s && 5 not in s && len(s) == 3'}`
		expect(t, window+dataOf(t, rule, "2", "6", "4", "2", "6"), window+`{"n":5,"sd":2,"s":[2,4,6]}`)
	}
}

func TestASetKeepsTypesAndComparesAsKeysDo(t *testing.T) {
	expect(t, dataOf(t, `{id: a, window: {tumbling: 10s}, aggregate: {s: set(v), none: set(w)}, emit: {s: s, has: '"1" in s', none: none}}`,
		`"1"`, `1.0`, `"a\"b"`, `true`, `null`, `{"b": 1, "a": [2]}`, `{"a":[2],"b":1}`),
		`{"s":[1,"a\"b",true,{"a":[2],"b":1}],"has":true,"none":[]}`)
}

func TestAnAggregateWithASpanOfItsOwn(t *testing.T) {
	const aggregates = `aggregate: {all: sum(v), recent: {of: sum(v), over: 2s}}`
	expect(t, dataOf(t, `{id: a, window: {sliding: 3s}, `+aggregates+`}`, "1", "2", "4", "8"),
		`{"all":1,"recent":1} {"all":3,"recent":3} {"all":7,"recent":6} {"all":14,"recent":12}`)
	expect(t, dataOf(t, `{id: a, window: {sliding: 4s, every: 2s}, `+aggregates+`}`, "1", "2", "4", "8"),
		`{"all":3,"recent":3} {"all":15,"recent":12} {"all":12,"recent":0}`)
}

func TestCollectedTimesAreTimes(t *testing.T) {
	expect(t, dataOf(t, `{id: a, window: {tumbling: 10s}, aggregate: {ts: collect(_time), last: max(_time), waits: 'set(duration(v))'},
		having: 'ts[-1] - ts[0] == duration("1s") && ts[1] == last', emit: {ts: ts, longest: 'seconds(max(waits))'}}`, `"2m"`, `"90s"`),
		`{"ts":["22:13:20Z","22:13:21Z"],"longest":120}`)
}

func TestAggregatesSayWhatToWrite(t *testing.T) {
	for rule, want := range map[string]string{
		`window: {sliding: 1m}, aggregate: {span: max(_time) - min(_time)}`: "write `aggregate: {spanMax: \"max(_time)\", spanMin: \"min(_time)\"}`, " +
			"and then `spanMax - spanMin` in having, or `emit: {span: \"spanMax - spanMin\"}`",
		`window: {sliding: 1m}, aggregate: {r: round(100 * count(ok) / count())}`:                    "`round(100 * rCount / rCount2)`",
		`feature: {over: 1h}, aggregate: {r: sum(a) / sum(a)}`:                                       "{rSum: \"sum(a)\"}`, and then `feature(\"a\").rSum / feature(\"a\").rSum`",
		`window: {tumbling: 1h}, aggregate: {n: {of: count(), over: 1m}}`:                            "only in a sliding window",
		`window: {sliding: 1h}, aggregate: {n: {of: count(), over: 2h}}`:                             "write at most 1h",
		`window: {sliding: 1h, every: 10m}, aggregate: {n: {of: count(), over: 25m}}`:                "such as 20m",
		`window: {sliding: 1h}, aggregate: {n: {of: count(), over: 20m, every: 5m}}`:                 "no every of its own",
		`window: {sliding: 1h, every: 1m, trigger: event}, aggregate: {n: {of: count(), over: 20m}}`: "remove every and trigger",
		`window: {tumbling: 3months}, aggregate: {n: count()}`:                                       "write `tumbling: month`",
		`window: {tumbling: month, offset: 28d}, aggregate: {n: count()}`:                            "as short as 28d",
		`window: {tumbling: month, empty: 30d}, aggregate: {n: count()}`:                             "at least 31d",
	} {
		if _, err := rules.Parse("test.yaml", []byte(`{id: a, `+rule+`}`), rules.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %s", rule, err, want)
		}
	}
}

func TestMonthlyWindows(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {tumbling: month, zone: Europe/Berlin}, aggregate: {n: count()}}`))
	var records []engine.Record
	for _, when := range []string{"2024-02-29T22:59:59Z", "2024-02-29T23:00:00Z", "2024-03-31T21:59:59Z"} {
		records = append(records, f.message(engine.Message{Data: fmt.Appendf(nil, `{"ts":%q}`, when)})...)
	}
	expect(t, pick(t, slices.Concat(records, f.End()), "window", "data"), `{"start":"2024-01-31T23:00:00Z","end":"2024-02-29T23:00:00Z"} {"n":1}
{"start":"2024-02-29T23:00:00Z","end":"2024-03-31T22:00:00Z"} {"n":2}`)
}

func TestInspectingShowsTheCurrentWindow(t *testing.T) {
	const masked = ` p:"[redacted]"]`
	for window, want := range map[string]string{
		"tumbling: 10s":                      "map[n:2" + masked,
		"tumbling: 2s":                       "map[]",
		"tumbling: 2s, allowedLateness: 1m":  "map[]",
		"tumbling: 2s, empty: 1m":            "map[n:0" + masked,
		"sliding: 4s":                        "map[n:1" + masked,
		"sliding: 10s, every: 5s":            "map[n:2" + masked,
		"sliding: 20s, every: 5s":            "map[n:3" + masked,
		"session: 11s":                       "map[n:3" + masked,
		"session: 2s, allowedLateness: 1m":   "map[]",
		"count: 2":                           "map[n:1" + masked,
		"global: true, keep: 2":              "map[n:2" + masked,
		"sliding: 4s, every: 1s, empty: 10s": "map[n:1" + masked,
	} {
		config := configOf(t, `{id: a, key: user, window: {`+window+`}, aggregate: {n: count(), p: set(pin)}}`)
		config.Redact = []string{"pin"}
		f := newFeeder(t, config)
		for _, at := range []time.Duration{s, 11 * s, 13 * s} {
			f.send(at, `"user":1,"pin":7`)
		}
		f.send(15*s, "")
		state, err := f.Inspect("a", []string{"1"})
		must(t, err)
		expect(t, fmt.Sprintf("%s: %s", window, state.Values), window+": "+want)
	}
}
