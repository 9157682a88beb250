package engine_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cepd/cepd/engine"
)

// moment is an event's offset and fields.
type moment struct {
	at     time.Duration
	fields string
}

func (f *feeder) play(moments ...moment) (records []engine.Record) {
	f.t.Helper()
	for _, m := range moments {
		records = append(records, f.send(m.at, m.fields)...)
	}
	return records
}

const (
	s      = time.Second
	minute = time.Minute
)

func TestSuppressionRunsFromTheLastMatchLetThrough(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, key: user, pattern: [{begin: x}], suppress: {for: 10s, by: [x.shop]}}`))
	records := f.play(moment{0, `"user":1,"shop":"a"`}, moment{4 * s, `"user":2,"shop":"a"`}, moment{5 * s, `"user":2,"shop":"b"`},
		moment{9 * s, `"user":3,"shop":"a"`}, moment{10 * s, `"user":4,"shop":"a"`}, moment{11 * s, `"user":5`}, moment{11 * s, `"user":6`},
		moment{12 * s, `"user":7,"shop":"a"`}, moment{time.Hour, `"user":8,"shop":"a"`})
	expect(t, pick(t, records, "key", "suppressed"), "\"1\" 0\n\"2\" 0\n\"4\" 2\n\"5\" 0\n\"6\" 0\n\"8\" 1")
	expect(t, f.Status().Rules[0].Suppressed, 3)
}

func TestAPatternFiresOnceAndResolves(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, key: host, pattern: [{begin: x, where: load > 5}], resolve: load < 7, resolveAfter: 1m}`))
	records := f.play(moment{0, `"host":1,"load":6`}, moment{s, `"host":1,"load":9`}, moment{2 * s, `"host":2,"load":9`},
		moment{3 * s, `"host":1,"load":1`}, moment{4 * s, `"host":1,"load":1`}, moment{time.Hour, ``})
	expect(t, pick(t, records, "kind", "key", "time", "firing"), `"match" "1" "22:13:20Z" true
"match" "2" "22:13:22Z" true
"resolved" "1" "22:13:23Z"
"resolved" "2" "22:14:22Z"`)
	expect(t, pick(t, records[2:], "match"), pick(t, records[:2], "id"))
}

func TestAWindowFiresAfterForAndResolves(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {tumbling: 10s}, aggregate: {top: max(v)}, having: top > 5, for: 20s, resolve: true}`))
	var records []engine.Record
	for i, v := range []string{"9", "9", "1", "9", "9", "9", "9", "1", "9", "9", "9"} {
		records = append(records, f.send(time.Duration(i)*10*s, `"v":`+v)...)
	}
	expect(t, pick(t, append(records, f.End()...), "kind", "time", "window", "data"), `"match" "22:14:20Z" {"start":"22:14:10Z","end":"22:14:20Z"} {"top":9}
"resolved" "22:14:40Z"
"match" "22:15:10Z" {"start":"22:15:00Z","end":"22:15:10Z"} {"top":9}
"resolved" "22:15:20Z"`)
}

func TestAFaultThatOutlastsSuppressionIsReported(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {count: 1}, aggregate: {v: last(v)}, having: v > 5, resolve: true, suppress: 10s}`))
	records := f.play(moment{0, `"v":9`}, moment{s, `"v":1`}, moment{2 * s, `"v":9`}, moment{11 * s, `"v":9`}, moment{30 * s, `"v":9`})
	expect(t, pick(t, records, "kind", "time"), `"match" "22:13:20Z"
"resolved" "22:13:21Z"
"match" "22:13:31Z"`)
}

func TestLateEventsUpdateWindowsAndTextsArePassedOver(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {tumbling: 10s, allowedLateness: 5s}, aggregate: {total: sum(v), bad: count(ok == false)}}`))
	records := f.play(moment{0, `"v":0.1`}, moment{s, `"v":"x","ok":false`}, moment{11 * s, ``}, moment{2 * s, `"v":0.2`}, moment{15 * s, ``}, moment{3 * s, `"v":5`})
	expect(t, pick(t, records, "kind", "update", "data"), `"match" {"total":0.1,"bad":1}
"late"
"match" 1 {"total":0.3,"bad":1}
"late"`)
	expect(t, f.Status().Rules[0].LastError, "sum(v) passed over a text where it needs a number (float(x) converts one)")
}

func TestRetriesAreDropped(t *testing.T) {
	config := configOf(t, everyEvent)
	config.Dedupe = engine.Dedupe{By: "id", For: 10 * s}
	f := newFeeder(t, config)
	records := f.play(moment{0, `"id":1`}, moment{5 * s, ``}, moment{5 * s, ``}, moment{0, `"id":"1"`}, moment{10 * s, `"id":2`}, moment{11 * s, `"id":1`})
	expect(t, len(records), 5)
	expect(t, f.Status().Duplicates, 1)
}

func TestTimeStopsInAStall(t *testing.T) {
	config := configOf(t, absence)
	config.Time.StallAfter = 5 * s
	f := newFeeder(t, config)
	f.send(0, "")
	expect(t, pick(t, append(f.Silence(minute), f.Silence(time.Hour)...), "kind", "time"), `"stalled" "22:13:24Z"`)
	during := f.Status().Stalled
	f.send(5*s, "")
	if after := f.Status().Stalled; !during || after {
		t.Errorf("the status says stalled: %t in the stall, and %t after an event", during, after)
	}
	expect(t, pick(t, f.Silence(minute), "kind"), `"stalled"`)
}

func TestSecretsAreReadButNeverShown(t *testing.T) {
	config := configOf(t, `
- id: p
  key: card.number
  pattern: [{begin: xs, where: card.number != "" && amount > 1, times: 2}]
  emit: {n: "distinct(xs, .card.number)", whole: "xs[0]", field: "xs[0].card.number", part: "xs[0].card.number[2:]", key: key, brand: "xs[0].card.brand"}
- {id: w, window: {count: 2}, aggregate: {cards: collect(card), kinds: distinct(card.number)}}`)
	config.Redact = []string{"card.number"}
	f := newFeeder(t, config)
	card := `"card":{"number":"SECRET","brand":"v"}`
	records := f.play(moment{s, card + `,"amount":2`}, moment{s, card + `,"amount":2`}, moment{s, card + `,"amount":"x"`}, moment{0, card}, moment{0, card + "}"})
	expect(t, pick(t, records[:2], "key", "data"), `"[redacted]" {"n":1,"whole":{"ts":1700000001000,"card":{"number":"[redacted]","brand":"v"},"amount":2},`+
		`"field":"[redacted]","part":"[redacted]","key":"[redacted]","brand":"v"}`+"\n"+`"" {"cards":"[redacted]","kinds":1}`)
	expect(t, pick(t, records[2:], "kind"), "\"late\"\n\"invalid\"")
	shown := strings.Join(appendLines([]string{f.Status().Rules[0].LastErrorEvent}, 0, records), "\n")
	if strings.Contains(shown, "CRET") || !strings.Contains(shown, `"amount":"x"`) {
		t.Errorf("records and status show\n%s", shown)
	}
}

func TestALateEventDoesNotRaiseAnAlertThatHasEnded(t *testing.T) {
	for _, window := range []string{"tumbling: 10s", "sliding: 10s, every: 5s", "session: 10s", "session: 10s, trigger: event"} {
		f := newFeeder(t, configOf(t, `{id: a, key: host, window: {`+window+`, allowedLateness: 1m}, aggregate: {n: count()}, resolve: true}`))
		records := append(f.play(moment{0, `"host":1`}, moment{30 * s, ``}, moment{0, `"host":1`}), f.End()...)
		expect(t, window+"\n"+pick(t, records, "kind"), window+"\n\"match\"\n\"resolved\"\n\"late\"")
	}
}

func TestALateEventRaisesAnAlertThatWasMissed(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, key: host, window: {tumbling: 10s, allowedLateness: 1m}, aggregate: {n: count()}, having: n > 1, resolve: true}`))
	records := append(f.play(moment{0, `"host":1`}, moment{30 * s, ``}, moment{s, `"host":1`}), f.End()...)
	expect(t, pick(t, records, "kind", "update"), "\"late\"\n\"match\" 1\n\"resolved\"")
}

func TestAFaultIsReportedWhenItsSuppressionIsEditedAway(t *testing.T) {
	const rule = `{id: a, window: {count: 1}, aggregate: {v: last(v)}, having: v > 5, resolve: true, suppress: 1h}`
	f := newFeeder(t, configOf(t, rule))
	f.play(moment{0, `"v":9`}, moment{s, `"v":1`}, moment{2 * s, `"v":9`})
	f.update(configOf(t, strings.Replace(rule, ", suppress: 1h", "", 1)))
	expect(t, pick(t, f.play(moment{3 * s, `"v":9`}, moment{4 * s, `"v":9`}), "kind", "time"), `"match" "22:13:23Z"`)
}

func TestAlertsThatCouldNotWorkAreRefused(t *testing.T) {
	overlapping := engine.Window{Sliding: 5 * minute, Every: minute, OnEvent: true}
	for want, r := range map[string]engine.Rule{
		"a session is tested only once": {Window: &engine.Window{Session: minute}, For: s},
		"with for, remove every":        {Window: &overlapping, For: s},
		"with resolve, remove every":    {Window: &overlapping, Resolve: "true"},
	} {
		r.ID, r.Aggregates = "a", []engine.Output{{Name: "n", Expression: "count()"}}
		if problems := r.Validate(engine.DefaultConfig().Limits.Pattern); len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("got %v, want %q", problems, want)
		}
	}
}

func TestHeldMatchesAreSuppressedByTheirOwnTimes(t *testing.T) {
	for _, within := range []string{"", ", within: 1d"} {
		f := newFeeder(t, configOf(t, `{id: a, pattern: [{begin: a, where: opens != nil}, {followedBy: b, where: closes == a.opens}], `+
			`skip: skipPastLastEvent, timeouts: false, suppress: 1m`+within+`}`))
		f.send(0, `"opens":0`) // it holds all the others
		for i, at := range []time.Duration{s, 5 * s, 10 * minute, 10*minute + s} {
			f.play(moment{at, fmt.Sprintf(`"opens":%d`, i+1)}, moment{at, fmt.Sprintf(`"closes":%d`, i+1)})
		}
		expect(t, pick(t, f.End(), "time", "suppressed"), "\"22:13:21Z\" 0\n\"22:23:20Z\" 1")
	}
}

// An event that opens and never closes holds every later match back for a minute.
const heldAlerts = `{id: a, pattern: [{begin: a, where: opens != nil}, {followedBy: b, where: closes == a.opens}], ` +
	`skip: skipPastLastEvent, timeouts: false, resolve: ok, resolveAfter: 1h, within: 1m}`

func TestAnEventResolvesAMatchThatIsStillHeld(t *testing.T) {
	pair := func(at time.Duration) []moment {
		return []moment{{at, fmt.Sprintf(`"opens":%d`, at)}, {at, fmt.Sprintf(`"closes":%d`, at)}}
	}
	ok := func(at time.Duration) []moment { return []moment{{at, `"ok":true`}} }
	for name, c := range map[string]struct {
		rule    string
		moments []moment
		want    string
	}{
		"the first that follows it": {heldAlerts, slices.Concat(ok(s), pair(2*s), ok(3*s), ok(4*s)), `match 22:13:22Z, resolved 22:13:23Z`},
		"not one before it":         {heldAlerts, slices.Concat(ok(s), pair(2*s)), `match 22:13:22Z, resolved 23:14:20Z`},
		"not its own last event":    {heldAlerts, []moment{{s, `"opens":1`}, {2 * s, `"closes":1,"ok":true`}}, `match 22:13:22Z, resolved 23:14:20Z`},
		"a key fires once meanwhile": {
			heldAlerts, slices.Concat(pair(s), pair(2*s), ok(3*s), pair(4*s), ok(5*s), pair(6*s)),
			`match 22:13:21Z, resolved 22:13:23Z, match 22:13:24Z, resolved 22:13:25Z, match 22:13:26Z, resolved 23:14:20Z`,
		},
		"not a later alert": {
			strings.Replace(heldAlerts, "skipPastLastEvent", "{skipToFirst: a}", 1), slices.Concat(pair(s), ok(2*s), []moment{{3 * s, `"closes":0`}}),
			`match 22:13:23Z, resolved 23:13:23Z`,
		},
		"time, where the end of the input lets it out": {
			strings.Replace(heldAlerts, ", within: 1m", "", 1), slices.Concat(pair(s), pair(2*s), pair(2*time.Hour)),
			`match 22:13:21Z, resolved 23:13:21Z, match 2023-11-15T00:13:20Z, resolved 2023-11-15T01:13:20Z`,
		},
	} {
		for _, restores := range []bool{false, true} {
			config := configOf(t, c.rule)
			config.FixedRules = !restores
			f := newFeeder(t, config)
			var records []engine.Record
			var images []engine.Image
			for _, m := range append([]moment{{0, `"opens":0`}}, c.moments...) {
				records = append(records, f.play(m)...)
				if restores {
					var err error
					images = append(images, f.Snapshot(false).Encode())
					f.Engine, err = engine.Restore(config, images...)
					must(t, err)
				}
			}
			records = append(records, f.End()...)
			got := strings.NewReplacer(`"`, "", "\n", ", ").Replace(pick(t, records, "kind", "time"))
			expect(t, name+": "+got, name+": "+c.want)
			for i := 1; i < len(records); i += 2 {
				expect(t, pick(t, records[i:i+1], "match"), pick(t, records[i-1:i], "id"))
			}
		}
	}
}

func TestAnAggregateWithABadNameIsRefusedOnce(t *testing.T) {
	for _, name := range []string{"n", "key", ""} {
		r := engine.Rule{ID: "a", Window: &engine.Window{Global: true}, Aggregates: []engine.Output{{Name: "n", Expression: "count()"}, {Name: name, Expression: "count()"}}}
		if problems := r.Validate(engine.DefaultConfig().Limits.Pattern); len(problems) != 1 {
			t.Errorf("%q has the problems %v", name, problems)
		}
	}
}

func TestAWindowOrdersLongIntegersAsConditionsDo(t *testing.T) {
	f := newFeeder(t, configOf(t, `{id: a, window: {count: 2}, aggregate: {top: max(v)}}`))
	records := f.play(moment{0, `"v":100000000000000000000001`}, moment{0, `"v":100000000000000000000000`})
	expect(t, pick(t, records, "data"), `{"top":100000000000000000000001}`)
}

func TestAnAggregateIsWorkedOutOnlyIfHavingComesToIt(t *testing.T) {
	allocations := func(having string) float64 {
		f := newFeeder(t, configOf(t, `{id: w, window: {sliding: 1d}, aggregate: {n: count(), all: collect(x)}, having: `+having+`}`))
		return testing.AllocsPerRun(500, func() { f.send(0, `"x":"some text"`) })
	}
	expect(t, allocations("n < 0 && len(all) > 0") < allocations("len(all) < 0")-1, true)
}
